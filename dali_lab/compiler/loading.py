"""Runs generated source as a module."""

import ast
import linecache
from collections import UserDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from types import FunctionType
from typing import Any

from nvidia.dali import _conditionals, pipeline_def
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.catalog.custom_op import LAZY_HINTS

Execute = Callable[[list[ast.stmt], dict[str, Any]], None]

FILE_PREFIX = "<dali_lab pipeline "
_numbers = count()


@contextmanager
def loaded(source: str, execute: Execute | None = None, **given: Any) -> Iterator[dict[str, Any]]:
    """The module's globals. `execute`, if given, is what runs the pipeline function's statements.

    DALI reads the source of a function to convert its `if` statements, so the text is on file, as
    far as Python can tell, until the block ends.
    """
    file = f"{FILE_PREFIX}{next(_numbers)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    try:
        module = {"__name__": __name__, "__file__": file, **LAZY_HINTS, **given}
        tree = ast.parse(source)
        function = next(each for each in tree.body if getattr(each, "name", "") == "pipeline")
        assert isinstance(function, ast.FunctionDef)
        conditionals = isinstance(function.decorator_list[0], ast.Call)
        if conditionals or execute:
            tree.body.remove(function)
            execute = execute or execute_statements
            module["pipeline"] = _stepped(function, module, execute, conditionals)
        exec(compile(tree, file, "exec"), module)
        yield module
    finally:
        linecache.cache.pop(file, None)


def _stepped(
    function: ast.FunctionDef, module: dict[str, Any], execute: Execute, conditionals: bool
) -> Any:
    """The same pipeline, made without having DALI rewrite its function.

    Rewriting takes ten times as long as a preview's run, for each new text, and leaves a module
    behind. So the statements run one by one, and each `if` goes to the code that DALI's rewriting
    would have called. The helpers are rewritten as ever, since that happens only once.
    """

    @do_not_convert
    def run(arguments: tuple[Any, ...]) -> Any:
        names = {
            name: _conditionals._autograph.convert(recursive=True)(value)
            if conditionals
            and isinstance(value, FunctionType)
            and not _conditionals._autograph.is_autograph_artifact(value)
            else value
            for name, value in module.items()
        }
        names.update(zip((each.arg for each in function.args.args), arguments, strict=True))
        *statements, last = function.body
        execute(statements, names)
        assert isinstance(last, ast.Return)
        return _evaluate(last.value, names)

    def pipeline(*arguments: Any) -> Any:
        return run(arguments)

    return pipeline_def(pipeline, enable_conditionals=conditionals)


def given_by(statement: ast.stmt) -> list[str]:
    """The variables that later statements may read. The compiler assigns one in both branches of
    an `if` only in order to merge it."""
    blocks = [statement.body, statement.orelse] if isinstance(statement, ast.If) else [[statement]]
    return sorted(set.intersection(*map(_assigned, blocks)) - {"_"})


def execute_statements(statements: list[ast.stmt], names: dict[str, Any]) -> None:
    for statement in statements:
        if isinstance(statement, ast.If):
            _branch(statement, names)
        else:
            code = compile(ast.Module([statement], []), names["__file__"], "exec")
            exec(code, names, _Variables(names))


class _Variables(UserDict[str, Any]):
    """As in a rewritten function, one that is read in a branch has only that branch's samples."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.data = names

    def __getitem__(self, name: str) -> Any:
        value = self.data[name]
        if isinstance(value, DataNode) and _conditionals.conditionals_enabled():
            return _conditionals.apply_conditional_split(value)
        return value


def _branch(statement: ast.If, names: dict[str, Any]) -> None:
    merged = given_by(statement)
    _conditionals.DaliOperatorOverload().if_stmt(
        _evaluate(statement.test, names),
        lambda: execute_statements(statement.body, names),
        lambda: execute_statements(statement.orelse, names),
        lambda: tuple(map(names.get, merged)),
        lambda values: names.update(zip(merged, values, strict=True)),
        merged,
        len(merged),
    )


def _assigned(statements: list[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _evaluate(expression: Any, names: dict[str, Any]) -> Any:
    return eval(
        compile(ast.Expression(expression), names["__file__"], "eval"), names, _Variables(names)
    )
