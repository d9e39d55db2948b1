"""The plan: the values that follow from draws, image sizes and annotations alone.

Each of DALI's operators costs the host about 2 microseconds a sample, which is what
limits a GPU. So NumPy computes these values, for several batches at a time, and DALI
gets only the results that it uses.

The last axis of each array counts the samples. For a value with a row for each object,
it counts the objects of all the samples, and a `RowSet` says which belong to which.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, types
from nvidia.dali.tensors import TensorCPU, TensorListCPU

from .schedule import Numbers, Samples


class RowSet(NamedTuple):
    counts: Numbers
    """How many rows each sample has."""
    starts: Numbers
    """Each sample's first row, and then the number of rows."""
    owners: Numbers
    """The sample of each row."""


def row_set(counts: Numbers) -> RowSet:
    starts = np.concatenate([[0], counts.cumsum()])
    return RowSet(counts, starts, np.arange(len(counts)).repeat(counts))


class PlannedBatch(NamedTuple):
    """The samples from `start` to `stop` among those that were planned together."""

    values: Sequence[Any]
    start: int
    stop: int
    prepared: dict[Any, Any]
    """The future result of each background task that was started for it."""

    def stacked(self, slot: int) -> NDArray[Any]:
        return last_axis_first(self.values[slot][..., self.start : self.stop])

    def joined(self, slot: int, rows: int) -> tuple[NDArray[Any], Numbers]:
        """The rows of all the batch's samples, and how many of them each has."""
        counts, starts, _ = self.values[rows]
        own = self.values[slot][..., starts[self.start] : starts[self.stop]]
        return last_axis_first(own), counts[self.start : self.stop]


def last_axis_first(array: NDArray[Any]) -> NDArray[Any]:
    return array.transpose(-1, *range(array.ndim - 1)).copy()


def split_rows(rows: Any, counts: Numbers) -> list[Any]:
    ends = counts.cumsum().tolist()
    return [rows[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def as_tensor_list(arrays: Sequence[NDArray[Any]], layout: str = "") -> Any:
    """DALI takes this form fastest. A list costs it 6 microseconds an item."""
    return TensorListCPU([TensorCPU(each, layout) for each in arrays])


class Plan:
    """A list of formulas. Each value has a numbered slot. Slot 0 has the samples."""

    def __init__(self, next_batch: Callable[[types.BatchInfo], PlannedBatch]) -> None:
        self.next_batch = next_batch
        self.initial: list[Any] = [None]
        self.formulas: dict[tuple[Callable[..., Any], tuple[int, ...]], int] = {}
        self.results: set[int] = set()
        """The slots that are read after `run`."""
        self.checks: list[tuple[int, Callable[..., Any], Any]] = []
        """Each check is (slot of flags that must be true, check function whose
        docstring is the error message, partner reading or None)."""
        self.branches: list[tuple[int, ...]] = []
        """For each choice, the slot of its branch's number, and then the slots of flags
        that are all true for the samples that reach it."""
        self.sample_size = self.row_size = 1
        """The most numbers that any value has for one sample, and for one row."""
        self.program: list[tuple[Any, ...]] | None = None
        self.batch: PlannedBatch | None = None
        self.served: set[object] = set()

    def constant(self, value: Any) -> int:
        self.initial.append(value)
        return len(self.initial) - 1

    def add(self, function: Callable[..., Any], *inputs: int) -> int:
        """The slot for the function of the values in these slots."""
        if (function, inputs) not in self.formulas:
            self.formulas[function, inputs] = self.constant(None)
        return self.formulas[function, inputs]

    def keep(self, *slots: int | None) -> None:
        self.results.update(slot for slot in slots if slot is not None)
        self.program = None

    def run(self, samples: Samples, only: set[int] | None = None) -> list[Any]:
        """Computes the `results`, or else `only` these slots."""
        if self.program is None:
            self.program = self.needed_formulas(self.results)
        program = self.program if only is None else self.needed_formulas(only)
        values = [samples, *self.initial[1:]]
        # Samples are also computed in branches that they do not take, or past a check
        # that they fail. Those results are never used.
        with np.errstate(all="ignore"):
            for slot, function, inputs, last_uses in program:
                values[slot] = function(*[values[each] for each in inputs])
                for each in last_uses:
                    values[each] = None
        return values

    def needed_formulas(self, results: set[int]) -> list[tuple[Any, ...]]:
        """Returns the formulas that the results depend on, in order, each with the
        input slots that can be freed after it."""
        needed, program = set(results), []
        for (function, inputs), slot in reversed(self.formulas.items()):
            if slot in needed:
                program.append((slot, function, inputs, set(inputs) - needed))
                needed.update(inputs)
        return program[::-1]

    def feed(self, part: Callable[[PlannedBatch], Any], layout: str = "", **options: Any) -> Any:
        """An external source that gives this part of each batch.

        DALI counts the batches of each source separately, so an error would put them
        out of step. Here a new batch begins when any source asks a second time.
        """

        def fetch(info: types.BatchInfo) -> Any:
            if self.batch is None or source in self.served:
                self.batch, self.served = None, set()
                self.batch = self.next_batch(info)
            self.served.add(source)
            return part(self.batch)

        source, self.batch = object(), None
        return fn.external_source(fetch, batch_info=True, layout=layout or None, **options)
