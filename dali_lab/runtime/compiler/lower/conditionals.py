"""Writes `if` statements, and merges the tensors that their branches give."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ...catalog.types import TensorType
from ...errors import GraphError
from ...plan import choices
from ..ir.expressions import Expression, Literal, Operator, call
from .context import Context, Tensor

Result = TypeVar("Result")
Selector = Callable[..., object] | None

MAX_TESTS = 64
"""On the way to one branch. DALI rewrites each `if` and `elif` by recursion."""
MAX_DEPTH = 32


def index_conditions(index: Expression, count: int) -> list[Expression]:
    return [Operator("==", (index, Literal(number))) for number in range(count - 1)]


class Conditional:
    """One `if`, with a branch for each condition and a last one for the remaining samples."""

    def __init__(self, ctx: Context, owner: str, conditions: Sequence[Expression]) -> None:
        self._tests = ctx.enclosing_conditions + len(conditions)
        if ctx.code.depth >= MAX_DEPTH or self._tests > MAX_TESTS:
            raise GraphError(
                f"branches have a limit of {MAX_DEPTH} levels, and {MAX_TESTS} options in all "
                "those levels.",
                node=ctx.code.node,
            )
        ctx.conditionals = True
        self._ctx, self._owner = ctx, owner
        self._number = None
        if ctx.code.is_planned(*conditions):
            self._number = ctx.code.let(f"{owner}_branch", call(choices.branch_taken, *conditions))
        self._scopes = ctx.code.branch(conditions, self._number)
        self._merged: dict[tuple[Expression, ...], Expression] = {}

    def each(self, body: Callable[[int], Result]) -> list[Result]:
        """Runs `body` inside each branch, given the branch's number."""
        results, outer = [], self._ctx.enclosing_conditions
        self._ctx.enclosing_conditions = self._tests
        for number, scope in enumerate(self._scopes):
            with self._ctx.code.inside(scope):
                results.append(body(number))
        self._ctx.enclosing_conditions = outer
        return results

    def merge(
        self,
        hint: str,
        codes: Sequence[Expression],
        device: str = "cpu",
        select: Selector = choices.select,
    ) -> Expression:
        """`select` merges them in the plan. It is None if they may differ in shape or type."""
        key, code = tuple(codes), self._ctx.code
        if len(set(key)) == 1:
            return key[0]
        if key in self._merged:
            return self._merged[key]
        if self._number and select and code.is_planned(*codes):
            merged = code.let(hint, call(select, self._number, *codes))
        else:
            merged = code.variable(hint, device)
            self.each(lambda number: code.assign(merged, codes[number]))
        self._merged[key] = merged
        return merged

    def merge_tensors(
        self, hint: str, options: Sequence[Tensor], merged: TensorType, select: Selector = None
    ) -> Tensor:
        if len({option.code for option in options}) == 1:
            return options[0]
        device = max(option.device for option in options)  # "gpu" sorts after "cpu"
        codes = [option.with_layout(merged.layout or None).on(device).code for option in options]
        select = choices.select if merged.ndim == 0 else select
        return Tensor(self.merge(hint, codes, device, select), merged, device)
