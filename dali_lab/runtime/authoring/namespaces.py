"""`dl.fn` and `dl.math`: the catalog's operators as functions."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from ..catalog.params import Param
from ..catalog.registry import spec_of, specs
from ..catalog.spec import NodeSpec
from ..errors import GraphError
from .wires import make_draft, results_of

_Parameter = inspect.Parameter
NAME = Param("name", "str", doc="The node's name. Its random draws depend on it.")


class Namespace:
    """Operators under DALI's own names. Press Tab to list them, and Shift+Tab for their docs."""

    def __init__(self, prefix: str) -> None:
        self._prefix = f"{prefix}."

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        op = self._prefix + name
        is_group = any(known.startswith(f"{op}.") for known in specs())
        return Namespace(op) if is_group else _function(spec_of(op))

    def __dir__(self) -> list[str]:
        below = (op.removeprefix(self._prefix) for op in specs() if op.startswith(self._prefix))
        return sorted({name.partition(".")[0] for name in below})

    def __repr__(self) -> str:
        return f"<dl.{self._prefix}*>"


def parameter(param: Param, kind: Any) -> inspect.Parameter:
    return _Parameter(
        param.name, kind, default=_Parameter.empty if param.required else param.default
    )


def documented(summary: str, params: Iterable[Param]) -> str:
    """A docstring that lists the arguments, and says which may differ by sample."""
    lines = [summary, "", "Parameters", "----------"]
    for param in params:
        kind = " | ".join(map(repr, param.choices)) if param.choices else param.kind
        form = "a pair is a range, unless it is a dl.Vector" if param.pair_is_range else "vector"
        notes = ([form] if param.vector else []) + (["per sample"] if param.per_sample else [])
        lines.append(f"{param.name} : {', '.join([kind, *notes])}")
        lines += [f"    {line}".rstrip() for line in param.doc.splitlines()]
    return "\n".join(lines)


def _function(spec: NodeSpec) -> Callable[..., Any]:
    inputs = [param for param in spec.params if param.is_input]
    keywords = [param for param in spec.params if not param.is_input]
    # The two arguments that DALI's `external_source` takes by position.
    leading = [param for param in keywords[:2] if spec.op == "fn.external_source"]

    def call(*positional: Any, name: str | None = None, **given: Any) -> Any:
        names = [param.name for param in inputs + leading]
        if spec.extra:
            names = [f"input_{i}" for i in range(len(positional))]
        if len(positional) > len(names):
            raise GraphError(
                f"{spec.op} takes at most {len(names)} inputs, not {len(positional)}. "
                "Give its other arguments by name.",
                node=name or spec.default_name,
            )
        args = dict(zip(names, positional, strict=False))
        if twice := set(args) & set(given):
            raise GraphError(f"{min(twice)} is given twice.", node=name or spec.default_name)
        return results_of(make_draft(spec.op, args | given, name=name))

    parameters = [
        *(parameter(param, _Parameter.POSITIONAL_ONLY) for param in inputs),
        *(parameter(param, _Parameter.POSITIONAL_OR_KEYWORD) for param in leading),
        *([_Parameter("inputs", _Parameter.VAR_POSITIONAL)] if spec.extra else []),
        *(parameter(p, _Parameter.KEYWORD_ONLY) for p in [*keywords, NAME] if p not in leading),
    ]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__name__ = call.__qualname__ = spec.op.rpartition(".")[2]
    marked = "\n\nRuns on the GPU only." if spec.gpu_only else ""
    call.__doc__ = documented(spec.doc + marked, [*spec.params, NAME])
    return call


fn = Namespace("fn")
math = Namespace("math")
