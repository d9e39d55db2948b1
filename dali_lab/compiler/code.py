"""Builds the body of the pipeline function, one assignment at a time."""

import ast
import builtins
import keyword
import re
from collections import ChainMap, Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Statement:
    """`targets = expression`. One without targets is kept for its effect."""

    targets: tuple[str, ...]
    expression: str
    node: str


@dataclass
class Branching:
    """`if conditions[0]`, `elif` for each further one, and `else` for the last block."""

    conditions: list[str]
    node: str
    blocks: list["Block"] = field(default_factory=list)


Block = list[Statement | Branching]


@dataclass
class Scope:
    block: Block
    known: ChainMap[str, tuple[str, ...]]
    """The variables that hold each expression assigned so far, here or further out."""


class Code:
    """Asking twice for the same expression gives the same variable, and what no result needs is
    dropped in the end. So passes ask for whatever they might use, without keeping count."""

    def __init__(self, reserved: Collection[str]) -> None:
        self.node = ""
        """The node that statements are being written for."""
        self.depth = 0
        """How many branches the statements being written are inside."""
        self._taken = {*reserved, *keyword.kwlist, *keyword.softkwlist, *dir(builtins)}
        self._root = self._scope = Scope([], ChainMap())

    def variable(self, hint: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "_", hint.lower()).strip("_")[:60] or "value"
        stem = f"node_{stem}" if stem[0].isdigit() or stem == "l" else stem
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name

    def let(self, hint: str, expression: str, *, fresh: bool = False) -> str:
        return self.let_many([hint], expression, fresh=fresh)[0]

    def let_many(
        self, hints: Sequence[str], expression: str, *, fresh: bool = False
    ) -> tuple[str, ...]:
        if fresh or expression not in self._scope.known:
            self._scope.known[expression] = tuple(map(self.variable, hints))
            self.assign(self._scope.known[expression], expression)
        return self._scope.known[expression]

    def assign(self, targets: tuple[str, ...], expression: str) -> None:
        self._scope.block.append(Statement(targets, expression, self.node))

    def branch(self, conditions: list[str]) -> list[Scope]:
        """Starts an `if`, and gives a scope for each of its blocks."""
        blocks: list[Block] = [[] for _ in range(len(conditions) + 1)]
        self._scope.block.append(Branching(conditions, self.node, blocks))
        # A copy, so that a block never sees what is assigned after the `if`.
        return [Scope(block, ChainMap({}, dict(self._scope.known))) for block in blocks]

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, node = self._scope, self.node
        self._scope = scope
        self.depth += 1
        try:
            yield
        finally:
            self._scope, self.node = outer, node
            self.depth -= 1

    def lines(self, result: str) -> list[tuple[str, str]]:
        """The lines that compute the expression `result`, each with its node."""
        return list(_lines(_pruned(self._root.block, names_in(result)), 0))


def names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def _pruned(block: Block, live: set[str]) -> Block:
    """The statements that `live` variables depend on. Adds the variables that those read."""
    kept: Block = []
    for item in reversed(block):
        if isinstance(item, Branching):
            blocks = [_without_copies(_pruned(inner, live)) for inner in item.blocks]
            if any(blocks):
                kept.append(Branching(item.conditions, item.node, blocks))
                live.update(*map(names_in, item.conditions))
        elif not item.targets or live.intersection(item.targets):
            targets = tuple(name if name in live else "_" for name in item.targets)
            kept.append(Statement(targets, item.expression, item.node))
            live |= names_in(item.expression)
    return kept[::-1]


def _without_copies(block: Block) -> Block:
    """Turns `a = f(x)` and then `b = a` into `b = f(x)`, where nothing else reads `a`."""
    reads = Counter(name for text, _ in _lines(block, 0) for name in re.findall(r"\w+", text))
    made = {s.targets: s for s in block if isinstance(s, Statement)}
    kept = []
    for item in block:
        copied = item.expression if isinstance(item, Statement) else ""
        if isinstance(item, Statement) and (copied,) in made and reads[copied] == 2:
            made[copied,].targets = item.targets
        else:
            kept.append(item)
    return kept


def _lines(block: Block, depth: int) -> Iterator[tuple[str, str]]:
    indent = "    " * depth
    for item in block:
        if isinstance(item, Statement):
            left = f"{', '.join(item.targets)} = " if item.targets else ""
            yield f"{indent}{left}{item.expression}", item.node
            continue
        heads = [f"{'elif' if i else 'if'} {c}:" for i, c in enumerate(item.conditions)]
        for head, inner in zip([*heads, "else:"], item.blocks, strict=True):
            if inner or head != "else:":
                yield indent + head, item.node
                yield from _lines(inner, depth + 1) if inner else [(f"{indent}    pass", item.node)]
