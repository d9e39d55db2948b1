"""Values as short text."""

from typing import Any

import numpy as np

_LISTED_VALUES = 6


def describe(value: Any) -> str:
    """A few numbers in full; more than that, by their shape and type."""
    if value is None:
        return "-"
    if isinstance(value, np.ndarray) and not is_listed(value):
        return f"{'x'.join(map(str, value.shape))} {value.dtype}"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        more = ", ..." if len(value) > _LISTED_VALUES else ""
        return f"({', '.join(map(describe, value[:_LISTED_VALUES]))}{more})"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def is_listed(array: np.ndarray) -> bool:
    return array.ndim < 2 and 0 < array.size <= _LISTED_VALUES
