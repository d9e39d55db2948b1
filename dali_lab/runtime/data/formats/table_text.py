"""The columns of a table that hold text."""

from collections.abc import Collection, Mapping, Sequence

from ..readers.texts import is_named_for_text, text_field_name
from ..storage.cells import flag_in
from ..storage.files import parse_number
from .tables import Table


def is_text(cell: str) -> bool:
    try:
        parse_number(cell, decimal_comma=True)
    except ValueError:
        return flag_in(cell) is None
    return False


def text_columns(
    table: Table, taken: Collection[int | None], *, per_object: bool
) -> dict[str, int]:
    """The place of each text field: those that `columns=` names, and then the columns without a
    role that are named for text, or hold more than numbers and flags."""
    found = dict(table.header.texts)
    for place, column in enumerate(table.header.names):
        name = text_field_name(column, per_object=per_object)
        is_free = place not in taken and place not in found.values() and name not in found
        fits = name and is_free and name.startswith("object_") == per_object
        if fits and (is_named_for_text(column) or any(map(is_text, {*table.column(place)}))):
            found[name] = place
    return found


def text_roles(texts: Mapping[str, int]) -> dict[str, int]:
    """For `rows_by_role`. A field may be called like another role, such as `folder`."""
    return {f"text {name}": place for name, place in texts.items()}


def texts_in_rows(name: str, rows: Sequence[tuple[int, Mapping[str, str]]]) -> list[str]:
    """One image's text. The same string in all of its rows counts once."""
    texts = [cells[f"text {name}"] for _, cells in rows if f"text {name}" in cells]
    return texts[:1] if len({*texts}) == 1 else texts
