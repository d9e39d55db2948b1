"""Lowers a smooth warp, which ends any geometry that was pending."""

from dataclasses import replace

from ...catalog.operators.transform_op import MOVED_ROLES
from ...catalog.params import DALI_DTYPES
from ...catalog.stages import Refract, Traits
from ...catalog.types import RASTERS
from ...data.schema import PER_OBJECT
from ...geometry import displacement, lenses, steps
from ...ops import lensing, remapping, resampling
from ..ir.expressions import Expression, Literal, Name, call
from ..ir.literals import literal
from . import fields
from .context import Context, Tensor
from .outlines import without_outlines
from .samples import Pending, SampleState, Track

_MOVERS = {
    "boxes": displacement.displace_boxes,
    "points": displacement.displace_points,
    "keypoints": displacement.displace_keypoints,
}


def displaced(ctx: Context, node: str, field: Expression, state: SampleState) -> SampleState:
    """`field` is the runtime's `Waves` or `Cells`."""
    state, tracks = fields.settled(ctx, state), {}
    for name in state.type.named(*MOVED_ROLES):
        role = state.type.role(name)
        old = fields.field_of(ctx, state, name).on("gpu" if role in RASTERS else "cpu")
        code = _moved(role, old, field, state.extent)
        made = replace(old, code=ctx.code.let(f"{node}_{name}", code, old.device))
        tracks[name] = Track(made, clipped=role == "boxes")
    return replace(state.with_tracks(tracks), owner=node)


def _moved(role: str, old: Tensor, *warp: Expression) -> Expression:
    if role in _MOVERS:
        return call(_MOVERS[role], old.code, *warp)
    dtype = old.type.dtype
    if role == "masks":
        plain = {} if dtype == "uint8" else {"plain": Literal(False)}
        return call(remapping.remap_masks, old.code, *warp, **plain)
    if role != "picture":
        known = {"dtype": Name(f"types.{DALI_DTYPES[dtype]}")} if dtype in DALI_DTYPES else {}
        moved = call(
            remapping.remap_nearest, call(resampling.map_to_image, old.code), *warp, **known
        )
        return call(resampling.image_to_map, moved)
    if dtype in {"uint8", "float32"}:
        return call(remapping.remap_linear, old.code, *warp)
    moved = call(remapping.remap_linear, old.cast("float32").code, *warp)
    return call("fn.cast_like", moved, old.code)


def refracted(
    ctx: Context, node: str, stage: Refract, lens: Expression, state: SampleState
) -> SampleState:
    """The objects get a step that moves nothing, so that those outside the frame leave."""
    state, tracks = fields.settled(ctx, state), {}
    lens = ctx.code.let(f"{node}_lens", lens)
    still = ctx.code.let(node, call(steps.still_step, state.extent))
    frame = Pending(still, Traits(cuts=True), ctx.code.depth)
    for name in state.type.named(*MOVED_ROLES):
        role = state.type.role(name)
        old = fields.field_of(ctx, state, name).on("gpu" if role in RASTERS else "cpu")
        code = _through_lens(role, old, stage, lens, state.extent)
        made = replace(old, code=ctx.code.let(f"{node}_{name}", code, old.device))
        tracks[name] = Track(made, (frame,) if role in PER_OBJECT else (), state.extent)
    return replace(without_outlines(state).with_tracks(tracks), owner=node)


def _through_lens(role: str, old: Tensor, stage: Refract, *warp: Expression) -> Expression:
    if role in _MOVERS:
        return call(
            _MOVERS[role] if role != "boxes" else lenses.boxes_through_lens, old.code, *warp
        )
    is_plain = old.type.dtype in {"uint8", "float32"}
    has_labels = role == "mask" and "float" not in (old.type.dtype or "")
    given = old.cast("int32") if has_labels else old if is_plain else old.cast("float32")
    if role == "picture":
        code = call(lensing.look_through_lens, given.code, *warp, literal(stage.fill))
    elif role == "masks":
        code = call(lensing.masks_through_lens, given.code, *warp)
    else:
        image, fill = call(resampling.map_to_image, given.code), literal(stage.mask_fill)
        if has_labels:
            code = call(lensing.labels_through_lens, image, *warp, fill)
        else:
            fills = literal([stage.mask_fill if role == "mask" else 0])
            code = call(lensing.look_through_lens, image, *warp, fills, Literal(True))
        code = call(resampling.image_to_map, code)
    return code if given == old else call("fn.cast_like", code, old.code)
