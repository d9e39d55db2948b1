"""Makes a node of each operator."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dali_lab.importers.pipelines.arguments import (
    catalog_entry,
    constant_of,
    fixed_arguments,
    type_name,
)
from dali_lab.importers.pipelines.conditionals import SPLIT, If, Structure
from dali_lab.importers.pipelines.listing import Edge, Operator
from dali_lab.runtime.authoring.wires import Wire, make_draft, sample_of, wire_of
from dali_lab.runtime.catalog.operators.dali_op import DaliOp
from dali_lab.runtime.catalog.params import NUMPY_DTYPES, Param
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import OUTPUT

_MATH_NAMES = {
    "fdiv": "div", "div": "floordiv", "pow": "power", "minus": "neg",
    "neq": "ne", "leq": "le", "geq": "ge",
}  # fmt: skip
_ONLY_CHECKS = {"_conditional__ValidateLogical", "_SubscriptDimCheck"}


@dataclass(frozen=True, eq=False)
class Made:
    value: Any
    """A wire, or a constant as a NumPy array."""
    device: str = "cpu"
    """Where the compiler will have it in the GPU pipeline."""


def translate(outputs: Sequence[Edge]) -> list[Any]:
    """A wire or a constant for each output."""
    translation = _Translation(Structure(outputs))
    return [_operand(translation.moved(edge).value) for edge in outputs]


class _Translation:
    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.made: dict[Operator, list[Made]] = {}
        self.copies: dict[Made, Made] = {}
        for step in structure.steps:
            try:
                if isinstance(step, If):
                    self.made |= self.choice(step)
                else:
                    self.made[step] = self.operator(step)
            except GraphError as error:
                label, name = ("An `if`", None) if isinstance(step, If) else (step.label, step.name)
                message = f"{label} cannot be imported: {error.message}"
                raise GraphError(message, node=name) from None

    def __getitem__(self, edge: Edge) -> Made:
        return self.made[edge.source][edge.index]

    def moved(self, edge: Edge) -> Made:
        """For consumers that have no `device` argument. A graph has no `.gpu()`, so it copies."""
        made = self[edge]
        if made.device != edge.device and made not in self.copies:
            args = {"input": _operand(made.value), "device": edge.device}
            copy = wire_of("fn.copy", args, stem=f"to_{edge.device}")
            self.copies[made] = Made(copy, edge.device)
        return made if made.device == edge.device else self.copies[made]

    def operator(self, op: Operator) -> list[Made]:
        match op.schema:
            case schema if schema == SPLIT or schema in _ONLY_CHECKS:
                return [self[op.inputs[0]]] * 2
            case "Constant":
                return [Made(_constant(constant_of(op.args), op.args.get("layout"), _name(op)))]
            case "_ArithmeticGenericOp":
                return [self.arithmetic(op)]
            case "_TensorSubscript":
                return [self.subscript(op)]
            case "_Shape" | "Shapes":
                dtype = type_name(op.args["dtype"]) if "dtype" in op.args else None
                args = {"input": _operand(self[op.inputs[0]].value), "dtype": dtype}
                return [Made(wire_of("math.shape", args, name=_name(op)))]
            case "_conditional__Not_":
                made = self[op.inputs[0]]
                args = {"left": _operand(made.value), "right": 0}
                return [replace(made, value=wire_of("math.eq", args, stem="not"))]
        return self.dali_operator(op, catalog_entry(op))

    def dali_operator(self, op: Operator, spec: DaliOp) -> list[Made]:
        if "_scope" in op.keywords:
            raise GraphError("inside an `if`, it depends on how many samples took the branch.")
        inputs = [self[edge] for edge in op.inputs]
        names = [f"input_{i}" for i in range(len(inputs))]
        names = names if spec.extra else [param.name for param in spec.params if param.is_input]
        # A node without wires is run for the whole batch, which would change what it draws.
        anchored = bool(self.structure.scopes[op]) and self.depends_on_batch(op)
        args = {
            name: _wire(made.value) if anchored else _operand(made.value)
            for name, made in zip(names, inputs, strict=False)
        }
        args |= fixed_arguments(op, spec)
        for name, edge in op.keywords.items():
            value = self[edge].value
            args[name] = _wire(value) if anchored else _argument(spec.param(name), value)
        drifts = (
            spec.on_images or "mixed" in spec.backends or any(m.device == "gpu" for m in inputs)
        )
        if len(spec.backends) > 1 and (drifts or op.device != "cpu"):
            args["device"] = op.device
        draft = make_draft(spec.op, args, name=_name(op))
        device = "cpu" if op.device == "cpu" else "gpu"
        return [Made(Wire(draft, port), device) for port in draft.ports]

    def arithmetic(self, op: Operator) -> Made:
        name, _, rest = op.args["expression_desc"].partition("(")
        tensors = [self[edge] for edge in op.inputs]
        if op.device == "cpu" or all(made.device == "cpu" for made in tensors):
            tensors = [self.moved(edge) for edge in op.inputs]
        operands = []
        for kind, number, dtype in re.findall(r"([&$])(\d+):?(\w*)", rest):
            if kind == "&":
                operands.append(tensors[int(number)].value)
            else:
                pool = op.args["real_constants" if "float" in dtype else "integer_constants"]
                operands.append(_constant(np.array(pool[int(number)]).astype(dtype)))
        spec = spec_of(f"math.{_MATH_NAMES.get(name, name)}")
        args = {p.name: _operand(each) for p, each in zip(spec.params, operands, strict=True)}
        return Made(wire_of(spec.op, args), op.device)

    def subscript(self, op: Operator) -> Made:
        inputs = {"input_0": _operand(self.moved(op.inputs[0]).value)}

        def spelled(key: str) -> str:
            if key not in op.keywords:
                return str(op.args.get(key, ""))
            inputs[name := f"input_{len(inputs)}"] = _operand(self[op.keywords[key]].value)
            return name

        parts = [
            spelled(f"at_{axis}")
            or ":".join(spelled(f"{end}_{axis}") for end in ("lo", "hi", "step")).removesuffix(":")
            for axis in range(op.args["num_subscripts"])
        ]
        return Made(wire_of("math.index", {**inputs, "at": ", ".join(parts)}), op.device)

    def choice(self, statement: If) -> dict[Operator, list[Made]]:
        """One `T.When` for all that the `if` assigns, so that each branch sees the very samples
        that it saw. The compiler moves a step into the only branch that needs it; where that
        would change its results, both branches carry it along."""
        names = [f"value_{i}" if i else "value" for i in range(len(statement.merges))]
        steps = filter(self.depends_on_batch, self.structure.one_sided(statement))
        sources = [step.merges[0] if isinstance(step, If) else step for step in steps]
        carried = {f"carried_{i}": self.made[source][0].value for i, source in enumerate(sources)}
        args: dict[str, Any] = {"condition": _condition(_wire(self[statement.predicate].value))}
        for key, taken in (("then", True), ("otherwise", False)):
            values = [_operand(self[edge].value) for edge in statement.side(taken)]
            fields = dict(zip(names, values, strict=True)) | carried
            args[key] = sample_of("sample", fields, stem=key)
        merged = sample_of("T.When", args)
        return {
            merge: [Made(merged[name], max(self[edge].device for edge in merge.inputs))]
            for merge, name in zip(statement.merges, names, strict=True)
        }

    def depends_on_batch(self, step: Operator | If) -> bool:
        """Whether a sample's result depends on which other samples the step is run for."""
        if isinstance(step, If):
            return any(map(self.depends_on_batch, self.structure.within(step)))
        if not step.edges or step.schema.startswith("_") or step.schema == "Shapes":
            return False
        spec = catalog_entry(step)
        across = spec.path in {"permute_batch", "multi_paste"} or step.args.get("batch", False)
        return bool(spec.is_seeded or across or "function" in step.args)


def _name(op: Operator) -> str | None:
    return f"{OUTPUT}_" if op.name == OUTPUT else op.name


def _constant(array: np.ndarray, layout: str | None = None, name: str | None = None) -> Any:
    """The array, or nodes for what an array in a graph cannot say: 64 bits, a layout, a name."""
    value: Any = array
    if array.dtype.itemsize == 8:
        dtype = next(dali for dali, numpy in NUMPY_DTYPES.items() if numpy == array.dtype.name)
        value = wire_of("fn.cast", {"input": array, "dtype": dtype}, stem="constant")
    if layout:
        value = wire_of("fn.reshape", {"data": value, "layout": layout}, stem="constant")
    return wire_of("fn.copy", {"input": value}, name=name) if name else value


def _operand(value: Any) -> Any:
    """A Python number where that means the same to DALI, since it reads better."""
    if (
        isinstance(value, Wire)
        or value.ndim
        or value.dtype.name not in {"bool", "int32", "float32"}
    ):
        return value
    return float(str(value)) if value.dtype.kind == "f" else value.item()


def _wire(value: Any) -> Wire:
    if isinstance(value, Wire):
        return value
    return wire_of("fn.copy", {"input": _operand(value)}, stem="constant")


def _argument(param: Param, value: Any) -> Any:
    """A constant stays a tensor where its numbers would be read as a range or as a name."""
    if isinstance(value, Wire):
        return value
    plain = param.kind != "enum" and value.dtype.kind != "b" and value.ndim <= param.vector
    return _operand(value) if plain else _wire(value)


def _condition(predicate: Wire) -> Wire:
    """To DALI's `if`, 0.3 is true. A cast would round it."""
    dtype = getattr(predicate._draft.ports[predicate._port], "dtype", None) or "float"
    return predicate != 0 if dtype.startswith("float") else predicate
