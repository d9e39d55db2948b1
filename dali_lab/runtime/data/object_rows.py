"""The columns that have a row for each object."""

from collections.abc import Mapping

from ..columns import Columns, Ragged, as_object_array
from ..errors import DataError
from .schema import OUTLINE_BOUNDS, OUTLINES, DataForm, Field


def has_object_rows(fields: Mapping[str, Field], name: str) -> bool:
    return name in (OUTLINES, OUTLINE_BOUNDS) or (name in fields and fields[name].is_per_object)


def place_fields(fields: Mapping[str, Field]) -> list[str]:
    """Those that say where the objects are."""
    return [name for name in ("boxes", "quads", "keypoints") if name in fields]


def with_objects(fields: Mapping[str, Field], columns: Columns, kept: Ragged) -> Columns:
    """`kept` has a flag for each object of each record."""
    changed = dict(columns)
    for name in [name for name in columns if has_object_rows(fields, name)]:
        if isinstance(column := columns[name], Ragged):
            changed[name] = column.where(kept.values)
        else:
            own = [x if x is None else x[kept[n]] for n, x in enumerate(column)]
            changed[name] = as_object_array(own)
    return changed


def check_is_whole(form: DataForm, doing: str) -> None:
    """Refuses records that are not whole images."""
    if form.record_name != "image":
        raise DataError(f"{doing} needs whole images, but these records are {form.record_name}s.")
