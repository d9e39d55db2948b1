"""What goes to the worker and what comes back."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from dali_lab.preview.process.excerpt import Excerpt
from dali_lab.runtime.compiler.ir.operations import Function

Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    indices: Sequence[int]
    seed: int
    epoch: int
    device: str
    records: Excerpt | None
    """Without records, the indices are places in the stream of the graph's own readers."""
    supplied: Mapping[str, bytes]
    """The Python objects that nodes hold, by node, each pickled by value."""
    seconds: float
    """The time limit."""
    function: Function
    step: int = 0
    parameters: tuple[str, ...] = ()
    """For each further parameter of the function, the node whose object it takes."""
    taps: int = 0
    """How many taps the function calls. With none, it returns its outputs."""
    plugins: tuple[str, ...] = ()
    """A digest of each C++ plugin that the function needs."""
    thumbnail: int | None = None
    """If set, tapped images are shrunk on their own device, to a side of at least this size."""
    reuse: bool = False
    """Whether tapped values may come from the results of earlier jobs."""

    def objects(self) -> list[Any]:
        return [pickle.loads(self.supplied[node]) for node in self.parameters]


@dataclass(frozen=True)
class Column:
    """One tensor for each sample, or None for a sample that did not reach the node."""

    values: list[np.ndarray | None]
    layout: str = ""
    shapes: Sequence[tuple[int, ...] | None] = ()
    """The true shapes, where the values are thumbnails."""
    device: str = "cpu"
    """Where a later pipeline needs the values, if they are kept for one."""

    @property
    def nbytes(self) -> int:
        return sum(getattr(value, "nbytes", 0) for value in self.values)

    def shape(self, place: int) -> tuple[int, ...]:
        return (self.shapes and self.shapes[place]) or getattr(self.values[place], "shape", ())


@dataclass(frozen=True)
class Failure:
    reason: str
    node: str | None = None
    """The node of the operation that DALI blames."""
    functions: tuple[str, ...] = ()
    """The functions that the failing operator was made in, outermost first."""
    fatal: Literal["crash", "time", "memory", "killed", "refused"] | None = None
    """Why the worker process ended, if it did."""


class Runner(Protocol):
    def run(self, work: Callable[[Job], Result], job: Job) -> Result | Failure:
        """Calls `work` in a worker."""
