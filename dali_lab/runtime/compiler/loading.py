"""Makes a DALI pipeline of a lowered function, by running its statements one by one."""

from collections import UserDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from nvidia.dali import Pipeline, fn, math, newaxis, tfrecord, types
from nvidia.dali.data_node import DataNode

from ..catalog.operators.custom_op import Captured
from ..graph.model import OUTPUT
from ..ops.plugins import load_plugin_once
from ..plan.branching import if_else, in_this_branch, new_pipeline
from ..plan.checks import checking_only
from .ir.expressions import Expression
from .ir.operations import Block, Branching, Function
from .ir.printer import operation_lines, printed

Execute = Callable[[Block, dict[str, Any]], None]

BEFORE_NODE = "<before node>"
"""The global for a function that is told the node of each statement before it runs."""

_GLOBALS = {
    "np": np, "fn": fn, "math": math, "newaxis": newaxis, "tfrecord": tfrecord, "types": types,
    "checking_only": checking_only,
}  # fmt: skip
_NODE_FILE = "<dali_lab node "


def node_of_file(name: str) -> str | None:
    """Each operation runs as a file of its own, so a traceback tells which node it serves."""
    return unquote(name[len(_NODE_FILE) : -1]) if name.startswith(_NODE_FILE) else None


def execute_statements(block: Block, names: dict[str, Any]) -> None:
    for item in block:
        _announce(item.node, names)
        if isinstance(item, Branching):
            merged = [each.name for each in item.results]
            _branch(item.conditions, item.blocks, item.node, merged, names)
        else:
            code = compile("\n".join(operation_lines(item)), _file_of(item.node), "exec")
            exec(code, names, _Variables(names))


@dataclass(frozen=True)
class PipelineFactory:
    """It is called with the source, the device, the user's objects and DALI's pipeline options."""

    function: Function
    execute: Execute = execute_statements
    given: dict[str, Any] = field(default_factory=dict)
    """Further globals for the statements."""

    def __call__(self, source: Any, device: str, *objects: Any, **options: Any) -> Pipeline:
        function = self.function
        for path in function.plugins:
            load_plugin_once(path)
        names = {**_GLOBALS, **_called_by(function), **self.given}
        names |= {"source": source, "device": device}
        names.update(zip((each.name for each in function.parameters), objects, strict=True))

        def outputs() -> Any:
            self.execute(function.body, names)
            _announce(OUTPUT, names)
            return source.outputs(*(_evaluate(x, OUTPUT, names) for x in function.outputs))

        return new_pipeline(outputs, conditionals=function.conditionals, **options)

    @property
    def code(self) -> str:
        """Text that changes whenever the pipeline does."""
        values = (each.value for each in self.function.names())
        return repr((self.function, sorted(x.source for x in values if isinstance(x, Captured))))


def _called_by(function: Function) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in function.names():
        if name.value is not None:
            assert name.path not in found, f"The runtime has two functions called {name.path}."
            is_operator = isinstance(name.value, Captured)
            found[name.path] = name.value.operator() if is_operator else name.value
    return found


class _Variables(UserDict[str, Any]):
    """A namespace that narrows each tensor to the samples of the current branch."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.data = names

    def __getitem__(self, name: str) -> Any:
        value = self.data[name]
        return in_this_branch(value) if isinstance(value, DataNode) else value


def _branch(
    conditions: Sequence[Expression],
    blocks: Sequence[Block],
    node: str,
    merged: list[str],
    names: dict[str, Any],
) -> tuple[Any, ...]:
    """Assigns the `merged` variables, and returns their values."""
    if conditions:
        # DALI splits each tensor at every level, so many options form a balanced tree.
        half = len(blocks) // 2
        if half == 1:
            is_early = _evaluate(conditions[0], node, names)
        else:
            flags = (eval(printed(each), names) for each in conditions[:half])
            is_early = reduce(or_, flags)
        values = if_else(
            is_early,
            lambda: _branch(conditions[: half - 1], blocks[:half], node, merged, names),
            lambda: _branch(conditions[half:], blocks[half:], node, merged, names),
        )
        names.update(zip(merged, values, strict=True))
    else:
        execute_statements(blocks[0], names)
    return tuple(names[name] for name in merged)


def _announce(node: str, names: dict[str, Any]) -> None:
    if before_node := names.get(BEFORE_NODE):
        before_node(node)


def _file_of(node: str) -> str:
    return f"{_NODE_FILE}{quote(node)}>"


def _evaluate(expression: Expression, node: str, names: dict[str, Any]) -> Any:
    return eval(compile(printed(expression), _file_of(node), "eval"), names, _Variables(names))
