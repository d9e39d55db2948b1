"""Changes to a graph. Each returns a new model, and none renames a node unasked."""

from collections.abc import Mapping
from dataclasses import replace

from dali_lab.errors import GraphError
from dali_lab.graph.model import OUTPUT, Model, Node
from dali_lab.graph.values import Value, refs


def add(model: Model, node: Node) -> Model:
    return Model([*model.nodes.values(), node], model.layout)


def remove(model: Model, name: str) -> Model:
    """Drops a node, and clears every argument that it fed."""
    if model.node(name).op == OUTPUT:
        raise GraphError("the output cannot be deleted.", node=name)

    def unwired(node: Node) -> Node:
        fed = {key for key, value in node.args.items() if any(r.node == name for r in refs(value))}
        return replace(node, args={k: v for k, v in node.args.items() if k not in fed})

    return Model([unwired(n) for n in model.nodes.values() if n.name != name], model.layout)


def set_arg(model: Model, name: str, key: str, value: Value) -> Model:
    """Sets an argument. A `Ref` wires it, and None clears it."""
    args = {**model.node(name).args, key: value}
    changed = replace(model.nodes[name], args={k: v for k, v in args.items() if v is not None})
    return Model({**model.nodes, name: changed}.values(), model.layout)


def rename(model: Model, name: str, new_name: str) -> Model:
    """Renames a node. Its draws change too, since they depend on its name."""
    nodes = {**model.nodes, name: replace(model.node(name), name=new_name)}
    layout = {new_name if key == name else key: place for key, place in model.layout.items()}
    return Model([node.with_sources({name: new_name}) for node in nodes.values()], layout)


def move(model: Model, places: Mapping[str, tuple[float, float]]) -> Model:
    return Model(model.nodes.values(), {**model.layout, **places})
