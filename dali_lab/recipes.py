"""The recipes that well-known models are trained with, each as a plain `T.Compose`.

With `train=False`, each gives its validation form. Boxes stay corners in pixels, which is what a
loader's `collate` converts. The manual names each recipe's source, and what differs from it.
Their levels are scaled to the images' own white, and they flip no keypoints without known pairs.
"""

from typing import Any as _Any

from dali_lab import transforms as _T
from dali_lab.runtime.errors import GraphError as _GraphError
from dali_lab.runtime.graph.distributions import Bernoulli as _Bernoulli
from dali_lab.runtime.graph.distributions import Choice as _Choice
from dali_lab.runtime.graph.distributions import Epoch as _Epoch
from dali_lab.runtime.graph.distributions import Uniform as _Uniform
from dali_lab.runtime.transforms._base import Transform as _Transform

__all__ = ["detr", "imagenet", "large_scale_jitter", "rtdetr", "segmentation", "yolo"]

_MEAN, _STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_STRIDE = 32
"""That of RT-DETR's coarsest feature map."""


def _flip(p: float = 0.5) -> _Transform:
    return _T.Flip(horizontal=True, p=p, unpaired_keypoints="skip")


def _normalize() -> _Transform:
    return _T.CropMirrorNormalize(mean=_MEAN, std=_STD, white=255)


def _until(epoch: int | None, early: _Transform, late: _Transform | None = None) -> _Transform:
    return early if epoch is None else _T.When(_Epoch(name="epoch") < epoch, early, late)


def _around(centre: float, reach: float) -> float | tuple[float, float]:
    return (round(centre - reach, 9), round(centre + reach, 9)) if reach else centre


def yolo(
    size: int = 640,
    *,
    train: bool = True,
    close_mosaic_at: int | None = None,
    imgsz: int | None = None,
    epochs: int = 100,
    close_mosaic: int = 0,
    mosaic: float = 1.0,
    mixup: float = 0.0,
    degrees: float = 0.0,
    translate: float = 0.1,
    scale: float | tuple[float, float] = 0.5,
    shear: float = 0.0,
    perspective: float = 0.0,
    fliplr: float = 0.5,
    flipud: float = 0.0,
    hsv_h: float = 0.015,
    hsv_s: float = 0.7,
    hsv_v: float = 0.4,
    bgr: float = 0.0,
    augmentations: _Transform | None = None,
    box_fit: str = "corners",
) -> _T.Compose:
    """Ultralytics' recipe: mosaic, zoom and shift, a flip and HSV. Levels are from 0 to 1.

    The arguments from `imgsz` to `bgr` are Ultralytics' settings of those names. There is no mosaic
    and no `MixUp` in the last `close_mosaic` of the `epochs`, or from the epoch `close_mosaic_at`
    on. `augmentations` is a further step before the colours change. For turned objects that have
    the field `polygons`, `box_fit="polygon"` gives Ultralytics' tight boxes.
    """
    size = imgsz or size
    grey: dict[str, _Any] = {"fill_value": 114, "white": 255}
    if not train:
        return _T.Compose([_T.Letterbox(size, **grey, antialias=False), _T.ToTensor()])
    if close_mosaic and close_mosaic_at is not None:
        raise _GraphError("Give close_mosaic or close_mosaic_at, not both.")
    closing = epochs - close_mosaic if close_mosaic else close_mosaic_at
    if closing is not None and closing <= 0:
        mosaic = mixup = 0.0
    tiles: _Transform = _T.Mosaic(2 * size, **grey, partners="recent")
    pad, shift = _T.Pad(size=size, **grey), _around(0, translate)
    if mosaic < 1:
        tiles = _T.When(_Bernoulli(mosaic), tiles, pad)
    zoom = tuple(scale) if isinstance(scale, tuple | list) else _around(1, min(scale, 0.999))
    slant, tilt = _around(0, shear), _around(0, perspective)
    steps = [
        _T.Resize(resize_longer=size, subpixel_scale=False, antialias=False),
        _until(closing, tiles, pad) if mosaic else pad,
        _T.Affine(
            scale=zoom, rotate=_around(0, degrees), shear_x=slant, shear_y=slant,
            perspective_x=tilt, perspective_y=tilt, translate_x=shift, translate_y=shift,
            size=size, box_fit=box_fit, **grey, antialias=False,
        ),
        _T.FilterBoxes(
            min_side=2, min_visibility=0.1, min_outline_visibility=0.01, max_aspect_ratio=100
        ),
        _until(closing, _T.MixUp(32, p=mixup, partners="recent")) if mixup else None,
        _T.Flip(vertical=True, p=flipud, unpaired_keypoints="skip") if flipud else None,
        _flip(fliplr) if fliplr else None,
        augmentations,
        _T.HueSaturationValue(_around(0, hsv_h * 360), _around(1, hsv_s), _around(1, hsv_v))
        if hsv_h or hsv_s or hsv_v else None,
        _T.ColorSpaceConversion(image_type="RGB", output_type="BGR", p=bgr) if bgr else None,
        _T.ToTensor(),
    ]  # fmt: skip
    return _T.Compose([step for step in steps if step is not None])


def rtdetr(size: int = 640, *, train: bool = True, stop_at: int | None = None) -> _T.Compose:
    """RT-DETR's: colour changes, zooming out, SSD's crop and a flip, at one of several sizes for
    each batch. Levels are from 0 to 1.

    From the epoch `stop_at` on, only the flip and the one `size` remain.
    """
    if size % _STRIDE:
        raise _GraphError(f"RT-DETR needs a size that is a multiple of {_STRIDE}, not {size}.")
    if not train:
        return _T.Compose([_T.Resize(size), _T.ToTensor()])
    # Below 128 pixels, its feature maps have fewer places than it has queries.
    least = max(size * 3 // 4 // _STRIDE * _STRIDE, min(size, 128))
    sides = range(least, size * 5 // 4 + 1, _STRIDE)
    sizes = _Choice(sorted([*sides, size, size]), per="batch")
    strong = _T.Compose([
        _T.PhotometricDistort(),
        _T.ZoomOut((1, 4), p=0.5),
        _T.RandomIoUCrop(p=0.8),
        _T.FilterBoxes(min_side=1),
        _T.Resize(sizes),
    ])  # fmt: skip
    return _T.Compose([_until(stop_at, strong, _T.Resize(size)), _flip(), _T.ToTensor()])


def detr(size: int = 800, *, train: bool = True) -> _T.Compose:
    """DETR's: a flip, and for half the samples a crop, with the shorter side resized to at most
    `size`. Images differ in size, and `collate="detr"` pads them."""

    def scaled(*sides: int) -> list[int]:
        return [round(side * size / 800) for side in sides]

    longest, least, most = scaled(1333, 384, 600)
    if not train:
        resize = _T.Resize(resize_shorter=size, max_size=longest, subpixel_scale=False)
        return _T.Compose([resize, _normalize()])
    crop = _T.Compose([
        _T.Resize(resize_shorter=_Choice(scaled(400, 500, 600)), subpixel_scale=False),
        _T.RandomCrop([_Uniform(least, most)] * 2, out_of_bounds_policy="trim_to_shape"),
    ], p=0.5)  # fmt: skip
    sides = _Choice(scaled(*range(480, 801, 32)))
    resize = _T.Resize(resize_shorter=sides, max_size=longest, subpixel_scale=False)
    return _T.Compose([_flip(), crop, resize, _normalize()])


def large_scale_jitter(
    size: int = 1024, *, train: bool = True, copy_paste: float = 0.0
) -> _T.Compose:
    """Detectron2's: a zoom from 0.1 to 2, a square crop or padding, and a flip. Levels are from 0
    to 1. `copy_paste` is the chance of `CopyPaste`, which needs the field `masks`."""
    if not train:
        return _T.Compose(
            [_T.Letterbox(size, position=0, fill_value=128, white=255), _T.ToTensor()]
        )
    return _T.Compose([
        _T.Resize(resize_longer=(0.1 * size, 2.0 * size), subpixel_scale=False),
        _T.RandomCrop(size, out_of_bounds_policy="trim_to_shape"),
        _T.Pad(size=size, position=0, fill_value=128, white=255),
        _flip(),
        *([_T.CopyPaste(share=(0, 1), p=copy_paste)] if copy_paste else []),
        _T.ToTensor(),
    ])  # fmt: skip


def imagenet(size: int = 224, *, train: bool = True, strong: bool = False) -> _T.Compose:
    """torchvision's: a random resized crop and a flip.

    `strong` adds what its newer weights are trained with: TrivialAugment, erasing, and `MixUp` or
    `CutMix`. The label is then a vector over the classes.
    """
    if not train:
        resize = _T.Resize(resize_shorter=round(size * 256 / 224), subpixel_scale=False)
        return _T.Compose([resize, _T.CenterCrop(size), _normalize()])
    crop = _T.RandomResizedCrop(size, aspect_ratio=(3 / 4, 4 / 3), sampling="torchvision")
    if not strong:
        return _T.Compose([crop, _flip(), _normalize()])
    mix = _T.OneOf([_T.MixUp(0.2, partners="recent"), _T.CutMix(1.0, partners="recent")])
    return _T.Compose(
        [crop, _flip(), _T.TrivialAugment(), _normalize(), _T.RandomErasing(p=0.1), mix]
    )


def segmentation(
    size: int = 480, *, train: bool = True, ignore_index: int | None = None
) -> _T.Compose:
    """torchvision's for class maps: a zoom from 0.5 to 2, a flip and a square crop. Padding has
    `ignore_index` in `mask`: by default the data's own ignore index or void, or else 255."""
    base = round(size * 520 / 480)
    if not train:
        return _T.Compose([_T.Resize(resize_shorter=base, subpixel_scale=False), _normalize()])
    return _T.Compose([
        _T.Resize(resize_shorter=(base / 2, base * 2), subpixel_scale=False),
        _flip(),
        _T.Pad(size=size, position=0, mask_fill=ignore_index, ignore_padding=ignore_index is None),
        _T.RandomCrop(size),
        _normalize(),
    ])  # fmt: skip
