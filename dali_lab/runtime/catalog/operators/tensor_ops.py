"""Arithmetic, indexing and `.shape()`, which DALI offers as Python syntax and `dali.math`."""

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from nvidia.dali import math as dali_math

from ...errors import GraphError
from ...graph.operators import SYMBOLS, UNARY, spell
from ..arguments import TypeOf
from ..params import NUMPY_DTYPES, Param, enum_param
from ..spec import Args, NodeSpec, tensor_type
from ..types import TensorType, Type
from ..whites import after_arithmetic, with_levels_of

GROUP = "Arithmetic"
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
_KEEPS_INTEGERS = {*SYMBOLS, "abs", "min", "max", "clamp", "pow"} - {"div"}
_BITWISE = {"bitand", "bitor", "bitxor", "bitnot", "lshift", "rshift"}
_SUBSCRIPT = re.compile(r"""-?\d+|input_[1-9]\d*|newaxis(\(['"][A-Za-z]['"]\))?""")


@dataclass(frozen=True, kw_only=True)
class MathOp(NodeSpec):
    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        name = self.default_name
        operands = [tensor_type(value, type_of) for value in args.values()]
        if name in _BITWISE and any((each.dtype or "").startswith("float") for each in operands):
            raise GraphError(f"{SYMBOLS[name]} takes whole numbers or flags, not floats.")
        ranks = [each.ndim for each in operands if each.ndim is not None]
        ndim = max(ranks) if len(ranks) == len(operands) else None
        widest = [each for each in operands if each.ndim == ndim or ndim is None]
        layouts = [each.layout for each in widest]
        layout = next(filter(None, layouts), None if None in layouts else "")
        few = all(each.few_channels or each.ndim == 0 for each in operands)
        dtype = "bool" if name in _COMPARISONS else _promoted([each.dtype for each in operands])
        if dtype and name not in _KEEPS_INTEGERS and not dtype.startswith("float"):
            dtype = "float32"
        white = after_arithmetic(name, list(args.values()), operands)
        return {"output": TensorType(dtype, ndim, layout, few_channels=few, white=white)}


@dataclass(frozen=True, kw_only=True)
class IndexOp(NodeSpec):
    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        indexed = tensor_type(args["input_0"], type_of)
        parts = parse_subscript(args["at"])
        if unwired := set(re.findall(r"input_\d+", args["at"])) - set(args):
            raise GraphError(f"input {min(unwired)} is missing.")
        added = sum("newaxis" in part for part in parts)
        if indexed.ndim is None:
            return {"output": TensorType(indexed.dtype)}
        if len(parts) - added > indexed.ndim:
            raise GraphError(f"[{args['at']}] has too many indices for a wire of {indexed}.")
        dropped = [i for i, part in enumerate(parts) if ":" not in part and "newaxis" not in part]
        layout = indexed.layout and "".join(
            axis for i, axis in enumerate(indexed.layout) if i not in dropped
        )
        ndim = indexed.ndim - len(dropped) + added
        few = indexed.few_channels and not added and not dropped and set(parts[2:]) <= {":"}
        found = TensorType(indexed.dtype, ndim, None if added else layout, few)
        return {"output": with_levels_of(found, indexed)}


@dataclass(frozen=True, kw_only=True)
class ShapeOp(NodeSpec):
    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:  # noqa: ARG002
        return {"output": TensorType(NUMPY_DTYPES[args.get("dtype", "INT64")], 1, "")}


def parse_subscript(text: str) -> list[str]:
    """The parts between the commas. They are safe to put into generated code."""
    parts = [":".join(end.strip() for end in part.split(":")) for part in text.split(",")]
    try:
        ast.parse(f"x[{text}]", mode="eval")
    except (SyntaxError, ValueError):
        parts = ["?"]
    for part in parts:
        ends = part.split(":")
        if (
            not part
            or not all(not end or _SUBSCRIPT.fullmatch(end) for end in ends)
            or (len(ends) > 1 and "newaxis" in part)
        ):
            raise GraphError(
                f"at={text!r} is not an index. Write whole numbers, slices, newaxis, and input_1 "
                'for a wire, as in "0, :2".'
            )
    return parts


def tensor_operators() -> Iterator[NodeSpec]:
    for name in SYMBOLS:
        operands = ["input"] if name in UNARY else ["left", "right"]
        yield _math(name, operands, f"`{spell(name, operands)}`, element by element.")
    for name, function in inspect.getmembers(dali_math, inspect.isfunction):
        if not name.startswith("_"):
            operands = list(inspect.signature(function).parameters)
            yield _math(name, operands, inspect.getdoc(function) or "")
    yield IndexOp(
        op="math.index",
        group=GROUP,
        doc="`wire[at]`: a part of a tensor. Further inputs serve as indices, by their names.",
        params=(
            Param("input_0", "tensor", required=True),
            Param("at", "str", required=True, suggested="0", doc='As in "0, :2" or ":input_1".'),
        ),
        extra=Param("input_#", "tensor"),
    )
    yield ShapeOp(
        op="math.shape",
        group=GROUP,
        doc="`wire.shape()`: the shape of each sample.",
        params=(Param("input", "tensor", required=True), enum_param("dtype", "DATA_TYPE")),
    )


def _math(name: str, operands: list[str], doc: str) -> MathOp:
    params = tuple(Param(operand, "tensor", required=True) for operand in operands)
    return MathOp(op=f"math.{name}", group=GROUP, doc=doc, params=params)


def _promoted(dtypes: list[str | None]) -> str | None:
    """DALI's rule: any float wins over every integer, and a signed mix is widened."""
    known = [np.dtype(dtype) for dtype in dtypes if dtype]
    if len(known) < len(dtypes):
        return None
    floats = [dtype for dtype in known if dtype.kind == "f"]
    promoted = np.result_type(*(floats or known))
    return "int64" if promoted.kind == "f" and not floats else promoted.name
