"""Transforms that carry a sample's annotations along with its pixels.

Besides those named here, each of DALI's operators that maps an image to an image is a transform:
`ColorTwist`, `GaussianBlur`, `Hsv` and so on. `dir(T)` lists them all.
"""

from .. import errors as _errors
from . import _base, _generated
from ._colour import ColorJitter, HueSaturationValue, PhotometricDistort, RandomErasing
from ._control import Compose, KeepInFrame, OneOf, Repeat, SomeOf, When
from ._cropping import CenterCrop, Crop, CropNonEmptyMask, RandomCrop, RandomResizedCrop, Slice
from ._cropping_by_boxes import BoxSafeCrop, RandomBBoxCrop, RandomIoUCrop
from ._curves import AutoContrast, Posterize, RandomGamma, RGBShift, Solarize
from ._distorting import Elastic, GridDistortion, OpticalDistortion
from ._dropout import CoarseDropout, GridDropout
from ._filters import Blur, Defocus, Downscale, MedianBlur, MotionBlur, Sharpen
from ._framing import CropToObject, Rectify
from ._mixing import CopyPaste, CutMix, MixUp, Mosaic
from ._noise import GaussNoise, ISONoise
from ._objects import BoxEncoder, FilterBoxes, FormatBoxes, PadObjects
from ._pixels import CropMirrorNormalize, Grayscale, Jitter, Normalize, ToTensor
from ._policies import RandAugment, TrivialAugment
from ._sizing import Letterbox, Pad, Resize, ZoomOut
from ._turning import Affine, Flip, Perspective, Rotate, Rotate90, Transpose, WarpAffine
from ._weather import RandomFog, RandomRain, RandomShadow

_GENERATED = _generated.generate()

__all__ = [
    "Affine", "AutoContrast", "Blur", "BoxEncoder", "BoxSafeCrop", "CenterCrop", "CoarseDropout",
    "ColorJitter", "Compose", "CopyPaste", "Crop", "CropMirrorNormalize", "CropNonEmptyMask",
    "CropToObject", "CutMix", "Defocus", "Downscale", "Elastic", "FilterBoxes", "Flip",
    "FormatBoxes", "GaussNoise", "Grayscale", "GridDistortion", "GridDropout", "HueSaturationValue",
    "ISONoise", "Jitter", "KeepInFrame", "Letterbox", "MedianBlur", "MixUp", "Mosaic", "MotionBlur",
    "Normalize", "OneOf", "OpticalDistortion", "Pad", "PadObjects", "Perspective",
    "PhotometricDistort", "Posterize", "RGBShift", "RandAugment", "RandomBBoxCrop", "RandomCrop",
    "RandomErasing", "RandomFog", "RandomGamma", "RandomIoUCrop", "RandomRain", "RandomResizedCrop",
    "RandomShadow", "Rectify", "Repeat", "Resize", "Rotate", "Rotate90", "Sharpen", "Slice",
    "Solarize", "SomeOf", "ToTensor", "Transpose", "TrivialAugment", "WarpAffine", "When",
    "ZoomOut",
]  # fmt: skip
__all__ += list(_GENERATED)

_KNOWN_ELSEWHERE = {
    "CropNonEmptyMaskIfExists": "CropNonEmptyMask",
    "HorizontalFlip": "Flip(horizontal=True, p=0.5)",
    "LongestMaxSize": 'Resize(size, mode="not_larger")',
    "PadIfNeeded": "Pad(size=...)",
    "RandomBrightnessContrast": "BrightnessContrast",
    "RandomHorizontalFlip": "Flip(horizontal=True, p=0.5)",
    "RandomRotation": "Rotate",
    "RandomVerticalFlip": "Flip(vertical=True, p=0.5)",
    "VerticalFlip": "Flip(vertical=True, p=0.5)",
}
"""Names from Albumentations and torchvision, to which the nearest spelling is a poor guide."""


def __getattr__(name: str) -> type[_base.Declared]:
    if name not in _GENERATED:
        ours = _KNOWN_ELSEWHERE.get(name)
        hint = f" Write T.{ours}." if ours else _errors.did_you_mean(name, __all__)
        raise _errors.UnknownNameError(f"There is no transform T.{name}.{hint}")
    return _GENERATED[name]


def __dir__() -> list[str]:
    return sorted(__all__)
