"""Lowers what holes in the image do to the annotations."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...ops import holes as runtime
from ..ir.expressions import Expression, call
from ..ir.literals import literal
from . import fields, outlines
from .context import Context, Tensor
from .samples import SampleState, Track

_CHANGES: dict[str, Callable[..., Any]] = {
    "keypoints": runtime.keypoints_beside_holes,
    "mask": runtime.erase_in_mask,
    "masks": runtime.erase_in_masks,
}


def covered(
    ctx: Context,
    node: str,
    state: SampleState,
    holes: Expression,
    min_visibility: Expression,
    mask_fill: int | None,
) -> SampleState:
    """Masks get the holes only with a `mask_fill`."""
    state = replace(fields.resolved_objects(ctx, state), owner=node)
    for name in state.type.named(*(["keypoints"] if mask_fill is None else _CHANGES)):
        function = _CHANGES[role := state.type.role(name)]
        old = fields.field_of(ctx, state, name).on("cpu" if role == "keypoints" else "gpu")
        code = call(function, old.code, holes, *([literal(mask_fill)] if role == "mask" else []))
        made = replace(old, code=ctx.code.let(f"{node}_{name}", code, old.device))
        state = state.with_tracks({name: Track(made)})
        state = outlines.without_outlines(state) if role == "masks" else state
    if not fields.leading_field(state):
        return state
    code = call(runtime.boxes_beside_holes, fields.seen_boxes(ctx, state), holes, min_visibility)
    boxes, rows = ctx.code.let_many([f"{node}_boxes", f"{node}_rows"], code)
    state = fields.with_rows(ctx, state, rows)
    trimmed = {
        name: Track(Tensor(boxes, state.type.fields[name]), clipped=True)
        for name in state.type.named("boxes")
    }
    return state.with_tracks(trimmed)
