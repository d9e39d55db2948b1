"""Checks one value against its declaration, and gives it its one stored form."""

import math
import os
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..errors import GraphError, did_you_mean
from ..graph.data_ref import DataRef
from ..graph.distributions import Bernoulli, Choice, Distribution, Expression, Uniform, comparable
from ..graph.model import SURROGATE
from ..graph.values import Array, Feature, FilePath, Ref, Supplied, Value, leaves, plain_path
from .params import DALI_DTYPES, Param
from .types import SampleType, TensorType, Type

TypeOf = Callable[[Ref], Type]

_WANTED = {
    "float": "a number", "int": "a whole number", "bool": "True or False", "str": "text",
    "enum": "one of DALI's constants", "path": "a path", "data": "a data set",
    "features": "a dict of TFRecord features", "object": "a callable or an iterable",
    "draw": "a distribution", "sample": "a sample wire", "wire": "a wire",
    "tensor": "a tensor wire or a constant",
}  # fmt: skip
_PLAIN_KINDS = {"data": DataRef, "object": Supplied, "draw": Distribution}
_NARROWED = {"float64": "float32", "int64": "int32"}  # as DALI narrows its constants


def varies(param: Param, value: Value) -> bool:
    """Whether the value differs from sample to sample."""
    pair = isinstance(value, tuple) and len(value) == 2 and not param.vector
    ranged = pair and param.kind in {"float", "int", "bool"}
    return (
        ranged
        or isinstance(value, Distribution)
        or any(isinstance(leaf, Ref | Distribution) for leaf in leaves(value))
    )


def check_value(param: Param, value: Value, type_of: TypeOf) -> Value:
    if param.is_input:
        return _check_input(param, value, type_of)
    if param.kind in _PLAIN_KINDS:
        return value if isinstance(value, _PLAIN_KINDS[param.kind]) else _refuse(param, value)
    if param.kind == "features":
        fits = isinstance(value, tuple) and value and all(isinstance(f, Feature) for f in value)
        keys = {f.key for f in value if not SURROGATE.search(f.key)} if fits else set()
        return value if fits and len(keys) == len(value) else _refuse(param, value)
    if isinstance(value, Array) and len(value.shape) < 2:
        value = value.items if value.shape else value.items[0]
    if param.vector:
        return _check_vector(param, value, type_of)
    if isinstance(value, Array) and param.any_rank:
        return _cast(param, value, param.tensor_dtype)
    if isinstance(value, tuple) and varies(param, value) and len(value) == 2:
        low, high = (_check_fixed(param, end) for end in value)
        if low > high:
            raise GraphError(f"{param.name}={value} is a range with its low end last.")
        if param.kind == "bool":
            return low if low == high else Bernoulli(0.5)
        return Uniform(low, high)
    return _check_scalar(param, value, type_of)


def _check_input(param: Param, value: Value, type_of: TypeOf) -> Value:
    if isinstance(value, Ref):
        is_sample = isinstance(type_of(value), SampleType)
        if is_sample and param.kind == "tensor":
            raise GraphError(_sample_for_tensor(param))
        return value if is_sample or param.kind != "sample" else _refuse(param, value)
    if param.kind == "sample":
        return _refuse(param, value)
    if isinstance(value, tuple):
        value = _as_array(param, value)
    if isinstance(value, Array):
        return _cast(param, value, _NARROWED.get(value.dtype, value.dtype))
    if isinstance(value, Expression):
        _check_operands(param, value, type_of)
    if isinstance(value, Choice):
        _as_array(param, tuple(value.values))
    if isinstance(value, int) and not -(2**31) <= value < 2**31:
        raise GraphError(f"{param.name}: DALI's constants have 32 bits; {value} does not fit.")
    fits = isinstance(value, int | float | Distribution)
    return comparable(value) if fits else _refuse(param, value)


def _check_operands(param: Param, value: Expression, type_of: TypeOf) -> None:
    for operand in leaves(value):
        _check_input(replace(param, kind="tensor"), operand, type_of)
        if isinstance(operand, Ref) and getattr(type_of(operand), "draw", None) is None:
            raise GraphError(
                f"{param.name}: arithmetic inside an argument takes only numbers and draws. "
                f"Compute with {operand.node} in a node of its own."
            )


def _check_vector(param: Param, value: Value, type_of: TypeOf) -> Value:
    if isinstance(value, tuple) and any(isinstance(item, tuple) for item in value):
        value = _as_array(param, value)
    if isinstance(value, Array):
        if param.lengths or not param.per_sample:
            return _check_vector(param, value.items, type_of)
        return _cast(param, value, param.tensor_dtype)
    if isinstance(value, Choice):
        options = [_check_vector(param, option, type_of) for option in value.values]
        _as_array(param, tuple(options))
        return replace(value, values=options)
    length = len(value) if isinstance(value, tuple) else 1
    if param.lengths and length not in param.lengths and not isinstance(value, Ref):
        counts = " or ".join(map(str, param.lengths))
        raise GraphError(f"{param.name} needs {counts} values, not {length}.")
    if isinstance(value, tuple):
        return tuple(_check_scalar(param, item, type_of, element=True) for item in value)
    return _check_scalar(param, value, type_of)


def _check_scalar(param: Param, value: Value, type_of: TypeOf, *, element: bool = False) -> Value:
    if isinstance(value, Ref):
        found = type_of(value)
        if not isinstance(found, TensorType):
            raise GraphError(_sample_for_tensor(param))
        single = element or not (param.vector or param.any_rank)
        if single and (found.ndim or 0) > 1:
            raise GraphError(f"{param.name} needs one number a sample, not a wire of {found}.")
        if found.draw is not None:
            check_value(param, found.draw, type_of)
        return value
    if isinstance(value, Choice):
        return replace(value, values=[_check_fixed(param, option) for option in value.values])
    if isinstance(value, Distribution) and param.kind not in {"float", "int", "bool"}:
        raise GraphError(f"{param.name} can be drawn with dl.Choice, but not from {value!r}.")
    if isinstance(value, Expression):
        _check_operands(param, value, type_of)
    if isinstance(value, Uniform):
        for end in (value.low, value.high):
            _check_fixed(param, end)
    return value if isinstance(value, Distribution) else _check_fixed(param, value)


def _check_fixed(param: Param, value: Value) -> Value:
    if isinstance(value, Array) and not value.shape:
        value = value.items[0]
    match param.kind, value:
        case "bool", int() if value in (0, 1):
            return bool(value)
        case "int", int() | float() if abs(value) < 2**63 and value == int(value):
            return _within_bounds(param, int(value))
        case "float", int() | float() if not isinstance(value, bool):
            if not abs(value) < 3.4e38 and not ("fill" in param.name and isinstance(value, float)):
                raise GraphError(f"{param.name} must be finite, not {value}.")
            return _within_bounds(param, comparable(float(value)))
        case "str" | "enum", str() if not SURROGATE.search(value):
            return _one_of_choices(param, value)
        case "path" | "str", FilePath() if param.kind == "path" or param.name == "files":
            return _check_fixed(replace(param, kind="path"), value.path)
        case "path", str():
            absolute = plain_path(os.path.expanduser(value))  # noqa: PTH111
            if "\0" in absolute or SURROGATE.search(absolute):
                raise GraphError(f"{param.name}: DALI cannot open a file called {absolute!r}.")
            return value if "://" in value else FilePath(absolute)
    return _refuse(param, value)


def _within_bounds(param: Param, value: float) -> float:
    low = -math.inf if param.low is None else param.low
    high = math.inf if param.high is None else param.high
    if value < low or value > high or (param.above_low and value == low):
        limits = [
            "" if param.low is None else f"{'above' if param.above_low else 'at least'} {low:g}",
            "" if param.high is None else f"at most {high:g}",
        ]
        wanted = " and ".join(filter(None, limits))
        raise GraphError(f"{param.name} must be {wanted}, not {value:g}.")
    return value


def _one_of_choices(param: Param, value: str) -> str:
    if param.dtype == "DATA_TYPE":
        value = DALI_DTYPES.get(value, value)
    if param.choices and value not in param.choices:
        raise GraphError(
            f"{param.name} cannot be {value!r}.{did_you_mean(value, param.choices)} "
            f"It takes {', '.join(param.choices)}."
        )
    return value


def _as_array(param: Param, value: tuple[Value, ...]) -> Array:
    if not all(isinstance(leaf, int | float) for leaf in leaves(value)):
        raise GraphError(f"{param.name}: a list here holds numbers only. Join wires with fn.stack.")
    try:
        array = np.array(value)
    except ValueError:
        raise GraphError(f"{param.name}: the rows of {value} differ in length.") from None
    if array.dtype.kind == "O":
        raise GraphError(f"{param.name}: a number in {value} does not fit 64 bits.")
    return Array.of(array)


def _cast(param: Param, value: Array, dtype: str | None) -> Array:
    """NumPy would wrap around, or give infinity, where a number does not fit."""
    if dtype not in DALI_DTYPES:
        return _refuse(param, value)  # type: ignore[no-any-return]
    array = value.numpy()
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
        lost = np.isinf(cast) != np.isinf(array) if cast.dtype.kind == "f" else cast != array
    if lost.any():
        raise GraphError(f"{param.name}: {array[lost][0]} does not fit {dtype}.")
    return Array.of(cast)


def _sample_for_tensor(param: Param) -> str:
    return f"{param.name} needs a tensor, but got a whole sample. Pick a field, as in sample.image."


def _refuse(param: Param, value: Value) -> Value:
    shown = {Ref: "a tensor wire", Array: "an array", DataRef: "a data set"}.get(type(value))
    if isinstance(value, FilePath):
        shown = f"the path {value.path!r}"
    if isinstance(value, Supplied):
        shown = f"the Python object {value.label}"
    raise GraphError(f"{param.name} needs {_WANTED[param.kind]}, not {shown or repr(value)}.")
