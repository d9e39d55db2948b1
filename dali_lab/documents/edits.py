"""Changes to a graph. Each returns a new model, and none renames a node unasked."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import OUTPUT, Model, Node, free_name
from dali_lab.runtime.graph.values import Value, refs


def add(model: Model, node: Node) -> Model:
    return Model([*model.nodes.values(), node], model.layout)


def remove(model: Model, name: str) -> Model:
    """Drops a node, and clears every argument that it fed."""
    if model.node(name).op == OUTPUT:
        raise GraphError("the output cannot be deleted.", node=name)
    return subgraph(model, model.nodes.keys() - {name})


def set_arg(model: Model, name: str, key: str, value: Value) -> Model:
    """Sets an argument. A `Ref` wires it, and None clears it."""
    args = {**model.node(name).args, key: value}
    changed = replace(model.nodes[name], args={k: v for k, v in args.items() if v is not None})
    return Model({**model.nodes, name: changed}.values(), model.layout)


def change(model: Model, name: str, **changes: Any) -> Model:
    """Replaces attributes of a node, other than its name."""
    return Model({**model.nodes, name: replace(model.node(name), **changes)}.values(), model.layout)


def rename(model: Model, name: str, new_name: str) -> Model:
    """Renames a node. Its draws change too, since they depend on its name."""
    nodes = {**model.nodes, name: replace(model.node(name), name=new_name)}
    layout = {new_name if key == name else key: place for key, place in model.layout.items()}
    return Model([node.with_sources({name: new_name}) for node in nodes.values()], layout)


def move(model: Model, places: Mapping[str, tuple[float, float]]) -> Model:
    return Model(model.nodes.values(), {**model.layout, **places})


def without_places(model: Model) -> Model:
    """Closed groups stay closed."""
    marks = {key: place for key, place in model.layout.items() if key not in model.nodes}
    return Model(model.nodes.values(), marks)


def downstream(model: Model, names: Iterable[str]) -> set[str]:
    """The named nodes and all that they feed."""
    found = set(names)
    for node in model.upstream(model.nodes):
        if any(ref.node in found for _, ref in node.wires()):
            found.add(node.name)
    return found


def subgraph(model: Model, names: Container[str]) -> Model:
    """Just these nodes, with every argument cleared that another node fed."""

    def inside(value: Value) -> bool:
        return all(ref.node in names for ref in refs(value))

    nodes = [
        replace(node, args={key: value for key, value in node.args.items() if inside(value)})
        for node in model.nodes.values()
        if node.name in names
    ]
    return Model(nodes, model.layout)


def merge(model: Model, nodes: Sequence[Node]) -> tuple[Model, dict[str, str]]:
    """Adds copies of the nodes, wired among themselves as these are. Gives their new names."""
    names: dict[str, str] = {}
    for node in nodes:
        names[node.name] = free_name(node.name, {*model.nodes, *names.values()})
    copies = [replace(node.with_sources(names), name=names[node.name]) for node in nodes]
    return Model([*model.nodes.values(), *copies], model.layout), names
