"""Expressions for fixed values."""

from ...catalog.params import Param
from ...graph.values import Array, Feature, FilePath, Value
from .expressions import Attribute, Expression, Items, Literal, Name, PathLiteral, call


def literal(value: Value, param: Param | None = None) -> Expression:
    match value:
        case tuple() if value and isinstance(value[0], Feature):
            return Items(tuple(map(_feature, value)), tuple(each.key for each in value))
        case tuple() | list():
            return Items(tuple(literal(item, param) for item in value))
        case str() if param and param.kind == "enum":
            return Name(f"types.{value}")
        case FilePath():
            return PathLiteral(value.path)
        case Array():
            array = call("np.array", literal(value.numpy().tolist()), Name(f"np.{value.dtype}"))
            return array if value.items else call(Attribute(array, "reshape"), literal(value.shape))
        case None | bool() | int() | float() | str():
            return Literal(value)
    raise TypeError(f"{value!r} has no literal.")


def _feature(feature: Feature) -> Expression:
    kind = "FixedLenFeature" if feature.fixed else "VarLenFeature"
    shape = [] if feature.shape is None else [literal(feature.shape)]
    dtype = Name(f"tfrecord.{feature.dtype}")
    return call(f"tfrecord.{kind}", *shape, dtype, literal(feature.default))
