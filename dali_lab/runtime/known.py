"""Small tensors that follow from draws and image sizes alone.

Each of DALI's operators costs the host about 2 microseconds a sample, which is what
caps a GPU. So arithmetic on these is done for a whole batch at once, in NumPy, and
DALI is handed only the results that it uses.
"""

import inspect
import operator
from collections.abc import Callable
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, math, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert


class Worksheet:
    """Formulas that are worked out in order, once a batch."""

    def __init__(self, name_of: Callable[[int], str]) -> None:
        self.name_of = name_of
        """Names the sample at a place in the batch."""
        self.formulas: list[Callable[[types.BatchInfo], Any]] = []
        self.results: list[Any] = []
        self.batch: types.BatchInfo | None = None
        self.served: set[object] = set()

    def add(self, formula: Callable[[types.BatchInfo], Any]) -> int:
        """Its place among the `results`, where later formulas find its value."""
        self.formulas.append(formula)
        return len(self.formulas) - 1

    def require(self, place: int, check: Callable[..., Any]) -> None:
        """Stops before DALI sees a batch with a false flag there. `check` says why."""

        def formula(_: types.BatchInfo) -> None:
            if not (flags := self.results[place]).all():
                sample, reason = self.name_of(flags.argmin()), inspect.getdoc(check)
                raise RuntimeError(f"{sample}: {check.__name__} encountered: {reason}")

        self.add(formula)

    def feed(self, place: int, convert: Callable[[Any], Any], **options: Any) -> Any:
        """A source of one result. DALI counts batches for each source apart, so that an
        error would put them out of step. Here the first one to ask again counts."""

        def fetch(batch: types.BatchInfo) -> Any:
            if self.batch is None or source in self.served:
                self.batch, self.results, self.served = batch, [], set()
            self.served.add(source)
            with np.errstate(all="ignore"):
                for formula in self.formulas[len(self.results) :]:
                    self.results.append(formula(self.batch))
            return convert(self.results[place])

        source, self.batch = object(), None
        return fn.external_source(fetch, batch_info=True, **options)


@do_not_convert
def fold(
    in_numpy: Callable[..., Any],
    in_dali: Callable[..., DataNode],
    *operands: Any,
    layout: str = "",
) -> DataNode:
    """One of two functions of the operands: the first, if they are all known.

    Its arrays have the batch as their last axis, so they broadcast as samples do.
    """
    examples = [example_of(each) for each in operands]
    if any(each is None for each in examples):
        return in_dali(*operands)
    with np.errstate(all="ignore"):
        example = in_numpy(*examples)
    if example.dtype.kind not in "fb":  # NumPy's integers are not DALI's
        return in_dali(*operands)
    dtype = bool if example.dtype == bool else np.float32
    varying = {n: x for n, x in enumerate(operands) if getattr(x, "sheet", None)}
    if not varying:
        return Known(example.astype(dtype), layout=layout)
    sheet = next(iter(varying.values())).sheet
    places = {n: each.place for n, each in varying.items()}

    def formula(_: types.BatchInfo) -> NDArray[Any]:
        values = examples.copy()
        for n, place in places.items():
            values[n] = sheet.results[place]
        return np.asarray(in_numpy(*values), dtype)

    return Known(example.astype(dtype), sheet, sheet.add(formula), layout)


def example_of(value: Any) -> Any:
    """A batch of one sample like `value`, or None if only DALI can tell its values."""
    if isinstance(value, Known):
        return value.example
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)[..., None] if value.dtype == np.float32 else None
    if isinstance(value, int | float):
        kind = np.float32 if isinstance(value, float) else np.int32
        return np.full(1, value, kind) if abs(value) < 2**31 else None
    return None


def folding(name: str, swap: bool = False) -> Callable[..., DataNode]:
    """One of Python's binary operators, for `Known`."""
    in_dali = getattr(DataNode, f"__{'r' * swap}{name}__")
    function = getattr(operator, f"__{name}__")

    def in_numpy(left: NDArray[Any], right: NDArray[Any]) -> Any:
        if "f" in (left.dtype.kind, right.dtype.kind):
            left, right = left.astype("f4", copy=False), right.astype("f4", copy=False)
        elif name not in ("and", "or"):
            return np.zeros(1, int)  # which leaves it to DALI
        return function(right, left) if swap else function(left, right)

    return lambda self, other: fold(in_numpy, in_dali, self, other)


class Known(DataNode):  # type: ignore[misc]
    """A float32 or bool tensor like any other, whose values Python has too: at `place`
    on the `sheet`, or else as the constant `example`."""

    def __init__(
        self,
        example: NDArray[Any],
        sheet: Worksheet | None = None,
        place: int = 0,
        layout: str = "",
    ) -> None:
        self.example, self.sheet, self.place = example, sheet, place
        self.device, self.axes = "cpu", layout

    def __getattr__(self, attribute: str) -> Any:
        """Most are only steps on the way, so the operator is made on its first use."""
        if attribute not in ("name", "source", "index", "ndim", "dtype", "layout"):
            raise AttributeError(attribute)
        order, layout = (-1, *sample_axes(self.example)), self.axes
        if self.sheet is None:
            value = self.example[..., 0].copy()
            node = types.Constant(value, device="cpu", layout=layout)
        else:
            node = self.sheet.feed(
                self.place, lambda x: x.transpose(order).copy(), layout=layout
            )
        super().__init__(node.name, node.device, node.source, node.index)
        return object.__getattribute__(self, attribute)

    __add__, __radd__ = folding("add"), folding("add", swap=True)
    __sub__, __rsub__ = folding("sub"), folding("sub", swap=True)
    __mul__, __rmul__ = folding("mul"), folding("mul", swap=True)
    __truediv__, __rtruediv__ = folding("truediv"), folding("truediv", swap=True)
    __lt__, __le__, __eq__ = folding("lt"), folding("le"), folding("eq")
    __gt__, __ge__, __ne__ = folding("gt"), folding("ge"), folding("ne")
    __and__, __or__ = folding("and"), folding("or")

    @do_not_convert
    def require(self, check: Callable[..., Any]) -> bool:
        """Has the source refuse a batch unless this is true. False if it cannot."""
        if self.sheet:
            self.sheet.require(self.place, check)
        return bool(self.sheet or self.example.all())

    def __neg__(self) -> DataNode:
        return self * -1

    def __getitem__(self, key: Any) -> DataNode:
        parts = key if isinstance(key, tuple) else (key,)
        sides = self.example.shape[:-1]

        def is_fixed(part: slice) -> bool:
            return {type(part.start), type(part.stop), type(part.step)} <= {
                int,
                NoneType,
            }

        plain = len(parts) <= len(sides) and all(
            (type(part) is int and -side <= part < side)
            or (type(part) is slice and is_fixed(part))
            for part, side in zip(parts, sides, strict=False)
        )
        if not plain:
            return DataNode.__getitem__(self, key)
        return fold(lambda values: values[key], DataNode.__getitem__, self)


def stacked(*values: Any) -> NDArray[np.float32]:
    result = np.empty((len(values), *np.broadcast(*values).shape), np.float32)
    for place, value in enumerate(values):
        result[place] = value
    return result


def sample_axes(values: NDArray[Any]) -> tuple[int, ...]:
    return tuple(range(values.ndim - 1))


def twins(in_numpy: Callable[..., Any], in_dali: Callable[..., DataNode]) -> Any:
    return do_not_convert(lambda *operands: fold(in_numpy, in_dali, *operands))


class Math:
    """As DALI's `math` and reductions, but what is known stays known."""

    abs = twins(np.abs, math.abs)
    ceil = twins(np.ceil, math.ceil)
    floor = twins(np.floor, math.floor)
    sqrt = twins(np.sqrt, math.sqrt)
    sin = twins(np.sin, math.sin)
    cos = twins(np.cos, math.cos)
    min = twins(np.minimum, math.min)
    max = twins(np.maximum, math.max)
    least = twins(lambda x: x.min(sample_axes(x)), fn.reductions.min)
    greatest = twins(lambda x: x.max(sample_axes(x)), fn.reductions.max)
