"""Flags and missing values, as people, spreadsheets and pandas write them."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

MISSING_WORDS = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-"})
FLAG_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "x", "wahr", "vrai", "verdadero"), 1),
    **dict.fromkeys(("false", "no", "n", "falsch", "faux", "falso"), 0),
}


def is_missing(cell: Any) -> bool:
    return str(cell).strip().lower() in MISSING_WORDS


@lru_cache(1024)
def flag_in(cell: str) -> int | None:
    """Returns 1 or 0, or None if the cell is no flag. A missing value is 0."""
    text = cell.strip().lower().removeprefix("'")
    if text in MISSING_WORDS:
        return 0
    with suppress(ValueError):
        return {0.0: 0, 1.0: 1}.get(float(text.replace(",", ".")))
    return FLAG_WORDS.get(text)
