"""The description of one kind of node."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import GraphError, did_you_mean
from ..graph.distributions import Bernoulli, Choice, Distribution, Epoch, Expression, Subset
from ..graph.values import Array, Code, Ref, Value, leaves
from .arguments import TypeOf, check_value, varies
from .params import Param
from .types import TensorType, Type

Args = Mapping[str, Value]

_NUMBERED = re.compile("input_(0|[1-9][0-9]{0,5})")


@dataclass(frozen=True, kw_only=True)
class NodeSpec:
    """Subclasses add `infer`. Errors raised here leave it to the caller to name the node."""

    op: str
    """As saved in files, and as written in code where it has a dot: "fn.rotate", "T.Flip"."""
    group: str
    doc: str
    params: tuple[Param, ...]
    extra: Param | None = None
    """A pattern for further inputs: `input_0`, `input_1`, ... if its name is "input_#", and any
    identifier if its name is "*"."""
    gpu_only: bool = False
    runs_python: bool = False
    """Whether the data passes through a Python callback, which is slow."""

    @property
    def default_name(self) -> str:
        last = self.op.rsplit(".", 1)[-1].replace("BBox", "Bbox")
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", last).lower()

    def param(self, name: str) -> Param:
        for param in self.params:
            if param.name == name:
                return param
        if self.extra and (
            name.isidentifier() if self.extra.name == "*" else _NUMBERED.fullmatch(name)
        ):
            return replace(self.extra, name=name)
        known = [param.name for param in self.params if not param.is_input]
        hint = did_you_mean(name, known) or f" It takes: {', '.join(known) or 'none'}."
        raise GraphError(f"{self.op} has no argument {name!r}.{hint}")

    def check_arg(self, name: str, value: Value, type_of: TypeOf) -> Value:
        param = self.param(name)
        fixed = not (param.per_sample or param.is_input or param.kind == "draw")
        if fixed and varies(param, value):
            free = [each.name for each in self.params if each.per_sample]
            raise GraphError(
                f"{name} is fixed for the whole pipeline, so it cannot take a wire, a range or a "
                f"distribution. Per-sample arguments of {self.op}: {', '.join(free) or 'none'}."
            )
        return check_value(param, value, type_of)

    def check_args(self, args: Args, type_of: TypeOf) -> dict[str, Value]:
        """The arguments in their stored form: inputs first, then as declared."""
        checked = {k: self.check_arg(k, v, type_of) for k, v in args.items() if v is not None}
        for name, value in checked.items():
            if any(
                isinstance(leaf, Distribution) and leaf.name is not None for leaf in leaves(value)
            ):
                raise GraphError(f"{name}: to share a distribution, wire it from a draw node.")
        numbered = self.numbered_inputs(checked)
        gaps = [f"input_{i}" for i in range(len(numbered)) if f"input_{i}" not in checked]
        missing = [p for p in self.params if p.required and p.name not in checked]
        if missing or gaps:
            param = missing[0] if missing else self.param(gaps[0])
            raise GraphError(
                f"{'input' if param.is_input else 'argument'} {param.name} is missing."
            )
        inputs = [p.name for p in self.params if p.is_input]
        order = [*inputs, *numbered, *(p.name for p in self.params), *checked]
        return {name: checked[name] for name in order if name in checked}

    def numbered_inputs(self, args: Args) -> list[str]:
        if not self.extra or self.extra.name == "*":
            return []
        names = [name for name in args if _NUMBERED.fullmatch(name)]
        return sorted(names, key=lambda name: int(name.removeprefix("input_")))

    def inputs(self, args: Args) -> list[str]:
        """The names of the inputs among checked arguments, in order."""
        return [name for name in args if self.param(name).is_input]

    def code(self) -> Code | None:
        """The definition that a graph file has to carry, if the operator is the user's own."""
        return None

    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        """The type of each output port, given checked arguments."""
        raise NotImplementedError


def type_of_value(value: Value, type_of: TypeOf) -> Type:
    """The type of what is given to an input."""
    if isinstance(value, Ref):
        return type_of(value)
    if isinstance(value, Array):
        return TensorType(value.dtype, len(value.shape), "")
    if isinstance(value, Distribution):
        return type_of_draw(value)
    return TensorType({bool: "bool", int: "int32"}.get(type(value), "float32"), 0, "")


def tensor_type(value: Value, type_of: TypeOf) -> TensorType:
    found = type_of_value(value, type_of)
    assert isinstance(found, TensorType)
    return found


def type_of_draw(draw: Distribution) -> TensorType:
    """The type that a distribution has where no argument asks for one."""
    if isinstance(draw, Expression):
        return TensorType(None, None, "")
    if isinstance(draw, Epoch):
        return TensorType("int32", 0, "", draw=draw)
    if isinstance(draw, Bernoulli | Subset):
        return TensorType("bool", int(isinstance(draw, Subset)), "", draw=draw)
    if isinstance(draw, Choice):
        values = np.array(draw.values)
        dtype = {"b": "bool", "i": "int32"}.get(values.dtype.kind, "float32")
        return TensorType(dtype, values.ndim - 1, "", draw=draw)
    return TensorType("float32", 0, "", draw=draw)
