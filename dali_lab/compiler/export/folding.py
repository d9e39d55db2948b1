"""Removes the branches of Python source that a known condition rules out, and keeps comments."""

import ast
from collections.abc import Mapping

Conditions = Mapping[str, bool]
"""The value of each condition, by its text as `ast.unparse` gives it."""


def folded(source: str, known: Conditions) -> str:
    """The source without the `if` statements and conditional expressions that `known` decides.
    It must be formatted with one statement a line, and indented by four spaces."""
    while known and (changed := _fold_first(source, known)) is not None:
        source = changed
    return source


def _fold_first(source: str, known: Conditions) -> str | None:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.IfExp):
            test = _simplified(node.test, known)
            if isinstance(test, bool) and isinstance(node, ast.If):
                return _with_one_branch(source, tree, node, taken=test)
            if isinstance(test, bool) and isinstance(node, ast.IfExp):
                return _replaced(source, node, node.body if test else node.orelse)
            if isinstance(test, ast.expr) and ast.unparse(test) != ast.unparse(node.test):
                return _replaced(source, node.test, test)
    return None


def _simplified(test: ast.expr, known: Conditions) -> ast.expr | bool:
    """Conditions must have no side effects, since a known operand may remove its neighbours."""
    if (text := ast.unparse(test)) in known:
        return known[text]
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            inner = _simplified(operand, known)
            return not inner if isinstance(inner, bool) else ast.UnaryOp(ast.Not(), inner)
        case ast.BoolOp(op=operator, values=values):
            decisive = isinstance(operator, ast.Or)
            parts = [_simplified(each, known) for each in values]
            if decisive in parts:
                return decisive
            if not (unknown := [each for each in parts if isinstance(each, ast.expr)]):
                return not decisive
            return ast.BoolOp(operator, unknown) if len(unknown) > 1 else unknown[0]
    return test


def _replaced(source: str, old: ast.expr, new: ast.expr) -> str:
    lines = source.encode().split(b"\n")
    last = old.end_lineno or old.lineno
    before, after = lines[old.lineno - 1][: old.col_offset], lines[last - 1][old.end_col_offset :]
    lines[old.lineno - 1 : last] = [before + ast.unparse(new).encode() + after]
    return b"\n".join(lines).decode()


def _with_one_branch(source: str, tree: ast.AST, node: ast.If, *, taken: bool) -> str:
    lines = source.split("\n")
    start, end = node.lineno - 1, node.end_lineno or node.lineno
    indent, siblings = " " * node.col_offset, _block_of(tree, node)
    is_elif = lines[start].lstrip().startswith("elif")
    kept = node.body if taken else node.orelse
    new = lines[_first_line(lines, kept[0]) : kept[-1].end_lineno] if kept else []
    if kept and kept[0].col_offset == node.col_offset:  # The next branch is an `elif`.
        head = kept[0].lineno - 1 - _first_line(lines, kept[0])
        new[head] = new[head] if is_elif else new[head].replace("elif", "if", 1)
    elif is_elif:
        new = [f"{indent}else:", *new] if kept else []
    elif kept:
        new = [line.removeprefix("    ") for line in new]
        if isinstance(kept[-1], ast.Return | ast.Raise):
            end = siblings[-1].end_lineno or end
    else:
        start, new = _first_line(lines, node), [f"{indent}pass"] * (len(siblings) == 1)
    return "\n".join([*lines[:start], *new, *lines[end:]])


def _block_of(tree: ast.AST, statement: ast.stmt) -> list[ast.stmt]:
    values = (value for node in ast.walk(tree) for _, value in ast.iter_fields(node))
    return next(each for each in values if isinstance(each, list) and statement in each)


def _first_line(lines: list[str], statement: ast.stmt) -> int:
    """The index of the statement's first line, or of the comment above it."""
    first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", [])]) - 1
    while first and lines[first - 1].lstrip().startswith("#"):
        first -= 1
    return first
