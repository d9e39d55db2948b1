"""Values that are drawn afresh for each sample or each batch, and the epoch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, cast

import numpy as np

from ..errors import GraphError
from .operators import Operators, spell

MAX_OPERATORS = 40
_LARGEST = 3.4e38  # draws are float32


@dataclass(frozen=True, repr=False)
class Distribution(Operators["Distribution"]):
    """Drawn independently wherever it is used, unless it has a `name`: then it is drawn once."""

    name: str | None = field(default=None, kw_only=True)

    def _operate(self, operator: str, *operands: Any) -> "Distribution":
        if not all(isinstance(operand, Distribution | Real) for operand in operands):
            return NotImplemented  # type: ignore[no-any-return]
        return Expression(operator, tuple(_plain(operand) for operand in operands))

    def __bool__(self) -> bool:
        raise GraphError(f"{self!r} differs by sample, so `if` cannot test it. Use T.When.")

    def __repr__(self) -> str:
        parts = [
            f"{each.name}={value!r}" if each.default is None else repr(value)
            for each in sorted(fields(self), key=lambda each: (each.kw_only, each.name == "name"))
            if (value := getattr(self, each.name)) is not None
        ]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _set_numbers(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if not isinstance(value, Real) or not -_LARGEST < cast(float, value) < _LARGEST:
                kind = type(self).__name__
                raise GraphError(f"{kind}: {name} must be a finite number, not {value!r}.")
            object.__setattr__(self, name, _number(value))

    def _set_weights(self, weights: Sequence[float] | None, count: int) -> None:
        if weights is not None:
            object.__setattr__(self, "weights", checked_weights(weights, count))


@dataclass(frozen=True, repr=False)
class Random(Distribution):
    """With per="batch", all the samples of a batch share one draw, on every rank."""

    per: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.per not in (None, "sample", "batch"):
            raise GraphError(
                f"{type(self).__name__}: per is 'sample' or 'batch', not {self.per!r}."
            )
        if self.per == "sample":
            object.__setattr__(self, "per", None)


@dataclass(frozen=True, repr=False)
class Epoch(Distribution):
    """The number of the epoch, from 0. It takes arithmetic and comparisons, as in
    `T.When(dl.epoch < 90, mosaic, letterbox)`."""

    def named(self, name: str | None) -> "Epoch":
        """The same value, from a node of another name."""
        return Epoch(name=name)

    def __repr__(self) -> str:
        return "epoch" if self.name == "epoch" else f"epoch.named({self.name!r})"


@dataclass(frozen=True, repr=False)
class Uniform(Random):
    """Evenly between `low` and `high`. An integer argument gets integers, both ends included."""

    low: float
    high: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_numbers("low", "high")
        if self.low > self.high:
            raise GraphError(f"the range ({self.low}, {self.high}) has its low end last.")


@dataclass(frozen=True, repr=False)
class Normal(Random):
    """A bell curve. Draws past the bounds of the argument are clipped to them."""

    mean: float = 0
    std: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_numbers("mean", "std")
        if self.std < 0:
            raise GraphError(f"Normal: std must be at least 0, not {self.std}.")


@dataclass(frozen=True, repr=False)
class Bernoulli(Random):
    """True with probability `p`."""

    p: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_numbers("p")
        if not 0 <= self.p <= 1:
            raise GraphError(f"Bernoulli: p must be between 0 and 1, not {self.p}.")


@dataclass(frozen=True, repr=False)
class Choice(Random):
    """One of `values`, evenly or by `weights`."""

    values: Sequence[Any]
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.values, list | tuple | range | np.ndarray) or not len(self.values):
            raise GraphError(f"Choice needs a list of at least one value, not {self.values!r}.")
        object.__setattr__(self, "values", _plain(self.values))
        self._set_weights(self.weights, len(self.values))
        if not _is_fixed(self.values):
            raise GraphError(
                f"Choice takes numbers, text and lists of them, not {self.values!r}. "
                "To choose among wires or distributions, use dl.select."
            )


@dataclass(frozen=True, repr=False)
class Subset(Random):
    """`size` flags, of which `count` (a number, or a range with both ends) are true."""

    size: int
    count: int | tuple[int, int]
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        ends = _plain(self.count if isinstance(self.count, tuple | list) else [self.count] * 2)
        whole = len(ends) == 2 and all(isinstance(n, int) for n in (*ends, self.size))
        if not whole or not 0 <= ends[0] <= ends[1] <= self.size:
            raise GraphError(f"cannot pick {self.count!r} of {self.size!r}.")
        object.__setattr__(self, "count", ends)
        self._set_weights(self.weights, self.size)
        if self.weights and np.count_nonzero(self.weights) < ends[1]:
            raise GraphError(f"cannot pick {ends[1]}: too many of the weights are 0.")


@dataclass(frozen=True, repr=False)
class Expression(Distribution):
    """Arithmetic on distributions. It stays data, so each use of it draws afresh."""

    operator: str
    operands: tuple[Any, ...]

    def __post_init__(self) -> None:
        if self._operators() > MAX_OPERATORS:
            raise GraphError(
                f"Arithmetic on distributions has a limit of {MAX_OPERATORS} operators."
            )

    def _operators(self) -> int:
        return 1 + sum(each._operators() for each in self.operands if isinstance(each, Expression))

    def __repr__(self) -> str:
        return f"({spell(self.operator, [repr(operand) for operand in self.operands])})"


def checked_weights(weights: Any, count: int) -> tuple[float, ...]:
    """`count` weights that can be turned into probabilities."""
    plain = _plain(weights)
    if not isinstance(plain, tuple) or len(plain) != count:
        raise GraphError(f"weights needs {count} numbers, one for each option, not {weights!r}.")
    if not all(isinstance(w, int | float) and 0 <= w < _LARGEST for w in plain) or not any(plain):
        raise GraphError(f"weights must be at least 0, and not all 0: {weights!r}.")
    return tuple(_number(weight) for weight in plain)


def comparable(value: Any) -> Any:
    """Every NaN as the same object: only then are tuples and dicts that hold one equal."""
    return math.nan if isinstance(value, float) and math.isnan(value) else value


def _is_fixed(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_fixed, value))
    return isinstance(value, int | float | str)


def _number(value: Any) -> float:
    """Whole numbers become ints, so that equal distributions also print the same."""
    return int(value) if isinstance(value, Integral) or float(value).is_integer() else float(value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(_plain(item) for item in value)
    if hasattr(type(value), "__members__"):  # one of DALI's enums
        return value.name
    return comparable(value)
