"""Data sets that are made of others, and copy none of their records."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ..errors import DataError
from ..outlines.stored import with_joined_points
from ..plan.schedule import Numbers
from .indexed import IndexedRecords, LoaderRecords, object_columns, record_columns
from .readers.in_memory import as_encoded
from .readers.reader import PER_OBJECT_FIELDS
from .storage.columns import OBJECT_COUNT, Columns, join_rows, ranges_of, starts_of
from .storage.records import IMAGE_EXTENT, MULTI_LABEL, OUTLINE_POINTS, OUTLINES, DataForm


class RecordsView(LoaderRecords):
    """A view that delegates to `base`, except where a subclass overrides it."""

    def __init__(self, base: LoaderRecords) -> None:
        self.base = base
        self.take_facts_of(base)

    def base_indices(self, indices: Any) -> Any:
        """Where an index, or an array of them, is in the base."""
        return indices

    def file(self, index: int) -> str:
        return self.base.file(self.base_indices(index))

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:
        return self.base.record(self.base_indices(index), fields)

    def source_ids(self, indices: Numbers) -> Numbers:
        numbered = self.form.numbered_ids
        return self.base.source_ids(self.base_indices(indices)) if numbered else indices

    def origin(self, index: int) -> tuple[IndexedRecords, int]:
        return self.base.origin(self.base_indices(index))

    def distinct_records(self) -> Numbers:
        return np.asarray(self.base.distinct_records()[self.base_indices(np.arange(self.count))])

    def read_ahead(self, batches: Iterable[Numbers], fields: Collection[str]) -> None:
        self.base.read_ahead(map(self.base_indices, batches), fields)

    def drop_stale_index(self, most_files: int | None = None) -> bool:
        return self.base.drop_stale_index(most_files)


class SelectedRecords(RecordsView):
    """The records at these places, which may repeat."""

    def __init__(self, base: LoaderRecords, places: Numbers) -> None:
        super().__init__(base)
        self.places, self.count = places, len(places)

    def base_indices(self, indices: Any) -> Any:
        places = self.places[indices]
        return places if places.ndim else int(places)

    def whole_index(self, masks: bool = False) -> Columns:
        index = self.base.whole_index(masks)
        return index | {x: index[x][self.places] for x in record_columns(index, self.fields)}


class ChosenRecords(SelectedRecords):
    """The records that `choose` picks by their labels, which may later be edited."""

    def __init__(self, base: LoaderRecords, choose: Callable[[], Numbers]) -> None:
        super().__init__(base, choose())
        self.choose, self.is_outdated = choose, False

    def drop_stale_index(self, most_files: int | None = None) -> bool:
        dropped = super().drop_stale_index(most_files)
        if dropped or self.is_outdated:
            self.is_outdated = not np.array_equal(self.choose(), self.places)
        if self.is_outdated:
            raise DataError(
                "The labels have changed, so that filter() or balanced() would choose "
                "other records. Call it again, and make a new loader."
            )
        return dropped


class RelabelledRecords(RecordsView):
    """`labels` has the new label for each old one. Other objects are left out."""

    def __init__(
        self, base: LoaderRecords, classes: dict[int, str], labels: Mapping[int, int]
    ) -> None:
        super().__init__(base)
        self.classes, self.old = classes, np.array(sorted(labels), np.int64)
        self.new = np.array([labels[key] for key in sorted(labels)], np.int32)
        if self.form.mask_ids == "labels":
            moved: Mapping[Any, int] = labels
            background, void = self.form.background, self.form.void
            self.form = self.form._replace(
                background=moved.get(background, background), void=moved.get(void, void)
            )

    def renamed(self, labels: Any) -> tuple[Any, Any]:
        """The new labels, and flags for those that are kept."""
        places = self.old.searchsorted(labels).clip(max=len(self.old) - 1)
        return np.asarray(self.new[places]), self.old[places] == labels

    def renamed_flags(self, flags: Any) -> Any:
        """Remaps multi-label vectors, which have one entry per class."""
        new, kept = self.renamed(sorted(self.base.classes))
        moves = (new[:, None] == sorted(self.classes)) & kept[:, None]
        return np.minimum(flags @ moves.astype(np.float32), 1)

    def renamed_mask(self, ids: Any) -> Any:
        """Remaps the class ids in a mask. Dropped classes become the ignore index if
        the mask is a stored one and there is such an index, and else the background."""
        if self.form.mask_ids == "own":
            return ids
        form, drawn = self.form, self.form.mask_ids == "objects"
        has_background = form.ignore_index is None and form.background is not None
        dropped = form.background if has_background else form.mask_fill
        before, after = (int(drawn and 0 in x) for x in (self.base.classes, self.classes))
        new, kept = self.renamed(ids - before)
        is_class = np.isin(ids - before, list(self.base.classes))
        others = np.where(is_class, 0 if drawn else dropped or 0, ids)
        return np.where(kept, new + after, others).astype(np.int32)

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:
        found = self.base.record(index, {*fields, "labels"})
        if "mask" in found:
            found["mask"] = self.renamed_mask(found["mask"])
        if "labels" in found and self.has_flags():
            found["labels"] = self.renamed_flags(found["labels"])
        elif "labels" in found:
            found["labels"], kept = self.renamed(found["labels"])
            for name in list(found) if kept.ndim and not kept.all() else ():
                if name in PER_OBJECT_FIELDS or name.startswith("object_"):
                    found[name] = found[name][kept]
        return {name: found[name] for name in found if name != "labels" or name in fields}

    def read_ahead(self, batches: Iterable[Numbers], fields: Collection[str]) -> None:
        self.base.read_ahead(batches, {*fields, "labels"})

    def has_flags(self) -> bool:
        return ("labels", self.fields["labels"][0]) == MULTI_LABEL

    def whole_index(self, masks: bool = False) -> Columns:
        index = dict(self.base.whole_index(masks))
        if "mask table" in index:
            index["mask table"] = self.renamed_mask(index["mask table"])
        if "labels" not in self.fields:
            return index
        if self.has_flags():
            return index | {"labels": self.renamed_flags(index["labels"])}
        index["labels"], kept = self.renamed(index["labels"])
        if self.fields["labels"][1] == 0 or kept.all():
            return index
        before = np.concatenate([[0], kept.cumsum()])
        starts = before[index["first rows"]]
        index[OBJECT_COUNT] = before[index["first rows"] + index[OBJECT_COUNT]] - starts
        rows = {x: index[x][kept] for x in object_columns(index, self.fields)}
        return index | rows | {"first rows": starts}


class JoinedRecords(LoaderRecords):
    """Concatenates data sets that have the same classes. Every part has all the
    `fields`, except per-object flags, which are 0 where a part lacks them."""

    def __init__(
        self,
        parts: Sequence[LoaderRecords],
        fields: dict[str, tuple[str, int]],
        form: DataForm,
    ) -> None:
        self.take_facts_of(parts[0])
        self.parts, self.fields, self.form = parts, fields, form
        self.starts = starts_of(np.array([len(part) for part in parts]))
        self.count = sum(map(len, parts))
        if any(part.storage != self.storage for part in parts):
            self.storage = "bytes"

    def located(self, index: int) -> tuple[LoaderRecords, int]:
        number = int(self.starts.searchsorted(index, "right")) - 1
        return self.parts[number], index - int(self.starts[number])

    def file(self, index: int) -> str:
        part, place = self.located(index)
        return part.file(place)

    def origin(self, index: int) -> tuple[IndexedRecords, int]:
        part, place = self.located(index)
        return part.origin(place)

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:
        part, place = self.located(index)
        flags = [x for x in fields if x in self.fields and x not in part.fields]
        found = part.record(place, {*fields, "boxes"} if flags else fields)
        found |= {name: np.zeros(len(found["boxes"]), np.uint8) for name in flags}
        if self.storage == "bytes":
            found["image"] = as_encoded(found["image"])
        return {x: found[x] for x in found if x in fields or x in ("image", IMAGE_EXTENT)}

    def in_part(self, number: int, indices: Numbers) -> tuple[Any, Numbers]:
        """Flags for the indices that are in this part, and their places there."""
        places = indices - self.starts[number]
        inside = (places >= 0) & (places < len(self.parts[number]))
        return inside, places[inside]

    def source_ids(self, indices: Numbers) -> Numbers:
        ids = indices.copy()
        for number, part in enumerate(self.parts if self.form.numbered_ids else ()):
            inside, places = self.in_part(number, indices)
            ids[inside] = part.source_ids(places)
        return ids

    def distinct_records(self) -> Numbers:
        numbers = [part.distinct_records() for part in self.parts]
        offsets = starts_of(np.array([each.max() + 1 for each in numbers]))
        return np.concatenate([x + n for x, n in zip(numbers, offsets, strict=True)])

    def read_ahead(self, batches: Iterable[Numbers], fields: Collection[str]) -> None:
        coming = list(islice(batches, 4))
        for number, part in enumerate(self.parts):
            part.read_ahead((self.in_part(number, x)[1] for x in coming), fields)

    def drop_stale_index(self, most_files: int | None = None) -> bool:
        return sum(part.drop_stale_index(most_files) for part in self.parts) > 0

    def index_for(self, fields: Collection[str]) -> Columns | None:
        """Also returns None if "mask" is wanted and the parts' mask tables differ."""
        if (index := super().index_for(fields)) and "mask" in fields:
            tables = [part.whole_index(masks=True)["mask table"] for part in self.parts]
            return index if all((x == tables[0]).all() for x in tables) else None
        return index

    def whole_index(self, masks: bool = False) -> Columns:
        indexes = [part.whole_index(masks) for part in self.parts]
        names = set.intersection(*({*record_columns(x, self.fields)} for x in indexes))
        joined = {name: np.concatenate([x[name] for x in indexes]) for name in names}
        if all(OUTLINES in each for each in indexes):
            indexes = with_joined_points(indexes)
            joined[OUTLINE_POINTS] = np.concatenate([x[OUTLINE_POINTS] for x in indexes])
        objects = object_columns({}, self.fields) + [OUTLINES] * (OUTLINE_POINTS in joined)
        for start, count, columns in (
            ("first rows", OBJECT_COUNT, objects),
            (
                "first problems",
                "problem count",
                ["problem messages", "problem is fatal"],
            ),
        ):
            rows = [ranges_of(index[start], index[count]) for index in indexes]
            joined[start] = starts_of(joined[count])
            for name in columns:
                joined[name] = join_rows(
                    [
                        index[name][own] if name in index else np.zeros(len(own), "u1")
                        for index, own in zip(indexes, rows, strict=True)
                    ]
                )
        if masks and self.form.mask_files:
            joined["mask table"] = indexes[0]["mask table"]
        return joined
