"""Turns a tensor into a picture that is as bright as the image that it stands for."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.operators.control_ops import ChoiceOp
from dali_lab.runtime.catalog.operators.transform_op import TransformOp
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.catalog.types import TensorType
from dali_lab.runtime.catalog.whites import KEEP_LEVELS
from dali_lab.runtime.graph.model import Node
from dali_lab.runtime.graph.values import Array, Ref, Value
from dali_lab.runtime.transforms._units import scaled

_NORMALIZERS = {"T.Normalize", "T.CropMirrorNormalize", "fn.crop_mirror_normalize"}
_SCREEN_WHITES = (1.0, 255.0)
"""Deeper images seldom use their whole range, so they are stretched."""
_ROUNDING = 0.002


class Levels(NamedTuple):
    """`tensor * gain + offset` is the image before it was normalised. Each has a number for all
    channels, or one for each of the first three."""

    gain: tuple[float, ...] = (1.0,)
    offset: tuple[float, ...] = (0.0,)
    white: float | None = None


class Picture(NamedTuple):
    pixels: np.ndarray
    """uint8 [H, W, 3]."""
    stretched: str = ""
    """If its levels are not known, the values that became black and white."""


def levels_of(analysis: Analysis, ref: Ref) -> Levels:
    """Follows the image of a wire from its source, through each normalisation on the way."""
    found: dict[Ref, Levels] = {}
    for node in analysis.model.upstream([ref.node]):
        for port, kind in analysis.ports[node.name].items():
            if isinstance(kind, TensorType):
                found[Ref(node.name, port)] = (
                    Levels(white=kind.white_level)
                    if kind.white_level
                    else _passed_on(analysis, analysis.nodes[node.name], port, found)
                )
    return found.get(ref, Levels())


def _passed_on(analysis: Analysis, node: Node, port: str, found: Mapping[Ref, Levels]) -> Levels:
    def of(value: Value) -> Levels:
        if not isinstance(value, Ref):
            return Levels()
        return found.get(Ref(value.node, port) if value.port == "sample" else value, Levels())

    spec, args = spec_of(node.op), node.args
    if isinstance(spec, ChoiceOp):
        options = {of(args[key]) for key in spec.options(args)}
        return options.pop() if len(options) == 1 else Levels()
    if isinstance(spec, TransformOp):
        use, before = spec.use(args, analysis.type_of), of(args["sample"])
        if node.op not in _NORMALIZERS or port not in use.painted():
            return before
        own = {key: scaled(use, key, use.sample.fields[port]) for key in ("mean", "std")}
        return _normalized(before, {**args, **own}) if use.chance == 1 else Levels()
    if node.op == "sample":
        return of(args.get(port, args.get("sample")))
    if node.op in _NORMALIZERS:
        return _normalized(of(args.get(spec.params[0].name)), args)
    keeps = node.op.removeprefix("fn.") in KEEP_LEVELS
    return of(args.get(spec.params[0].name)) if keeps else Levels()


def _normalized(before: Levels, args: Mapping[str, Value]) -> Levels:
    """After `scale * (image - mean) / std + shift`, which only fixed numbers let one undo."""
    given = [args.get(*each) for each in (("mean", 0), ("std", 1), ("scale", 1), ("shift", 0))]
    arrays = [np.ravel(each.numpy() if isinstance(each, Array) else each)[:3] for each in given]
    if any(each.dtype.kind not in "iuf" for each in arrays) or not arrays[2].all():
        return Levels()
    mean, std, scale, shift = arrays
    gain = std / scale * before.gain
    offset = mean * before.gain - shift * gain + before.offset
    return Levels(tuple(gain.tolist()), tuple(offset.tolist()), before.white)


def is_picture(tensor: np.ndarray, layout: str) -> bool:
    if not tensor.size or tensor.dtype.kind not in "biuf":
        return False
    if layout:
        return layout in {"HWC", "CHW", "HW"} and tensor.ndim == len(layout)
    return tensor.ndim == 3 and min(tensor.shape[:2]) > 17 and tensor.shape[2] in {1, 3, 4}


def channels_last(tensor: np.ndarray, layout: str) -> np.ndarray:
    return tensor.transpose(1, 2, 0) if layout == "CHW" else np.atleast_3d(tensor)


def as_picture(tensor: np.ndarray, layout: str, levels: Levels) -> Picture:
    """Of many bands, the first three are shown."""
    tensor = channels_last(tensor, layout)
    tensor = tensor[..., [0, 0, 0]] if tensor.shape[2] < 3 else tensor[..., :3]
    if tensor.dtype == np.uint8:
        return Picture(tensor)
    shown = tensor.astype(np.float32)
    if not np.isfinite(shown).all():
        shown = np.nan_to_num(shown, posinf=0, neginf=0)
    if levels[:2] != Levels()[:2]:
        shown *= np.resize(np.array(levels.gain, np.float32), 3)
        shown += np.resize(np.array(levels.offset, np.float32), 3)
    black, white, stretched = 0.0, levels.white or 0.0, ""
    if white not in _SCREEN_WHITES:
        low, high = float(shown.min()), float(shown.max())
        fitting = (x for x in _SCREEN_WHITES if -_ROUNDING <= low / x <= high / x <= 1 + _ROUNDING)
        if white or not (white := next(fitting, 0.0)):
            black, white, stretched = low, high, f"{low:.4g} to {high:.4g}"
    shown -= black
    shown *= 255 / (white - black or 1)
    shown += 0.5
    return Picture(shown.clip(0, 255, out=shown).astype(np.uint8), stretched)
