"""The rows of several Parquet or Arrow files, as one sequence."""

import os
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from ...columns import Columns
from ...errors import DataError
from ..readers.images import whole_file
from ..rows import Span
from ..storage.caching import cached
from ..storage.files import bad_data
from ..storage.paths import is_url
from .embedded_files import EmbeddedFiles
from .parquet_columns import VIEWED, Column
from .row_groups import GroupedFile

_ROWS_CONVERTED = 256
_MOST_KEPT = 16


class Rows:
    """It keeps the latest row groups, since an index is built in the order of the rows."""

    def __init__(self, files: Sequence[GroupedFile], columns: Sequence[Column]) -> None:
        self.files = files
        self.groups = [(file, n) for file in files for n in range(len(file.counts))]
        self.starts = list(accumulate((file.counts[n] for file, n in self.groups), initial=0))
        self.firsts = dict(zip(files, accumulate((sum(x.counts) for x in files), initial=0)))  # noqa: B905
        names = [x.keys[0] for x in columns if x.kind != "file" or x.fields == VIEWED]
        names += [f"{x.name}.path" for x in columns if "path" in x.fields]
        self.names = list(dict.fromkeys(names))
        self.kept: LRUCache[Any, Any] = LRUCache(_MOST_KEPT)
        self.lock, self.process = threading.RLock(), os.getpid()

    def __len__(self) -> int:
        return self.starts[-1]

    def place(self, row: int) -> tuple[GroupedFile, int, int]:
        """The row's file, its group there, and its place in that group."""
        number = bisect_right(self.starts, row) - 1
        return *self.groups[number], row - self.starts[number]

    def origin(self, row: int) -> tuple[Path, int]:
        """The row's file, and its number there."""
        file = self.place(row)[0]
        return file.path, row - self.firsts[file]

    def keeping(self, key: Any, make: Callable[[], Any]) -> Any:
        """A damaged row group is not read again for each of its rows."""
        if self.process != os.getpid():  # The lock may have been held at the fork.
            self.lock, self.process = threading.RLock(), os.getpid()
        with self.lock:
            if (found := self.kept.get(key)) is None:
                try:
                    found = make()
                except DataError as error:
                    found = error
                self.kept[key] = found
        if isinstance(found, DataError):
            raise found.with_traceback(None)
        return found

    def cells(self, row: int) -> dict[str, Any]:
        """All that is read of a row, but for its images' bytes."""
        file, group, place = self.place(row)
        first = place - place % _ROWS_CONVERTED

        def convert() -> Any:
            table = self.keeping((file, group), lambda: file.read(group, self.names))
            try:
                return table.slice(first, _ROWS_CONVERTED).to_pylist()
            except (ValueError, OverflowError) as error:
                raise bad_data(file.path, f"has values that cannot be read ({error})") from None

        return self.keeping((file, group, first), convert)[place - first] if self.names else {}

    def written_path(self, row: int, column: Column) -> str:
        has_path = column.kind == "text" or "path" in column.fields
        cell = column.value(self.cells(row)) if has_path else None
        return (cell["path"] if isinstance(cell, dict) else cell) or ""

    def span(self, row: int, column: Column, folder: Path | None) -> Span | None:
        """Where the row's image or mask is. Paths start at `folder`, or else at the row's file."""
        file, group, place = self.place(row)
        if column.fields == VIEWED:
            cell = column.value(self.cells(row))
            if cell and cell["size"]:
                if is_url(file.path) or is_url(cell["file"]):
                    raise ValueError(f"its {column.name} is only a place on another machine")
                whole_file(cell["file"])  # which watches it
                return Span(cell["file"], cell["offset"], cell["size"])
        elif column.kind == "file":
            keys = (*column.keys, "bytes") if column.fields else column.keys
            embedded = self.keeping((file, group, keys), lambda: EmbeddedFiles(file, group, keys))
            span: Span | None = embedded.span(place)
            if span:
                return span
        if not (written := self.written_path(row, column)):
            return None
        if "://" in written:
            raise ValueError(f"its {column.name} is only a link. Download the images first")
        folder, name = folder or file.path.parent, written.replace("\\", "/")
        if is_url(folder) and (name.startswith("/") or ".." in name.split("/")):
            raise ValueError(f"its {column.name} lies outside the data's folder: {name}")
        return whole_file(str(folder / name))


class RowNames(Sequence[str]):
    """The name of each record's image. A list of them would take reading every row group."""

    def __init__(self, rows: Rows, chosen: Sequence[int], image: Column) -> None:
        self.rows, self.chosen, self.image = rows, chosen, image

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, index: Any) -> Any:
        row = int(self.chosen[index])
        with suppress(DataError):
            if written := self.rows.written_path(row, self.image):
                return written
        path, number = self.rows.origin(row)
        return f"{path.stem}/{number}"


def whole_column(files: Sequence[GroupedFile], column: Column) -> Iterator[Any]:
    """The column's values in pieces, as Arrow arrays. Lists are joined."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for piece in (each for file in files for each in file.read_all(column.keys[0])):
        values, keys = piece, list(column.keys[1:])
        while pa.types.is_nested(values.type):
            is_struct = pa.types.is_struct(values.type)
            values = pc.struct_field(values, keys.pop(0)) if is_struct else pc.list_flatten(values)
        yield values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values


def distinct_values(file: GroupedFile, column: Column) -> list[Any]:
    """Of a column of whole numbers or text, without None."""

    def scan() -> tuple[Any, Columns]:
        found = {x for own in whole_column([file], column) for x in own.unique().to_pylist()}
        return sorted(found - {None}), {}

    return list(cached(f"values {file.path} {column.keys}", scan).facts)
