"""Declarations of inputs and arguments, from which checks, forms and signatures all follow."""

from dataclasses import dataclass
from typing import Any, Literal

from nvidia.dali import types

Kind = Literal[
    "sample", "tensor", "wire",  # inputs; a "wire" is either of the other two
    "float", "int", "bool", "str", "enum", "path", "data", "features", "object", "draw",
]  # fmt: skip

_BITS = (8, 16, 32, 64)
DALI_DTYPES = {
    "bool": "BOOL", "float16": "FLOAT16", "float32": "FLOAT", "float64": "FLOAT64",
    **{f"{sign}int{bits}": f"{sign}int{bits}".upper() for sign in ("", "u") for bits in _BITS},
}  # fmt: skip
NUMPY_DTYPES = {dali: numpy for numpy, dali in DALI_DTYPES.items()}

ENUMS = {
    "DATA_TYPE": tuple(NUMPY_DTYPES),
    "IMAGE_TYPE": tuple(types.DALIImageType.__members__),
    "INTERP_TYPE": tuple(types.DALIInterpType.__members__),
}
"""A graph holds DALI's enums by name."""


@dataclass(frozen=True)
class Param:
    name: str
    kind: Kind
    default: Any = None
    doc: str = ""
    required: bool = False
    per_sample: bool = False
    """Whether a wire or a distribution may stand for the value."""
    vector: bool = False
    lengths: tuple[int, ...] = ()
    """The lengths a vector may have, if they are limited. With 1, a bare number will do."""
    pair_is_range: bool = False
    """Whether a transform takes two numbers for a range, though the argument can be a vector."""
    is_level: bool = False
    """Whether it is in the units of the image's pixels."""
    any_rank: bool = False
    """DALI takes a whole array for some arguments that it declares as one number."""
    low: float | None = None
    high: float | None = None
    above_low: bool = False
    """Whether `low` itself is ruled out."""
    choices: tuple[str, ...] = ()
    suggested: Any = None
    """A value to start from on the canvas, where the default would do nothing."""
    dtype: str | None = None
    """What a per-sample value is cast to, where that is not the kind's usual type."""

    @property
    def is_input(self) -> bool:
        return self.kind in {"sample", "tensor", "wire"}

    @property
    def tensor_dtype(self) -> str | None:
        """A NumPy name, or the name of one of `ENUMS`. None if any type will do."""
        return self.dtype or {"float": "float32", "int": "int32", "bool": "bool"}.get(self.kind)


def dali_dtype(name: str | None) -> Any:
    """DALI's constant for a NumPy name, or None if it has none."""
    return getattr(types, DALI_DTYPES[name]) if name in DALI_DTYPES else None


def enum_param(name: str, enum: str, **details: Any) -> Param:
    return Param(name, "enum", dtype=enum, **{"choices": ENUMS[enum], **details})
