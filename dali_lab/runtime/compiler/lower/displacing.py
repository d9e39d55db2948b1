"""Lowers a smooth warp, which ends any geometry that was pending."""

from dataclasses import replace

from ...catalog.operators.transform_op import MOVED_ROLES
from ...catalog.params import DALI_DTYPES
from ...catalog.types import RASTERS
from ...geometry import displacement
from ...ops import remapping, resampling
from ..ir.expressions import Expression, Literal, Name, call
from . import fields
from .context import Context, Tensor
from .samples import SampleState, Track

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
