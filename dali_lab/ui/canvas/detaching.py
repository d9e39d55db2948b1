"""Strips unserialisable Python objects from a graph, and restores them."""

from collections.abc import Callable
from dataclasses import replace

from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.model import Model, Node
from dali_lab.runtime.graph.values import CODE, Supplied, Value
from dali_lab.ui.canvas.wiring import data_of


def detached(model: Model) -> Model:
    """Without what lives in the notebook: records in memory, and Python objects."""

    def strip(_: Node, __: str, value: Value) -> Value:
        if isinstance(value, DataRef):
            return value.detached()
        return replace(value, content=None) if isinstance(value, Supplied) else value

    return _mapped(model, strip)


def outline(model: Model) -> str:
    """Returns a comparison key for the nodes that ignores layout and custom operators' code."""
    nodes = [
        (node.name, node.op, sorted((k, v) for k, v in node.args.items() if k != CODE))
        + ((node.bypassed, node.group) if node.bypassed or node.group else ())
        for node in detached(model).nodes.values()
    ]
    return repr(sorted(nodes))


def reattached(model: Model, live: Model) -> Model:
    """With the records and Python objects that no text holds taken from `live`."""
    data = data_of(live)

    def attach(node: Node, key: str, value: Value) -> Value:
        if isinstance(value, DataRef) and value.lacks_content:
            return data if data and data.is_in_memory and not data.lacks_content else value
        namesake = live.nodes[node.name].args.get(key) if node.name in live.nodes else None
        return namesake if isinstance(value, Supplied) and isinstance(namesake, Supplied) else value

    return _mapped(model, attach)


def _mapped(model: Model, change: Callable[[Node, str, Value], Value]) -> Model:
    nodes = [
        replace(node, args={key: change(node, key, value) for key, value in node.args.items()})
        for node in model.nodes.values()
    ]
    return Model(nodes, model.layout)
