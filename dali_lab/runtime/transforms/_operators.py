"""The user's own operators, as functions that make a node or a step of a Compose."""

import functools
from collections.abc import Callable
from typing import Any

from ..authoring.wires import Sample, make_draft, results_of
from ..catalog.operators.custom_op import PythonOp
from ..errors import GraphError
from ._base import traced
from ._control import Compose

Function = Callable[..., Any]


def caller_of(spec: PythonOp) -> Function:
    names = [param.name for param in spec.params]
    samples = [param.name for param in spec.params if param.kind == "sample"]

    def call(*positional: Any, name: str | None = None, **given: Any) -> Any:
        if len(positional) > len(names) or set(names[: len(positional)]) & set(given):
            raise GraphError(
                f"it takes {', '.join(names)}, each once.", node=name or spec.default_name
            )
        given |= dict(zip(names, positional, strict=False))
        if samples and samples[0] not in given:  # as a transform, for a Compose
            chance = given.pop("p", 1.0)
            step = functools.partial(_applied, call, samples[0], {**given, "name": name})
            return Compose([step], p=chance)
        if samples and isinstance(given[samples[0]], Sample):
            given = {key: traced(value, given[samples[0]]) for key, value in given.items()}
        return results_of(make_draft(spec.op, given, name=name))

    return call


def _applied(call: Function, key: str, given: dict[str, Any], sample: Sample) -> Any:
    return call(**{key: sample}, **given)
