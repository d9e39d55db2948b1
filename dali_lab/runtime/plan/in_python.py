"""Runs a NumPy function of objects, in the plan or else as an operator of DALI's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn
from nvidia.dali.data_node import DataNode

from .planned import compute


def rows_last(samples: list[NDArray[Any]]) -> NDArray[Any]:
    """Joins the samples' rows as the plan holds them. If the rows differ in length,
    the shorter ones repeat their last item."""
    filled = [each for each in samples if len(each)] or samples[:1]
    if filled[0].ndim > 2:
        places = range(max(each.shape[1] for each in filled))
        filled = [each.take(places, 1, mode="clip") for each in filled]
    return np.moveaxis(np.concatenate(filled), 0, -1)


def for_objects(
    function: Callable[..., NDArray[Any]], rows: list[DataNode], *others: DataNode
) -> DataNode:
    """Applies `function` to tensors with a row for each object, and then to tensors of
    the whole sample. It gets them as `compute` gives them, and gives a row for each
    object. If the plan does not know them all, DALI calls it once a batch."""

    def call(*columns: list[NDArray[Any]]) -> list[NDArray[Any]]:
        counts = np.array([*map(len, columns[0])])
        repeated = (np.stack(x, -1).repeat(counts, -1) for x in columns[len(rows) :])
        with np.errstate(all="ignore"):
            result = function(*map(rows_last, columns[: len(rows)]), *repeated)
        return np.split(np.moveaxis(result, -1, 0).copy(), counts.cumsum()[:-1])

    def in_dali(*nodes: DataNode) -> DataNode:
        return fn.python_function(*nodes, function=call, batch_processing=True)

    return compute(function, in_dali, *rows, *others)
