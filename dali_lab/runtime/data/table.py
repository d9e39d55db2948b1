"""The one type that every data set has inside: a table with a row for each record.

A table holds no rows itself. It lists the stores that have them, and each row's place there. So
slicing, repeating and joining are arithmetic on places, and give a table again.
"""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from cachetools import LRUCache

from ..columns import Columns, Ragged, joined_columns, starts_of, taken
from ..errors import DataError
from ..plan.schedule import Numbers
from .changes import Change
from .lazy_pixels import LazyPixels, image_bytes
from .readers.item_workers import BATCHES_AHEAD
from .relabelling import Relabelling
from .schema import IMAGE_DATA, RECORD_ID, Schema

OBJECT_FLAGS = ("crowd", "difficult")
"""A joined table has these if any part has, with 0 for the objects of the others."""


@dataclass(frozen=True)
class Part:
    store: Any
    """A `Store`, or in a preview the few rows that it needs of one."""
    changes: tuple[Change, ...] = ()

    @property
    def count(self) -> int:
        sources = [each.sources for each in self.changes if each.sources is not None]
        return len(sources[-1]) if sources else int(self.store.count)

    def levels(self, rows: Numbers) -> list[Numbers]:
        """The store's rows that these come from, and then the rows after each change."""
        levels = [rows]
        for change in reversed(self.changes):
            sources = change.sources
            levels.append(levels[-1] if sources is None else sources[levels[-1]].ravel())
        return levels[::-1]

    def first_rows(self, rows: Numbers) -> Numbers:
        """The store's row that each of these comes from. A clip has that of its first frame."""
        for change in reversed(self.changes):
            rows = rows if change.sources is None else change.sources[rows, 0]
        return rows

    def lacking(self, fields: Collection[str]) -> set[str]:
        return {x for x in OBJECT_FLAGS if x in fields and x not in self.store.schema.fields}

    def stored(self, fields: Collection[str]) -> set[str]:
        """What has to be read of the store, to give these fields."""
        lacking = self.lacking(fields)
        wanted = {*fields, *({"boxes"} & self.store.schema.fields.keys() if lacking else ())}
        for change in reversed(self.changes):
            wanted = change.needs(wanted)
        return wanted - lacking

    def rows(self, rows: Numbers, fields: Collection[str], *, indexed: bool) -> Columns:
        store, stored, (first, *later) = self.store, self.stored(fields), self.levels(rows)
        read = store.look_up if indexed and store.can_index(stored) else store.read
        columns = read(first, stored)
        for change, own in zip(self.changes, later, strict=True):
            columns = change(columns, own)
        for name in self.lacking(fields):
            counts = columns["boxes"].counts if "boxes" in columns else np.zeros_like(rows)
            columns[name] = Ragged.of(counts, np.zeros(counts.sum(), np.uint8))
        return {name: x for name, x in columns.items() if name in fields or name not in stored}


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Schema):
    parts: tuple[Part, ...]
    places: Numbers | None = None
    """Each record's place among the rows of all the parts. None stands for all of them in turn."""
    identities: Numbers | None = None
    """A number for each record, which its repeats share. None if there are no repeats."""
    choices: tuple[Callable[[], bool], ...] = ()
    """Each tells whether a choice of records by their labels would still be made alike."""
    is_indexed: bool = False
    """Whether rows come from the stores' indexes. Otherwise each is read from its files."""
    recent_texts: Any = field(default_factory=lambda: LRUCache(2**16), init=False)
    """The text of records that have just been fetched, by field and index."""

    @classmethod
    def of(cls, store: Any) -> "Table":
        return cls(**vars(store.schema), parts=(Part(store),))

    def __len__(self) -> int:
        return sum(x.count for x in self.parts) if self.places is None else len(self.places)

    @property
    def stores(self) -> list[Any]:
        return list(dict.fromkeys(part.store for part in self.parts))

    def all_places(self) -> Numbers:
        return np.arange(len(self)) if self.places is None else self.places

    def all_identities(self) -> Numbers:
        return np.arange(len(self)) if self.identities is None else self.identities

    def select(self, indices: Numbers) -> "Table":
        """The records at these indices, which may repeat."""
        places, identities = self.all_places()[indices], self.all_identities()[indices]
        return replace(self, places=places, identities=identities)

    def relabelled(self, classes: dict[int, str], labels: Mapping[int, int]) -> "Table":
        """`labels` has the new label for each old one. The objects of others are left out."""
        change = Relabelling(self, classes, labels)
        parts = tuple(Part(x.store, (*x.changes, change)) for x in self.parts)
        masks = None if self.mask_labels is None else change.renamed_mask(self.mask_labels)
        return replace(self, classes=classes, form=change.form, parts=parts, mask_labels=masks)

    def indexed(self) -> "Table":
        return replace(self, is_indexed=True)

    def regrouped(
        self, owners: Numbers, change_for: Callable[[Part, Numbers, Numbers], Change], **facts: Any
    ) -> "Table":
        """A table with a record for each row of `owners`, which lists the records that it is made
        of. `change_for` gets a part, the new records that lie in it, and their sources there."""
        numbers, rows = self.rows_in_parts(owners)
        groups = [np.flatnonzero(numbers[:, 0] == n) for n in range(len(self.parts))]
        parts = [
            Part(part.store, (*part.changes, change_for(part, own, rows[own])))
            for part, own in zip(self.parts, groups, strict=True)
        ]
        places, identities = np.concatenate(groups).argsort(), self.all_identities()[owners[:, 0]]
        return replace(self, parts=tuple(parts), places=places, identities=identities, **facts)

    def rows_in_parts(self, indices: Any) -> tuple[Numbers, Numbers]:
        """The number of each record's part, and the record's row in that part."""
        places = np.asarray(indices if self.places is None else self.places[indices])
        starts = starts_of(np.array([part.count for part in self.parts]))
        numbers = starts.searchsorted(places, "right") - 1
        return numbers, places - starts[numbers]

    def origins(self, indices: Any) -> tuple[Numbers, Numbers]:
        """The number of each record's part, and the record's row in that part's store."""
        numbers, rows = self.rows_in_parts(indices)
        rows = np.array(rows)
        for number, part in enumerate(self.parts):
            if part.changes:
                rows[numbers == number] = part.first_rows(rows[numbers == number])
        return numbers, rows

    def image_keys(self, indices: Numbers) -> Numbers:
        """A number for each record's image, which the objects of one image share."""
        if self.form.cut_into != "objects":
            return indices
        numbers, rows = self.origins(indices)
        return rows * len(self.parts) + numbers

    def origin(self, index: int) -> tuple[Any, int]:
        """A record's store, and its row there."""
        number, row = self.origins(index)
        return self.parts[number].store, int(row)

    def all_origins(self) -> list[tuple[Any, int]]:
        numbers, rows = (each.tolist() for each in self.origins(np.arange(len(self))))
        return [(self.parts[n].store, row) for n, row in zip(numbers, rows, strict=True)]

    def file(self, index: int) -> str:
        """The name of a record's image, for messages."""
        store, row = self.origin(index)
        return str(store.name(row))

    def rows(self, indices: Numbers, fields: Collection[str]) -> Columns:
        """The columns of these records. See `schema.py` for what can be asked for."""
        numbers, rows = self.rows_in_parts(indices)
        used = np.unique(numbers).tolist() if len(self.parts) > 1 and len(rows) else [0]
        pieces = [
            self.parts[n].rows(rows[numbers == n], fields, indexed=self.is_indexed) for n in used
        ]
        columns = pieces[0]
        if len(pieces) > 1:
            columns = taken(joined_columns(pieces), numbers.argsort(kind="stable").argsort())
        if RECORD_ID in fields and not self.form.numbered_ids:
            columns[RECORD_ID] = indices
        return columns

    def prepare(self, fields: Collection[str]) -> bool:
        """Builds the indexes that have these fields. False if some rows come from none."""
        wanted = [(part.store, part.stored(fields)) for part in self.parts]
        usable = [(x, own) for x, own in wanted if self.is_indexed and x.can_index(own)]
        for store, own in usable:
            store.index_for(own)
        return bool(usable) and len(usable) == len(wanted)

    def read_ahead(self, batches: Iterable[Numbers], fields: Collection[str]) -> None:
        """Tells the stores that fetch their items which batches come next."""
        coming = [self.rows_in_parts(each) for each in islice(batches, BATCHES_AHEAD)]
        for number, part in enumerate(self.parts):
            if part.store.schema.form.is_fetched:
                own = [part.levels(rows[numbers == number])[0] for numbers, rows in coming]
                part.store.reader.read_ahead(own, part.stored(fields))

    def version(self, most_files: int | None = None) -> int:
        """A number that changes when the files have. With `most_files`, only a random sample of
        that many is compared."""
        for store in self.stores:
            store.drop_stale_index(most_files)
        return sum(store.version for store in self.stores)

    def check_choices(self) -> None:
        if not all(is_unchanged() for is_unchanged in self.choices):
            raise DataError(
                "The labels have changed, so that a call such as filter() or objects() would give "
                "other records. Call it again, and make a new loader."
            )

    def encoded_images(self, indices: Numbers) -> list[bytes]:
        columns = self.rows(indices, ["image"])
        return [image_bytes(columns, place) for place in range(len(indices))]

    def fingerprint(self) -> str:
        """A digest of some of the records' names and images, wherever they are kept."""
        digest, count = hashlib.sha256(), len(self)
        for index in range(0, count, count // 1024 + 1):
            digest.update(os.fsencode(self.file(index)))
        for index in range(0, count, count // 8 + 1):
            with suppress(ValueError, OSError):
                columns = self.rows(np.array([index]), ["image"])
                pixels = columns[IMAGE_DATA][0]
                is_array = isinstance(pixels, np.ndarray | LazyPixels)
                digest.update(np.asarray(pixels).tobytes() if is_array else image_bytes(columns, 0))
        return digest.hexdigest()[:16]
