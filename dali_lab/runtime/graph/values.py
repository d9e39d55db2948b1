"""What an argument of a node can hold, besides numbers, text, tuples and distributions."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .distributions import Expression, comparable

Value = Any


@dataclass(frozen=True)
class Ref:
    """A wire from an output of another node. A node that gives a sample has the port "sample",
    and one more for each of that sample's fields."""

    node: str
    port: str


@dataclass(frozen=True)
class Array:
    """A constant tensor."""

    dtype: str
    shape: tuple[int, ...]
    items: tuple[float, ...]

    @classmethod
    def of(cls, array: np.ndarray) -> Self:
        return cls(array.dtype.name, array.shape, tuple(map(comparable, array.ravel().tolist())))

    def numpy(self) -> np.ndarray:
        return np.array(self.items, self.dtype).reshape(self.shape)


class Vector(tuple[Any, ...]):
    """One value for each axis or channel, where a transform would take a pair for a range, as in
    `T.GaussianBlur(sigma=dl.Vector(1, 3))`. A graph holds it as a plain tuple."""

    __slots__ = ()

    def __new__(cls, *items: Any) -> Self:
        return super().__new__(cls, items)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return f"Vector({', '.join(map(repr, self))})"


@dataclass(frozen=True)
class FilePath:
    """An absolute path. A graph file holds it relative to itself."""

    path: str


_URL = re.compile(r"(?i)[a-z][a-z0-9+.-]+://")


def is_url(path: Any) -> bool:
    return bool(_URL.match(str(path)))


def is_http(path: Any) -> bool:
    return str(path).startswith(("http://", "https://"))


def without_secrets(place: str) -> str:
    """A URL in one spelling, without its password and without the query that signs it."""
    if not is_url(place):
        return place
    scheme, _, rest = place.partition("://")
    is_web = is_http(start := f"{scheme.lower()}://")
    host, slash, path = (re.split(r"[?#]", rest)[0] if is_web else rest).partition("/")
    user, _, bare = host.rpartition("@")
    # In abfs://container@account, the name before the "@" is a part of the address.
    return start + f"{bare if is_web or ':' in user else host}{slash}{path}".rstrip("/")


def has_secret(url: str) -> bool:
    return without_secrets(url).lower() != url.rstrip("/").lower()


def plain_path(path: str | os.PathLike[str]) -> str:
    """The absolute path in one spelling, which a graph file gives back. Links are not followed."""
    return "/" + os.path.abspath(path).lstrip("/")  # noqa: PTH100 (it leaves a leading "//")


@dataclass(frozen=True)
class Feature:
    """One feature of a TFRecord. `dtype` is "int64", "float32" or "string"."""

    key: str
    dtype: str
    fixed: bool
    shape: tuple[int, ...] | None
    default: float | str


@dataclass(frozen=True, eq=False)
class Supplied:
    """A Python object from the notebook, such as a callable. No file can hold it, so a loaded
    graph has only its `label`, and an export takes it as an argument of `build`."""

    label: str
    content: Any = field(default=None, repr=False)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Supplied):
            return NotImplemented
        return self.label == other.label and self.content is other.content

    def __hash__(self) -> int:
        return hash(self.label)


CODE = "@code"
"""The argument under which a node keeps a `Code` that has not been trusted."""


@dataclass(frozen=True)
class Code:
    """How a custom operator is defined: its `kind` is "operator", "array" or "plugin"."""

    kind: str
    source: str = ""
    path: str = ""


def is_number_pair(value: Value) -> bool:
    is_pair = isinstance(value, tuple) and len(value) == 2
    return is_pair and all(isinstance(item, int | float) for item in value)


def leaves(value: Value) -> Iterator[Value]:
    """The parts of a value, looking inside tuples and arithmetic."""
    if isinstance(value, tuple):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, Expression):
        yield from leaves(value.operands)
    else:
        yield value


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    """The value with `change` applied to each of its leaves."""
    if isinstance(value, tuple):
        return tuple(map_leaves(item, change) for item in value)
    if isinstance(value, Expression):
        return replace(value, operands=map_leaves(value.operands, change))
    return change(value)


def refs(value: Value) -> list[Ref]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Ref)]
