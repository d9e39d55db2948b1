"""The records of one format: its reader, and the index that spares a training run the reader."""

import os
import warnings
import zlib
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from stat import S_ISREG
from typing import Any

import numpy as np

from ..columns import Columns, as_object_array, as_text_array, joined_columns, taken
from ..errors import DataError
from ..memory import release_freed_memory
from ..plan.schedule import Numbers
from .readers.reader import Reader
from .readers.tabulating import tabulate
from .schema import (
    COLUMNS_OF,
    FATAL,
    IMAGE_DATA,
    IMAGE_EXTENT,
    MASK_FILE,
    OUTLINES,
    PLANNED_FIELDS,
    PROBLEMS,
    RECORD_ID,
    TEXT,
    DataForm,
    Field,
    Schema,
)
from .storage.caching import Kept, cached, kept_file, load, watched
from .storage.parallel import in_runs
from .storage.publishing import published, shared
from .storage.remote.access import trust
from .storage.threads import for_each_file
from .storage.watching import Look, Stamps, status_of, watch, watching

_EXTRAS = [(), (OUTLINES, MASK_FILE), (OUTLINES, MASK_FILE, "polygons")]
"""What each level of index holds beyond the images' places, the planned fields and text. Higher
ones parse every outline, and may convert mask images, so they are built only when needed."""
_NAME = "record name"
_MOST_WATCHED = 2000
"""Looking at this many files takes a few milliseconds. Readers list their folders first."""


class Store:
    """`key` names data in files, whose index is kept in the cache folder. If that has one, the
    reader is opened only when something needs it."""

    def __init__(
        self,
        open_reader: Callable[[], Reader],
        key: str = "",
        layout: Any = None,
        urls: Sequence[str] = (),
        place: str | None = None,
    ) -> None:
        """An index is used only if it was made with the same `layout`, if one is given. `urls` are
        those of remote data, and `place` is where its index is published."""
        self._open_reader, self.key, self._urls, self.place = open_reader, key, urls, place
        self._keeps_index = False
        self._reader: Reader | None = None
        self._index: Kept | None = None
        self._names: Any = None
        self.has_changed = False
        """Whether the data has been found to have other records or classes now."""
        self.version = 0
        """It counts the times that the files were found to have changed."""
        if kept := cached_index(key, layout, place):
            self._take_facts_of(kept)
        else:
            self._reader = reader = self._opened()
            self.schema, self.count, self.layout = reader.schema(), len(reader), reader.layout
            self.skips = reader.on_error == "skip"
            """Whether the data was opened with on_error="skip"."""

    def _take_facts_of(self, index: Kept) -> None:
        facts, columns = index.facts, index.columns
        self.count, self.layout, self._names = (
            len(columns[_NAME]),
            facts["layout"],
            columns[_NAME],
        )
        self._opening, self.skips = _opening_stamps(index), facts["skips"]
        self.sources = self._stamps_of(facts["sources"])
        self.schema = Schema(
            facts["storage"],
            {name: Field(*each) for name, each in facts["fields"].items()},
            dict(facts["classes"]),
            DataForm(*facts["form"]),
            facts["flip_order"],
            [*map(tuple, facts["skeleton"])],
            columns.get("mask labels"),
        )
        for message in facts["warnings"]:
            warnings.warn(message, stacklevel=2)

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens its files again."""
        return (
            vars(self) | {"_index": None} | ({"_reader": None, "_names": None} if self.key else {})
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Whoever sent it was allowed to reach these places. Their secrets are not sent."""
        vars(self).update(state)
        for url in (*self._urls, *([self.place] if self.place else [])):
            trust(url)

    def _stamps_of(self, sources: Sequence[Any]) -> Stamps:
        """Remote ones have the stamps that they had when the data was opened, which takes no
        request."""
        local = Stamps.of_paths(x for x in sources if os.fspath(x).startswith("/"))
        if not self._urls:
            return local
        remote = self._opening.where(np.isin(self._opening.files, as_text_array(sources)))
        return local.joined(remote.where(remote.are_remote()))

    def has_cached_index(self) -> bool:
        """Whether a loader would start without reading every record. It makes no request."""
        return bool(self._index or cached_index(self.key, remote="changed"))

    def _opened(self) -> Reader:
        with watching() as stamps:
            reader = self._open_reader()
            if self._urls:
                reader.become_remote()
            deque(for_each_file(watch, reader.sources), maxlen=0)
            opening = _digest(Stamps.of(stamps))
            if reader.on_error == "skip":
                check = partial(_first_faults, reader, opening)
                found = cached(f"faults {self.key}", check, lambda x: x["opening"] == opening)
                reader.skip({row: (file, text) for row, file, text in found.facts["faults"]})
        self._opening = Stamps.of(stamps)
        self.sources = self._stamps_of(reader.sources[:_MOST_WATCHED])
        return reader

    @property
    def reader(self) -> Reader:
        if self._reader is None:
            reader = self._opened()
            if len(reader) != self.count or reader.classes != self.schema.classes:
                self.has_changed = True
                raise DataError(
                    f"The data has changed: it had {self.count} records of "
                    f"{len(self.schema.classes)} classes, and now has {len(reader)} of "
                    f"{len(reader.classes)}. Make the loader again."
                )
            self._reader, self._names = reader, None
        return self._reader

    def name(self, row: int) -> str:
        return self.reader.file(row) if self._names is None else os.fsdecode(self._names[row])

    def read(self, rows: Numbers, fields: Collection[str]) -> Columns:
        """The columns of these records, as their files are now."""
        distinct, places = np.unique(rows, return_inverse=True)
        return taken(tabulate(self.reader, fields, distinct.tolist()), places)

    def can_index(self, fields: Collection[str]) -> bool:
        """An index of files holds no pixels."""
        held = {"image", RECORD_ID, *PLANNED_FIELDS, *self._texts(), *_EXTRAS[-1]}
        return not self.schema.form.is_fetched and (not self.key or held.issuperset(fields))

    def _texts(self) -> list[str]:
        return [name for name, field in self.schema.fields.items() if field.dtype == TEXT]

    def look_up(self, rows: Numbers, fields: Collection[str]) -> Columns:
        """As `read`, from the index."""
        index = self.index_for(fields).columns
        names = [x for name in fields for x in COLUMNS_OF.get(name, [name]) if x in index]
        names += [x.replace(" file", " version") for x in names if x.endswith(" file")]
        found = taken({x: index[x] for x in (IMAGE_EXTENT, PROBLEMS, FATAL, *names)}, rows)
        if "image" in fields and IMAGE_DATA not in found:
            found[IMAGE_DATA] = as_object_array([None] * len(rows))
        return found

    def index_for(self, fields: Collection[str]) -> Kept:
        """The index that has these fields, which is built if the cache folder has none."""
        level = next(n for n, x in enumerate(_EXTRAS) if {*fields} & {*_EXTRAS[-1]} <= {*x})
        if self._index is None or self._index.facts["level"] < level:
            self._index = self._found_index(level) if self.key else self._own_index(level)
            self._names = self._index.columns[_NAME]
            release_freed_memory()
        return self._index

    def _own_index(self, level: int) -> Kept:
        return watched(partial(self._built, level))

    def _found_index(self, level: int) -> Kept:
        if self.has_changed or not self._opening.are_current():
            self._reader = None
            _ = self.reader  # Opening it renews the stamps, or raises.
        opening = _digest(self._opening)
        levels = [n for n in range(level, len(_EXTRAS)) if _index_file(self.key, n).exists()]
        level = levels[0] if levels and not self.place else level
        build = partial(self._built, level)
        key = f"index {level} {self.key}"
        return shared(self.place, key, build, lambda x: x["opening"] == opening)

    def _built(self, level: int) -> tuple[Any, Columns]:
        reader, schema = self.reader, self.schema
        fields = [x for x in schema.fields if x in PLANNED_FIELDS or not self.key]
        fields += self._texts()
        offered = {OUTLINES: schema.has_outlines, MASK_FILE: schema.form.mask_files}
        fields += [x for x in _EXTRAS[level] if offered.get(x, x in schema.fields)]
        work = partial(_index_part, reader, {"image", RECORD_ID, *fields}, bool(self.key))
        # Records in memory stay in this process, since the index only refers to their arrays.
        parts = in_runs(work, self.count, "Indexing") if self.key else [work(range(self.count))]
        columns = joined_columns(parts)
        columns |= {"opening files": self._opening.files, "opening stamps": self._opening.stamps}
        if schema.mask_labels is not None:
            columns["mask labels"] = schema.mask_labels
        facts = vars(replace(schema, mask_labels=None)) | {
            "classes": list(schema.classes.items()),
            "level": level,
            "skips": self.skips,
            "layout": reader.layout,
            "opening": _digest(self._opening),
            "sources": list(map(os.fsdecode, self.sources.files.tolist())),
            "warnings": reader.warnings,
        }
        return facts, columns

    def drop_stale_index(self, most_files: int | None = None) -> None:
        """With `most_files`, only a random sample of that many files is compared."""
        if not self._index or self._keeps_index:
            return
        stale = chain(*(x.stale_files(most_files) for x in (self._index.stamps, self._opening)))
        if not (first := next(stale, None)):
            return
        if self.skips and self.key and self._outlasts(self._index, [first, *stale]):
            self.has_changed = True
            return
        self._index, self.version = None, self.version + 1
        self._reader = None if self.key else self._reader

    def _outlasts(self, index: Kept, stale: list[str]) -> bool:
        """With on_error="skip", a run goes on with its index when files are lost, and when the
        annotations are edited so that its records would be other ones."""
        statuses = {path: status_of(path) for path in stale}
        files = as_text_array(x for x, own in statuses.items() if own and S_ISREG(own.st_mode))
        for name in index.columns.keys() & {"image file", "mask file"}:
            files = files[~np.isin(files, index.columns[name])]
        if not len(files):
            return True
        before, self._reader = dict(vars(self)), None
        try:
            _ = self.reader
        except DataError:
            vars(self).update(before, _keeps_index=True)
            message = f"{os.fsdecode(files[0])} has changed. Running loaders do not use the edits."
            warnings.warn(message, stacklevel=2)
        return self._keeps_index


def cached_index(
    key: str, layout: Any = None, place: str | None = None, remote: Look = "all"
) -> Kept | None:
    """An index whose data would be opened alike now. Its records may have changed."""
    for level in range(len(_EXTRAS)) if key else ():
        kept = published(place, f"index {level} {key}") if place else load(_index_file(key, level))
        is_alike = kept and layout in (None, kept.facts["layout"])
        if (
            kept
            and is_alike
            and _opening_stamps(kept).are_current(remote="some" if place else remote)
        ):
            return kept
    return None


def _index_file(key: str, level: int) -> Any:
    return kept_file(f"index {level} {key}")


def _opening_stamps(index: Kept) -> Stamps:
    return Stamps(index.columns["opening files"], index.columns["opening stamps"])


def _digest(stamps: Stamps) -> int:
    return zlib.crc32(np.sort(stamps.stamps).data)


def _index_part(reader: Reader, fields: set[str], in_files: bool, rows: range) -> Columns:
    columns = tabulate(reader, fields, rows, keeps_fetched=False)
    columns |= {_NAME: as_text_array(map(reader.file, rows))}
    if in_files:
        del columns[IMAGE_DATA]
    return columns


def _first_faults(reader: Reader, opening: int) -> tuple[Any, Columns]:
    """Finds the entries that cannot be read, which takes decoding every image."""

    def faults_in(rows: range) -> list[tuple[int, str, str]]:
        checked = zip(rows, reader.for_each(reader.check, rows), strict=True)
        found = ((row, [each for each in problems if each.fatal]) for row, problems in checked)
        return [(row, own[0].file, str(own[0])) for row, own in found if own]

    runs = in_runs(faults_in, len(reader.names), "Checking")
    return {"opening": opening, "faults": [each for run in runs for each in run]}, {}
