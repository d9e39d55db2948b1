"""An open data set."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np

from ..errors import DataError, counted
from ..graph.data_ref import DataRef
from .deriving import as_data_error, derived_table
from .keeping import keep
from .listing import arrow_table, record_of
from .merging import merged
from .problems import find_problems
from .readers.reader import Reader
from .storage.files import Problem
from .table import Table
from .texts import looked_up

if TYPE_CHECKING:
    import pyarrow


class NoRecordError(DataError, IndexError):
    """An index is past the end of a data set."""


class Dataset:
    """Images and their annotations, ready for `dl.read`.

    Made by `dl.open_dataset`, `dl.from_records`, `dl.from_dataset` or `dl.demo_dataset`. Indexing,
    `filter`, `split`, `balanced` and `dl.concat` give further ones, and copy no records.
    """

    def __init__(self, ref: DataRef, table: Table, resolve: Callable[[DataRef], "Dataset"]) -> None:
        """`resolve` gives the data set of a reference, as its files are now."""
        self._ref, self._table, self._resolve = ref, table, resolve
        self._sources = [store.sources for store in table.stores]
        # A graph holds only the reference, and has to read the records that are listed here.
        keep(ref, self)

    def __len__(self) -> int:
        return len(self._table)

    @property
    def classes(self) -> dict[int, str]:
        """The name of each label."""
        return dict(self._table.classes)

    @cached_property
    def files(self) -> list[str]:
        """The name of each record's image, by index."""
        return [store.name(row) for store, row in self._table.all_origins()]

    @cached_property
    def ids(self) -> list[int | str]:
        """The id that the annotations give each record's image, or else its name without the
        extension. Unless all are numbers, the field `source_id` is a place in this list."""
        return [store.reader.id_of(row) for store, row in self._table.all_origins()]

    @cached_property
    def problems(self) -> list[Problem]:
        """Every fault in the data, each with `file`, `place`, `message` and `fatal`.

        The first use looks at every record and image; after mending files, open the data again.
        Reading a record with a fatal problem raises, unless `on_error="skip"` left it out.
        """
        if not self._ref.parts:
            return find_problems(self._table.stores[0].reader)
        rows: dict[Reader, set[int]] = {store.reader: set() for store in self._table.stores}
        numbers, places = self._table.rows_in_parts(np.arange(len(self)))
        for number, part in enumerate(self._table.parts):
            reader, own = part.store.reader, part.levels(places[numbers == number])[0]
            rows[reader].update(reader.rows[row] for row in np.unique(own).tolist())
        return [each for reader in rows for each in find_problems(reader, sorted(rows[reader]))]

    def to_arrow(self, fields: Sequence[str] | None = None) -> "pyarrow.Table":
        """A row for each record, with its `file`, its `size` as (height, width), and its fields.

        By default those are all that hold no pixels, so masks come only if they are named.
        """
        with as_data_error():
            return arrow_table(self._table, fields)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, key: SupportsIndex) -> dict[str, Any]: ...

    @overload
    def __getitem__(self, key: slice | Iterable[int]) -> "Dataset": ...

    def __getitem__(self, key: Any) -> "Dataset | dict[str, Any]":
        """One record as a dict: its `file`, its `size` as (height, width), and its annotations.

        A slice, a list of indices, or a flag for each record gives a data set of those records.
        """
        if hasattr(key, "__index__") and np.ndim(key) == 0:
            if not -len(self) <= key < len(self):
                raise NoRecordError(f"There is no record {key}. The data has {len(self)}.")
            return record_of(self._table, operator.index(key) % len(self))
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
                f"A data set takes an index, a slice or a list of indices, not {key!r:.60}."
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

    def objects(self) -> "Dataset":
        """A record for each object, with its whole image and that object's fields alone.

        `T.CropToObject` or `T.Rectify` then cuts the object out.
        """
        return derive("objects", [self])

    def tiles(
        self,
        size: int | Sequence[int],
        overlap: float = 0.2,
        min_visibility: float = 0.1,
        keep_empty: float = 1.0,
    ) -> "Dataset":
        """A record for each tile, with the annotations in the tile's own pixels.

        Args:
            size: The tiles' (height, width). The last tile of a row ends at the image's edge.
            overlap: The share of a side that a tile has in common with the next one.
            min_visibility: The share of an object that has to lie in a tile to be labelled there.
            keep_empty: The share of the tiles without objects that are kept.
        """
        shares = {"overlap": overlap, "min_visibility": min_visibility, "keep_empty": keep_empty}
        options = {name: _plain(value) for name, value in shares.items()}
        return derive("tiles", [self], size=_plain(size), **options)

    def merge(self, predictions: Mapping[Any, Any], iou: float = 0.5) -> dict[str, np.ndarray]:
        """The predictions for tiles, by the file of the whole image and without duplicates.

        Args:
            predictions: For each tile's index, rows of a box or a quad in the tile's own pixels,
                a score and a class. Or else a class map of the tile's size.
            iou: Two rows of one class are the same object if they overlap by more than this,
                within what both of their tiles show.
        """
        return merged(self._table, predictions, iou)

    def clips(self, length: int, step: int = 1, stride: int | None = None) -> "Dataset":
        """A record for each run of frames of a video or a folder. Its `image` is [F, H, W, 3].

        Args:
            length: The number of frames in a clip.
            step: A clip takes every n-th frame.
            stride: The frames from one clip's start to the next one's. By default none overlap.
        """
        options = {"length": length, "step": step, "stride": stride}
        return derive("clips", [self], **{name: _plain(x) for name, x in options.items()})

    def texts(self, numbers: Any) -> Any:
        """The strings that a text output of `build`'s pipeline stands for. A loader needs none."""
        return looked_up(self._table, [numbers])[0]

    def __repr__(self) -> str:
        counts = [
            counted(len(self), self._table.form.record_name),
            counted(len(self.classes), "class", "classes"),
        ]
        if skipped := self._skipped():
            counts.append(f"{skipped:,} skipped")
        return f"<Dataset {_title(self._ref)}: {', '.join(counts)}>"

    def _repr_html_(self) -> str:
        from .summary import summary_html

        return summary_html(_title(self._ref), self._table, self._skipped())

    def _is_current(self) -> bool:
        """Whether opening the data again would find the same, as far as a quick look tells."""
        has_changed = any(store.has_changed for store in self._table.stores)
        return not has_changed and all(each.are_current() for each in self._sources)

    def _skipped(self) -> int:
        is_skipping = self._ref.options.get("on_error") == "skip"
        return len(self._table.stores[0].reader.names) - len(self) if is_skipping else 0


def derive(way: str, parts: Sequence[Dataset], /, **options: Any) -> Dataset:
    given = {name: value for name, value in options.items() if value is not None}
    ref = DataRef(way, options=given, parts=tuple(part._ref for part in parts))
    resolve = parts[0]._resolve
    parts = [part if part._is_current() else resolve(part._ref) for part in parts]
    return Dataset(ref, derived_table(ref, [part._table for part in parts]), resolve)


def concat(sets: Iterable[Dataset], weights: Iterable[float] | None = None) -> Dataset:
    """One data set of several, in any formats.

    Classes are joined by name: the first set keeps its labels, and further names get the next ones.

    Args:
        sets: They must agree on the form of the image, boxes, labels, quads and keypoints.
        weights: Each set's share of the result. Records are repeated to reach it, and none is
            left out. Without weights, each record is there once.
    """
    parts = list(sets) if isinstance(sets, Iterable) and not isinstance(sets, Dataset) else []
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
