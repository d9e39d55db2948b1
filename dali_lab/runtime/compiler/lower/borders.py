"""Lowers what a border that mirrors or repeats the image does to the objects."""

from dataclasses import replace

from ...data.schema import OUTLINES, PER_OBJECT
from ...errors import GraphError
from ...geometry import borders, mixing, objects
from ..ir.expressions import Expression, call
from ..ir.literals import literal
from . import fields, outlines
from .context import Context, Tensor
from .samples import Pending, SampleState, Track, fused


def with_copies(ctx: Context, node: str, state: SampleState, step: Pending) -> SampleState:
    """The sample with a copy of each object wherever the step's border may show one."""
    if (masks := state.tracks.get("masks")) and not masks.outlines:
        raise GraphError(
            f"border={step.border!r} copies the objects, and needs `masks` as dl.read gives them. "
            "Move it before any CopyPaste, CutMix, smooth warp or wire that makes them pixels.",
            node=node,
        )
    rest, tracks = fields.settled(ctx, state), {}
    for name in [*state.type.named(*PER_OBJECT), *state.tracks.keys() & {OUTLINES}]:
        if rest.tracks[name].outlines:
            tracks[name] = outlines.placed(ctx, state.owner, rest.tracks[name])
        elif state.type.role(name) == "boxes":
            tracks[name] = Track(Tensor(_box_points(ctx, state, rest), fields.OUTLINE))
        else:
            tracks[name] = Track(fields.field_of(ctx, state, name).on("cpu"))
    any_rows = next(iter(tracks.values())).base.code
    code = call(borders.border_copies, any_rows, state.extent, step.code, literal(step.border))
    rows, maps = ctx.code.let_many([f"{node}_copied", f"{node}_maps"], code)
    state = fields.with_rows(ctx, replace(state.with_tracks(tracks), owner=node), rows)
    for name in list(tracks):
        track = tracks[name] = state.tracks[name]
        if track.outlines:
            code = call(borders.copied_placements, track.base.code, maps)
        elif (role := state.type.role(name)) != "object":
            order = state.type.flip_order if role == "keypoints" else ()
            code = call(borders.copied_points, track.base.code, maps, literal(order))
        else:
            continue
        base = replace(track.base, code=ctx.code.let(f"{node}_{name}_copies", code))
        tracks[name] = replace(track, base=base)
    return state.with_tracks(tracks)


def _box_points(ctx: Context, state: SampleState, rest: SampleState) -> Expression:
    """Points around what shows of each box. `rest` is the sample without the lost objects."""
    track, points = rest.tracks["boxes"], fields.outline_of(ctx, rest, "boxes")
    if track.steps:
        points = call(objects.move_outlines, points, fused(ctx, state.owner, track.steps))
    if any(step.traits.cuts for step in track.steps):
        seen = call(objects.box_corners, fields.field_of(ctx, state, "boxes").code)
        points = call(mixing.within_boxes, points, seen) if track.base.type.ndim == 3 else seen
    return ctx.code.let(f"{state.owner}_points", points)
