"""Transforms that flip, rotate and warp."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import (
    AroundZero,
    FromZero,
    Pair,
    Span,
    Step,
    Translation,
    UnsupportedError,
    between,
    drawn,
    size_of,
    truncated,
    written_white,
)
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.wires import Sample
from dali_lab.runtime.graph.distributions import Choice, Uniform

NEAREST, LINEAR, CUBIC, AREA, LANCZOS = range(5)  # OpenCV's numbers
_BORDERS = {1: "replicate", 2: "reflect", 3: "wrap", 4: "reflect_101"}


class _Moving(Translation):
    moves: ClassVar[bool] = True


class _Filled(_Moving):
    border_mode: int = 0
    fill: float | tuple[float, float, float] = 0
    fill_mask: int = 0

    def filling(self) -> dict[str, Any]:
        if self.border_mode not in {0, *_BORDERS}:
            raise UnsupportedError(f"border_mode={self.border_mode} has no counterpart")
        if self.border_mode:
            return {"border": _BORDERS[self.border_mode]}
        white = written_white(self.fill)
        return {"fill_value": self.fill, "mask_fill": self.fill_mask or None, "white": white}


class _Interpolating(_Moving):
    interpolation: int = LINEAR
    mask_interpolation: int = NEAREST

    def check_masks(self) -> None:
        self.differs("masks take the nearest pixel", when=self.mask_interpolation)


class _Warping(_Filled, _Interpolating):
    rotate_method: Literal["largest_box", "ellipse"] = "largest_box"

    def warping(self) -> dict[str, Any]:
        self.check_masks()
        self.differs("it interpolates linearly", when=self.interpolation > LINEAR)
        return {
            **self.filling(),
            "interp_type": "INTERP_NN" if self.interpolation == NEAREST else None,
            "box_fit": "ellipse" if self.rotate_method == "ellipse" else None,
        }


class NoOp(Translation):
    def step(self) -> Step:
        return T.Compose([])


class HorizontalFlip(Translation):
    def step(self) -> Step:
        return T.Flip(horizontal=True)


class TimeReverse(HorizontalFlip):
    pass


class VerticalFlip(Translation):
    def step(self) -> Step:
        return T.Flip(vertical=True)


class Transpose(Translation):
    def step(self) -> Step:
        return T.Transpose()


class RandomRotate90(Translation):
    def step(self) -> Step:
        return T.Rotate90()


class D4(Translation):
    def step(self) -> Step:
        return T.Compose([T.Flip(horizontal=True, p=0.5), T.Rotate90()])


class SquareSymmetry(D4):
    pass


class Rotate(_Warping):
    limit: AroundZero = (-90, 90)
    crop_border: bool = False

    def step(self) -> Step:
        if self.crop_border:
            raise UnsupportedError("crop_border=True has no counterpart")
        return T.Rotate(between(self.limit), keep_size=True, **self.warping())


class _Axes(BaseModel, extra="forbid"):
    x: Span
    y: Span


Axes = Annotated[_Axes, BeforeValidator(lambda v: v if isinstance(v, dict) else {"x": v, "y": v})]
_STILL, _SAME_SIZE = _Axes(x=(0, 0), y=(0, 0)), _Axes(x=(1, 1), y=(1, 1))


class Affine(_Warping):
    scale: Axes = _SAME_SIZE
    translate_percent: Axes | None = None
    translate_px: Axes | None = None
    rotate: Span = (0, 0)
    shear: Axes = _STILL
    fit_output: bool = False
    keep_ratio: bool = False
    balanced_scale: bool = False

    def step(self) -> Step:
        if self.fit_output:
            raise UnsupportedError("fit_output=True has no counterpart")
        options = self.warping()
        if self.shear == _STILL and self.translate_px in (None, _STILL) and not self.balanced_scale:
            shift = self.translate_percent or _STILL
            is_even = self.keep_ratio or len({*self.scale.x, *self.scale.y}) == 1
            return T.Affine(
                scale=between(self.scale.x),
                scale_y=None if is_even else between(self.scale.y),
                rotate=between(self.rotate),
                translate_x=between(shift.x),
                translate_y=between(shift.y),
                rounding=None if shift == _STILL else "truncate",
                antialias=False,
                **options,
            )
        shrinks = min(*self.scale.x, *self.scale.y) < 0.75
        self.differs("scales below 0.75 are antialiased", when=shrinks)

        def warp(sample: Sample) -> Sample:
            extent = size_of(sample)[::-1]
            centre = {"center": extent / 2}
            across = self._zoom(self.scale.x)
            down = across if self.keep_ratio else self._zoom(self.scale.y)
            matrix = fn.transforms.scale(scale=(across, down), **centre)
            if any(self.rotate):
                matrix = fn.transforms.rotation(matrix, angle=between(self.rotate, -1), **centre)
            if self.shear != _STILL:
                angles = between(self.shear.x, -1), between(self.shear.y, -1)
                matrix = fn.transforms.shear(matrix, angles=angles, **centre)
            if (offset := self._offset(extent)) is not None:
                matrix = fn.transforms.translation(matrix, offset=offset)
            return T.WarpAffine(matrix, inverse_map=False, **options)(sample)

        return self.computed(warp)

    def _zoom(self, span: Pair) -> Any:
        low, high = span
        if not self.balanced_scale:
            return drawn(between(span))
        if not low < 1 < high:
            return drawn(between((min(low, 1), max(high, 1))))
        side = drawn(Uniform(-1, 1))
        return 1 + math.max(side, 0.0) * (high - 1) + math.min(side, 0.0) * (1 - low)

    def _offset(self, extent: Any) -> Any:
        """In whole pixels."""
        if (pixels := self.translate_px) is not None:
            spans = (range(int(low), int(high) + 1) for low, high in (pixels.x, pixels.y))
            return None if pixels == _STILL else tuple(map(Choice, spans))
        if (shares := self.translate_percent) is None:
            return None
        return truncated(fn.stack(between(shares.x), between(shares.y)) * extent)


class ShiftScaleRotate(_Warping):
    shift_limit: AroundZero = (-0.0625, 0.0625)
    shift_limit_x: AroundZero | None = None
    shift_limit_y: AroundZero | None = None
    scale_limit: AroundZero = (-0.1, 0.1)
    rotate_limit: AroundZero = (-45, 45)

    def step(self) -> Step:
        shift = self.shift_limit
        affine = Affine.model_validate(
            {
                **self.model_dump(include=set(_Warping.model_fields)),
                "scale": [1 + end for end in self.scale_limit],
                "translate_percent": {
                    "x": self.shift_limit_x or shift,
                    "y": self.shift_limit_y or shift,
                },
                "rotate": self.rotate_limit,
            }
        )
        affine._differences = self._differences
        return affine.step()


class SafeRotate(Affine):
    """Saved with all of `Affine`'s arguments, which it does not use."""

    limit: AroundZero = (-90, 90)

    def step(self) -> Step:
        self.differs("the image is scaled to fit a canvas up to 2 pixels larger")
        rotate = T.Rotate(between(self.limit), **self.warping())
        return self.computed(lambda sample: T.Resize(size_of(sample))(rotate(sample)))


class Perspective(_Filled, _Interpolating):
    scale: FromZero = (0.05, 0.1)
    keep_size: bool = True
    fit_output: bool = False

    def step(self) -> Step:
        if self.fit_output or not self.keep_size:
            raise UnsupportedError("only keep_size=True, without fit_output, has a counterpart")
        self.check_masks()
        self.differs("it interpolates linearly", when=self.interpolation != LINEAR)
        return T.Perspective(between(self.scale), sampling="albumentations")
