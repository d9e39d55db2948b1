"""Reads operators' arguments out of DALI's `OpSpec`, which has no getters, by serialising it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from nvidia.dali import backend

from dali_lab.runtime import dali_private
from dali_lab.runtime.data.formats.protos import message_classes
from dali_lab.runtime.errors import GraphError

_BOOKKEEPING = {"device", "preserve_name", "features", "feature_names"}


@dataclass(frozen=True)
class Stored:
    args: dict[str, Any]
    """The fixed arguments. Enums are numbers."""
    keywords: list[str]
    """The arguments that are tensors, in the order in which they follow the inputs."""


def is_python_function(instance: Any) -> bool:
    return hasattr(dali_private.operator_of(instance), "function")


def stored_arguments(instances: Sequence[Any]) -> dict[str, Stored]:
    """By instance name, for all but Python functions. Each instance comes after its inputs."""
    scratch = dali_private.empty_backend_pipeline()
    try:
        for instance in instances:
            for spec, name in _serialisable(instance):
                scratch.AddOperator(spec, name)
        message = scratch.SerializeToProtobuf()
    except RuntimeError as error:
        raise GraphError(f"DALI refuses the pipeline: {str(error).splitlines()[0]}") from None
    operators = message_classes()["DaliPipeline"].FromString(message).operators
    return {each.instance: _stored(each) for each in operators}


def _serialisable(instance: Any) -> Iterator[tuple[Any, str]]:
    """A Python function cannot be serialised, so sources stand in for its outputs."""
    if not is_python_function(instance):
        yield instance.spec, instance.name
        return
    for output in instance.outputs:
        spec = backend.OpSpec("ExternalSource")
        spec.AddArg("device", output.device)
        spec.AddOutput(output.name, output.device)
        yield spec, output.name


def _stored(operator: Any) -> Stored:
    own = (
        x for x in operator.arguments if not x.name.startswith("_") and x.name not in _BOOKKEEPING
    )
    keywords = [each.keyword for each in operator.inputs if each.keyword]
    return Stored({each.name: _value(each) for each in own}, keywords)


def _value(argument: Any) -> Any:
    if argument.is_vector:
        return tuple(map(_value, argument.children))
    if argument.floats:  # the shortest decimal that is this float32: 0.1, not 0.10000000149
        return float(str(np.float32(argument.floats[0])))
    if argument.strings:
        return argument.strings[0].decode()
    return argument.bools[0] if argument.bools else argument.ints[0]
