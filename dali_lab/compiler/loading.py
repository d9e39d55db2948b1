"""Runs a lowered pipeline function, with the module that it needs."""

import linecache
import weakref
from collections import UserDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from types import FunctionType
from typing import Any
from urllib.parse import quote, unquote

from nvidia.dali import pipeline_def
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab import dali_private
from dali_lab.catalog.operators.custom_op import LAZY_HINTS
from dali_lab.compiler.ir import library
from dali_lab.compiler.ir.expressions import Expression, Name
from dali_lab.compiler.ir.operations import Block, Branching, Function
from dali_lab.compiler.ir.printer import operation_lines, printed
from dali_lab.graph.model import OUTPUT
from dali_lab.runtime.plan.checks import checking_only

Execute = Callable[[Block, dict[str, Any]], None]

_BEFORE_NODE = "<before node>"

_NODE_FILE = "<dali_lab node "
_numbers = count()


def node_of_file(name: str) -> str | None:
    """Each operation runs as a file of its own, so a traceback tells which node it serves."""
    return unquote(name[len(_NODE_FILE) : -1]) if name.startswith(_NODE_FILE) else None


@contextmanager
def loaded(
    function: Function,
    execute: Execute | None = None,
    before_node: Callable[[str], None] | None = None,
    **given: Any,
) -> Iterator[dict[str, Any]]:
    """The globals of a module that has `pipeline`.
    `execute`, if given, is what runs the function's statements, and `before_node` is told the
    node of each.

    DALI reads the source of the user's operators to convert their `if` statements, so the text is
    on file, as far as Python can tell, until the block ends.
    """
    parts = [part for each in function.definitions for part in (each.source, each.start)]
    text = "\n".join([*parts, ""])
    used = {x.path.partition(".")[0] for x in function.expressions() if isinstance(x, Name)}
    used |= {checking_only.__name__, *library.names_in(text)}
    source = "\n".join([*library.imported(used), text])
    file = f"<dali_lab pipeline {next(_numbers)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    try:
        module: dict[str, Any] = {"__name__": __name__, "__file__": file, _BEFORE_NODE: before_node}
        module |= LAZY_HINTS | given
        exec(compile(source, file, "exec"), module)
        module["pipeline"] = _stepped(function, module, execute or execute_statements)
        yield module
    finally:
        linecache.cache.pop(file, None)


class LoadedOnUse:
    """Stands for the function `pipeline`, and can be pickled as an export's can."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._define: Any = None

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self._define is None:
            stack = ExitStack()
            self._define = stack.enter_context(loaded(self._function))["pipeline"]
            weakref.finalize(self, stack.close)
        return self._define(*arguments, **options)

    @property
    def code(self) -> str:
        """What the text of its file is to an export."""
        return repr(self._function)

    def __reduce__(self) -> tuple[type, tuple[Function]]:
        return type(self), (self._function,)


def _stepped(function: Function, module: dict[str, Any], execute: Execute) -> Any:
    """The same pipeline as an export's, made without having DALI rewrite its function.

    Rewriting takes ten times as long as a preview's run, for each new text, and leaves a module
    behind. So the statements run one by one, and each `if` goes to the code that DALI's rewriting
    would have called. The helpers are rewritten as ever, since that happens only once.
    """

    @do_not_convert
    def run(arguments: tuple[Any, ...]) -> Any:
        names = {
            name: dali_private.with_conditionals(value)
            if function.conditionals and isinstance(value, FunctionType)
            else value
            for name, value in module.items()
        }
        parameters = ["source", "device", *(each.name for each in function.parameters)]
        names.update(zip(parameters, arguments, strict=True))
        execute(function.body, names)
        _announce(OUTPUT, names)
        return names["source"].outputs(*[_evaluate(x, OUTPUT, names) for x in function.outputs])

    def pipeline(*arguments: Any) -> Any:
        return run(arguments)

    return pipeline_def(pipeline, enable_conditionals=function.conditionals)


def execute_statements(block: Block, names: dict[str, Any]) -> None:
    for item in block:
        _announce(item.node, names)
        if isinstance(item, Branching):
            merged = [each.name for each in item.results]
            _branch(item.conditions, item.blocks, item.node, merged, names)
        else:
            code = compile("\n".join(operation_lines(item)), _file_of(item.node), "exec")
            exec(code, names, _Variables(names))


class _Variables(UserDict[str, Any]):
    """A namespace that narrows each tensor to the current branch's samples, as AutoGraph does."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.data = names

    def __getitem__(self, name: str) -> Any:
        value = self.data[name]
        return dali_private.in_this_branch(value) if isinstance(value, DataNode) else value


def _branch(
    conditions: Sequence[Expression],
    blocks: Sequence[Block],
    node: str,
    merged: list[str],
    names: dict[str, Any],
) -> None:
    if not conditions:
        execute_statements(blocks[0], names)
        return
    dali_private.branch(
        _evaluate(conditions[0], node, names),
        lambda: execute_statements(blocks[0], names),
        lambda: _branch(conditions[1:], blocks[1:], node, merged, names),
        names,
        merged,
    )


def _announce(node: str, names: dict[str, Any]) -> None:
    if before_node := names.get(_BEFORE_NODE):
        before_node(node)


def _file_of(node: str) -> str:
    return f"{_NODE_FILE}{quote(node)}>"


def _evaluate(expression: Expression, node: str, names: dict[str, Any]) -> Any:
    return eval(compile(printed(expression), _file_of(node), "eval"), names, _Variables(names))
