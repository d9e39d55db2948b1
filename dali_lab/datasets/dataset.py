"""An open data set."""

from functools import cached_property
from pathlib import Path

from dali_lab.datasets.problems import find_problems
from dali_lab.datasets.summary import summary_html
from dali_lab.graph.data_ref import DataRef
from dali_lab.runtime.readers.base import Reader
from dali_lab.runtime.readers.files import Problem


class Dataset:
    """Images and their annotations, ready for `dl.read`.

    Made by `dl.open_dataset`, `dl.from_records` or `dl.demo_dataset`.
    """

    def __init__(self, ref: DataRef, records: Reader) -> None:
        self._ref = ref
        self._records = records
        self._keypoint_names = records.keypoint_names
        self._skeleton = records.skeleton

    def __len__(self) -> int:
        return len(self._records)

    @property
    def classes(self) -> dict[int, str]:
        """The name of each label."""
        return dict(self._records.classes)

    @cached_property
    def files(self) -> list[str]:
        """The name of each record's image, by index."""
        return [self._records.file(index) for index in range(len(self))]

    @cached_property
    def problems(self) -> list[Problem]:
        """Every fault in the data, each with `file`, `place`, `message` and `fatal`.

        The first use looks at every record and image; after mending files, open the data again.
        Reading a record with a fatal problem raises, unless `on_error="skip"` left it out.
        """
        return find_problems(self._records)

    def __repr__(self) -> str:
        skipped = len(self._records.names) - len(self)
        images, classes = len(self), len(self.classes)
        counts = f"{images:,} image{'s' * (images != 1)}, {classes:,} class{'es' * (classes != 1)}"
        return f"<Dataset {self._title()}: {counts}{f', {skipped:,} skipped' * bool(skipped)}>"

    def _repr_html_(self) -> str:
        return summary_html(self._title(), self._records)

    def _title(self) -> str:
        ref = self._ref
        if ref.path is None:
            return ref.format
        return f"{Path(ref.path).name} ({', '.join(filter(None, (ref.format, ref.split)))})"
