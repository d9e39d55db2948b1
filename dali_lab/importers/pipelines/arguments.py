"""From one of DALI's operators, as the user spelled it, to the catalog's operator and values."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from nvidia.dali import backend, types

from dali_lab.importers.pipelines.listing import Operator
from dali_lab.runtime import dali_private
from dali_lab.runtime.catalog.operators.dali_op import DaliOp
from dali_lab.runtime.catalog.params import NUMPY_DTYPES, Param
from dali_lab.runtime.catalog.registry import specs
from dali_lab.runtime.errors import GraphError

_ENUM_CLASSES = {
    "DATA_TYPE": types.DALIDataType,
    "IMAGE_TYPE": types.DALIImageType,
    "INTERP_TYPE": types.DALIInterpType,
}
_DIFFERS_FROM_SUCCESSOR = {"SSDRandomCrop"}
_OLD_DEFAULTS = {"FastResizeCropMirror": {"antialias": False}}
_WITHOUT_EFFECT = {"memory_stats", "split_stages", "use_chunk_allocator"}


def catalog_entry(operator: Operator) -> DaliOp:
    """Today's operator, also for a deprecated name."""
    if spec := _by_schema(operator.schema):
        return spec
    schema = backend.GetSchema(operator.schema)
    if not schema.IsDeprecated():
        raise GraphError(
            "dali_lab does not know it. If it comes from a plugin, load that with dl.load_plugin."
        )
    successor = _by_schema(schema.DeprecatedInFavorOf())
    if successor is None or operator.schema in _DIFFERS_FROM_SUCCESSOR:
        advice = f" Rewrite it with {successor.op}." if successor else ""
        raise GraphError(f"it is deprecated, and no current operator does the same.{advice}")
    return successor


def _by_schema(name: str) -> DaliOp | None:
    spec = specs().get(f"fn.{dali_private.function_name(name)}") if name else None
    return spec if isinstance(spec, DaliOp) else None


def fixed_arguments(operator: Operator, spec: DaliOp) -> Iterator[tuple[str, Any]]:
    for name, value in (_OLD_DEFAULTS.get(operator.schema, {}) | operator.args).items():
        if value is not None and name not in _WITHOUT_EFFECT:
            yield name, _named(spec.param(name), value)


def _named(param: Param, value: Any) -> Any:
    if param.kind != "enum":
        return value
    if isinstance(value, tuple):
        return tuple(_named(param, item) for item in value)
    if param.dtype != "DATA_TYPE":
        return _ENUM_CLASSES[param.dtype or ""](value).name
    return None if value == int(types.NO_TYPE) else type_name(value)


def type_name(number: int) -> str:
    """Tensors of enums become int32. The compiler casts them back where an argument takes one."""
    name = str(types.DALIDataType(number).name)
    return "INT32" if name in _ENUM_CLASSES else name


def constant_of(args: dict[str, Any]) -> np.ndarray:
    """The value of a `Constant` operator."""
    items = np.array(args["idata"], "i4") if "idata" in args else np.array(args["fdata"], "f4")
    shape = args.get("shape", items.shape)
    items = items if items.size == math.prod(shape) else np.full(shape, items[0])
    dtype = np.dtype(NUMPY_DTYPES[type_name(args["dtype"])] if "dtype" in args else items.dtype)
    if dtype.kind in "iu":  # DALI rounds half away from zero, and saturates
        limits, wide = np.iinfo(dtype.name), items.astype(np.float64)
        items = np.clip(np.trunc(wide + np.copysign(0.5, wide)), limits.min, limits.max)
    return np.asarray(items.astype(dtype).reshape(shape))
