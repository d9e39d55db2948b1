"""Prints a pipeline function as Python. Text goes through `repr`, so it stays data."""

import math
from collections.abc import Iterator
from itertools import groupby, pairwise

from ...data.schema import IMAGE_EXTENT
from ...plan.checks import checking_only
from .expressions import (
    Attribute,
    Call,
    Expression,
    Items,
    Literal,
    Name,
    Operator,
    RecordField,
    Variable,
    call,
)
from .operations import Block, Operation, Statement


def printed(expression: Expression) -> str:
    match expression:
        case Variable(name=name) | Name(path=name):
            return name
        case Literal(value=float(value)) if not math.isfinite(value):
            return f"float({str(value)!r})"
        case Literal():
            return expression.exact
        case Items(values=values, keys=None):
            return f"[{', '.join(map(printed, values))}]"
        case Items(values=values, keys=tuple(keys)):
            pairs = (f"{key!r}: {printed(each)}" for key, each in zip(keys, values, strict=True))
            return f"{{{', '.join(pairs)}}}"
        case Call(function=function, arguments=arguments, keywords=keywords):
            labels = [""] * (len(arguments) - len(keywords)) + [f"{each}=" for each in keywords]
            parts = (label + printed(each) for label, each in zip(labels, arguments, strict=True))
            return f"{printed(function)}({', '.join(parts)})"
        case RecordField(owner=owner, name=name):
            return printed(owner) + (".extent" if name == IMAGE_EXTENT else f"[{name!r}]")
        case Attribute(owner=owner, name=name):
            return f"{_operand(owner)}.{name}"
        case Operator():
            return _operator(expression)
    raise TypeError(expression)


def _operator(operator: Operator) -> str:
    symbol, (first, *others) = operator.symbol, operator.values
    if symbol == "[]":
        return f"{_operand(first)}[{', '.join(map(printed, others))}]"
    if symbol == ":":
        return ":".join("" if each == Literal(None) else printed(each) for each in operator.values)
    if not others:
        return symbol + _operand(first)
    return f" {symbol} ".join(map(_operand, operator.values))


def _operand(expression: Expression) -> str:
    """Without brackets, `-2 ** x` would negate the power."""
    text = printed(expression)
    loose = isinstance(expression, Operator) and expression.symbol != "[]"
    return f"({text})" if loose or text.startswith("-") else text


def call_text(function: str, /, *positional: str, **keywords: str) -> str:
    """For source that is written around the pipeline function, and never rewritten."""
    return f"{function}({', '.join([*positional, *(f'{k}={v}' for k, v in keywords.items())])})"


def operation_lines(operation: Operation) -> list[str]:
    left = ", ".join(map(printed, operation.results))
    line = f"{left} = {printed(operation.value)}" if left else printed(operation.value)
    if not operation.guards:
        return [line]
    return [f"with {printed(call(checking_only, *operation.guards))}:", f"    {line}"]


def _lines(item: Statement) -> Iterator[str]:
    if isinstance(item, Operation):
        yield from operation_lines(item)
        return
    heads = [f"{'elif' if i else 'if'} {printed(c)}:" for i, c in enumerate(item.conditions)]
    for head, block in zip([*heads, "else:"], item.blocks, strict=True):
        if block or head != "else:":
            yield head
            yield from _indented(block) or ["    pass"]


def _indented(block: Block) -> list[str]:
    return [f"    {line}" for item in block for line in _lines(item)]


def body_lines(body: Block) -> list[str]:
    """The indented statements, with an empty line around each node that takes several."""
    groups = [_indented(list(run)) for _, run in groupby(body, lambda item: item.node)]
    lines = groups[0] if groups else []
    for before, group in pairwise(groups):
        if len(before) > 1 or len(group) > 1:
            lines.append("")
        lines += group
    return lines
