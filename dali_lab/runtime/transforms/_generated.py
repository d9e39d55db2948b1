"""A transform for each of DALI's operators that maps an image to an image."""

from collections.abc import Iterator
from dataclasses import replace

from ..catalog.operators.dali_op import DaliOp
from ..catalog.operators.hints import KEEPS_GEOMETRY
from ..catalog.operators.transform_op import MOVED_ROLES, SHARED_DRAWS, TARGETS, Use
from ..catalog.params import Param
from ..catalog.registry import specs
from ..catalog.stages import Arg, Call, Constant, Extent, PixelOp, Seed, Stage
from ..catalog.types import SampleType, TensorType
from ..errors import GraphError
from ..geometry.sizing import with_roi_inside
from ..geometry.steps import MAX_AREA
from ..graph.values import Ref, Value
from ..ops.colour import hsv_in_own_type, mix_colours, shot_factor, with_halves
from ..ops.compositing import paste_regions
from ._base import Declared, declare
from ._levels import changes_levels, on_other_levels
from ._params import COLOUR, FORMAT, needs_rgb
from ._units import numbers_in

_PLUMBING = {"device", "preserve", "bytes_per_sample_hint", "seed"}
_GROUPS = {"cast": FORMAT, "reshape": FORMAT}
_COLOUR_MATRICES = {"color_twist", "hsv", "hue", "saturation"}
_NEED_RGB = {*_COLOUR_MATRICES, "jpeg_compression_distortion"}
_NO_HALVES_ON_A_GPU = {"erase", "gaussian_blur"}
_RESHAPING = ("shape", "rel_shape", "src_dims")
_SIDES = (
    "size", "sizes", "output_size", "min_canvas_size", "crop", "crop_h", "crop_w",
    "resize_x", "resize_y", "resize_shorter", "resize_longer",
)  # fmt: skip
_HIGHEST = dict.fromkeys(_SIDES, int(MAX_AREA**0.5)) | {"ratio": 100, "scales": 100}
"""For the operators that may resize, since DALI allocates whatever it is asked to."""
_RANGES = {"gaussian_blur.sigma", "laplacian.scale", "erase.fill_value", "tensor_resize.scales"}
"""The vectors that may be one number, and are neither a size nor a position."""
_LEVELS = {"fill_value", "contrast_center", "salt_val", "pepper_val"}
_NOISE_LEVELS = {"noise.gaussian.stddev", "noise.gaussian.mean", "noise.shot.factor"}
_IMAGE = Ref("", "image")


def generate() -> dict[str, type[Declared]]:
    """Operators that already have a transform of their name keep that one."""
    made: dict[str, type[Declared]] = {}
    for spec in list(specs().values()):
        if isinstance(spec, DaliOp) and spec.on_images and spec.schema.MinNumInput() == 1:
            words = spec.path.removeprefix("experimental.").split(".")[::-1]
            name = "".join(part.title() for word in words for part in word.split("_"))
            if f"T.{name}" not in specs():
                made[name] = _transform(name, spec)
    return made


def _resized_axes(spec: DaliOp, args: dict[str, Value]) -> tuple[int, ...]:
    if "axis_names" in args:
        return tuple(map("HWC".find, args["axis_names"]))
    axes = args.get("axes", (0, 1, 2) if spec.path == "tensor_resize" else (0, 1))
    return axes if isinstance(axes, tuple) else (axes,)


def _with_units(spec: DaliOp, param: Param) -> Param:
    key = f"{spec.path}.{param.name}"
    is_level = param.name in _LEVELS or key in _NOISE_LEVELS
    return replace(param, pair_is_range=key in _RANGES, is_level=is_level)


def _transform(name: str, spec: DaliOp) -> type[Declared]:
    params = [p for p in spec.params if not p.is_input and p.name not in _PLUMBING]
    params = [_with_units(spec, param) for param in params]
    params.sort(key=lambda param: not param.required)
    harmless = spec.path in KEEPS_GEOMETRY
    if not harmless:
        params = [
            replace(p, low=p.low or 0, high=_HIGHEST[p.name]) if p.name in _HIGHEST else p
            for p in params
        ]

    def own(use: Use) -> dict[str, Value]:
        return {param.name: use[param.name] for param in params if param.name in use}

    def plan(use: Use) -> Iterator[Stage]:
        relabels = spec.path == "reshape" and not any(key in use for key in _RESHAPING)
        others = [field for field in use.sample.named(*MOVED_ROLES) if field != "image"]
        if others and not (harmless or relabels or use.listed()):
            raise GraphError(
                f"{spec.op} may move pixels, and dali_lab cannot move {', '.join(others)} with "
                'them. Read fewer fields, or change the image alone with targets=["image"].'
            )
        if max(numbers_in(use.given.get("brightness_shift")), default=0) > 1:
            raise GraphError(
                "brightness_shift is a share of white, from -1 to 1. Divide it by 255."
            )
        if spec.path in _NEED_RGB:
            needs_rgb(use)
        args: dict[str, Value] = {key: Arg(key) for key in own(use)}
        args |= {"seed": Seed()} if spec.is_seeded else {}
        if spec.path == "noise.shot" and "factor" in args:
            args["factor"] = Call(shot_factor, (args["factor"],))
        dtypes = {use.sample.fields[field].dtype for field in use.painted()}
        plain = dtypes <= {"uint8"}
        if plain and spec.path == "color_twist" and set(args) <= {"brightness", "contrast"}:
            yield PixelOp("fn.brightness_contrast", args)  # the same formula, far cheaper
        elif plain and spec.path in _COLOUR_MATRICES and not {"dtype", "image_type"} & set(args):
            args |= {"extent": Extent()} if use.painted() == ["image"] else {}
            yield PixelOp(mix_colours, {"operator": Constant(spec.op), **args}, gives_planes=True)
        elif levels := on_other_levels(use, spec, args):
            yield levels
        elif spec.path == "hsv" and not plain and "dtype" not in args:
            yield PixelOp(hsv_in_own_type, args)
        elif spec.path in _NO_HALVES_ON_A_GPU and "float16" in dtypes and "dtype" not in args:
            yield PixelOp(with_halves, {"operator": Constant(spec.op), **args})
        elif spec.path == "multi_paste":
            yield PixelOp(paste_regions, args, resizes=True)
        elif {"roi_start", "roi_end"} <= set(args):
            args = {"operator": Constant(spec.op), "along": _resized_axes(spec, own(use)), **args}
            yield PixelOp(with_roi_inside, args, resizes=True)
        else:
            yield PixelOp(spec.op, args, resizes=not harmless)

    def retype(use: Use) -> SampleType:
        def result(image: TensorType) -> TensorType:
            args = {spec.params[0].name: _IMAGE, **own(use)}
            found = spec.infer(args, lambda ref: image if ref == _IMAGE else TensorType())
            if not isinstance(output := found.get("output"), TensorType):
                raise GraphError(
                    f"with these arguments it gives more than an image. Use {spec.op}."
                )
            if spec.path == "hsv" and "dtype" not in args:
                return replace(output, dtype=image.dtype, draw=None)
            return replace(output, draw=None)

        return use.repainted(result, keeps_levels=not changes_levels(use, spec))

    return declare(
        name,
        _GROUPS.get(spec.path, COLOUR if harmless else "Images without annotations"),
        [*params, SHARED_DRAWS, TARGETS],
        doc=spec.doc,
        retype=retype,
        gpu_only=spec.gpu_only,
        positional=int(sum(param.required for param in params) == 1),
    )(plan)
