"""Checks the constants that are pixel levels against the white of the images that they meet.

A transform's `white=` says which white its constants are written for. They are then scaled to
each image's own. Floats whose white is not known are checked when the pipeline runs.
"""

from collections.abc import Iterator

from ..catalog.operators.transform_op import Use
from ..catalog.params import Param
from ..catalog.stages import PixelOp, Stage
from ..catalog.types import TensorType
from ..errors import GraphError
from ..graph.distributions import Choice, Normal, Uniform
from ..graph.values import Array, Value, leaves, map_leaves
from ..ops import levels

WHITE = Param(
    "white", "float", None,
    "The white that its levels are written for, such as 255 or 1. They are then scaled to the "
    "image's own. By default they are in the image's own units.",
    low=0, above_low=True,
)  # fmt: skip
_WIDE = 16
"""No deviation is this many times white, and no normalised image reaches this level."""


def numbers_in(value: Value) -> list[float]:
    """The magnitudes that an argument is known to reach. A wire has none."""
    found: list[float] = []
    for leaf in leaves(value) if isinstance(value, tuple) else [value]:
        match leaf:
            case int() | float():
                found.append(abs(leaf))
            case Uniform():
                found.append(max(abs(leaf.low), abs(leaf.high)))
            case Normal():
                found.append(abs(leaf.mean) + leaf.std)
            case Choice():
                found.append(max(numbers_in(tuple(leaf.values)), default=0))
            case Array():
                found += map(abs, leaf.items)
    return [number for number in found if number < float("inf")]


def level_factor(use: Use, image: TensorType) -> float:
    """What the transform's levels are multiplied by to suit this image."""
    if "white" not in use or image.is_normalized:
        return 1.0
    written: float = use["white"]
    return (image.white_level or (1.0 if image.has_unknown_floats else 255.0)) / written


def scaled(use: Use, key: str, image: TensorType) -> Value:
    """An argument in the image's own units."""
    if (factor := level_factor(use, image)) == 1:
        return use[key]
    if not all(isinstance(leaf, int | float) for leaf in leaves(use[key])):
        raise GraphError(f"white= scales only fixed numbers. Write {key} in the image's own units.")
    return map_leaves(use[key], lambda leaf: leaf * factor)


def scaled_for_all(use: Use, key: str) -> Value:
    """An argument in the units that all the pictures share."""
    found = {name: scaled(use, key, use.sample.fields[name]) for name in use.targets("picture")}
    if len(set(found.values())) > 1:
        raise GraphError(
            f"one {key} cannot suit {' and '.join(found)}, whose whites differ. Give them one "
            "type, or transform each with targets=[...]."
        )
    return next(iter(found.values()), use[key])


def level_checks(use: Use) -> Iterator[Stage]:
    """Refuses levels in other units than the images', and gives the checks that need pixels."""
    keys = [each.name for each in use.spec.params if each.is_level and _is_checked(use, each)]
    checks = {}
    for name in use.targets("picture") if keys else ():
        image = use.sample.fields[name]
        if "white" in use:
            _check_upper_limits(use, keys, use["white"], f"white is {use['white']:g}")
        elif white := image.white_level:
            _check_known_white(use, keys, name, white)
        elif image.is_normalized:
            _check_upper_limits(use, keys, _WIDE, f"{name} is normalised already")
        if image.has_unknown_floats and (check := _check_of_floats(use, keys)):
            checks[name] = check
    if checks:
        yield PixelOp(None, {}, by_field=checks)


def _is_checked(use: Use, param: Param) -> bool:
    """Of the defaults, only `std` and the strength of shot noise depend on the units."""
    counts = param.name in use or param.name in {"std", "factor"}
    return counts and any(numbers_in(use[param.name]))


def _top(use: Use, key: str) -> float:
    return max(numbers_in(use[key]), default=0)


def _check_upper_limits(use: Use, keys: list[str], white: float, why: str) -> None:
    for key in keys:
        if _top(use, key) > white * (_WIDE if key == "std" and white < _WIDE else 1):
            remedy = "Divide it by 255, or move the step before the one that scales the image."
            raise GraphError(
                f"{key} reaches {_top(use, key):g}, but {why}. "
                + (remedy if white <= _WIDE else "Write it in those units.")
            )


def _check_known_white(use: Use, keys: list[str], name: str, white: float) -> None:
    why = f"{name} has levels from 0 to {white:g}"
    _check_upper_limits(use, keys, white, why)
    what, takes_white = " and ".join(keys), WHITE in use.spec.params
    if white >= 255 and _are_shares(use, keys):
        option = ", or pass white=1" if takes_white else ""
        raise GraphError(
            f"the levels of {what} lie between 0 and 1, but {why}. "
            f"Multiply them by {white:g}{option}."
        )
    if white > 255 and takes_white and 1 < max(_top(use, key) for key in keys) <= 255:
        raise GraphError(
            f"the levels of {what} look like 8-bit ones, but {why}. Pass white=255 to have them "
            f"scaled, or white={white:g} if they are meant as they are."
        )


def _are_shares(use: Use, keys: list[str]) -> bool:
    """Whether the levels are written for a white of 1, as Albumentations and torchvision do."""
    if "std" in keys:
        if 0 < _top(use, "std") < 1 and "scale" not in use:
            return True
        return "mean" in keys and _top(use, "mean") < 1 and _top(use, "std") <= 1
    return 0 < max(_top(use, key) for key in keys) < 1


def _check_of_floats(use: Use, keys: list[str]) -> PixelOp | None:
    if "white" in use:
        return PixelOp(levels.check_unit_floats, {}, is_check=True)
    if max(_top(use, key) for key in keys) > _WIDE:
        return PixelOp(levels.check_wide_floats, {}, is_check=True)
    if "std" in keys and _are_shares(use, keys):
        return PixelOp(levels.check_unit_floats, {}, is_check=True)
    return None
