"""From the Python objects that users pass to the values that a graph stores."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from nvidia.dali import types
from nvidia.dali.data_node import DataNode

from ..catalog.params import NUMPY_DTYPES, Param
from ..data.dataset import Dataset
from ..errors import GraphError
from ..graph.values import Array, Supplied, Value, Vector
from .features import read_features


def to_value(param: Param, given: Any) -> Value:
    """Wires, distributions and what fits no kind pass through, for the catalog to judge."""
    if param.kind == "object" and (callable(given) or isinstance(given, Iterable)):
        return Supplied(getattr(given, "__name__", type(given).__name__), given)
    if param.kind == "features" and isinstance(given, Mapping):
        return read_features(given)
    if param.name == "cycle" and isinstance(given, bool):
        return "quiet" if given else "no"
    if param.kind == "enum" and isinstance(given, np.dtype | type):
        return np.dtype(given).name
    if isinstance(given, DataNode):
        raise GraphError(f"{param.name} is a node of a DALI pipeline. Build it with dl.fn instead.")
    if isinstance(given, Vector) and not (param.vector or param.is_input):
        raise GraphError(f"{param.name} takes one number or a range, not a dl.Vector.")
    if isinstance(given, types.ScalarConstant):
        given = np.array(given.value, NUMPY_DTYPES[given.dtype.name])
    if isinstance(given, np.ndarray | np.generic):
        numeric = given.dtype.kind in "biuf"
        return Array.of(np.asarray(given)) if numeric else to_value(param, given.tolist())
    if isinstance(given, list | tuple | range):
        items = (item.item() if isinstance(item, np.generic) else item for item in given)
        rows = (item.tolist() if isinstance(item, np.ndarray) else item for item in items)
        return tuple(to_value(param, item) for item in rows)
    if isinstance(given, Dataset):
        return given._ref
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    return given.name if hasattr(type(given), "__members__") else given
