"""Values as short text."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np

_LISTED_VALUES = 6
_LISTED_CLASSES = 8
_LEAST_SHARE = 0.005


def describe(value: Any) -> str:
    """Text and a few numbers in full; more numbers than that, by their shape and type."""
    if value is None:
        return "-"
    if isinstance(value, Enum):
        return value.name
    if is_text(value) and value.ndim:
        return ", ".join(f'"{each}"' for each in value.ravel().tolist()) or "none"
    if isinstance(value, np.ndarray) and not is_listed(value):
        return f"{'x'.join(map(str, value.shape))} {value.dtype}"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        more = ", ..." if len(value) > _LISTED_VALUES else ""
        return f"({', '.join(map(describe, value[:_LISTED_VALUES]))}{more})"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def is_listed(array: np.ndarray) -> bool:
    return is_text(array) or (array.ndim < 2 and 0 < array.size <= _LISTED_VALUES)


def is_text(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "U"


def dtype_name(array: np.ndarray) -> str:
    return "str" if is_text(array) else array.dtype.name


def class_shares(label: Any, classes: Mapping[int, str]) -> str:
    """A soft label as "cat 0.70 + dog 0.30", the largest share first. Empty for other values."""
    if not isinstance(label, np.ndarray) or label.dtype.kind != "f" or label.ndim != 1:
        return ""
    names = [classes[number] for number in sorted(classes)]
    if len(label) != len(names):
        if len(label) < 2 or label.min() < 0 or not np.isclose(label.sum(), 1, atol=0.01):
            return ""
        names = [f"class {number}:" for number in range(len(label))]
    order = [n for n in np.argsort(-label, kind="stable") if label[n] >= _LEAST_SHARE]
    named = [names[n] + (f" {label[n]:.2f}" if label[n] != 1 else "") for n in order]
    more = [f"{len(named) - _LISTED_CLASSES} more"] if named[_LISTED_CLASSES:] else []
    return " + ".join(named[:_LISTED_CLASSES] + more) or "no class"
