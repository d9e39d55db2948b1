"""What goes to the worker and what comes back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Excerpt:
    """The few records that a job needs, so that the worker never opens a data set."""

    storage: str
    fields: dict[str, tuple[str, int]]
    classes: dict[int, str]
    flip_order: list[int]
    rows: Mapping[int, dict[str, Any]]

    def __len__(self) -> int:
        return len(self.rows)

    def file(self, index: int) -> str:
        return str(index)

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:  # noqa: ARG002
        return self.rows[index]


@dataclass(frozen=True)
class Job:
    source: str
    """A module that defines `pipeline`."""
    indices: Sequence[int]
    seed: int
    epoch: int
    device: str
    records: Excerpt | None
    """Without records, the indices are places in the stream of the graph's own readers."""
    supplied: bytes
    """The further arguments of `pipeline`, pickled by value."""
    taps: int
    """How many taps the function calls. With none, it returns its outputs."""
    plugins: tuple[str, ...] = ()
    """A digest of each C++ plugin that the source loads."""
    thumbnail: int | None = None
    """If given, tapped images are shrunk where they lie, to no less than this side."""


@dataclass(frozen=True)
class Column:
    """One tensor for each sample, or None where the sample did not come by."""

    values: list[np.ndarray | None]
    layout: str = ""
    shapes: Sequence[tuple[int, ...] | None] = ()
    """The true shapes, where the values are thumbnails."""

    def shape(self, place: int) -> tuple[int, ...]:
        return (self.shapes and self.shapes[place]) or getattr(self.values[place], "shape", ())


@dataclass(frozen=True)
class Failure:
    reason: str
    lines: tuple[int, ...] = ()
    """The lines of the job's source that DALI blames, outermost first."""
    functions: tuple[str, ...] = ()
    """The functions that the failing operator was made in, outermost first."""
    crashed: bool = False
    """The worker died or was stopped."""
