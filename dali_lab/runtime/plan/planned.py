"""Tensors that NumPy computes ahead of DALI, as long as it supports each operation."""

import operator
from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import newaxis, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.tensors import TensorListCPU

from .batch_plan import Plan, PlannedBatch, RowSet, as_tensor_list, split_rows

# Among these types, `promoted` has the same rules as DALI.
PLANNED_TYPES = set(map(np.dtype, ["bool", "uint8", "int32", "int64", "float32"]))


def for_each_row(values: NDArray[Any], rows: RowSet) -> NDArray[Any]:
    return values.take(rows.owners, axis=-1)


def compute(
    in_numpy: Callable[..., Any], in_dali: Callable[..., DataNode], *operands: Any
) -> DataNode:
    """Applies `in_numpy` if all the operands are planned, and otherwise `in_dali`.

    If some operands have a row for each object, `in_numpy` gets the others repeated for
    each object. It raises ValueError or IndexError to leave the work to DALI.
    """
    if not (values := all_planned(operands)):
        return in_dali(*operands)
    try:
        with np.errstate(all="ignore"):
            example = in_numpy(*[each.example for each in values])
    except (ValueError, IndexError):
        return in_dali(*operands)
    plan = next((each.plan for each in values if each.plan), None)
    if plan is None:
        return Planned(example)
    rows = next((each.rows for each in values if each.rows), None)
    slots = [each.slot_in(plan, rows) for each in values]
    return Planned(example, plan, plan.add(in_numpy, *slots), rows)


def promoted(*arrays: NDArray[Any]) -> Sequence[NDArray[Any]]:
    """In DALI, any number with a float32 gives a float32."""
    if any(each.dtype == np.float32 for each in arrays):
        return [each.astype(np.float32, copy=False) for each in arrays]
    return arrays


def elementwise(
    in_numpy: Callable[..., Any], in_dali: Callable[..., DataNode], *operands: Any
) -> DataNode:
    """As `compute`, for a function that broadcasts its operands."""
    values = all_planned(operands)
    rank = max((each.example.ndim for each in values), default=0)
    if any(each.rows and each.example.ndim < rank for each in values):
        return in_dali(*operands)  # it would broadcast along the objects
    if len({each.example.dtype for each in values}) == 1:
        return compute(in_numpy, in_dali, *operands)
    return compute(lambda *each: in_numpy(*promoted(*each)), in_dali, *operands)


def binary_operator(name: str, swap: bool = False) -> Callable[..., DataNode]:
    in_dali = getattr(DataNode, f"__r{name}__" if swap else f"__{name}__")
    function = getattr(operator, f"__{name}__")

    def in_numpy(left: NDArray[Any], right: NDArray[Any]) -> Any:
        kinds = left.dtype.kind + right.dtype.kind
        if name in ("add", "sub", "truediv") and kinds == "bb":
            raise ValueError
        if name in ("and", "or") and "f" in kinds:
            raise ValueError
        if name == "truediv" and "f" not in kinds:
            left, right = left.astype(np.float32), right.astype(np.float32)
        return function(right, left) if swap else function(left, right)

    return lambda self, other: elementwise(in_numpy, in_dali, self, other)


def is_fixed_index(part: Any) -> bool:
    if isinstance(part, slice):
        return {type(part.start), type(part.stop), type(part.step)} <= {int, NoneType}
    return type(part) is int or part is newaxis


class Planned(DataNode):  # type: ignore[misc]
    """A tensor like any other, whose values are in a `slot` of the `plan`.

    `example` is such an array for one sample, or for one object if the tensor has
    `rows`, the slot of a `RowSet`. Without a plan, the example is a constant's value.
    """

    def __init__(
        self,
        example: NDArray[Any],
        plan: Plan | None = None,
        slot: int = 0,
        rows: int | None = None,
    ) -> None:
        self.example, self.plan, self.slot, self.rows = example, plan, slot, rows
        self.device = "cpu"
        if plan and rows:
            plan.row_size = max(plan.row_size, example.size)
        elif plan:
            plan.sample_size = max(plan.sample_size, example.size)

    def slot_in(self, plan: Plan, rows: int | None = None) -> int:
        """Returns the value's slot. With `rows`, per-sample values are repeated for
        each object."""
        if self.plan is None:
            return plan.constant(self.example)
        repeats = rows and not self.rows
        return plan.add(for_each_row, self.slot, rows or 0) if repeats else self.slot

    def __getattr__(self, attribute: str) -> Any:
        """Creates the DALI operator on first access. Most planned tensors are
        intermediate values and never need one."""
        if attribute not in ("name", "source", "index", "ndim", "dtype", "layout"):
            raise AttributeError(attribute)
        slot, rows = self.slot, self.rows

        def part(batch: PlannedBatch) -> Any:
            if rows is None:
                return TensorListCPU(batch.stacked(slot))
            return as_tensor_list(split_rows(*batch.joined(slot, rows)))

        if self.plan is None:
            node = types.Constant(self.example[..., 0].copy(), device="cpu")
        else:
            self.plan.keep(slot, rows)
            node = self.plan.feed(part)
        super().__init__(node.name, node.device, node.source, node.index)
        return object.__getattribute__(self, attribute)

    __add__, __radd__ = binary_operator("add"), binary_operator("add", swap=True)
    __sub__, __rsub__ = binary_operator("sub"), binary_operator("sub", swap=True)
    __mul__, __rmul__ = binary_operator("mul"), binary_operator("mul", swap=True)
    __truediv__ = binary_operator("truediv")
    __rtruediv__ = binary_operator("truediv", swap=True)
    __lt__, __le__ = binary_operator("lt"), binary_operator("le")
    __gt__, __ge__ = binary_operator("gt"), binary_operator("ge")
    __eq__, __ne__ = binary_operator("eq"), binary_operator("ne")
    __and__, __or__ = binary_operator("and"), binary_operator("or")

    def __neg__(self) -> DataNode:
        if self.example.dtype.kind not in "fi":
            return DataNode.__neg__(self)
        return compute(np.negative, DataNode.__neg__, self)

    def __getitem__(self, key: Any) -> DataNode:
        parts = key if isinstance(key, tuple) else (key,)
        plain = all(map(is_fixed_index, parts))
        if plain and self.rows:
            plain, parts = parts[:1] == (slice(None),), parts[1:]
        if not plain:
            return DataNode.__getitem__(self, key)
        index = (
            *(None if part is newaxis else part for part in parts),
            ...,
            slice(None),
        )
        return compute(lambda x: x[index], lambda x: DataNode.__getitem__(x, key), self)


def as_planned(value: Any) -> Planned | None:
    """None if only DALI can compute with the value."""
    if isinstance(value, bool | int | float) and not isinstance(value, np.generic):
        if isinstance(value, int) and abs(value) >= 2**31:
            return None
        kind = "f4" if isinstance(value, float) else "i4"
        value = np.array(value, bool if isinstance(value, bool) else kind)
    if isinstance(value, np.ndarray | np.generic):
        value = Planned(np.asarray(value)[..., None])
    usable = isinstance(value, Planned) and value.example.dtype in PLANNED_TYPES
    return value if usable else None


def all_planned(operands: Sequence[Any]) -> list[Planned]:
    """Empty unless all are planned, and those with rows have the same ones."""
    values = [each for each in map(as_planned, operands) if each is not None]
    row_sets = {each.rows for each in values} - {None}
    return values if len(values) == len(operands) and len(row_sets) < 2 else []
