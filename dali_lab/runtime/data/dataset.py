"""An open data set."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DataError
from ..graph.data_ref import DataRef
from .deriving import derived_records
from .indexed import LoaderRecords
from .keeping import keep, stamps_of
from .problems import find_problems
from .readers.reader import Reader
from .storage.files import Problem


class Dataset:
    """Images and their annotations, ready for `dl.read`.

    Made by `dl.open_dataset`, `dl.from_records`, `dl.from_dataset` or `dl.demo_dataset`. Indexing,
    `filter`, `split`, `balanced` and `dl.concat` give further ones, and copy no records.
    """

    __iter__ = None
    """Python would otherwise iterate by `[0]`, `[1]` and so on."""

    def __init__(
        self,
        ref: DataRef,
        records: Reader | LoaderRecords,
        resolve: Callable[[DataRef], "Dataset"],
        parts: Sequence["Dataset"] = (),
    ) -> None:
        """`resolve` gives the data set of a reference, as its files are now."""
        self._ref, self._resolve = ref, resolve
        self._records = records
        self._readers: list[Reader] = [reader for part in parts for reader in part._readers]
        self._readers += [records] if isinstance(records, Reader) else []
        self._keypoint_names = self._readers[0].keypoint_names
        self._skeleton = self._readers[0].skeleton
        self._stamps = stamps_of(self._readers)
        # A graph holds only the reference, and has to read the records that are listed here.
        keep(ref, self)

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
    def ids(self) -> list[int | str]:
        """The id that the annotations give each record's image, or else its name without the
        extension. Unless all are numbers, the field `source_id` is a place in this list."""
        return [reader.id_of(index) for reader, index in map(self._origin, range(len(self)))]

    @cached_property
    def problems(self) -> list[Problem]:
        """Every fault in the data, each with `file`, `place`, `message` and `fatal`.

        The first use looks at every record and image; after mending files, open the data again.
        Reading a record with a fatal problem raises, unless `on_error="skip"` left it out.
        """
        if isinstance(self._records, Reader):
            return find_problems(self._records)
        rows: dict[Reader, set[int]] = {reader: set() for reader in self._readers}
        for reader, index in map(self._origin, range(len(self))):
            rows[reader].add(reader.rows[index])
        return [each for reader in rows for each in find_problems(reader, sorted(rows[reader]))]

    def __getitem__(self, key: slice | Iterable[int]) -> "Dataset":
        """The records of a slice, of a list of indices, or of a flag for each record."""
        try:
            if isinstance(key, slice):
                ends = {name: getattr(key, name) for name in ("start", "stop", "step")}
                given = {k: operator.index(v) for k, v in ends.items() if v is not None}
                return derive("slice", [self], **given)
            items = list(key)
            if len(items) == len(self) and all(isinstance(x, bool | np.bool_) for x in items):
                items = np.flatnonzero(items).tolist()
            indices = [x if isinstance(x, bool) else operator.index(x) for x in items]
        except TypeError:
            raise DataError(
                f"A data set takes a slice or a list of indices, not {key!r:.60}. To see one "
                "record, use graph.run([index])."
            ) from None
        return derive("pick", [self], indices=indices)

    def filter(
        self, *, classes: Iterable[int | str] | None = None, min_objects: int = 0
    ) -> "Dataset":
        """Keeps the objects of these classes, and then the records that have `min_objects`.

        Classes go by name or by label, and keep their labels. Where a whole image has one label,
        the images of other classes are left out.
        """
        names = [classes] if isinstance(classes, str | int) else classes
        return derive("filter", [self], classes=_plain(names), min_objects=_plain(min_objects))

    def split(self, share: float, seed: int = 0) -> tuple["Dataset", "Dataset"]:
        """That share of the records, chosen at random, and the rest. Both keep their order.

        Records with the same image stay in one part.
        """
        options = {"share": _plain(share), "seed": _plain(seed)}
        return derive("split", [self], **options, part=0), derive(
            "split", [self], **options, part=1
        )

    def balanced(self, threshold: float = 0.001) -> "Dataset":
        """Repeats the records of classes that are in less than that share of them, by LVIS's
        repeat factors. Each repeat has an index and draws of its own."""
        return derive("balanced", [self], threshold=_plain(threshold))

    def __repr__(self) -> str:
        skipped = self._skipped()
        images, classes = len(self), len(self.classes)
        counts = f"{images:,} image{'s' * (images != 1)}, {classes:,} class{'es' * (classes != 1)}"
        return f"<Dataset {_title(self._ref)}: {counts}{f', {skipped:,} skipped' * bool(skipped)}>"

    def _repr_html_(self) -> str:
        from .summary import summary_html  # which needs Pillow

        return summary_html(_title(self._ref), self._records, self._origin, self._skipped())

    def _is_current(self) -> bool:
        return self._stamps == stamps_of(self._readers)

    def _skipped(self) -> int:
        return len(self._records.names) - len(self) if isinstance(self._records, Reader) else 0

    def _origin(self, index: int) -> tuple[Reader, int]:
        """The reader that has a record, and the record's index there."""
        if isinstance(self._records, Reader):
            return self._records, index
        records, own_index = self._records.origin(index)
        return records.opened(), own_index


def derive(way: str, parts: Sequence[Dataset], /, **options: Any) -> Dataset:
    given = {name: value for name, value in options.items() if value is not None}
    ref = DataRef(way, options=given, parts=tuple(part._ref for part in parts))
    resolve = parts[0]._resolve
    parts = [part if part._is_current() else resolve(part._ref) for part in parts]
    return Dataset(ref, derived_records(ref, [part._records for part in parts]), resolve, parts)


def concat(sets: Iterable[Dataset], weights: Iterable[float] | None = None) -> Dataset:
    """One data set of several, in any formats.

    Classes are joined by name: the first set keeps its labels, and further names get the next ones.

    Args:
        sets: They must agree on the form of the image, boxes, labels, quads and keypoints.
        weights: Each set's share of the result. Records are repeated to reach it, and none is
            left out. Without weights, each record is there once.
    """
    parts = list(sets) if isinstance(sets, Iterable) else []
    if not parts or not all(isinstance(part, Dataset) for part in parts):
        raise DataError(f"dl.concat needs a list of data sets, not {sets!r:.80}.")
    return derive("concat", parts, weights=_plain(weights))


def _plain(value: Any) -> Any:
    """As JSON has it: without NumPy's types, and with a list for any collection."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    return list(map(_plain, value)) if is_list else value


def _title(ref: DataRef) -> str:
    if ref.parts:
        return f"{ref.format} of {' and '.join(map(_title, ref.parts))}"
    if ref.path is None:
        return ref.format
    return f"{Path(ref.path).name} ({', '.join(filter(None, (ref.format, ref.split)))})"
