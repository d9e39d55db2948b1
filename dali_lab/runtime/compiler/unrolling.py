"""The pass that repeats the work on pixels for each frame of a clip.

A graph is lowered as if a clip were one image. All its frames then share the draws, the geometry
and the annotations, and every transform takes clips without knowing of them.
"""

from collections.abc import Callable
from dataclasses import replace

from ..feeding import partners
from ..ops import frames, regions
from .ir.expressions import (
    PLAN,
    Attribute,
    Call,
    Expression,
    Literal,
    Operator,
    RecordField,
    Variable,
    is_call_of,
)
from .ir.operations import UNUSED, Block, Branching, Function, Operation, operations_in

_REGIONS = [each.__name__ for each in regions.FINDERS]


def with_all_frames(
    function: Function, count: int, new_variable: Callable[[str, str], Variable]
) -> Function:
    unrolling = _Unrolling(count)
    for operation in operations_in(function.body):
        is_read = is_call_of(operation.value, "source.read", partners.read_partner.__name__)
        if not is_read and operation.device != PLAN and unrolling.differs(operation.value):
            for each in {*operation.results} - {UNUSED, *unrolling.copies}:
                unrolling.copies[each] = [
                    new_variable(each.name, each.device) for _ in range(count)
                ]
    outputs = tuple(unrolling.at(each, 0) for each in function.outputs)
    return replace(function, body=unrolling.block(function.body), outputs=outputs)


class _Unrolling:
    def __init__(self, count: int) -> None:
        self.count = count
        self.copies: dict[Variable, list[Variable]] = {}
        """For each variable that holds something of one frame, a variable for each frame."""

    def differs(self, expression: Expression) -> bool:
        return self.at(expression, 0) != self.at(expression, self.count - 1)

    def at(self, expression: Expression, number: int) -> Expression:
        """The expression for that frame."""
        if isinstance(expression, Variable):
            return self.copies[expression][number] if expression in self.copies else expression
        if isinstance(expression, RecordField) and expression.name == "image":
            return replace(expression, owner=_record_of_frame(expression.owner, number))
        if isinstance(expression, Call):
            first, rest = expression.arguments[:1], expression.arguments[1:]
            if is_call_of(expression, frames.stack_frames.__name__):
                each = (self.at(first[0], n) for n in range(self.count))
                return replace(expression, arguments=(*each, *rest))
            if is_call_of(expression, frames.frame_of.__name__):
                return replace(expression, arguments=(self.at(first[0], 0), Literal(number)))
            if is_call_of(expression, frames.of_first_frame.__name__):
                return self.at(first[0], 0)
            if is_call_of(expression, *_REGIONS):
                return replace(expression, arguments=(_record_of_frame(first[0], number), *rest))
        operands = tuple(self.at(each, number) for each in expression.operands)
        return expression.with_operands(operands) if operands else expression

    def block(self, block: Block) -> Block:
        result: Block = []
        for item in block:
            if isinstance(item, Branching):
                conditions = tuple(self.at(each, 0) for each in item.conditions)
                blocks = tuple(map(self.block, item.blocks))
                result.append(replace(item, conditions=conditions, blocks=blocks))
            else:
                is_repeated = not self.copies.keys().isdisjoint(item.results)
                result += [self.operation(item, n) for n in range(self.count if is_repeated else 1)]
        return result

    def operation(self, operation: Operation, number: int) -> Operation:
        results = tuple(
            self.copies[x][number] if x in self.copies else x for x in operation.results
        )
        return replace(operation, results=results, value=self.at(operation.value, number))


def _record_of_frame(record: Expression, number: int) -> Expression:
    return Operator("[]", (Attribute(record, "frames"), Literal(number)))
