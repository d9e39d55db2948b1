"""Builds the body of the pipeline function, one assignment at a time."""

import builtins
import keyword
import re
from collections import ChainMap
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from dali_lab.compiler.statements import Block, Branching, Namer, Statement, finish
from dali_lab.graph.model import OUTPUT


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
        self._namer = Namer({*reserved, *keyword.kwlist, *keyword.softkwlist, *dir(builtins)})
        self._stems: dict[str, str] = {}
        self._movable: set[str] = set()
        self._root = self._scope = Scope([], ChainMap())

    def variable(self, hint: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "_", hint.lower()).strip("_")[:60] or "value"
        stem = f"node_{stem}" if stem[0].isdigit() or stem == "l" else stem
        name = self._namer.take(stem)
        self._stems[name] = stem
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

    def let_in_place(self, hint: str, expression: str) -> str:
        """For what has no inputs, and so can be written where it is used, if that is one place."""
        name = self.let(hint, expression)
        self._movable.add(name)
        return name

    def lines(self, result: str) -> list[tuple[str, str]]:
        """The lines that compute and return the expression `result`, each with its node."""
        block = [*self._root.block, Statement((), result, OUTPUT, prefix="return ")]
        return finish(block, self._movable, self._stems, self._namer.taken)
