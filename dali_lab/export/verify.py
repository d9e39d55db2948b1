"""Checks a GPU pipeline against DALI's schemas and its operators' limits, with no GPU.

DALI constructs a graph with an operator that has no GPU back end, or with an argument of the
wrong type, and finds out only on the training machine.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dali_lab.export.gpu_limits import limit_violations
from dali_lab.processes.calls import call_in_new_process
from dali_lab.runtime import dali_private
from dali_lab.runtime.compiler.backends import Placed, verify
from dali_lab.runtime.compiler.ir.operations import Function
from dali_lab.runtime.compiler.loading import PipelineFactory
from dali_lab.runtime.compiler.lowering import Program
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.feeding.decoding import Decoding
from dali_lab.runtime.feeding.reading import Record
from dali_lab.runtime.feeding.source import Source
from dali_lab.runtime.plan.planned import Planned
from dali_lab.runtime.plan.schedule import endless_stream


def verify_program(program: Program) -> list[Placed]:
    records = program.data and _without_rows(resolve(program.data)._table)
    arguments = (program.function, records, program.outputs)
    # A plugin is never loaded here: it could not be loaded again once it had been rebuilt.
    run = partial(call_in_new_process, _verify_function) if program.plugins else _verify_function
    placed, faults = run(*arguments)
    for fault in dict.fromkeys(faults):  # The pipeline may still be of use on a CPU.
        warnings.warn(f"The pipeline would fail on a GPU: {fault}", stacklevel=4)
    return placed


def _without_rows(table: Table) -> Table:
    """It has the data's fields and classes, which are enough to make a graph."""
    form, places = table.form._replace(indexed=False), np.arange(len(table))
    return replace(table, form=form, parts=(), places=places, identities=None, choices=())


class _TypedSource(Source):
    """Notes the type of each field that it feeds to DALI."""

    def __init__(self, records: Any) -> None:
        super().__init__(endless_stream(1), records, seed=0, decoding=Decoding("gpu"))
        self.types: dict[str, str] = {}

    def read(self, fields: Sequence[str], device: str, *args: Any, **options: Any) -> Record:
        record = super().read(fields, device, *args, **options)
        assert self.records is not None
        fed = {name: node for name, node in record.items() if not isinstance(node, Planned)}
        self.types |= {node.name: self.records.fields[name][0] for name, node in fed.items()}
        return record


def _verify_function(
    function: Function, records: Any, names: Sequence[str]
) -> tuple[list[Placed], list[str]]:
    # Only the graph is made, so the user's own objects need not be there, and are not touched.
    source = _TypedSource(records)
    arguments: list[Any] = [source, "gpu", *(StandIn() for _ in function.parameters)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            pipeline = PipelineFactory(function)(
                *arguments, batch_size=1, num_threads=1, device_id=None
            )
        except (RuntimeError, TypeError, ValueError) as error:
            raise GraphError(f"DALI cannot make the GPU pipeline: {error}") from error
    outputs = zip(names, dali_private.output_nodes(pipeline), strict=True)
    placed = verify(pipeline) + [Placed(f"output {name}", node.device) for name, node in outputs]
    return placed, list(limit_violations(pipeline, source.types))


class StandIn:
    """Passes for a source, cycling or not, and for a function."""

    def __call__(self, *_: Any) -> None: ...

    def __iter__(self) -> Iterator[None]:
        return iter([None])
