"""Turns a `datasets.Dataset` into an Arrow file that the Parquet format reads.

The file holds the annotations, as they are after any `filter`, `select` or `map`. For each image it
only says where the data set's own files have it, so that no image is copied.
"""

import sys
from bisect import bisect_right
from pathlib import Path
from typing import Any

import numpy as np

from ...cache import cache_file, locked, new_cache_file
from ...errors import DataError
from ..storage.files import file_stamp
from .embedded_files import writing_to_cache
from .parquet_columns import VIEWED, Column, columns_in

_ROWS_A_BATCH = 1024


def is_hugging_face(data: Any) -> bool:
    return "datasets" in sys.modules and any(
        each.__module__.startswith("datasets.") for each in type(data).__mro__
    )


def arrow_view(data: Any) -> str:
    """The path of the file, in the cache folder."""
    import pyarrow as pa

    check_usable(data)
    files = sorted({str(Path(each["filename"]).resolve()) for each in data.cache_files})
    stamps = [(file, file_stamp(Path(file))) for file in files]
    folder = cache_file(f"view {data._fingerprint} {stamps}", "")
    folder.mkdir(exist_ok=True)
    path = folder / "dataset.arrow"
    with locked(folder.with_suffix(".lock")):
        if not path.exists():
            table = viewed_table(data, MappedFiles(files))
            with (
                writing_to_cache(),
                new_cache_file(path) as file,
                pa.ipc.new_file(file, table.schema) as writer,
            ):
                writer.write_table(table, _ROWS_A_BATCH)
    return str(path)


def check_usable(data: Any) -> None:
    if isinstance(data, dict):
        choices = " or ".join(f"data[{name!r}]" for name in map(str, data))
        raise DataError(f"The data has several splits. Pass one of them: {choices}.")
    if not hasattr(data, "_fingerprint"):
        raise DataError(
            f"A {type(data).__name__} cannot be read in random order. Load it without "
            "streaming=True, or pass the URL of its Parquet files, such as hf://datasets/user/name."
        )
    if data.format["type"] == "custom":
        raise DataError(
            "The data set has a transform, which would not be applied. Pass "
            "data.with_format(None), or keep the transform with dl.from_dataset(data)."
        )


class MappedFiles:
    """Tells which file an address of this process shows, since `datasets` maps its files."""

    def __init__(self, files: list[str]) -> None:
        self.maps = []
        for line in Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines():
            addresses, _, offset, *rest = line.split(maxsplit=5)
            if rest[-1] in files:
                start, end = (int(each, 16) for each in addresses.split("-"))
                self.maps.append((start, end, int(offset, 16), rest[-1]))

    def place_of(self, buffer: Any) -> tuple[str, int] | None:
        number = bisect_right(self.maps, buffer.address, key=lambda each: each[0])
        for start, end, offset, file in self.maps[:number][-1:]:
            if buffer.address + buffer.size <= end:
                return file, offset + buffer.address - start
        return None


def viewed_table(data: Any, mapped: MappedFiles) -> Any:

    table = data.data.table.replace_schema_metadata(data.features.arrow_schema.metadata)
    for column in columns_in(table.schema):
        if viewed := viewed_column(table, column, mapped):
            table = table.set_column(table.schema.get_field_index(column.name), column.name, viewed)
    if data._indices is None:
        return table
    return table.take(data._indices.column(0))


def viewed_column(table: Any, column: Column, mapped: MappedFiles) -> Any:
    """None unless all of the column's images lie in the mapped files."""
    import pyarrow as pa

    if column.kind != "file" or column.depth or column.fields != ("bytes", "path"):
        return None
    pieces = []
    for chunk in filter(len, table[column.name].chunks):
        images, paths = chunk.flatten()
        if images.type != pa.binary():
            return None
        _, offsets, values = images.buffers()
        ends = np.frombuffer(offsets, np.int32)[images.offset :][: len(images) + 1].astype(np.int64)
        sizes = np.diff(ends) * images.is_valid().to_numpy(zero_copy_only=False)
        if not (place := mapped.place_of(values) if sizes.any() else ("", 0)):
            return None
        arrays = [pa.repeat(place[0], len(images)), place[1] + ends[:-1], sizes, paths]
        pieces.append(pa.StructArray.from_arrays(arrays, VIEWED))
    return pa.chunked_array(pieces) if pieces else None
