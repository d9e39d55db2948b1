"""Draws from each distribution, made from a source's uniform numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali.data_node import DataNode

from ..plan.planned import Planned
from .source import Source


def draw_uniform(
    source: Source, key: str, low: float, high: float, shape: tuple[int, ...] = ()
) -> DataNode:
    return source.draw(key, shape, lambda u: (low + (high - low) * u).astype("f4"))


def draw_integer(source: Source, key: str, low: int, high: int, dtype: str = "int32") -> DataNode:
    """Both ends are included."""
    count = high - low + 1
    return source.draw(key, (), lambda u: np.floor(low + count * u).astype(dtype))


def draw_flag(source: Source, key: str, p: float, dtype: str = "bool") -> DataNode:
    return source.draw(key, (), lambda u: (u < p).astype(dtype))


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


def draw_subset(
    source: Source,
    key: str,
    size: int,
    count: tuple[int, int],
    weights: Sequence[float] | None = None,
) -> DataNode:
    """`size` flags, set by weighted sampling without replacement."""

    def pick(u: NDArray[np.float64]) -> NDArray[np.bool_]:
        with np.errstate(divide="ignore", invalid="ignore"):
            clocks = -np.log1p(-u[:, 1:]) / np.array(weights or [1] * size)
        wanted = np.floor(count[0] + (count[1] - count[0] + 1) * u[:, :1])
        return np.asarray(clocks.argsort(axis=1).argsort(axis=1) < wanted)

    return source.draw(key, (size + 1,), pick)


def draw_with_chance(source: Source, key: str, p: DataNode) -> DataNode:
    """As `draw_flag`, for a probability that differs by sample."""
    return (draw_uniform(source, key, 0, 1) < p) | (p >= 1)


def draw_beta(source: Source, key: str, alpha: float) -> DataNode:
    """From Beta(alpha, alpha), as the share that one of two gamma variates has."""
    shifted = alpha + 2 / 3

    def beta(u: NDArray[np.float64]) -> NDArray[np.float32]:
        # Marsaglia and Tsang's method, which accepts over 95% of its attempts.
        logs = np.log1p(-u)
        normal = np.sqrt(-2 * logs[..., 0]) * np.cos(2 * np.pi * u[..., 1])
        cube = np.maximum(1 + normal / np.sqrt(9 * shifted), 1e-9) ** 3
        accepted = logs[..., 2] < normal**2 / 2 + shifted * (1 - cube + np.log(cube))
        taken = np.take_along_axis(cube, accepted.argmax(-1)[..., None], -1)[..., 0]
        log_gamma = np.log(taken) + logs[..., 0, 3] / alpha
        odds = np.tanh((log_gamma[:, 0] - log_gamma[:, 1]) / 2)
        return np.asarray((1 + odds) / 2, np.float32)

    return source.draw(key, (2, 5, 4), beta)


def current_epoch(source: Source, dtype: str = "int32") -> DataNode:
    slot = source.plan.add(lambda samples: samples.epochs.astype(dtype), 0)
    return Planned(np.zeros(1, dtype), source.plan, slot)
