"""Puts translated transforms together, and works out the image's final form.

torchvision converts to a float tensor anywhere in a recipe. Our geometry needs the image as it was
decoded, so the conversion waits until a step needs its result, or until the end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import Step, UnsupportedError, as_one, between, by_chance
from dali_lab.importers.recipes.report import Row, graded
from dali_lab.importers.torchvision_recipes import colours, geometry, policies  # noqa: F401
from dali_lab.importers.torchvision_recipes.base import TRANSLATORS, Context, for_kind
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.values import Vector

_REFERENCE_MODULES = ("transforms", "v2_extras")
"""Those in which torchvision's references define transforms of their own."""
_SEQUENCES = ("Compose", "Sequential", "RandomApply")
_TO_BYTES = ("PILToTensor", "ToImage", "timm.MaybePILToTensor", "timm.ToNumpy")
_TO_FLOATS = ("ToTensor", "timm.MaybeToTensor")
_WITHOUT_EFFECT = ("Identity", "ToPureTensor", "RGB", "ClampBoundingBoxes")
_OWN_CHANCES = ("RandomPhotometricDistort", "RandomChoice")
_BOX_FORMATS = {"XYXY": None, "XYWH": "xywh", "CXCYWH": "cxcywh"}


def name_of(transform: Any) -> str:
    """A class of the user's keeps its module, so that it never passes for a library's."""
    kind = type(transform)
    library = kind.__module__.partition(".")[0]
    if kind is SimpleNamespace:
        return str(transform.name)
    if library in ("torch", "torchvision") or kind.__module__ in _REFERENCE_MODULES:
        return kind.__name__
    return f"{library if library == 'timm' else kind.__module__}.{kind.__name__}"


def steps_in(transform: Any) -> list[Any]:
    """Looks into the objects that only hold a recipe."""
    name, inner = name_of(transform), getattr(transform, "transforms", None)
    if name.rpartition(".")[2].endswith(("PresetTrain", "PresetEval")) and callable(inner):
        return [inner]
    if name not in ("ImageClassification", "SemanticSegmentation", "ObjectDetection"):
        return [transform]
    own = vars(transform)
    steps = [
        SimpleNamespace(**own, name="Resize", size=own.get("resize_size"), max_size=None),
        SimpleNamespace(name="CenterCrop", size=own.get("crop_size")),
        SimpleNamespace(name="ToTensor", size=True),
        SimpleNamespace(**own, name="Normalize", size=own.get("mean")),
    ]
    return [each for each in steps if each.size]


@dataclass
class Assembly:
    skips: bool
    rows: list[Row] = field(default_factory=list)
    dtype: str | None = None
    """That of torchvision's tensor. None while it has a Pillow image."""
    white: float = 255
    """It is 0 once the image is normalised."""
    normalize: dict[str, Any] = field(default_factory=dict)
    is_converted: bool = False
    last: list[Step] = field(default_factory=list)

    def recipe(self, transforms: Sequence[Any]) -> list[Step]:
        return [*self.sequence(transforms, is_certain=True), *self.conversion(), *self.last]

    def sequence(self, transforms: Sequence[Any], *, is_certain: bool) -> list[Step]:
        return [step for each in transforms for step in self.steps_for(each, is_certain)]

    def steps_for(self, given: Any, is_certain: bool) -> list[Step]:
        name, context = name_of(given), Context(self.white)
        own = "flip_prob", "probability", "p"
        p = next((getattr(given, x) for x in own if hasattr(given, x)), 1)
        p = 1 if name in _OWN_CHANCES else p
        if name in _SEQUENCES:
            inner = given if name == "Sequential" else given.transforms
            steps = self.sequence(list(inner), is_certain=is_certain and p == 1)
            return steps if p == 1 else [by_chance(as_one(steps), p)]
        if name == "RandomChoice":
            options = [as_one(self.steps_for(each, False)) for each in given.transforms]
            return [T.OneOf(options, given.p if len(set(given.p or ())) > 1 else None)]
        if type(given).__module__ in _REFERENCE_MODULES:
            context.differs("it is taken for the class of that name in torchvision's references")
        try:
            steps = self.translated(name, given, context, is_certain)
        except (UnsupportedError, AttributeError, GraphError) as error:
            reason = getattr(error, "message", str(error)).rstrip(".")
            self.rows.append(
                Row(name, "unsupported", f"{reason}; skipped" if self.skips else reason)
            )
            return []
        self.rows.append(graded(name, context.differences))
        return [*steps[:-1], by_chance(steps[-1], p)] if steps else []

    def translated(self, name: str, given: Any, context: Context, is_certain: bool) -> list[Step]:
        if name in _WITHOUT_EFFECT:
            return []
        if name in TRANSLATORS:
            translate, needs = TRANSLATORS[name]
            if self.is_converted and name != "SanitizeBoundingBoxes":
                raise UnsupportedError("it follows a step that needs the final tensor")
            if needs != "nothing" and self.normalize:
                raise UnsupportedError("it follows Normalize")
            return [translate(given, context)]
        if name == "RandomOrder":
            context.differs("the transforms run in the order listed")
            return [as_one(self.sequence(given.transforms, is_certain=False))]
        if name in ("RandomErasing", "timm.RandomErasing"):
            return self.erasing(name, given, is_certain)
        if name in ("MixUp", "CutMix"):
            context.differs("partners are recent records, and each sample has its own weight")
            return [getattr(T, name)(given.alpha, partners="recent")]
        self.convert(name, given)
        if not is_certain:
            raise UnsupportedError("all samples need the same form, so it cannot be left to chance")
        return []

    def convert(self, name: str, given: Any) -> None:
        """Notes a step that changes only the form of the image or of the boxes."""
        if name == "ConvertBoundingBoxFormat":
            if (form := getattr(given.format, "value", given.format)) not in _BOX_FORMATS:
                raise UnsupportedError(f"the format {form} has no counterpart")
            self.last = [T.FormatBoxes(_BOX_FORMATS[form])] if _BOX_FORMATS[form] else []
            return
        known = (*_TO_BYTES, *_TO_FLOATS, "ToDtype", "ConvertImageDtype", "Normalize", "ToPILImage")
        if name not in known:
            raise UnsupportedError("it has no counterpart")
        if self.is_converted or self.normalize:
            raise UnsupportedError("it follows Normalize, or a step that needs the final tensor")
        if name == "Normalize":
            mean, std = ([round(float(n), 7) for n in x] for x in (given.mean, given.std))
            white = 1 if self.white == 1 else None
            self.normalize, self.white = {"mean": mean, "std": std, "white": white}, 0
            self.dtype = self.dtype or "float32"
        elif name == "ToPILImage":
            self.dtype, self.white = None, 255
        elif name in _TO_BYTES:
            self.dtype = self.dtype or "uint8"
        else:
            dtype = "float32" if name in _TO_FLOATS else str(for_kind(given.dtype, "Image"))
            if (dtype := dtype.removeprefix("torch.")) not in ("uint8", "float16", "float32"):
                raise UnsupportedError(f"{dtype} has no counterpart")
            if getattr(given, "scale", True):
                self.white = 255 if dtype == "uint8" else 1
            self.dtype = dtype

    def conversion(self) -> list[Step]:
        """What gives the image the form that torchvision's has by now."""
        if self.is_converted or not self.dtype:
            return []
        self.is_converted = True
        if (self.dtype, self.white) == ("float32", 1):
            return [T.ToTensor()]
        dtype = {"uint8": "UINT8", "float16": "FLOAT16", "float32": "FLOAT"}[self.dtype]
        levels = self.normalize or ({"std": 1, "white": 1} if self.white == 1 else {})
        return [T.CropMirrorNormalize(**levels, dtype=dtype)]

    def erasing(self, name: str, given: Any, is_certain: bool) -> list[Step]:
        if name == "RandomErasing":
            is_noise, spans = given.value in (None, "random"), (given.scale, given.ratio)
            value = [0.0] if is_noise else np.ravel(given.value).astype(float).tolist()
        elif given.max_count > 1 or given.rand_color or given.num_splits > 1:
            raise UnsupportedError("only one window, of zeros or of noise, has a counterpart")
        else:
            ratio = tuple(map(math.exp, given.log_aspect_ratio))
            is_noise, spans, value = given.per_pixel, ((given.min_area, given.max_area), ratio), [0]
        needs_tensor = (is_noise or self.normalize) and not self.is_converted
        if needs_tensor and not is_certain:
            raise UnsupportedError("after Normalize it has no counterpart inside a container")
        before = self.conversion() if needs_tensor else []
        erase = T.RandomErasing(
            scale=between(spans[0]),
            ratio=between(spans[1]),
            value=Vector(*value) if len(value) > 1 else value[0],
            noise=float(is_noise),
            white=self.white if any(value) and not self.is_converted else None,
            p=1,
        )
        return [*before, erase]
