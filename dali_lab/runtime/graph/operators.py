"""Python's operators, shared by wires and distributions."""

from typing import Any, Generic, TypeVar

Result = TypeVar("Result")

SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "mod": "%", "power": "**",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
    "bitand": "&", "bitor": "|", "bitxor": "^", "lshift": "<<", "rshift": ">>",
    "neg": "-", "bitnot": "~",
}  # fmt: skip
UNARY = ("neg", "bitnot")


def spell(operator: str, operands: list[str]) -> str:
    """Python source for an operator, given source for its operands."""
    # Without brackets, `-2 ** x` would negate the power.
    left, *rest = (f"({text})" if text.startswith("-") else text for text in operands)
    return f"{left} {SYMBOLS[operator]} {rest[0]}" if rest else SYMBOLS[operator] + left


class Operators(Generic[Result]):
    """Sends every operator but `==` and `!=` to `_operate`."""

    __array_ufunc__ = None  # makes `array + self` come here, not build an array of objects

    def _operate(self, operator: str, *operands: Any) -> Result:
        raise NotImplementedError

    def __add__(self, other: Any) -> Result:
        return self._operate("add", self, other)

    def __radd__(self, other: Any) -> Result:
        return self._operate("add", other, self)

    def __sub__(self, other: Any) -> Result:
        return self._operate("sub", self, other)

    def __rsub__(self, other: Any) -> Result:
        return self._operate("sub", other, self)

    def __mul__(self, other: Any) -> Result:
        return self._operate("mul", self, other)

    def __rmul__(self, other: Any) -> Result:
        return self._operate("mul", other, self)

    def __truediv__(self, other: Any) -> Result:
        return self._operate("div", self, other)

    def __rtruediv__(self, other: Any) -> Result:
        return self._operate("div", other, self)

    def __floordiv__(self, other: Any) -> Result:
        return self._operate("floordiv", self, other)

    def __rfloordiv__(self, other: Any) -> Result:
        return self._operate("floordiv", other, self)

    def __mod__(self, other: Any) -> Result:
        return self._operate("mod", self, other)

    def __rmod__(self, other: Any) -> Result:
        return self._operate("mod", other, self)

    def __pow__(self, other: Any) -> Result:
        return self._operate("power", self, other)

    def __rpow__(self, other: Any) -> Result:
        return self._operate("power", other, self)

    def __and__(self, other: Any) -> Result:
        return self._operate("bitand", self, other)

    def __rand__(self, other: Any) -> Result:
        return self._operate("bitand", other, self)

    def __or__(self, other: Any) -> Result:
        return self._operate("bitor", self, other)

    def __ror__(self, other: Any) -> Result:
        return self._operate("bitor", other, self)

    def __xor__(self, other: Any) -> Result:
        return self._operate("bitxor", self, other)

    def __rxor__(self, other: Any) -> Result:
        return self._operate("bitxor", other, self)

    def __lshift__(self, other: Any) -> Result:
        return self._operate("lshift", self, other)

    def __rlshift__(self, other: Any) -> Result:
        return self._operate("lshift", other, self)

    def __rshift__(self, other: Any) -> Result:
        return self._operate("rshift", self, other)

    def __rrshift__(self, other: Any) -> Result:
        return self._operate("rshift", other, self)

    def __lt__(self, other: Any) -> Result:
        return self._operate("lt", self, other)

    def __le__(self, other: Any) -> Result:
        return self._operate("le", self, other)

    def __gt__(self, other: Any) -> Result:
        return self._operate("gt", self, other)

    def __ge__(self, other: Any) -> Result:
        return self._operate("ge", self, other)

    def __neg__(self) -> Result:
        return self._operate("neg", self)

    def __invert__(self) -> Result:
        return self._operate("bitnot", self)
