"""Each recipe as a dali_lab graph, in hand-written DALI, in Albumentations and in torchvision.

With `fixed`, every random choice collapses to one value, so that the results can be compared.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import albumentations as A
from nvidia.dali import fn, types

from dali_lab import transforms as T

MEAN, STD = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]
_NORMALIZE = {"mean": [m / 255 for m in MEAN], "std": [s / 255 for s in STD]}


@dataclass(frozen=True)
class Recipe:
    size: int = 512
    rotate: bool = True
    crop: str = "area"
    """Either "area" for a random resized crop, or "iou" for SSD's."""
    colour: tuple[str, ...] = ("brightness", "contrast", "saturation", "hue")
    scale: tuple[float, float] = (0.5, 1.0)
    sampling: str = "shrink"
    """With "torchvision", our crop draws again when its window does not fit, as the peers' do."""
    boxes: bool = True
    mask: bool = False
    fixed: bool = False

    @property
    def angle(self) -> tuple[float, float]:
        return (9.0, 9.0) if self.fixed else (-15.0, 15.0)

    @property
    def flip(self) -> float:
        return 1.0 if self.fixed else 0.5

    @property
    def ranges(self) -> dict[str, Any]:
        if self.fixed:  # the libraries define all but brightness differently
            neutral = {"brightness": 0.9, "hue": 0.0}
            return {name: (neutral.get(name, 1.0),) * 2 for name in self.colour}
        return {name: (-10.0, 10.0) if name == "hue" else (0.8, 1.2) for name in self.colour}

    def ours(self) -> T.Compose:
        steps: list[Any] = [T.Rotate(self.angle, keep_size=True)] * self.rotate
        if self.fixed:
            steps += [T.Resize(self.size)]
        elif self.crop == "iou":
            steps += [T.RandomBBoxCrop(), T.Resize(self.size)]
        else:
            steps += [
                T.RandomResizedCrop(self.size, self.scale, (0.75, 1.33), sampling=self.sampling)
            ]
        steps += [T.Flip(horizontal=True, p=self.flip)]
        if self.colour:
            steps.append(T.ColorTwist(**self.ranges))
        return T.Compose([*steps, T.CropMirrorNormalize(mean=MEAN, std=STD)])

    def albumentations(self) -> Any:
        steps = [A.Rotate(self.angle, p=1)] * self.rotate
        side = (self.size, self.size)
        if self.fixed:
            steps += [A.Resize(*side)]
        elif self.crop == "iou":
            return None  # it has no such crop
        else:
            steps += [A.RandomResizedCrop(side, self.scale, (0.75, 1.33))]
        steps += [A.HorizontalFlip(p=self.flip)]
        if self.fixed and self.colour:
            steps += [A.MultiplicativeNoise(self.ranges["brightness"], p=1)]
        elif self.colour:  # these two are its fastest colour transforms
            steps += [A.RandomBrightnessContrast(p=1)]
            if "hue" in self.colour:
                steps.append(A.HueSaturationValue(5, 25, 0, p=1))
        boxes = A.BboxParams("pascal_voc", label_fields=["labels"]) if self.boxes else None
        return A.Compose([*steps, A.Normalize(**_NORMALIZE)], bbox_params=boxes)

    def torchvision(self, v2: Any, torch: Any) -> Any:
        steps = [v2.RandomRotation(self.angle, v2.InterpolationMode.BILINEAR)] * self.rotate
        side = (self.size, self.size)
        if self.fixed:
            steps += [v2.Resize(side)]
        elif self.crop == "iou":
            steps += [v2.RandomIoUCrop(), v2.Resize(side)]
        else:
            steps += [v2.RandomResizedCrop(side, self.scale, (0.75, 1.33))]
        steps += [v2.RandomHorizontalFlip(self.flip)]
        if colour := self.ranges:
            colour |= {"hue": [end / 360 for end in colour["hue"]]} if "hue" in colour else {}
            steps += [v2.ColorJitter(**colour)]
        steps += [v2.SanitizeBoundingBoxes()] * self.boxes
        # Normalising in the image's own units saves scaling it first.
        return v2.Compose(
            [*steps, v2.ToDtype(torch.float32), v2.Normalize(MEAN, STD, inplace=True)]
        )

    def by_hand(
        self, annotations: str, images: str, device: str, **decoding: float
    ) -> Callable[[], tuple[Any, ...]]:
        """The body of a pipeline, with DALI's own reader and its fused decoders where they fit."""
        decoder = {"device": "mixed" if device == "gpu" else "cpu", **decoding}

        def define() -> tuple[Any, ...]:
            encoded, boxes, labels, *masks = fn.readers.coco(
                annotations_file=annotations, file_root=images, ltrb=True, ratio=True,
                avoid_class_remapping=True, include_iscrowd=False, pixelwise_masks=self.mask,
                random_shuffle=not self.fixed, initial_fill=32,
            )  # fmt: skip
            masks = [fn.cast(m.gpu() if device == "gpu" else m, dtype=types.UINT8) for m in masks]
            nearest = {"interp_type": types.INTERP_NN}
            size, region = [self.size] * 2, {}
            if not self.boxes and not self.fixed:
                shape = {"random_area": list(self.scale), "random_aspect_ratio": [0.75, 1.33]}
                image = fn.decoders.image_random_crop(encoded, **decoder, **shape)
            elif self.crop == "iou":
                anchor, sides, boxes, labels = self._window(boxes, labels)
                image = fn.decoders.image_slice(encoded, anchor, sides, **decoder)
            else:
                image = fn.decoders.image(encoded, **decoder)
                if self.rotate:
                    turn = {"angle": _drawn(self.angle), "keep_size": True}
                    shape = {"input_shape": image.shape(dtype=types.INT32)[:2]}
                    boxes, labels = fn.bbox_rotate(
                        boxes, labels, **turn, **shape, remove_threshold=1e-5
                    )
                    image = fn.rotate(image, **turn, fill_value=0)
                    masks = [fn.rotate(m, **turn, fill_value=0, **nearest) for m in masks]
                anchor, sides, boxes, labels = self._window(boxes, labels)
                ends = {"roi_start": anchor[::-1], "roi_end": (anchor + sides)[::-1]}
                region = {**ends, "roi_relative": True}
            image = fn.resize(image, size=size, **region)
            if self.colour:
                operator = fn.color_twist if "hue" in self.colour else fn.brightness_contrast
                image = operator(image, **{k: _drawn(v) for k, v in self.ranges.items()})
            flip = fn.random.coin_flip(probability=self.flip)
            image = fn.crop_mirror_normalize(image, mean=MEAN, std=STD, mirror=flip)
            masks = [fn.resize(m, size=size, **region, **nearest, antialias=False) for m in masks]
            objects = [fn.bb_flip(boxes, ltrb=True, horizontal=flip) * self.size, labels]
            return image, *objects * self.boxes, *(fn.flip(m, horizontal=flip) for m in masks)

        return define

    def _window(self, boxes: Any, labels: Any) -> Any:
        options: dict[str, Any] = {
            "scaling": [self.scale[0] ** 0.5, 1.0],
            "aspect_ratio": [0.75, 1.33],
        }
        if self.crop == "iou":
            options = {"scaling": [0.3, 1.0], "aspect_ratio": [0.5, 2.0], "num_attempts": 50}
            options |= {"thresholds": [0.0, 0.1, 0.3, 0.5, 0.7, 0.9]}
            options |= {"all_boxes_above_threshold": False}
        else:
            options |= {"allow_no_crop": False, "bbox_prune_threshold": 0.0}
        if self.fixed:
            options = {"bbox_prune_threshold": 0.0}
        return fn.random_bbox_crop(
            boxes, labels, bbox_layout="xyXY", total_num_attempts=300, quiet=True, **options
        )


CLASSIFICATION = Recipe(224, rotate=False, colour=(), scale=(0.08, 1.0), boxes=False)


def _drawn(ends: tuple[float, float]) -> Any:
    return ends[0] if ends[0] == ends[1] else fn.random.uniform(range=list(ends))
