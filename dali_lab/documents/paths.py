"""The paths that a graph reads from."""

from collections.abc import Callable
from dataclasses import replace

from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.model import Model
from dali_lab.runtime.graph.values import FilePath, Value, map_leaves


def with_paths(model: Model, change: Callable[[str], str]) -> Model:
    """With each path that the graph reads from changed."""

    def changed(leaf: Value) -> Value:
        if isinstance(leaf, DataRef):
            return leaf.with_paths(change)
        return FilePath(change(leaf.path)) if isinstance(leaf, FilePath) else leaf

    nodes = [
        replace(node, args={key: map_leaves(value, changed) for key, value in node.args.items()})
        for node in model.nodes.values()
    ]
    return Model(nodes, model.layout)


def paths_in(model: Model) -> list[str]:
    found: list[str] = []

    def note(path: str) -> str:
        found.append(path)
        return path

    with_paths(model, note)
    return found
