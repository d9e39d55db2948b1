"""The edits that gestures on the canvas stand for."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from dali_lab.catalog.analysis import Analysis, analyse
from dali_lab.catalog.control_ops import ChoiceOp
from dali_lab.catalog.registry import spec_of, specs
from dali_lab.errors import GraphError
from dali_lab.graph import edits
from dali_lab.graph.data_ref import DataRef
from dali_lab.graph.model import OUTPUT, Model, Node, free_name
from dali_lab.graph.values import Ref, Value, refs
from dali_lab.ui import ports

Place = tuple[float, float]

_PITCH = 196
"""A node's width on the canvas, and room for a wire."""


def data_of(model: Model) -> DataRef | None:
    values = (value for node in model.nodes.values() for value in node.args.values())
    return next((value for value in values if isinstance(value, DataRef)), None)


def add(model: Model, op: str, place: Place | None) -> tuple[Model, str]:
    """A loose node, with arguments that do something to see."""
    spec = spec_of(op)
    args = {param.name: param.suggested for param in spec.params if param.suggested is not None}
    args |= {p.name: data_of(model) or DataRef("demo") for p in spec.params if p.kind == "data"}
    name = free_name(spec.default_name, model.nodes)
    model = edits.add(model, Node(name, op, args))
    for key, value in args.items():
        model = set_value(model, name, key, value)
    return edits.move(model, {name: place} if place else {}), name


def set_value(model: Model, name: str, key: str, value: Value) -> Model:
    """Refuses a value that is wrong in itself. None clears the argument."""
    if value is not None:
        analysis = analyse(model) if refs(value) else Analysis(model)
        value = ports.checked(analysis, name, key, value)
    return edits.set_arg(model, name, key, value)


def connect(model: Model, source: Ref, name: str, key: str) -> Model:
    if key == ports.NEW_FIELD:
        key = ports.field_name(model.node(name), source)
    return set_value(model, name, key, source)


def feed(model: Model, source: Ref, name: str) -> Model:
    """Wires `source` to the first port that takes it. A sample goes to every input that needs
    one, so that a new branch starts out whole."""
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


def wire_into(model: Model, target: str, key: str) -> Ref:
    source = model.node(target).args.get(key)
    if not isinstance(source, Ref):
        raise GraphError(f"{key} has no wire to insert a node into.", node=target)
    return source


def insert(model: Model, name: str, target: str, key: str) -> Model:
    """Puts a node into the wire that ends in `target`'s argument `key`."""
    source = wire_into(model, target, key)
    model = feed(model, source, name)
    model = connect(model, ports.main_output(analyse(model), name), target, key)
    return _spaced(_spaced(model, source.node, name), name, target)


def _spaced(model: Model, left: str, right: str) -> Model:
    """Pushes `right`, and what it feeds, clear of `left`."""
    layout = model.layout
    if left not in layout or right not in layout:
        return model
    shift = max(layout[left][0] + _PITCH - layout[right][0], 0)
    moved = edits.downstream(model, [right]) & layout.keys()
    return edits.move(model, {name: (layout[name][0] + shift, layout[name][1]) for name in moved})


def disconnect(model: Model, wires: Iterable[tuple[str, str]]) -> Model:
    """The options of a choice close ranks, and take their weights along."""
    before = model
    for name, key in wires:
        model = edits.set_arg(model, name, key, None)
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


def skip(model: Model, names: Collection[str]) -> Model:
    """What these nodes fed is wired to what fed them, where they have such a wire."""

    def around(ref: Ref) -> Ref:
        while ref.node in names and (source := ports.passed_through(model.nodes[ref.node], ref)):
            ref = source
        return ref

    return edits.redirect(model, around)


def delete(model: Model, names: Iterable[str]) -> Model:
    """Removes nodes, and heals the chains that they were in."""
    gone = {model.node(name).name for name in names} - {OUTPUT}
    return edits.excerpt(skip(model, gone), model.nodes.keys() - gone)


def rename_field(model: Model, name: str, key: str, new_key: str) -> Model:
    node = model.node(name)
    if not new_key.isidentifier():
        raise GraphError(f"a field is named like a Python variable, not {new_key!r}.", node=name)
    if new_key in {*node.args, "sample"} - {key}:
        raise GraphError(f"it has an input {new_key!r} already.", node=name)
    args = {new_key if each == key else each: value for each, value in node.args.items()}
    return Model({**model.nodes, name: replace(node, args=args)}.values(), model.layout)


def tidy(model: Model) -> Model:
    """In stored form. A wire that was drawn from a guessed port moves to the real one."""
    analysis = analyse(model)

    def real(ref: Ref) -> Ref:
        known = analysis.ports.get(ref.node)
        guessed = known and ref.port not in known and ref.port in {"sample", "output"}
        return ports.main_output(analysis, ref.node) if guessed else ref

    if any(real(ref) != ref for node in model.nodes.values() for _, ref in node.wires()):
        return tidy(edits.redirect(model, real))
    return analysis.normalized()
