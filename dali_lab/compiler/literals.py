"""Python source for fixed values. Text always goes through `repr`, so it stays data."""

import math

from dali_lab.catalog.params import Param
from dali_lab.graph.values import Array, Feature, FilePath, Value


def literal(value: Value, param: Param | None = None) -> str:
    match value:
        case tuple() if value and isinstance(value[0], Feature):
            return "{" + ", ".join(f"{each.key!r}: {_feature(each)}" for each in value) + "}"
        case tuple() | list():
            return f"[{', '.join(literal(item, param) for item in value)}]"
        case float() if not math.isfinite(value):
            return f"float({str(value)!r})"
        case str() if param and param.kind == "enum":
            return f"types.{value}"
        case FilePath():
            return repr(value.path)
        case Array():
            return f"np.array({literal(value.numpy().tolist())}, np.{value.dtype})" + (
                "" if value.items else f".reshape({value.shape})"
            )
        case None | bool() | int() | float() | str():
            return repr(value)
    raise TypeError(f"{value!r} has no literal.")


def _feature(feature: Feature) -> str:
    kind = "FixedLenFeature" if feature.fixed else "VarLenFeature"
    shape = [] if feature.shape is None else [literal(feature.shape)]
    args = [*shape, f"tfrecord.{feature.dtype}", literal(feature.default)]
    return f"tfrecord.{kind}({', '.join(args)})"
