"""Finds inputs that DALI's schema allows, and an operator's GPU back end refuses.

An input whose type cannot be worked out passes.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from nvidia.dali import Pipeline

from dali_lab.runtime import dali_private
from dali_lab.runtime.catalog.operators.dali_op import described
from dali_lab.runtime.catalog.operators.hints import INPUT_TYPES, KEEPS_GEOMETRY
from dali_lab.runtime.catalog.types import TensorType
from dali_lab.runtime.compiler.backends import operators_of

_KEEPS_TYPE = {*INPUT_TYPES, *KEEPS_GEOMETRY} - {"coord_transform", "laplacian"} | {
    "_conditional.merge", "_conditional.split", "_tensor_subscript", "cat", "copy", "crop",
    "expand_dims", "flip", "pad", "reshape", "sequence_rearrange", "slice", "squeeze", "stack",
    "transpose",
}  # fmt: skip


def limit_violations(pipeline: Pipeline, source_types: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each fault. `source_types` has the types of sources, by their nodes' names."""
    types = dict(source_types)
    for instance in sorted(operators_of(pipeline), key=lambda x: dali_private.instance_names(x)[2]):
        operator = dali_private.operator_of(instance)
        name = dali_private.function_name(operator.schema.Name()).removeprefix("experimental.")
        inputs = [types.get(each.name) for each in instance.inputs]
        if operator.device == "gpu" and inputs:
            yield from _faults(instance, name, inputs[0])
        for output in instance.outputs:
            if dtype := _described(output).dtype or _inherited(name, inputs):
                types[output.name] = dtype


def _faults(instance: Any, name: str, dtype: str | None) -> Iterator[str]:
    if dtype and dtype not in INPUT_TYPES.get(name, [dtype]):
        yield f"fn.{name} gets {dtype}, and on a GPU takes only {', '.join(INPUT_TYPES[name])}."
    is_sequence = "F" in (_described(instance.inputs[0]).layout or "")
    if name == "warp_perspective" and is_sequence and not dali_private.has_inverse_map(instance):
        yield (
            "fn.warp_perspective inverts at most 1,024 matrices on a GPU, and here needs one for "
            "each frame. Give it the inverse matrix, with inverse_map=True."
        )


def _described(node: Any) -> TensorType:
    with suppress(RuntimeError, ValueError, IndexError):
        node.source.spec.InferOutputMetadata()
        return described(node)
    return TensorType()


def _inherited(name: str, inputs: list[str | None]) -> str | None:
    if name == "cast_like":
        return inputs[1]
    return inputs[0] if name in _KEEPS_TYPE and inputs else None
