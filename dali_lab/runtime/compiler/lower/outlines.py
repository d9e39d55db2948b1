"""The outlines of a sample's objects, which move in the plan and are drawn last.

A sample has them in a track that is no field, named `OUTLINES`. They decide which objects stay, and
fit their boxes. Its `masks` are a track of the same kind until something needs their pixels.
"""

from dataclasses import replace

from ...catalog.types import TensorType
from ...data.schema import OUTLINES
from ...geometry import outlines as runtime
from ...ops import drawing
from ..ir.expressions import SOURCE, Expression, Items, call
from .context import Context, Tensor
from .samples import NO_EXTENT, SampleState, Track, fused, reveals_after_cuts, views_until

PLACEMENTS = TensorType("float32", 3, "")


def outline_track(code: Expression, extent: Expression, field: str) -> Track:
    return Track(Tensor(code, PLACEMENTS), extent=extent, outlines=field)


def with_quads_as_outlines(ctx: Context, state: SampleState) -> SampleState:
    """For a sample whose quads have just been computed, if it has no better outlines."""
    if OUTLINES in state.tracks or "quads" not in state.tracks or state.extent == NO_EXTENT:
        return state
    code = call(runtime.place_quads, state.tracks["quads"].base.on("cpu").code, state.extent)
    made = ctx.code.let(f"{state.owner}_placed", code)
    return state.with_tracks({OUTLINES: outline_track(made, state.extent, "quads")})


def without_outlines(state: SampleState) -> SampleState:
    return replace(state, tracks={k: v for k, v in state.tracks.items() if k != OUTLINES})


def placed(ctx: Context, owner: str, track: Track) -> Track:
    """The track with its steps applied."""
    if not (steps := track.steps):
        return track
    places = list(reveals_after_cuts(steps))
    cuts = views_until(ctx, owner, steps, places)
    view = fused(ctx, owner, steps)
    if any(step.traits.cuts for step in steps[max(places, default=0) :]):
        cuts.append(view)
    code = call(
        runtime.move_placements, track.base.code, view, *([Items(tuple(cuts))] if cuts else [])
    )
    return outline_track(ctx.code.let(f"{owner}_placed", code), steps[-1].extent, track.outlines)


def deciding(ctx: Context, state: SampleState) -> list[Expression] | None:
    """The arguments by which the runtime tells what shows of each object. None if the sample has
    no outlines, or no step can have cut them."""
    track = state.tracks.get(OUTLINES)
    if not (track and any(step.traits.cuts for step in track.steps)):
        return None
    moved = placed(ctx, state.owner, track)
    return [moved.base.code, *([moved.extent] if track.outlines == "masks" else [])]


def drawn(ctx: Context, hint: str, owner: str, track: Track, *, as_output: bool = False) -> Tensor:
    moved = placed(ctx, owner, track)
    draw = drawing.draw_output_masks if as_output else drawing.draw_masks
    code = ctx.code.let(hint, call(draw, SOURCE, moved.base.code, moved.extent))
    return Tensor(code, TensorType("uint8", 3, ""))
