"""What the translations of torchvision's and timm's transforms share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from dali_lab.importers.recipes.base import Step, UnsupportedError

_FILTERS = {
    "nearest": "INTERP_NN", "nearest-exact": "INTERP_NN", "bilinear": "INTERP_LINEAR",
    "bicubic": "INTERP_CUBIC", "lanczos": "INTERP_LANCZOS3",
}  # fmt: skip
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
_BORDERS = {"edge": "replicate", "reflect": "reflect_101", "symmetric": "reflect"}

Needs = Literal["nothing", "levels", "bytes"]
"""What a step needs of the image: nothing, that it is not normalised yet, or that it is uint8."""


@dataclass
class Context:
    """What one transform's translation may depend on, and what it finds to differ."""

    white: float
    """That of the image which torchvision has at this point."""
    differences: list[str] = field(default_factory=list)

    def differs(self, how: str, *, when: object = True) -> None:
        if when and how not in self.differences:
            self.differences.append(how)

    def filling(self, fill: Any, mode: str = "constant") -> dict[str, Any]:
        """A fill of v2 may be a dict, with one for each kind of tensor."""
        if mode != "constant":
            return {"border": _BORDERS[mode]}
        levels, label = (for_kind(fill, kind) for kind in ("Image", "Mask"))
        levels = [*levels] if isinstance(levels, list | tuple) else [levels or 0]
        return {
            "fill_value": levels if len(set(levels)) > 1 else levels[0],
            "mask_fill": label if isinstance(fill, Mapping) and isinstance(label, int) else None,
            "white": self.white if any(levels) else None,
        }

    def warping(self, interpolation: Any, fill: Any) -> dict[str, Any]:
        names = filter_names(interpolation)
        self.differs("it interpolates linearly", when=set(names) - {"INTERP_NN", "INTERP_LINEAR"})
        nearest = set(names) == {"INTERP_NN"}
        return {**self.filling(fill), "interp_type": "INTERP_NN" if nearest else None}


class Translator(NamedTuple):
    translate: Callable[[Any, Context], Step]
    needs: Needs


TRANSLATORS: dict[str, Translator] = {}


def translates(
    *names: str, needs: Needs
) -> Callable[[Callable[[Any, Context], Step]], Callable[[Any, Context], Step]]:
    """The function gets the live transform, and gives its step at p=1. A name that only timm has,
    or that it uses for a class of its own, begins with "timm."."""

    def register(function: Callable[[Any, Context], Step]) -> Callable[[Any, Context], Step]:
        TRANSLATORS.update(dict.fromkeys(names, Translator(function, needs)))
        return function

    return register


def for_kind(given: Any, kind: str) -> Any:
    if not isinstance(given, Mapping):
        return given
    by_name = {getattr(key, "__name__", key): value for key, value in given.items()}
    return by_name.get(
        kind, by_name.get("Tensor" if kind == "Image" else "", by_name.get("others"))
    )


def filter_names(interpolation: Any) -> list[str]:
    """DALI's names for one filter, or for each of those from which timm draws one."""
    if isinstance(interpolation, list | tuple):
        return [name for each in interpolation for name in filter_names(each)]
    value = getattr(interpolation, "value", interpolation)
    if (name := _PILLOW_FILTERS.get(value, value)) not in _FILTERS:
        raise UnsupportedError(f"the interpolation {name!r} has no counterpart")
    return [_FILTERS[name]]
