"""Makes a function's ports and form from its type hints and defaults."""

import inspect
import re
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from ..catalog.operators.custom_op import ArrayOp, Captured, FunctionOp, PythonOp
from ..catalog.params import Kind, Param
from ..errors import GraphError
from ..ops.user_operators import make_sample
from .wires import Sample

GROUP = "Your operators"
_KINDS: dict[Any, Kind] = {float: "float", int: "int", bool: "bool", str: "str"}
_TAKEN = ("name", "device", "p")
_PROVIDED = ("xp", "rng")
_DEVICE = Param("device", "str", choices=("cpu", "gpu"), doc="Pins the node, in the GPU pipeline.")


def spec_for(kind: str, function: Callable[..., Any], capture: Callable[[], Captured]) -> PythonOp:
    params = list(_params(function, on_arrays=kind == "array"))
    details: dict[str, Any] = {
        "op": f"custom.{function.__name__}",
        "group": GROUP,
        "doc": inspect.getdoc(function) or "",
        "kind": kind,
        "capture": capture,
    }
    if kind != "array":
        return FunctionOp(params=tuple(params), **details)
    if not any(param.kind == "tensor" for param in params):
        raise GraphError("it needs an array as an input: a parameter with no default.")
    takes_rng = "rng" in inspect.signature(function).parameters
    return ArrayOp(params=(*params, _DEVICE), takes_rng=takes_rng, runs_python=True, **details)


def declared_outputs(function: Callable[..., Any]) -> int:
    hint = _hints(function).get("return")
    return len(get_args(hint)) if get_origin(hint) is tuple and ... not in get_args(hint) else 1


def _params(function: Callable[..., Any], *, on_arrays: bool) -> Iterator[Param]:
    hints = _hints(function)
    for name, each in inspect.signature(function).parameters.items():
        if each.kind not in {each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY}:
            raise GraphError(f"`{each}` cannot be a port. Give each parameter a name of its own.")
        if name in _TAKEN:
            raise GraphError(f"every node has an argument `{name}`. Rename that parameter.")
        if on_arrays and name in _PROVIDED:
            continue
        hint, required = _plain(hints.get(name)), each.default is each.empty
        default = None if required else each.default
        default = tuple(default) if isinstance(default, list) else default
        hint = hint or (None if default is None else type(default))
        vector = (get_origin(hint) or hint) in (tuple, list)
        if vector:
            hint = next(iter(get_args(hint)), type(default[0]) if default else float)
        if not on_arrays and (hint in (Sample, make_sample) or (hint is None and name == "sample")):
            yield Param(name, "sample", required=True)
        elif get_origin(hint) is Literal:
            yield Param(name, "str", default, required=required, choices=get_args(hint))
        elif hint in _KINDS and not (on_arrays and vector and required):
            yield Param(
                name,
                _KINDS[hint],
                default,
                required=required,
                per_sample=hint is not str,
                vector=vector,
            )
        elif default is None:
            yield Param(name, "tensor", required=required)
        else:
            raise GraphError(
                f"`{name}` has to be a number, a flag, text or a tuple of them, not {default!r}."
            )


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    with suppress(NameError, TypeError, AttributeError):
        return typing.get_type_hints(function)
    # Hints kept as text may name what is not imported; the plain ones are still of use.
    plain = {kind.__name__: kind for kind in _KINDS} | {"Sample": Sample}
    return {
        name: plain.get(re.sub(r"^\w+\.", "", hint), object) if isinstance(hint, str) else hint
        for name, hint in function.__annotations__.items()
    }


def _plain(hint: Any) -> Any:
    """`float | None` and `float | DataNode` both say float."""
    if get_origin(hint) in (UnionType, typing.Union):
        options = [each for each in get_args(hint) if each is not NoneType]
        return next((each for each in options if each in _KINDS), options[0])
    return hint
