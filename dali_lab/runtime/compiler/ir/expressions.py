"""Expressions, as the typed records that lowering makes, passes rewrite and the printer prints."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

PLAN = "plan"
"""The device of a value that NumPy computes ahead of DALI. The others are "cpu" and "gpu"."""


@dataclass(frozen=True)
class Expression:
    @property
    def operands(self) -> tuple["Expression", ...]:
        return ()

    def with_operands(self, operands: tuple["Expression", ...]) -> Self:  # noqa: ARG002
        return self

    @property
    def planned(self) -> bool:
        """Whether its value is known without DALI. If the runtime finds otherwise, as for two
        tensors of unlike shapes, DALI takes over and the result is the same."""
        return all(each.planned for each in self.operands)


@dataclass(frozen=True)
class Variable(Expression):
    name: str
    device: str = "cpu"

    @property
    def planned(self) -> bool:
        return self.device == PLAN


@dataclass(frozen=True)
class Name(Expression):
    """A global or a fixed parameter of the pipeline function, such as `fn.resize` or `device`."""

    path: str
    value: Any = field(default=None, repr=False)
    """The runtime's function or the user's operator that it stands for, if it is one."""


@dataclass(frozen=True)
class Literal(Expression):
    value: bool | int | float | str | None = field(compare=False, repr=False)
    exact: str = field(init=False)
    """Tells apart values that Python takes as equal, such as 1, 1.0 and True."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "exact", repr(self.value))


@dataclass(frozen=True)
class PathLiteral(Literal):
    """An absolute path, which an export writes in a form that holds on other machines."""


@dataclass(frozen=True)
class Items(Expression):
    """A list, or with `keys` a dict."""

    values: tuple[Expression, ...]
    keys: tuple[str, ...] | None = None

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.values

    def with_operands(self, operands: tuple[Expression, ...]) -> Self:
        return replace(self, values=operands)


@dataclass(frozen=True)
class Call(Expression):
    function: Expression
    arguments: tuple[Expression, ...]
    keywords: tuple[str, ...]
    """The names of the last arguments."""
    stays_planned: bool
    """Whether the result is planned when the arguments are."""

    @property
    def operands(self) -> tuple[Expression, ...]:
        return (self.function, *self.arguments)

    def with_operands(self, operands: tuple[Expression, ...]) -> Self:
        return replace(self, function=operands[0], arguments=operands[1:])

    @property
    def planned(self) -> bool:
        return self.stays_planned and super().planned

    def with_keyword(self, name: str, value: Expression) -> Self:
        return replace(self, arguments=(*self.arguments, value), keywords=(*self.keywords, name))


@dataclass(frozen=True)
class Attribute(Expression):
    owner: Expression
    name: str

    @property
    def operands(self) -> tuple[Expression, ...]:
        return (self.owner,)

    def with_operands(self, operands: tuple[Expression, ...]) -> Self:
        return replace(self, owner=operands[0])


@dataclass(frozen=True)
class RecordField(Attribute):
    """A field of the record, or its image's extent."""

    in_plan: bool

    @property
    def planned(self) -> bool:
        return self.in_plan


@dataclass(frozen=True)
class Operator(Expression):
    """One of Python's operators. A "[]" has a tensor and its indices, and a ":" is a slice."""

    symbol: str
    values: tuple[Expression, ...]
    stays_planned: bool = True

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.values

    def with_operands(self, operands: tuple[Expression, ...]) -> Self:
        return replace(self, values=operands)

    @property
    def planned(self) -> bool:
        return self.stays_planned and super().planned


SOURCE, DEVICE = Name("source"), Name("device")

# Runtime modules whose functions use only the NumPy-or-DALI helpers, so their results stay planned.
_PLANNED_MODULES = {
    "array_ops", "borders", "checks", "choices", "cropping", "displacement", "draws", "framing",
    "lenses", "mixing", "objects", "outlines", "photometric", "policies", "random_windows",
    "regions", "rows", "sizing", "steps", "targets", "tensors", "tiles", "turning",
}  # fmt: skip
# Functions in those modules that always call DALI, even on planned inputs.
_DALI_ONLY = {
    "check_boxes",
    "check_points",
    "check_same_type",
    "emptied",
    "encode_boxes",
}


def call(
    function: Callable[..., Any] | str | Expression,
    /,
    *positional: Expression,
    **keywords: Expression,
) -> Call:
    """A call of a runtime function, or of whatever the text names."""
    stays_planned = False
    if callable(function):
        stays_planned = function.__module__.rpartition(".")[2] in _PLANNED_MODULES
        stays_planned &= function.__name__ not in _DALI_ONLY
        function = Name(function.__name__, function)
    callee = Name(function) if isinstance(function, str) else function
    return Call(callee, (*positional, *keywords.values()), tuple(keywords), stays_planned)


def is_call_of(expression: Expression, *paths: str) -> bool:
    callee = expression.function if isinstance(expression, Call) else None
    return isinstance(callee, Name) and callee.path in paths


def walk(expression: Expression) -> Iterator[Expression]:
    waiting = [expression]
    while waiting:
        yield (each := waiting.pop())
        waiting += each.operands[::-1]


def variables_in(expression: Expression) -> list[Variable]:
    return [each for each in walk(expression) if isinstance(each, Variable)]


def substituted(expression: Expression, change: Callable[[Variable], Expression]) -> Expression:
    if isinstance(expression, Variable):
        return change(expression)
    operands = tuple(substituted(each, change) for each in expression.operands)
    return expression.with_operands(operands) if operands else expression
