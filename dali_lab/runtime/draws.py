"""Draws from each distribution, made from a source's uniform numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.runtime.source import Source


@do_not_convert
def draw_uniform(
    source: Source, key: str, low: float, high: float, shape: tuple[int, ...] = ()
) -> DataNode:
    return source.draw(key, shape, lambda u: (low + (high - low) * u).astype("f4"))


@do_not_convert
def draw_integer(
    source: Source, key: str, low: int, high: int, dtype: str = "int32"
) -> DataNode:
    """Both ends are included."""
    count = high - low + 1
    return source.draw(key, (), lambda u: np.floor(low + count * u).astype(dtype))


@do_not_convert
def draw_flag(source: Source, key: str, p: float, dtype: str = "bool") -> DataNode:
    return source.draw(key, (), lambda u: (u < p).astype(dtype))


@do_not_convert
def draw_normal(
    source: Source,
    key: str,
    mean: float,
    std: float,
    low: float | None = None,
    high: float | None = None,
    shape: tuple[int, ...] = (),
) -> DataNode:
    def box_muller(u: NDArray[np.float64]) -> NDArray[np.float32]:
        unit = np.sqrt(-2 * np.log1p(-u[..., 0])) * np.cos(2 * np.pi * u[..., 1])
        values = mean + std * unit
        values = values if low is None else np.maximum(values, low)
        return np.asarray(values if high is None else np.minimum(values, high), "f4")

    return source.draw(key, (*shape, 2), box_muller)


@do_not_convert
def draw_choice(
    source: Source,
    key: str,
    values: Sequence[Any],
    weights: Sequence[float] | None = None,
    dtype: str = "float32",
    shape: tuple[int, ...] = (),
) -> DataNode:
    options = np.array(values, dtype)
    edges = np.cumsum(weights or [1] * len(values))
    return source.draw(
        key, shape, lambda u: options[np.searchsorted(edges, u * edges[-1], "right")]
    )


@do_not_convert
def draw_subset(
    source: Source,
    key: str,
    size: int,
    count: tuple[int, int],
    weights: Sequence[float] | None = None,
) -> DataNode:
    """`size` flags. The earliest of exponential clocks are the ones that are set."""

    def pick(u: NDArray[np.float64]) -> NDArray[np.bool_]:
        with np.errstate(divide="ignore", invalid="ignore"):
            clocks = -np.log1p(-u[:, 1:]) / np.array(weights or [1] * size)
        wanted = np.floor(count[0] + (count[1] - count[0] + 1) * u[:, :1])
        return np.asarray(clocks.argsort(axis=1).argsort(axis=1) < wanted)

    return source.draw(key, (size + 1,), pick)
