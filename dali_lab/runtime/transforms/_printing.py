"""Writes the arguments of a transform as code that needs only `dl` and `T`."""

import math

from ..graph.distributions import Distribution, Expression
from ..graph.operators import spell
from ..graph.values import Array, Value, Vector


def as_code(value: Value) -> str:
    match value:
        case Vector():
            return f"dl.Vector({', '.join(map(as_code, value))})"
        case tuple():
            return f"({', '.join(map(as_code, value))}{',' if len(value) == 1 else ''})"
        case Array():
            return repr(value.numpy().tolist())
        case Expression():
            return f"({spell(value.operator, [as_code(each) for each in value.operands])})"
        case Distribution():
            return f"dl.{value!r}"
        case float() if not math.isfinite(value):
            return f'float("{value}")'
    return repr(value)
