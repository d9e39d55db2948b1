"""The few things a transform can do to a sample. A declaration lists them; the compiler fuses
them. Their functions come from the runtime, and their arguments are values of the graph or the
markers below."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..graph.values import Value


@dataclass(frozen=True)
class Arg:
    """An argument of the node, or a result that an earlier `Let` gave that name."""

    name: str


@dataclass(frozen=True)
class Redraws:
    """A vector of further draws from an argument's distribution; just its value, if it has none."""

    name: str
    count: int


@dataclass(frozen=True)
class Uniforms:
    """Uniform numbers in [0, 1) that the transform needs beyond its arguments."""

    name: str
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Beta:
    """A draw from Beta(alpha, alpha)."""

    name: str
    alpha: float


@dataclass(frozen=True)
class Seed:
    """The node's seed for DALI's own random operators."""


@dataclass(frozen=True)
class Field:
    """A field of the sample as it stands."""

    name: str


@dataclass(frozen=True)
class Extent:
    """The canvas's (width, height)."""


@dataclass(frozen=True)
class ReadsRecords:
    """Whether the sample comes from `dl.read`."""


@dataclass(frozen=True)
class White:
    """The level of white in the image that a `PixelOp` gets, or None if that is not known."""


@dataclass(frozen=True)
class Outlines:
    """Points [N, P, 2] around each object, not clipped: from the boxes, or else the quads."""


@dataclass(frozen=True)
class SeenBoxes:
    """The box around what shows of each object: `boxes`, or else those of the quads."""


@dataclass(frozen=True)
class Constant:
    """One of DALI's own names, such as "types.FLOAT" or "fn.hsv"."""

    name: str
    function: Callable[..., Any] | None = None
    """The function of the runtime that it names, if it does."""


@dataclass(frozen=True)
class Call:
    """What a runtime function gives for these arguments."""

    function: Callable[..., Any]
    args: tuple[Value, ...]


@dataclass(frozen=True)
class Traits:
    """What a geometric step may do to any sample. Extra flags only cost speed, except `slants`."""

    cuts: bool = False
    """Part of the old canvas falls outside the new one."""
    reveals: bool = False
    """The new canvas shows what lies outside the old one, as fill."""
    resamples: bool = False
    """Pixel centres do not land on pixel centres."""
    shrinks: bool = False
    turns: bool = False
    """It is more than a scale and a shift along each axis."""
    projective: bool = False
    has_extra_images: bool = False
    """It moves several pictures, which all have to be resampled by the same operators."""
    is_detail: bool = False
    """The new canvas shows a small part of the old one, even if it also reveals."""
    slants: bool = False
    """The old canvas's edges end up slanted. Only this flag must hold for every sample."""


@dataclass(frozen=True)
class Move:
    """A geometric step: `function(extent, **args)` gives a runtime `Step`."""

    function: Callable[..., Any]
    args: Mapping[str, Value]
    traits: Traits
    fill: tuple[float, ...] = (0.0,)
    mask_fill: int = 0
    border: str = ""
    """How the image goes on past its edges, such as "reflect". Without one, the fills show."""
    needs_check: bool = False
    """Whether arguments that are each within bounds can still give an empty or flat canvas."""
    grows: bool = False
    """Whether a large image can give a canvas that is too large."""
    refuses: bool = False
    """Whether the function itself stops the pipeline for some images."""
    mirrors: bool = False
    """Whether it may swap left and right."""
    sampling: Mapping[str, Value] = field(default_factory=dict)
    """Arguments of `fn.resize` that differ from antialiased linear interpolation."""


@dataclass(frozen=True)
class Displace:
    """A smooth warp: `function(**args)` gives the runtime's `Waves` or `Cells`."""

    function: Callable[..., Any]
    args: Mapping[str, Value]


@dataclass(frozen=True)
class Refract:
    """A warp through the runtime's `Lens`, which can lose objects and show the fills."""

    lens: Value
    fill: tuple[float, ...]
    mask_fill: int


@dataclass(frozen=True)
class Cover:
    """Holes hide parts of the objects. With a `mask_fill`, the masks get them too."""

    holes: Value
    min_visibility: Value
    mask_fill: int | None


@dataclass(frozen=True)
class PixelOp:
    """`function(image, **args)` gives a new image. Text names one of DALI's operators."""

    function: Callable[..., Any] | str | None
    """None leaves the image as it is."""
    args: Mapping[str, Value]
    resizes: bool = False
    """Whether the image may come out in another size."""
    gives_planes: bool = False
    """Whether the result is CHW on the CPU, where it may be floats, and uint8 HWC on the GPU."""
    on_planes: Callable[..., Any] | str | None = None
    """A function that does the same, and takes such an image as it is."""
    is_check: bool = False
    """Whether it only checks the image, which so keeps its type."""
    by_field: Mapping[str, "PixelOp"] = field(default_factory=dict)
    """What some of the pictures get instead."""


@dataclass(frozen=True)
class Let:
    """Computes values for later stages. The inspector shows them as arguments, unless their
    names begin with an underscore."""

    names: tuple[str, ...]
    function: Callable[..., Any]
    args: Mapping[str, Value]


@dataclass(frozen=True)
class Keep:
    """`function(**args)` gives the indices of the objects that stay."""

    function: Callable[..., Any]
    args: Mapping[str, Value]


@dataclass(frozen=True)
class Put:
    """`function(**args)` gives new values for fields."""

    fields: tuple[str, ...]
    function: Callable[..., Any]
    args: Mapping[str, Value]


@dataclass(frozen=True)
class Fit:
    """From here on, boxes are fitted around an "ellipse", or around the field of this name."""

    shape: str


@dataclass(frozen=True)
class Pick:
    """Each sample goes through one of the options, at random."""

    name: str
    options: tuple[tuple["Stage", ...], ...]


@dataclass(frozen=True)
class Mosaic:
    """The sample and three partners meet at a point of a new canvas."""

    canvas: Value
    centre: Value
    fill: tuple[float, ...]
    mask_fill: int


@dataclass(frozen=True)
class Blend:
    """The pictures are a weighted mean of the sample's and a partner's."""

    weight: Value
    """The weight of the sample's own image."""


@dataclass(frozen=True)
class PasteWindow:
    """A partner shows in a window, which is (left, top, right, bottom)."""

    window: Value


@dataclass(frozen=True)
class PasteObjects:
    """A share of a partner's objects are pasted by their masks."""

    share: Value
    uniform: Value


Mix = Mosaic | Blend | PasteWindow | PasteObjects
Warp = Move | Displace | Refract
Stage = Warp | Cover | PixelOp | Let | Keep | Put | Fit | Pick | Mix
