"""Finds the records that a pipeline would stop at, from their sizes and annotations alone."""

import inspect
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from dali_lab.export.verify import StandIn
from dali_lab.processes.calls import call_in_new_process
from dali_lab.runtime.compiler.ir.operations import Function
from dali_lab.runtime.compiler.loading import BEFORE_NODE, PipelineFactory
from dali_lab.runtime.compiler.lowering import Program
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.feeding.source import MOST_SAMPLES_PLANNED, Source
from dali_lab.runtime.plan.schedule import Samples, endless_stream, samples_in

_MOST_INDEXED = 20_000
"""Larger data is read from its index only if it has one, since making one can take minutes."""
_SECONDS = 10.0
_LEAST_SAMPLES = 4096
"""Small data is checked in several epochs, since each draws other branches and arguments."""
_LATE_EPOCH = 1000


@dataclass
class Findings:
    total: int = 0
    checked: int = 0
    node: str = ""
    """The first node that a record fails at, if any does."""
    reason: str = ""
    failing: set[int] = field(default_factory=set)


def check_records(program: Program) -> Findings:
    if program.data is None:
        return Findings()
    table = resolve(program.data)._table
    is_small = len(table) <= _MOST_INDEXED and not table.form.is_remote
    if is_small or all(store.has_cached_index() for store in table.stores):
        table.version(MOST_SAMPLES_PLANNED)  # This drops an index whose files have changed.
        table = table.indexed()
    # A plugin is never loaded here: it could not be loaded again once it had been rebuilt.
    run = partial(call_in_new_process, _findings) if program.plugins else _findings
    found: Findings = run(program.function, table)
    return found


def _findings(function: Function, table: Table) -> Findings:
    source, nodes = _planned(function, table)
    checks, found = source.plan.checks, Findings(len(table))
    if not checks:
        return Findings(len(table), len(table))
    failing: list[set[int]] = [set() for _ in checks]
    deadline = time.monotonic() + _SECONDS
    for samples in _chunks(table):
        values = source.plan.run(samples, {slot for slot, _, _ in checks})
        for (slot, _, _), indices in zip(checks, failing, strict=True):
            passes = values[slot].all(tuple(range(values[slot].ndim - 1)))
            indices.update(samples.indices[~np.broadcast_to(passes, len(samples.indices))].tolist())
        found.checked = min(found.checked + len(samples.indices), found.total)
        if time.monotonic() > deadline:
            break
    for (_, check, _), node, indices in zip(checks, nodes, failing, strict=True):
        if indices:
            reason = " ".join((inspect.getdoc(check) or "").split())
            return Findings(found.total, found.checked, node, reason, indices)
    return found


def _planned(function: Function, table: Table) -> tuple[Source, list[str]]:
    """A source whose plan has the pipeline's checks, and the node that made each."""
    source, nodes, running = Source(endless_stream(1), table, seed=0), list[str](), ""

    def note(node: str) -> None:
        nonlocal running
        nodes.extend([running] * (len(source.plan.checks) - len(nodes)))
        running = node

    factory: Callable[..., Any] = PipelineFactory(function, given={BEFORE_NODE: note})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        objects = (StandIn() for _ in function.parameters)
        factory(source, "cpu", *objects, batch_size=1, num_threads=1, device_id=None)
    note("")
    return source, nodes


def _chunks(table: Table) -> Iterator[Samples]:
    """The records come shuffled, so that a check that runs out of time has seen a fair part. The
    second epoch is a late one, in which any schedule has ended."""
    order = np.random.default_rng(0).permutation(len(table))
    size = MOST_SAMPLES_PLANNED if table.is_indexed else 32
    repeats = min(_LEAST_SAMPLES // len(table), 32) if table.is_indexed else 0
    for epoch in [0, _LATE_EPOCH, *range(1, repeats)]:
        for step, start in enumerate(range(0, len(table), size)):
            yield samples_in(order[start : start + size], epoch, step)
