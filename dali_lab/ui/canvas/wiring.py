"""The edits that gestures on the canvas stand for."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from dali_lab.custom.trust import told_apart
from dali_lab.documents import edits, grouping
from dali_lab.runtime.catalog import bypassing
from dali_lab.runtime.catalog.analysis import Analysis, analyse
from dali_lab.runtime.catalog.operators.control_ops import ChoiceOp
from dali_lab.runtime.catalog.registry import spec_of, specs
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.model import OUTPUT, Model, Node, free_name, redirect
from dali_lab.runtime.graph.values import Ref, Value, leaves, refs
from dali_lab.ui.canvas import ports

Place = tuple[float, float]

Former = Mapping[tuple[str, str], Value]
"""Maps (node, argument) to the value that the argument had before it was wired."""


def data_of(model: Model) -> DataRef | None:
    values = (value for node in model.nodes.values() for value in node.args.values())
    return next((value for value in values if isinstance(value, DataRef)), None)


def add(model: Model, op: str, place: Place | None) -> tuple[Model, str]:
    """Adds an unconnected node, with suggested arguments that have a visible effect."""
    spec = spec_of(op)
    args = {param.name: param.suggested for param in spec.params if param.suggested is not None}
    args |= {p.name: data_of(model) or DataRef("demo") for p in spec.params if p.kind == "data"}
    name = free_name(spec.default_name, model.nodes)
    model = edits.add(model, Node(name, op, args))
    for key, value in args.items():
        model = set_value(model, name, key, value)
    return edits.move(model, {name: place} if place else {}), name


def as_typed(node: Node, key: str, value: Value) -> Value:
    """Reads a size such as "224x224", and refuses a negative one, which DALI takes for a flip."""
    param = specs()[node.op].param(key) if node.op in specs() else None
    if not (param and param.vector and param.kind in {"float", "int"}):
        return value
    if isinstance(value, str):
        with suppress(ValueError):
            value = tuple(
                map(float, re.split(r"\s*[x*,\s\N{MULTIPLICATION SIGN}]\s*", value.strip().lower()))
            )
    if key == "size" and any(isinstance(side, int | float) and side < 0 for side in leaves(value)):
        raise GraphError("size cannot be negative. Type it as in 224x224.", node=node.name)
    return value


def set_value(model: Model, name: str, key: str, value: Value) -> Model:
    """Refuses a value that is wrong in itself. None clears the argument."""
    if value is not None:
        analysis = analyse(model) if refs(value) else Analysis(model, model)
        value = ports.checked(analysis, name, key, value)
    return edits.set_arg(model, name, key, value)


def connect(model: Model, source: Ref, name: str, key: str) -> Model:
    if key == ports.NEW_FIELD:
        key = ports.field_name(model, model.node(name), source)
    return set_value(model, name, key, source)


def feed(model: Model, source: Ref, name: str) -> Model:
    """Wires `source` to the first port that accepts it. A sample is also wired to every other
    required sample input, so that a new choice node is valid at once."""
    node, sample = model.node(name), ports.is_sample(analyse(model), source)
    params = [*ports.inputs_of(node), *spec_of(node.op).params]
    fitting = [param for param in params if ports.accepts(param, sample=sample)]
    if not fitting:
        raise GraphError(
            f"none of its ports takes a {'sample' if sample else 'tensor'}.", node=name
        )
    for param in [fitting[0], *(p for p in fitting if p.required and p.kind == "sample")]:
        model = connect(model, source, name, param.name)
    return model


def disconnect(model: Model, wires: Iterable[tuple[str, str]], former: Former) -> Model:
    """Removes wires and restores the arguments' earlier values. A choice node's remaining options
    are renumbered, and keep their weights."""
    before = model
    for name, key in wires:
        model = edits.set_arg(model, name, key, former.get((name, key)))
    nodes = [_closed_up(before.nodes[name], node) for name, node in model.nodes.items()]
    return Model(nodes, model.layout)


def _closed_up(before: Node, node: Node) -> Node:
    spec = specs().get(node.op)
    if before == node or not isinstance(spec, ChoiceOp) or not spec.extra:
        return node
    old, kept = spec.options(before.args), spec.options(node.args)
    args = {key: value for key, value in node.args.items() if key not in kept}
    if isinstance(weights := args.get("weights"), tuple) and len(weights) == len(old):
        args["weights"] = tuple(w for key, w in zip(old, weights, strict=True) if key in kept)
    return replace(node, args=args | {f"input_{i}": node.args[key] for i, key in enumerate(kept)})


def delete(model: Model, names: Collection[str], former: Former) -> Model:
    """Removes nodes, and heals the chains that they were in."""
    gone = set(names) - {OUTPUT}
    healed = bypassing.without(model, gone)
    wires = [(n.name, key) for n in healed.nodes.values() for key, x in n.wires() if x.node in gone]
    return edits.subgraph(disconnect(healed, wires, former), model.nodes.keys() - gone)


def rename_field(model: Model, name: str, key: str, new_key: str) -> Model:
    node = model.node(name)
    if not new_key.isidentifier():
        raise GraphError(f"a field is named like a Python variable, not {new_key!r}.", node=name)
    if new_key in {*node.args, "sample"} - {key}:
        raise GraphError(f"it has an input {new_key!r} already.", node=name)
    args = {new_key if each == key else each: value for each, value in node.args.items()}
    return Model({**model.nodes, name: replace(node, args=args)}.values(), model.layout)


def tidy(model: Model) -> Model:
    """Normalises the arguments and removes cycles through groups. Wires drawn from a guessed output
    port move to the real one."""
    analysis = analyse(model := told_apart(model))

    def real(ref: Ref) -> Ref:
        known = analysis.ports.get(ref.node)
        guessed = known and ref.port not in known and ref.port in {"sample", "output"}
        return ports.main_output(analysis, ref.node) if guessed else ref

    if any(real(ref) != ref for node in model.nodes.values() for _, ref in node.wires()):
        return tidy(redirect(model, real))
    return grouping.without_loops(analysis.normalized())
