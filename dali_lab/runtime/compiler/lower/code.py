"""Builds the body of the pipeline function, one operation at a time."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ..ir.expressions import PLAN, Expression, Variable, variables_in
from ..ir.names import PYTHON_NAMES, Namer, stem_of
from ..ir.operations import Block, Branching, Operation


@dataclass
class Scope:
    block: Block
    known: ChainMap[Expression, tuple[Variable, ...]]
    """The variables that hold each expression assigned so far, here or further out."""
    plans: bool
    """Whether the plan knows which samples reach this scope, so that NumPy can compute here."""


class Code:
    """Builds the function body. Equal expressions share one variable, and unused ones are removed
    later, so callers may request any value that they might need."""

    def __init__(self) -> None:
        self.node = ""
        """The node that operations are being made for."""
        self.depth = 0
        """How many branches those operations are inside."""
        self.body: Block = []
        self.stems: dict[str, str] = {}
        """The name that each variable asked for."""
        self.inline: set[Variable] = set()
        self._namer = Namer({*PYTHON_NAMES})
        self._scope = Scope(self.body, ChainMap(), plans=True)

    def variable(self, hint: str, device: str = "cpu") -> Variable:
        name = self._namer.take(stem := stem_of(hint))
        self.stems[name] = stem
        return Variable(name, device)

    def is_planned(self, *expressions: Expression) -> bool:
        """Whether the plan can compute with these, in the branch that is being written."""
        return self._scope.plans and all(each.planned for each in expressions)

    def let(self, hint: str, value: Expression, device: str = "cpu") -> Variable:
        """`device` is where DALI has the result, unless that is planned."""
        return self.let_many([hint], value, device)[0]

    def let_many(
        self, hints: Sequence[str], value: Expression, device: str = "cpu"
    ) -> tuple[Variable, ...]:
        if value not in self._scope.known:
            self._scope.known[value] = self.make(hints, value, device)
        return self._scope.known[value]

    def make(
        self, hints: Sequence[str], value: Expression, device: str = "cpu", *, pure: bool = True
    ) -> tuple[Variable, ...]:
        """A new operation, even if one like it exists, as for one that draws random numbers."""
        device = PLAN if self.is_planned(value) else device
        results = tuple(self.variable(hint, device) for hint in hints)
        self._scope.block.append(Operation(results, value, self.node, device, pure))
        return results

    def let_with_plan(
        self, hint: str, value: Expression, *, planned: bool, device: str = "cpu"
    ) -> Variable:
        """Emits an operation that takes or returns a record but can be hoisted with the plan.
        `planned` says whether its result is a planned tensor."""
        if value in self._scope.known:
            return self._scope.known[value][0]
        result = self.variable(hint, PLAN if planned else device)
        self._scope.known[value] = (result,)
        place = PLAN if planned or (self._scope.plans and not variables_in(value)) else device
        self._scope.block.append(Operation((result,), value, self.node, place))
        return result

    def let_in_place(self, hint: str, value: Expression) -> Variable:
        """Like `let`, for a value with no inputs. It is inlined if it is read only once."""
        self.inline.add(variable := self.let(hint, value))
        return variable

    def assign(self, variable: Variable, value: Expression) -> None:
        self._scope.block.append(Operation((variable,), value, self.node, variable.device))

    def branch(self, conditions: Sequence[Expression], number: Variable | None) -> list[Scope]:
        """Starts an `if`, and gives a scope for each of its blocks."""
        blocks: tuple[Block, ...] = tuple([] for _ in range(len(conditions) + 1))
        self._scope.block.append(Branching(tuple(conditions), self.node, blocks, number))
        # A copy, so that a block never sees what is assigned after the `if`.
        known = dict(self._scope.known)
        return [Scope(block, ChainMap({}, known), number is not None) for block in blocks]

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
