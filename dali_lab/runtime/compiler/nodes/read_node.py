"""Lowers `dl.read`, for a sample or for one of its partners."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...catalog.stages import Traits
from ...catalog.types import TRACKED_ROWS, SampleType
from ...data.schema import IMAGE_EXTENT, OUTLINES, PER_OBJECT, PLANNED_FIELDS, SOURCE_FIELDS
from ...data.texts import text_fields
from ...feeding import partners
from ...geometry.outlines import place_outlines
from ...geometry.steps import still_step
from ...ops.drawing import draw_class_map
from ...plan.rows import row_numbers
from ...plan.tensors import as_tensor
from ..ir.expressions import DEVICE, SOURCE, Literal, RecordField, Variable, call
from ..ir.literals import literal
from ..lower.context import Context, Tensor
from ..lower.fields import with_fields
from ..lower.outlines import outline_track
from ..lower.samples import Pending, SampleState, Track


def stored_fields(found: SampleType, records: Any) -> list[str]:
    """What has to be read of each record. Masks of objects are drawn from their outlines."""
    made = {"matrix", "masks", *{TRACKED_ROWS} - records.fields.keys()}
    names = [name for name in found.fields if name not in made]
    if _draws_class_map(found, records):
        names = [*(name for name in names if name != "mask"), "labels", OUTLINES]
    if found.fields.keys() & {"masks", "polygons"}:
        names.append(OUTLINES)
    return [*dict.fromkeys(names)]


def _draws_class_map(found: SampleType, records: Any) -> bool:
    return "mask" in found.fields and records.form.mask_ids == "objects"


def lower_read(
    ctx: Context, name: str, found: SampleType, records: Any, recent: Sequence[str], *, on_gpu: bool
) -> SampleState:
    """`recent` names the graph's nodes that take recent partners."""
    stored = stored_fields(found, records)
    ctx.record = record = _record(ctx, name, stored, recent, on_gpu=on_gpu)
    ctx.classes, ctx.frames = records.classes, records.form.frames
    ctx.is_video = records.form.is_video
    planned = {"index", OUTLINES, *PLANNED_FIELDS, *text_fields(records)}
    planned |= {"sources", *SOURCE_FIELDS} - records.fields.keys()
    read = {each: RecordField(record, each, in_plan=each in planned) for each in stored}
    tensors = {
        each: Tensor(read[each], found.fields[each]) for each in found.fields if each in read
    }
    if "image" in tensors and on_gpu:
        tensors["image"] = replace(tensors["image"], device="gpu")
    if "matrix" in found.fields:
        rows = literal([[1, 0, 0], [0, 1, 0], [0, 0, 1]])
        identity = ctx.code.let("identity", call(as_tensor, rows))
        tensors["matrix"] = Tensor(identity, found.fields["matrix"])

    tracks: dict[str, Track] = {}
    if OUTLINES in read:
        extent = RecordField(record, IMAGE_EXTENT, in_plan=True)
        placed = ctx.code.let(f"{name}_placed", call(place_outlines, read[OUTLINES], extent))
        if "masks" in found.fields:
            tracks["masks"] = tracks[OUTLINES] = outline_track(placed, extent, "masks")
        elif "polygons" in found.fields:
            tracks[OUTLINES] = outline_track(placed, extent, "polygons")
        if _draws_class_map(found, records):
            code = call(draw_class_map, SOURCE, placed, read["labels"], extent)
            tracks["mask"] = Track(Tensor(ctx.code.let(f"{name}_mask", code), found.fields["mask"]))
    if TRACKED_ROWS in found.fields.keys() - read.keys():
        lead = next((read[each] for each in found.named(*PER_OBJECT) if each in read), None)
        numbers = ctx.code.let(TRACKED_ROWS, call(row_numbers, lead or tracks["masks"].base.code))
        tensors[TRACKED_ROWS] = Tensor(numbers, found.fields[TRACKED_ROWS])
    state = with_fields(ctx, name, None, tensors, found).with_tracks(tracks)
    return _cut(ctx, state) if records.form.cut_into == "tiles" and OUTLINES in tracks else state


def _cut(ctx: Context, state: SampleState) -> SampleState:
    """The table chose a tile's objects by their boxes. This lets their outlines decide too."""
    extent = state.tracks[OUTLINES].extent
    still = ctx.code.let(f"{state.owner}_tile", call(still_step, extent))
    cut = Pending(still, Traits(cuts=True), ctx.code.depth)
    names = [*state.type.named("boxes", "points"), *state.outline_tracks()]
    return state.with_tracks(
        {x: replace(state.tracks[x], steps=(cut,), extent=extent) for x in names}
    )


def _record(
    ctx: Context, name: str, stored: list[str], recent: Sequence[str], *, on_gpu: bool
) -> Variable:
    device, given = (
        "gpu" if on_gpu else "cpu",
        (literal(stored), DEVICE if on_gpu else Literal("cpu")),
    )
    if not ctx.path:
        pooled = {"pooled": Literal(True)} if recent else {}
        return ctx.code.let(name, call("source.read", *given, **pooled), device)
    own = [node for node, _ in ctx.path if node in recent]
    options = {"recent": literal(own)} if own else {}
    read = call(partners.read_partner, SOURCE, literal(ctx.path), *given, **options)
    return ctx.code.let_with_plan("partner", read, planned=False, device=device)
