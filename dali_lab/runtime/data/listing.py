"""A table's records as users see them: one as a dict, or all as an Arrow table."""

import os
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..columns import Ragged, texts_in
from ..errors import DataError, did_you_mean
from .rows import report_problems, unreadable
from .schema import IMAGE_DATA, IMAGE_EXTENT, TEXT, Field
from .table import Table
from .tiling import tile_windows

_PIXELS = ("picture", "depth", "mask", "masks")


def record_of(table: Table, index: int) -> dict[str, Any]:
    fields = [name for name in table.fields if name != "image"]
    columns = table.rows(np.array([index]), fields)
    if unreadable(columns)[0]:  # In Pascal VOC, only some of the images have masks.
        fields = [x for x in fields if x not in table.origin(index)[0].reader.unchecked]
        columns = table.rows(np.array([index]), fields)
    report_problems(columns, range(1))
    width, height = columns[IMAGE_EXTENT][0].astype(int).tolist()
    values = {name: _value_of(table.fields[name], columns[name]) for name in fields}
    if (windows := tile_windows(table, np.array([index]))) is not None:
        values["window"] = tuple(windows[0].tolist())
    if table.form.is_video and table.form.frames:
        values["frames"] = table.rows(np.array([index]), ["image"])[IMAGE_DATA][0].numbers
    return {"file": table.file(index), "size": (height, width), **values}


def _value_of(field: Field, column: Any) -> Any:
    if field.dtype != TEXT:
        return np.array(column[0])[()]
    return texts_in(column, 0) if field.rank else texts_in(column, 0)[0]


def arrow_table(table: Table, fields: Sequence[str] | None) -> Any:
    import pyarrow as pa

    offered = [name for name in table.fields if name != "image"]
    if fields is None:
        fields = [name for name in offered if table.fields[name].kind not in _PIXELS]
    _check_fields(fields, offered)
    columns = table.indexed().rows(np.arange(len(table)), fields)
    for index in np.flatnonzero(unreadable(columns))[:1].tolist():
        report_problems(columns, range(index, index + 1))
    names = (os.fsencode(x.name(row)).decode(errors="replace") for x, row in table.all_origins())
    arrays = {
        "file": pa.array(names),
        "size": _as_array(columns[IMAGE_EXTENT][:, ::-1].astype("i4")),
    }
    return pa.table(arrays | {x: _field_array(table.fields[x], columns[x]) for x in fields})


def _check_fields(fields: Collection[str], offered: list[str]) -> None:
    for name in [fields] if isinstance(fields, str) else fields:
        if name not in offered or isinstance(fields, str):
            hint = did_you_mean(str(name), set(offered) - {name})
            raise DataError(f"fields needs a list of some of {offered}, not {name!r}.{hint}")


def _field_array(field: Field, column: Any) -> Any:
    import pyarrow as pa

    if field.dtype != TEXT:
        return _as_array(column)
    lists = [texts_in(column, place) for place in range(len(column))]
    texts = pa.array(lists, pa.large_list(pa.large_string()))
    return texts if field.rank else texts.flatten()


def _as_array(column: Any) -> Any:
    from .storage.arrow import to_arrow

    return to_arrow(
        _as_lists([*map(np.asarray, column)]) if getattr(column, "dtype", "") == "O" else column
    )


def _as_lists(arrays: list[Any]) -> Any:
    """Arrays of one rank and any shapes as one column, with a level of lists for each axis."""
    shapes = np.array([each.shape for each in arrays], np.int64)
    column: Any = np.concatenate([each.ravel() for each in arrays])
    for axis in reversed(range(shapes.shape[1])):
        column = Ragged.of(shapes[:, axis].repeat(shapes[:, :axis].prod(1)), column)
    return column
