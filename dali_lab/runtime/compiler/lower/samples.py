"""A sample while it is being compiled: each field with the geometry still to be applied to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ...catalog.stages import Traits
from ...catalog.types import SampleType
from ...data.schema import IMAGE_EXTENT
from ...geometry import steps as runtime
from ...ops.frames import of_first_frame
from ..ir.expressions import Attribute, Expression, Literal, Name, Operator, RecordField, call
from .context import Context, Tensor

NO_EXTENT = Literal(None)
Sampling = tuple[tuple[str, Expression], ...]


@dataclass(frozen=True)
class Pending:
    """A geometric step that is not applied yet. `code` evaluates to the runtime `Step`."""

    code: Expression
    traits: Traits
    depth: int
    """How many branches it was made inside."""
    fill: tuple[float, ...] = (0.0,)
    mask_fill: int = 0
    sampling: Sampling = ()
    slanted: Expression | None = None
    """A per-sample flag for slanted edges, used when only some samples are slanted."""
    border: str = ""

    @property
    def extent(self) -> Expression:
        return Attribute(self.code, "extent")

    @property
    def is_window(self) -> bool:
        """Whether it only crops, scales and flips."""
        return not (self.traits.turns or self.traits.reveals)


@dataclass(frozen=True)
class Track:
    """A field as it was when last computed, and the steps since. Boxes are always recomputed
    from their original corners."""

    base: Tensor
    steps: tuple[Pending, ...] = ()
    extent: Expression = NO_EXTENT
    """The canvas that the first step starts from."""
    planes: Expression | None = None
    """The image in CHW form, before it was transposed, for steps that accept CHW directly."""

    unchecked: bool = False
    """Whether the base comes from a wire, and so may hold anything."""
    tiles: tuple["Tile", ...] = ()
    """A mosaic's tiles, used instead of `base`. The first step is then an identity step on the
    mosaic's canvas, and carries the mosaic's fill."""
    clipped: bool = False
    """Whether mixing may have clipped these boxes, so that their objects extend past them."""
    outlines: str = ""
    """If the base holds the placements of outlines, the field that they come from."""
    seen: tuple[Expression, int] | None = None
    """The clipped boxes that a filter computed, and the number of steps that there were then."""

    @property
    def own_steps(self) -> tuple[Pending, ...]:
        """Without the one that stands for a mosaic's canvas."""
        return self.steps[1:] if self.tiles else self.steps

    def canvas_before(self, position: int) -> Expression:
        return self.steps[position - 1].extent if position else self.extent


@dataclass(frozen=True)
class Tile:
    """One record's raster in a mosaic."""

    track: Track
    """Its steps only crop, scale and flip."""
    shift: Expression
    """The step from the end of that track to the mosaic's canvas."""
    window: Expression
    """What it fills of the canvas."""
    optional: bool = False
    """Whether some samples lack it, and so have an empty window."""


@dataclass(frozen=True)
class SampleState:
    owner: str
    """The last node that moved the sample. Generated variables are named after it."""
    type: SampleType
    tracks: Mapping[str, Track]
    extent: Expression = NO_EXTENT
    """The canvas's (width, height). `NO_EXTENT` if the sample has no image."""

    def with_tracks(self, tracks: Mapping[str, Track]) -> "SampleState":
        return replace(self, tracks={**self.tracks, **tracks})

    def outline_tracks(self) -> list[str]:
        return [name for name, track in self.tracks.items() if track.outlines]


def extent_of(ctx: Context, owner: str, image: Tensor, *, stacked: bool = False) -> Expression:
    """`stacked` is for masks [N, H, W]."""
    if isinstance(image.code, RecordField) and image.code.name == "image":
        return RecordField(image.code.owner, IMAGE_EXTENT, in_plan=True)
    if ctx.frames:
        image = replace(image, code=call(of_first_frame, image.code))
    if image.type.layout == "CHW" or stacked:
        shape = call(Attribute(image.code, "shape"), dtype=Name("types.FLOAT"))
        last_two = Operator(":", (Literal(None), Literal(0), Literal(-1)))
        return ctx.code.let(f"{owner}_extent", Operator("[]", (shape, last_two)))
    return ctx.code.let(f"{owner}_extent", call(runtime.extent_of, image.code))


def fused(ctx: Context, hint: str, steps: Sequence[Pending]) -> Expression:
    return _fused(ctx, hint, [step.code for step in steps])


def views_until(
    ctx: Context, hint: str, steps: Sequence[Pending], places: list[int]
) -> list[Expression]:
    """Returns `steps[:place]` fused, for each place. Each reuses the previous result for speed."""
    views: list[Expression] = []
    for start, end in pairwise([0, *places]):
        views.append(_fused(ctx, hint, [*views[-1:], *(step.code for step in steps[start:end])]))
    return views


def views_from(
    ctx: Context, hint: str, steps: Sequence[Pending], places: list[int]
) -> list[Expression]:
    """The steps from each place on, fused."""
    views: list[Expression] = []
    for end, start in pairwise([len(steps), *reversed(places)]):
        views.append(_fused(ctx, hint, [*(step.code for step in steps[start:end]), *views[-1:]]))
    return views[::-1]


def _fused(ctx: Context, hint: str, codes: Sequence[Expression]) -> Expression:
    return codes[0] if len(codes) == 1 else ctx.code.let(f"{hint}_view", call(runtime.fuse, *codes))


def reveals_after_cuts(steps: Sequence[Pending]) -> Iterator[int]:
    """Yields the index of each step that would expose an area that an earlier step cropped."""
    cut = False
    for position, step in enumerate(steps):
        if cut and step.traits.reveals:
            yield position
            cut = False
        cut = cut or step.traits.cuts
