"""The pass that crops, resizes and normalises all the frames of a video's clip at once.

Such a clip is decoded as one tensor. Whatever this pass leaves is repeated for each frame later.
"""

from collections.abc import Callable
from dataclasses import replace

from ..feeding.videos import WHOLE_CLIP
from ..ops import frames, regions, resampling
from .ir.expressions import (
    Call,
    Expression,
    Literal,
    RecordField,
    Variable,
    call,
    is_call_of,
    variables_in,
)
from .ir.operations import Function, Operation, Statement
from .passes import without_dead_code

_LEVELS = {"mean", "std", "scale", "shift", "dtype"}
"""The arguments of `fn.crop_mirror_normalize` that move no pixels."""
_CLIP_LAYOUTS: dict[Expression, Expression] = {
    Literal(x): Literal(x and f"F{x}") for x in ("CHW", "HWC", "")
}


def with_whole_clips(function: Function, new_variable: Callable[[str, str], Variable]) -> Function:
    clips: dict[Expression, Expression] = {}
    """For each expression that gives a frame, the one that gives its clip."""
    views: dict[Expression, Expression] = {}
    """For each view of a region, the same view of the whole frame."""

    def changed(item: Statement) -> list[Statement]:
        if not (isinstance(item, Operation) and isinstance(value := item.value, Call)):
            return [item]
        first, *rest = value.arguments or [Literal(None)]
        if is_call_of(value, "source.read"):
            clips[_image_of(item.results[0])] = RecordField(item.results[0], WHOLE_CLIP, False)
        elif is_call_of(value, regions.window_region.__name__) and _image_of(first) in clips:
            region, _, view = item.results
            clips[region], views[view] = clips[_image_of(first)], rest[0]
        elif is_call_of(value, frames.stack_frames.__name__):
            if isinstance(clips.get(first), Variable):
                return [replace(item, value=call("fn.reshape", clips[first], layout=rest[0]))]
        elif first in clips and (whole := _for_clips(value)):
            (frame,), arguments = item.results, [views.get(x, x) for x in whole.arguments[1:]]
            clips[frame] = clip = new_variable(frame.name, frame.device)
            whole = replace(whole, arguments=(clips[first], *arguments))
            each = replace(item, value=call(frames.frame_of, clip))
            return [replace(item, results=(clip,), value=whole), each]
        return [item]

    body = [each for item in function.body for each in changed(item)]
    return without_dead_code(replace(function, body=body))


def _image_of(record: Expression) -> Expression:
    return RecordField(record, "image", in_plan=False)


def _for_clips(step: Call) -> Call | None:
    """The call that does to a clip what this one does to a frame, if there is one."""
    if is_call_of(step, resampling.scale_window.__name__):
        return step.with_keyword("is_clip", Literal(True))
    if is_call_of(step, resampling.sample_window.__name__, resampling.resize_window.__name__):
        return step
    if not is_call_of(step, "fn.crop_mirror_normalize"):
        return None
    given = dict(zip(step.keywords, step.arguments[1:], strict=True))
    layout = _CLIP_LAYOUTS.get(given.pop("output_layout", Literal("CHW")))
    if not layout or given.keys() - _LEVELS or any(map(variables_in, given.values())):
        return None
    return call("fn.crop_mirror_normalize", step.arguments[0], **given, output_layout=layout)
