"""An open data set."""

from functools import cached_property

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
        """Every fault in the data."""
        return [p for row in range(len(self._records.names)) for p in self._records.check(row)]
