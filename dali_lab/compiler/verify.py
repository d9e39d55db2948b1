"""Checks a GPU pipeline against DALI's schemas, with no GPU.

DALI constructs a graph with an operator that has no GPU back end, or with an argument of the
wrong type, and finds out only on the training machine.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nvidia.dali import Pipeline

from dali_lab import datasets
from dali_lab.compiler.loading import loaded
from dali_lab.compiler.lowering import Program
from dali_lab.errors import GraphError
from dali_lab.runtime.schedule import endless_stream
from dali_lab.runtime.source import Source


@dataclass(frozen=True)
class Placed:
    operator: str
    device: str


def verify_program(program: Program) -> list[Placed]:
    records = datasets.resolve(program.data)._records if program.data else None
    source = Source(endless_stream(1), records, seed=0)
    # Only the graph is made, so the user's own objects need not be there, and are not touched.
    stand_ins = [_StandIn() for _ in program.supplied]
    with loaded(program.importing_runtime()) as module, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            pipeline = module["pipeline"](
                source, "gpu", *stand_ins, batch_size=1, num_threads=1, device_id=None
            )
        except (RuntimeError, TypeError, ValueError) as error:
            raise GraphError(f"DALI cannot make the GPU pipeline: {error}") from error
    outputs = zip(program.outputs, pipeline._graph_out, strict=True)
    return verify(pipeline) + [Placed(f"output {name}", node.device) for name, node in outputs]


class _StandIn:
    """Passes for a source, cycling or not, and for a function."""

    def __call__(self, *_: Any) -> None: ...

    def __iter__(self) -> Iterator[None]:
        return iter([None])


def verify(pipeline: Pipeline) -> list[Placed]:
    """Each operator of a pipeline with its device. Raises GraphError at the first fault."""
    placed = []
    seen, waiting = set(), [output.source for output in pipeline._graph_out]
    while waiting:
        instance = waiting.pop()
        if id(instance) in seen:
            continue
        seen.add(id(instance))
        waiting += [each.source for each in instance.inputs]
        schema, device = instance._op.schema, instance._op.device
        if fault := next(_faults(instance, schema, device), None):
            raise GraphError(f"The GPU pipeline is wrong at {schema.Name()}: {fault}.")
        placed.append(Placed(schema.Name(), device))
    return placed


def _faults(instance: Any, schema: Any, device: str) -> Iterator[str]:
    backends = schema.GetSupportedBackends()
    if backends and device not in backends:
        yield f"it has no {device} back end, only {', '.join(backends)}"
    regular = instance.spec.NumRegularInput()
    for index, each in enumerate(instance.inputs):
        wanted = "cpu"
        if index < regular:
            wanted = schema.GetInputDevice(index, each.device, "gpu" if device == "gpu" else "cpu")
        # Splitting and merging go by the device of their data, not of the operator.
        if each.device != wanted and not (index < regular and "_conditional" in schema.Name()):
            yield f"input {index} is on the {each.device}, and has to be on the {wanted}"
    try:
        schema.CheckArgs(instance.spec)
    except RuntimeError as error:
        yield str(error).splitlines()[0]
