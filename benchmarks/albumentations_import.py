"""Measures how far each imported transform is from Albumentations, and prints the docs' table.

    python benchmarks/albumentations_import.py ANNOTATIONS [COUNT]

Both sides get the same decoded pixels and boxes, and ranges narrowed to one value. Where a
transform still draws a place or an order, the nearest of Albumentations' results counts.
"""

import sys
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import albumentations as A
import numpy as np

import dali_lab as dl
from dali_lab.importers import from_albumentations

HEIGHT, WIDTH = 240, 320


def both(value: float) -> tuple[float, float]:
    return value, value


class Case(NamedTuple):
    args: dict[str, Any]
    tries: int = 1
    """How many of Albumentations' draws it takes to see every outcome."""


CASES = {
    "HorizontalFlip": Case({}),
    "VerticalFlip": Case({}),
    "Transpose": Case({}),
    "RandomRotate90": Case({}, 40),
    "D4": Case({}, 80),
    "SquareSymmetry": Case({}, 80),
    "NoOp": Case({}),
    "Rotate": Case({"limit": both(20)}),
    "SafeRotate": Case({"limit": both(20)}),
    "Affine": Case({
        "scale": {"x": both(1.2), "y": both(0.9)}, "rotate": both(15), "fill": 114,
        "shear": {"x": both(8), "y": both(-4)}, "translate_percent": both(-0.06),
    }),
    "ShiftScaleRotate": Case(
        {"shift_limit": both(0.06), "scale_limit": both(0.1), "rotate_limit": both(-25)}
    ),
    "Resize": Case({"height": 150, "width": 400}),
    "LongestMaxSize": Case({"max_size": 201}),
    "SmallestMaxSize": Case({"max_size": 301}),
    "RandomScale": Case({"scale_limit": both(0.27)}),
    "Pad": Case({"padding": (1, 2, 3, 4), "fill": (10, 20, 30)}),
    "PadIfNeeded": Case({"min_height": 333, "min_width": 333, "fill": 114}),
    "Crop": Case({"x_min": 10, "y_min": 20, "x_max": 200, "y_max": 150}),
    "CenterCrop": Case({"height": 101, "width": 203}),
    "RandomCrop": Case({"height": HEIGHT - 2, "width": WIDTH - 1}, 60),
    "RandomResizedCrop": Case({"size": (200, 200), "scale": both(1), "ratio": both(4 / 3)}),
    "RandomSizedCrop": Case(
        {"min_max_height": both(HEIGHT), "size": (200, 200), "w2h_ratio": 1.33}, 30
    ),
    "BBoxSafeRandomCrop": Case({}, 40),
    "RandomSizedBBoxSafeCrop": Case({"height": 200, "width": 200}, 40),
    "RandomBrightnessContrast": Case(
        {"brightness_limit": both(-0.1), "contrast_limit": both(0.2)}
    ),
    "HueSaturationValue": Case(
        {"hue_shift_limit": both(10), "sat_shift_limit": both(15), "val_shift_limit": both(10)}
    ),
    "ColorJitter": Case(
        {"brightness": both(1), "contrast": both(0.8), "saturation": both(1.2), "hue": both(0.05)},
        100,
    ),
    "RGBShift": Case(
        {"r_shift_limit": both(15), "g_shift_limit": both(-10), "b_shift_limit": both(0.1)}
    ),
    "RandomGamma": Case({"gamma_limit": both(80)}),
    "ToGray": Case({}),
    "ToSepia": Case({}),
    "ChannelShuffle": Case({}, 60),
    "InvertImg": Case({}),
    "Solarize": Case({"threshold_range": both(0.6)}),
    "Posterize": Case({"num_bits": 3}),
    "CLAHE": Case({"clip_limit": both(2), "tile_grid_size": (8, 4)}),
    "Equalize": Case({}),
    "Blur": Case({"blur_limit": both(5)}),
    "GaussianBlur": Case({"sigma_limit": both(1.5)}),
    "MotionBlur": Case({
        "blur_limit": both(7), "angle_range": both(33), "direction_range": both(0.4),
        "allow_shifted": False,
    }),
    "Sharpen": Case({"alpha": both(0.3), "lightness": both(0.8)}),
    "GaussNoise": Case({"std_range": both(0), "mean_range": both(0.1)}),
    "ImageCompression": Case({"quality_range": both(50)}),
    "CoarseDropout": Case({
        "num_holes_range": both(1), "hole_height_range": both(HEIGHT - 1),
        "hole_width_range": both(WIDTH - 2), "fill": 7,
    }, 60),
    "TimeReverse": Case({}),
    "MedianBlur": Case({"blur_limit": both(5)}),
    "Defocus": Case({"radius": both(4), "alias_blur": both(0.4)}),
    "Downscale": Case({"scale_range": both(0.3)}),
    "Emboss": Case({"alpha": both(0.3), "strength": both(0.5)}),
    "UnsharpMask": Case({"blur_limit": both(5), "sigma_limit": both(2), "alpha": both(0.4)}, 20),
    "RingingOvershoot": Case({"blur_limit": both(9), "cutoff": both(1.1)}),
    "AdvancedBlur": Case({
        "blur_limit": both(5), "sigma_x_limit": both(0.9), "sigma_y_limit": both(0.4),
        "rotate_limit": both(30), "beta_limit": (0.99, 1.01), "noise_limit": both(1),
    }),
    "ZoomBlur": Case({"max_factor": both(1.1), "step_factor": both(0.01)}),
    "OpticalDistortion": Case({"distort_limit": both(0.2), "mode": "fisheye"}),
    "RandomToneCurve": Case({"scale": 0}),
    "ChannelDropout": Case({"fill": 9}, 30),
    "MultiplicativeNoise": Case({"multiplier": both(1.1)}),
    "AdditiveNoise": Case({"noise_params": {"ranges": [both(0.1), both(0), both(-0.05)]}}),
    "AutoContrast": Case({"method": "pil"}),
    "GridDropout": Case({"holes_number_xy": (4, 8), "random_offset": False, "shift_xy": (3, 5)}),
    "XYMasking": Case({"num_masks_x": both(1), "mask_x_length": both(WIDTH - 2)}, 40),
    "CropAndPad": Case({"px": (9, -20, -7, 12), "fill": 50}),
    "ToRGB": Case({}),
    "Normalize": Case({}),
    "ToFloat": Case({}),
}  # fmt: skip

# With this box, the crops that keep boxes whole have four outcomes.
_WIDE_BOX = [2, 2, WIDTH, HEIGHT]
_LEVELS_PER_UNIT = {"Normalize": 0.229 * 255, "ToFloat": 255.0}


class Difference(NamedTuple):
    status: str
    mean: float
    """In levels of 255, as are `p99` and `largest`."""
    p99: float
    largest: float
    boxes: float
    """The largest, in pixels."""


def measure(name: str, case: Case, records: Sequence[dict[str, Any]]) -> Difference:
    """The records are HEIGHT by WIDTH."""
    if "BBoxSafe" in name:
        records = [{**r, "boxes": np.vstack([r["boxes"], _WIDE_BOX])} for r in records]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        transform = getattr(A, name)(**case.args, p=1)
        theirs = A.Compose([transform], A.BboxParams("pascal_voc"), seed=0)
        ours = from_albumentations(theirs)
    batch = dl.Graph(ours(dl.read(dl.from_records(records)))).run(range(len(records)), device="cpu")
    pixels, boxes = [], [0.0]
    for record, image, found in zip(records, batch["image"], batch["boxes"], strict=True):
        results = [theirs(image=record["image"], bboxes=record["boxes"]) for _ in range(case.tries)]
        gaps = [
            (np.abs(each["image"].astype(np.float32) - image), np.reshape(each["bboxes"], (-1, 4)))
            for each in results
            if (each["image"].shape, each["image"].dtype) == (image.shape, image.dtype)
        ]
        gap, wanted = min(gaps, key=lambda each: each[0].mean())
        pixels.append(gap.ravel() * _LEVELS_PER_UNIT.get(name, 1))
        boxes.append(np.abs(found - wanted).max(initial=0))
    levels = np.concatenate(pixels)
    figures = levels.mean(), np.percentile(levels, 99), levels.max(), max(boxes)
    return Difference(ours.report[-1].status, *map(float, figures))


def main(annotations: str, count: str = "16") -> None:
    sample = dl.read(dl.open_dataset(annotations), fields=["image", "boxes"])
    batch = dl.Graph(dl.transforms.Resize((HEIGHT, WIDTH))(sample)).run(range(int(count)))
    records = [
        {"image": image, "boxes": boxes}
        for image, boxes in zip(batch["image"], batch["boxes"], strict=True)
    ]
    print("| Transform | Status | Mean | 99th percentile | Largest | Boxes, px |")
    print("|---|---|--:|--:|--:|--:|")
    for name, case in CASES.items():
        status, mean, p99, largest, boxes = measure(name, case, records)
        print(f"| `{name}` | {status} | {mean:.2f} | {p99:.0f} | {largest:.0f} | {boxes:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
