"""Writes a graph with the definitions of the custom operators that it uses."""

from dataclasses import replace
from pathlib import Path

from dali_lab.documents import file
from dali_lab.runtime.catalog.registry import specs
from dali_lab.runtime.graph.model import Model, Node
from dali_lab.runtime.graph.values import CODE


def dumps(model: Model, base: Path | None = None) -> str:
    return file.dumps(_with_code(model), base)


def save(model: Model, path: Path) -> None:
    file.save(_with_code(model), path)


def _with_code(model: Model) -> Model:
    def carrying(node: Node) -> Node:
        code = node.op in specs() and CODE not in node.args and specs()[node.op].code()
        return replace(node, args={**node.args, CODE: code}) if code else node

    return Model(map(carrying, model.nodes.values()), model.layout)
