"""Checks each operator of a DALI pipeline against its schema."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from nvidia.dali import Pipeline

from .. import dali_private
from ..catalog.operators.hints import WRONG_ON_A_GPU
from ..errors import GraphError

MAX_CHAIN = 900
"""DALI walks its graph by recursion, which Python stops at 1,000 levels."""


@dataclass(frozen=True)
class Placed:
    operator: str
    device: str
    is_random: bool = False


def operators_of(pipeline: Pipeline) -> list[Any]:
    """The instances of DALI's operators that the outputs depend on."""
    found: dict[int, Any] = {}
    waiting = [output.source for output in dali_private.output_nodes(pipeline)]
    while waiting:
        instance = waiting.pop()
        if id(instance) not in found:
            found[id(instance)] = instance
            waiting += [each.source for each in instance.inputs]
    return list(found.values())


def check_chains(outputs: Iterable[Any]) -> None:
    """Walks the graph in DALI's order."""
    seen, path = set(), [iter(outputs)]
    while path:
        if (edge := next(path[-1], None)) is None:
            path.pop()
        elif id(edge.source) not in seen:
            seen.add(id(edge.source))
            path.append(iter(edge.source.inputs))
        if len(path) > MAX_CHAIN:
            raise GraphError(f"The graph takes over {MAX_CHAIN} of DALI's operators in a row.")


def verify(pipeline: Pipeline) -> list[Placed]:
    """Each operator of a pipeline with its device. Raises GraphError at the first fault."""
    check_chains(dali_private.output_nodes(pipeline))
    placed = []
    for instance in operators_of(pipeline):
        operator = dali_private.operator_of(instance)
        schema, device = operator.schema, operator.device
        if fault := next(_faults(instance, schema, device), None):
            raise GraphError(f"The GPU pipeline is wrong at {schema.Name()}: {fault}.")
        placed.append(Placed(schema.Name(), device, schema.HasRandomSeedArg()))
    return placed


def _faults(instance: Any, schema: Any, device: str) -> Iterator[str]:
    backends = schema.GetSupportedBackends()
    if backends and device not in backends:
        yield f"it has no {device} back end, only {', '.join(backends)}"
    if device == "gpu" and dali_private.function_name(schema.Name()) in WRONG_ON_A_GPU:
        yield 'it gives corrupt pixels on a GPU. Give it inputs on the CPU, and device="cpu"'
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
