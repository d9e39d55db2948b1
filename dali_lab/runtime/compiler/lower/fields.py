"""Computes a sample's fields, and drops objects that left the frame from every per-object field."""

from collections.abc import Mapping
from dataclasses import replace

from ...catalog.types import RASTERS, SampleType, TensorType, as_clip
from ...data.schema import OUTLINES, PER_OBJECT
from ...geometry import mixing, objects, steps
from ...geometry.outlines import fit_to_outlines, shown_rows
from ...ops.drawing import fit_to_masks
from ...ops.frames import stack_frames
from ...plan import rows
from ..ir.expressions import SOURCE, Attribute, Expression, Items, Literal, Name, call
from ..ir.literals import literal
from . import outlines
from .context import Context, Tensor, is_stored
from .samples import (
    NO_EXTENT,
    SampleState,
    Track,
    extent_of,
    fused,
    reveals_after_cuts,
    views_from,
    views_until,
)
from .tiling import rendered

OUTLINE = TensorType("float32", 3, "")
"""The type of the boxes' base once it holds points around each object, not four numbers."""


def field_of(ctx: Context, state: SampleState, name: str, *, as_output: bool = False) -> Tensor:
    """`as_output` lets a loader have masks drawn in the form that its batches need."""
    asking, ctx.code.node = ctx.code.node, state.owner
    result = _field(ctx, state, name, as_output=as_output)
    ctx.code.node = asking
    return replace(result, type=state.type.fields[name])


def port_of(ctx: Context, state: SampleState, name: str, *, as_output: bool = False) -> Tensor:
    """A field as a wire or an output has it, which for a clip's image is all its frames."""
    field = field_of(ctx, state, name, as_output=as_output)
    if name != "image" or not state.type.frames:
        return field
    clip = as_clip(field.type)
    code = call(stack_frames, field.code, layout=Literal(clip.layout or ""))
    return Tensor(ctx.code.let(f"{state.owner}_clip", code, field.device), clip, field.device)


def _field(ctx: Context, state: SampleState, name: str, *, as_output: bool) -> Tensor:
    role, track, hint = state.type.role(name), state.tracks[name], f"{state.owner}_{name}"
    if role == "boxes":
        return Tensor(_boxes_and_labels(ctx, state)[0], state.type.fields[name])
    if name == "labels" and role == "object" and _labels_ride_along(ctx, state):
        return Tensor(_boxes_and_labels(ctx, state)[1], state.type.fields[name])
    if role in PER_OBJECT and (kept := kept_rows(ctx, state)):
        track = _taken(ctx, hint if not track.steps else f"{hint}_kept", track, kept)
    if track.outlines:
        return outlines.drawn(ctx, hint, state.owner, track, as_output=as_output)
    if role in RASTERS:
        return rendered(ctx, hint, state.owner, role, track)
    if not track.steps:
        return track.base
    base, view = track.base.on("cpu"), fused(ctx, state.owner, track.steps)
    if role == "keypoints":
        views = views_until(ctx, state.owner, track.steps, list(reveals_after_cuts(track.steps)))
        order = [literal(state.type.flip_order)] if state.type.flip_order else []
        code = call(objects.move_keypoints, base.code, Items((*views, view)), *order)
    else:
        code = call(
            steps.move_matrix if role == "matrix" else objects.move_outlines, base.code, view
        )
    return replace(base, code=ctx.code.let(hint, code))


def leading_field(state: SampleState) -> str | None:
    """The field that says where each object is: the boxes, or else the quads."""
    return next(iter(state.type.named("boxes") + state.type.named("points")), None)


def outline_of(ctx: Context, state: SampleState, name: str) -> Expression:
    """Points around each object, before the track's steps."""
    base = state.tracks[name].base.on("cpu")
    if base.type.ndim == 3:
        return base.code
    return ctx.code.let(f"{state.owner}_corners", call(objects.box_corners, base.code))


def moved_outlines(ctx: Context, state: SampleState) -> Expression:
    """Points around each object that is still there, as they lie on the canvas."""
    lead = leading_field(state)
    if lead is None:
        return call("types.Constant", call("np.zeros", literal((0, 4, 2)), Name("np.float32")))
    state = settled(ctx, state)
    points, pending = outline_of(ctx, state, lead), state.tracks[lead].steps
    if not pending:
        return points
    view = fused(ctx, state.owner, pending)
    return ctx.code.let(f"{state.owner}_outlines", call(objects.move_outlines, points, view))


def kept_rows(ctx: Context, state: SampleState) -> Expression | None:
    """The indices of the objects still in frame, or None if no step can have lost any."""
    if lead := leading_field(state):
        return _clipped(ctx, state, lead, None)[1] if _may_be_cut(state, lead) else None
    if given := outlines.deciding(ctx, state):
        return ctx.code.let(f"{state.owner}_kept", call(shown_rows, SOURCE, *given))
    return None


def seen_boxes(ctx: Context, state: SampleState) -> Expression:
    """The box around what shows of each object that is still there."""
    lead = leading_field(state)
    assert lead
    if lead == "boxes":
        return field_of(ctx, state, lead).code
    if _may_be_cut(state, lead):
        return _clipped(ctx, state, lead, None)[0]
    if boxes := _moved_since_filter(ctx, state, lead):
        return boxes
    return ctx.code.let(
        f"{state.owner}_boxes", call(objects.clamp_boxes, _hull(ctx, state, lead), state.extent)
    )


def filtered(ctx: Context, state: SampleState, owner: str, rows: Expression) -> SampleState:
    """With just these rows of the objects that are still there."""
    lead, rest = leading_field(state), replace(settled(ctx, state), owner=owner)
    if lead and _may_be_cut(state, lead):
        seen = seen_boxes(ctx, state), len(state.tracks[lead].steps)
        rest = rest.with_tracks({lead: replace(rest.tracks[lead], seen=seen)})
    return with_rows(ctx, rest, rows)


def _moved_since_filter(ctx: Context, state: SampleState, lead: str) -> Expression | None:
    """The boxes from those of a filter, if they have only been shifted or mirrored since."""
    if not _is_as_filtered(track := state.tracks[lead]):
        return None
    assert track.seen
    boxes, later = track.seen[0], track.steps[track.seen[1] :]
    if not later:
        return boxes
    moved = call(objects.move_boxes, boxes, fused(ctx, state.owner, later))
    return ctx.code.let(f"{state.owner}_boxes", moved)


def _is_as_filtered(track: Track) -> bool:
    later = (step.traits for step in track.steps[track.seen[1] :]) if track.seen else None
    return later is not None and not any(x.cuts or x.turns or x.resamples for x in later)


def _may_be_cut(state: SampleState, lead: str) -> bool:
    if _is_as_filtered(state.tracks[lead]):
        return False
    tracks = [state.tracks[name] for name in (lead, OUTLINES) if name in state.tracks]
    return any(step.traits.cuts for track in tracks for step in track.steps)


def settled(ctx: Context, state: SampleState) -> SampleState:
    """Returns the sample with out-of-frame objects removed from all per-object tracks."""
    kept = kept_rows(ctx, state)
    return with_rows(ctx, state, kept) if kept else state


def resolved_objects(ctx: Context, state: SampleState) -> SampleState:
    """With no step pending on any field of the objects, so that their rows stay as they are."""
    rest = settled(ctx, state)
    tracks = {n: Track(field_of(ctx, state, n)) for n in state.type.named(*PER_OBJECT)}
    for name in state.outline_tracks():
        tracks[name] = outlines.placed(ctx, state.owner, rest.tracks[name])
    return state.with_tracks(tracks)


def with_rows(ctx: Context, state: SampleState, kept: Expression) -> SampleState:
    return state.with_tracks({
        name: _taken(ctx, f"{state.owner}_{name}_kept", state.tracks[name], kept)
        for name in [*state.type.named(*PER_OBJECT), OUTLINES] if name in state.tracks
    })  # fmt: skip


def with_fields(
    ctx: Context,
    owner: str,
    base: SampleState | None,
    given: Mapping[str, Tensor],
    found: SampleType,
) -> SampleState:
    """The sample of type `found` that has these fields in place of those of `base`."""
    # New fields have a row for each object that was still there when they were computed.
    if base and any(found.role(name) in PER_OBJECT for name in given):
        base = settled(ctx, base)
    tracks = dict(base.tracks if base else {})
    if track := tracks.pop(OUTLINES, None):
        if "boxes" in given:  # which only later cuts may change
            track = outlines.placed(ctx, owner, track)
        tracks |= {} if track.outlines in given else {OUTLINES: track}
    for name, tensor in given.items():
        wanted = found.fields[name]
        code = tensor.cast(wanted.dtype).with_layout(wanted.layout).code
        if code != tensor.code:
            code = ctx.code.let(f"{owner}_{name}", code, tensor.device)
        made = Tensor(code, wanted, tensor.device)
        tracks[name] = Track(made, unchecked=not is_stored(made, name))
    extent = base.extent if base else NO_EXTENT
    if "image" in given:
        extent = extent_of(ctx, owner, tracks["image"].base)
    state = SampleState(owner, found, tracks, extent)
    return outlines.with_quads_as_outlines(ctx, state) if "quads" in given else state


def with_checks(ctx: Context, state: SampleState) -> SampleState:
    """Adds runtime checks for extents, boxes and points that did not come from a reader."""
    if not isinstance(state.extent, Attribute | Literal):  # neither a record's nor a step's
        code = call(steps.check_extent, state.extent)
        state = replace(state, extent=ctx.code.let(f"{state.owner}_extent", code))
    tracks = {}
    for name in state.type.named("boxes", "points"):
        if (track := state.tracks[name]).unchecked and not state.type.finalized_by:
            check = objects.check_boxes if track.base.type.ndim == 2 else objects.check_points
            base = track.base.on("cpu")
            checked = ctx.code.let(f"{state.owner}_{name}_checked", call(check, base.code))
            tracks[name] = replace(track, base=replace(base, code=checked), unchecked=False)
    return state.with_tracks(tracks)


def _taken(ctx: Context, hint: str, track: Track, kept: Expression) -> Track:
    if track.tiles:
        bases, tiles = [tile.track.base.code for tile in track.tiles], []
        for place, tile in enumerate(track.tiles):
            own = call(mixing.rows_of_part, kept, bases[place], *bases[:place])
            taken = _taken(ctx, hint, tile.track, ctx.code.let(f"{hint}_rows", own))
            tiles.append(replace(tile, track=taken))
        return replace(track, tiles=tuple(tiles))
    if track.seen:
        boxes = ctx.code.let(hint, call(rows.take_rows, track.seen[0], kept))
        track = replace(track, seen=(boxes, track.seen[1]))
    code = call(rows.take_rows, track.base.code, kept)
    return replace(
        track, base=replace(track.base, code=ctx.code.let(hint, code, track.base.device))
    )


def _labels_ride_along(ctx: Context, state: SampleState) -> bool:
    """Whether DALI's box filter also filters the int32 labels, which saves a gather. Planned boxes
    gather their labels instead, so that all fields share the same rows."""
    labels, boxes = state.tracks.get("labels"), state.tracks.get("boxes")
    plain = labels and (labels.base.type.dtype, labels.base.type.ndim) == ("int32", 1)
    if not (plain and boxes and _may_be_cut(state, "boxes")):
        return False
    return not ctx.code.is_planned(boxes.base.code, *(step.code for step in boxes.steps))


def _boxes_and_labels(ctx: Context, state: SampleState) -> tuple[Expression, ...]:
    track = state.tracks["boxes"]
    if _may_be_cut(state, "boxes"):
        labels = (
            state.tracks["labels"].base.on("cpu").code if _labels_ride_along(ctx, state) else None
        )
        return _clipped(ctx, state, "boxes", labels)
    if boxes := _moved_since_filter(ctx, state, "boxes"):
        return (boxes,)
    if not track.steps and track.base.type.ndim != 3:
        return (track.base.on("cpu").code,)
    hull = _hull(ctx, state, "boxes")
    extent = track.steps[-1].extent if track.steps else state.extent
    return (ctx.code.let(f"{state.owner}_boxes", call(objects.clamp_boxes, hull, extent)),)


def _clipped(
    ctx: Context, state: SampleState, name: str, labels: Expression | None
) -> tuple[Expression, ...]:
    track, owner = state.tracks[name], state.owner
    hull, places = _hull(ctx, state, name), list(reveals_after_cuts(track.steps))
    views = (each(ctx, owner, track.steps, places) for each in (views_until, views_from))
    for position, view, rest in zip(places, *views, strict=True):
        earlier = _hull(ctx, state, name, view)
        trimmed = call(objects.trim_boxes, hull, earlier, track.canvas_before(position), rest)
        hull = ctx.code.let(f"{owner}_trimmed", trimmed)
    extent, masks = (
        track.steps[-1].extent if track.steps else state.extent,
        state.tracks.get("masks"),
    )
    if given := outlines.deciding(ctx, state):
        hull = ctx.code.let(f"{owner}_fitted", call(fit_to_outlines, SOURCE, hull, *given))
    if masks and not masks.outlines and masks.steps[-1:] == track.steps[-1:] != ():
        pixels = rendered(ctx, f"{owner}_all_masks", owner, "masks", masks).code
        hull = ctx.code.let(f"{owner}_fitted", call(fit_to_masks, hull, pixels, extent))
    carried = labels or call(rows.row_numbers, hull)
    hints = [f"{owner}_boxes", f"{owner}_labels" if labels else f"{owner}_kept"]
    return ctx.code.let_many(hints, call(objects.clip_boxes, hull, carried, extent))


def _hull(
    ctx: Context, state: SampleState, name: str, view: Expression | None = None
) -> Expression:
    """The unclipped boxes in a view, or else after all their steps."""
    track, hint = state.tracks[name], f"{state.owner}_unclipped"
    points = outline_of(ctx, state, name)
    if not track.steps and track.base.type.ndim == 2:
        return track.base.on("cpu").code
    if not track.steps:
        return ctx.code.let(hint, call(objects.enclose, points))
    view = view or fused(ctx, state.owner, track.steps)
    if track.base.type.ndim == 2:
        return ctx.code.let(hint, call(objects.move_boxes, track.base.on("cpu").code, view))
    return ctx.code.let(hint, call(objects.enclose, call(steps.move_points, points, view)))
