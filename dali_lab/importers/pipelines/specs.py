"""Reads operators' arguments out of DALI's `OpSpec`, which has no getters, by serialising it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from nvidia.dali import backend

from dali_lab.runtime import dali_private
from dali_lab.runtime.authoring.features import _fields
from dali_lab.runtime.errors import GraphError

# Field numbers of DALI's protobuf messages: the pipeline, an operator, an input, an argument.
_OPERATORS = 5
_INPUTS, _ARGUMENTS, _INSTANCE = 2, 4, 5
_INPUT_KEYWORD = 4
_NAME, _FLOATS, _INTS, _STRINGS, _BOOLS, _ELEMENTS, _IS_VECTOR = 1, 3, 4, 5, 6, 7, 8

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
    operators = map(_fields, _fields(message).get(_OPERATORS, []))
    return {fields[_INSTANCE][0].decode(): _stored(fields) for fields in operators}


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


def _stored(operator: dict[int, list[Any]]) -> Stored:
    arguments = {each[_NAME][0].decode(): each for each in map(_fields, operator[_ARGUMENTS])}
    inputs = map(_fields, operator.get(_INPUTS, []))
    return Stored(
        {
            name: _value(argument)
            for name, argument in arguments.items()
            if not name.startswith("_") and name not in _BOOKKEEPING
        },
        [each[_INPUT_KEYWORD][0].decode() for each in inputs if any(each.get(_INPUT_KEYWORD, ()))],
    )


def _value(argument: dict[int, list[Any]]) -> Any:
    if any(argument.get(_IS_VECTOR, ())):
        return tuple(_value(_fields(element)) for element in argument.get(_ELEMENTS, []))
    if _FLOATS in argument:  # the shortest decimal that is this float32: 0.1, not 0.10000000149
        return float(str(np.frombuffer(argument[_FLOATS][0], "<f4")[0]))
    if _STRINGS in argument:
        return argument[_STRINGS][0].decode()
    return bool(argument[_BOOLS][0]) if _BOOLS in argument else argument[_INTS][0]
