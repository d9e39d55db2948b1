"""Imported transforms against Albumentations 2.0.8, at fixed parameters and in distribution."""

import random
import warnings

import albumentations as A
import numpy as np
import pytest

import dali_lab as dl
from benchmarks.albumentations_import import CASES, HEIGHT, WIDTH, Case, both, measure
from dali_lab import transforms as T
from dali_lab.importers import from_albumentations
from dali_lab.importers.recipes.base import TRANSLATIONS
from tests.helpers import assert_same_batch, flat, gpu_form, read_all, run
from tests.importers.pictures import scene

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BOXES = np.array([[30, 40, 130, 120], [150, 60, 300, 200]], np.float32)
RECORDS = [{"image": scene(HEIGHT, WIDTH, seed), "boxes": BOXES} for seed in range(2)]
MEAN_GAP = {"exact": 1.0, "approximate": 4.0}
with warnings.catch_warnings(action="ignore"):
    RANDOM = [
        A.Rotate(limit=(5, 40), p=0.7),
        A.Affine(scale=(0.8, 2), shear=(0, 15), translate_percent=(0, 0.2), balanced_scale=True),
        A.ShiftScaleRotate(scale_limit=(0, 0.5), shift_limit_x=(0, 0.2)),
        A.RandomScale((0, 0.5)),
        A.LongestMaxSize([20, 30, 60]),
        A.RandomSizedCrop((20, 40), (24, 24), w2h_ratio=1.2),
        A.PadIfNeeded(90, 90, position="random"),
        A.BBoxSafeRandomCrop(),
        A.RandomResizedCrop((24, 24)),
        A.Erasing(scale=(0.02, 0.15), ratio=(0.5, 2)),
        A.RandomBrightnessContrast(),
        A.HueSaturationValue(),
        A.HueSaturationValue(40, 0, 0),
        A.ColorJitter(),
        A.RGBShift(),
        A.RandomGamma(),
        A.GaussNoise(),
        A.Blur(),
        A.GaussianBlur(),
        A.Sharpen(),
        A.Posterize((1, 4)),
        A.Solarize((0.2, 0.9)),
        A.CoarseDropout((1, 3), (0.2, 0.3), (0.2, 0.4)),
        A.Perspective(),
        A.RandomCropFromBorders(0.3, 0.2, 0.1, 0.3),
        A.TimeMasking(20),
        A.FrequencyMasking(20),
        A.GridDropout(),
        A.GridDropout(0.3, unit_size_range=(4, 12)),
        A.ISONoise((0.5, 1), (0.5, 1)),
        A.SaltAndPepper(),
        A.PixelDropout(0.1),
        A.ShotNoise(),
        A.RandomShadow(),
        A.RandomFog(alpha_coef=0.3),
        A.RandomRain(drop_color=(200, 100, 50)),
        A.MotionBlur(),
        A.MedianBlur(),
        A.Defocus(),
        A.RandomToneCurve(per_channel=True),
        A.MultiplicativeNoise(per_channel=True),
        A.CropAndPad(percent=(-0.2, 0.2)),
        A.AdditiveNoise("gaussian", "shared"),
        A.CLAHE(),
        A.AdvancedBlur(),
        A.ZoomBlur(),
    ]


def assert_near(name, case):
    found = measure(name, case, RECORDS)
    assert found.mean <= MEAN_GAP[found.status]
    # Albumentations finds these boxes in whole pixels.
    is_exact = found.status == "exact" and name not in {"GridDropout", "OpticalDistortion"}
    assert found.boxes <= (0.01 if is_exact else 1.5)
    assert found.status != "exact" or found.p99 <= 4
    return found.status


@pytest.mark.parametrize("name", CASES)
def test_fixed_parameters_give_the_same_pixels_and_boxes(name):
    assert_near(name, CASES[name])


def test_every_translation_is_measured():
    """Those without a fixed form have their spread measured. The rest have tests of their own."""
    spread = {type(each).__name__ for each in RANDOM}
    others = {"ToTensorV2", "ElasticTransform", "GridDistortion", "FromFloat"}
    assert set(TRANSLATIONS) - set(CASES) - spread == others | {"CropNonEmptyMaskIfExists"}
    assert len(TRANSLATIONS) >= 80


@pytest.mark.parametrize(
    "transform",
    [
        A.ElasticTransform(alpha=300, sigma=12, p=1),
        A.ElasticTransform(alpha=200, sigma=20, noise_distribution="uniform", p=1),
        A.GridDistortion(p=1),
    ],
)
def test_distortions_shift_pixels_about_as_far(transform):
    places = np.dstack([*np.mgrid[:HEIGHT, :WIDTH], np.zeros((HEIGHT, WIDTH))]).astype(np.float32)
    recipe = A.Compose([transform], seed=0)
    theirs = [recipe(image=places)["image"] for _ in range(32)]
    ours = run(from_albumentations(recipe), [{"image": places}] * 32)["image"]
    shifts = [np.std((np.array(each) - places)[:, 30:-30, 30:-30, :2]) for each in (ours, theirs)]
    assert shifts[0] == pytest.approx(shifts[1], rel=0.3)


def test_an_elastic_warp_that_would_fold_the_image_is_not_translated():
    with pytest.raises(dl.GraphError, match="strong enough to fold"):
        dl.from_albumentations(A.Compose([A.ElasticTransform(alpha=1200, sigma=12)]))


def test_floats_become_bytes_again():
    recipe = from_albumentations(A.Compose([A.ToFloat(), A.FromFloat(), A.InvertImg(p=1)]))
    np.testing.assert_array_equal(run(recipe, RECORDS)["image"][0], 255 - RECORDS[0]["image"])


@pytest.mark.parametrize(
    ("name", "args", "status"),
    [
        ("Rotate", {"limit": both(-35), "rotate_method": "ellipse", "fill": (9, 99, 199)}, "exact"),
        ("Rotate", {"limit": both(10), "interpolation": 2}, "approximate"),
        ("Affine", {"translate_px": {"x": both(9), "y": both(-20)}}, "exact"),
        ("Affine", {"scale": both(1.37), "keep_ratio": True, "interpolation": 0}, "exact"),
        ("Affine", {"scale": both(0.5)}, "exact"),
        ("Affine", {"scale": both(0.5), "shear": both(3)}, "approximate"),
        ("OpticalDistortion", {"distort_limit": both(-0.05)}, "approximate"),
        ("CropAndPad", {"percent": -0.1, "keep_size": False}, "exact"),
        ("Resize", {"height": 60, "width": 80, "interpolation": 3}, "approximate"),
        ("Resize", {"height": 300, "width": 333, "interpolation": 2}, "approximate"),
        ("LongestMaxSize", {"max_size_hw": (100, None)}, "exact"),
        ("LongestMaxSize", {"max_size_hw": (100, 100)}, "exact"),
        ("SmallestMaxSize", {"max_size_hw": (100, 100)}, "exact"),
        ("Pad", {"padding": (3, 8)}, "exact"),
        ("PadIfNeeded", {"min_height": 250, "min_width": 330, "position": "top_right"}, "exact"),
        (
            "PadIfNeeded",
            {
                "min_height": None,
                "min_width": None,
                "pad_height_divisor": 100,
                "pad_width_divisor": 32,
            },
            "exact",
        ),
        ("CenterCrop", {"height": 251, "width": 99, "pad_if_needed": True, "fill": 9}, "exact"),
        (
            "Crop",
            {"x_min": 50, "y_min": 9, "x_max": 351, "y_max": 200, "pad_if_needed": True},
            "exact",
        ),
        (
            "RandomBrightnessContrast",
            {"brightness_limit": both(0.3), "contrast_limit": 0, "brightness_by_max": False},
            "exact",
        ),
        (
            "HueSaturationValue",
            {"hue_shift_limit": both(-70), "sat_shift_limit": both(-40), "val_shift_limit": 0},
            "exact",
        ),
        (
            "ColorJitter",
            {"brightness": 0, "contrast": both(1.5), "saturation": 0, "hue": 0},
            "exact",
        ),
        (
            "ColorJitter",
            {"brightness": 0, "contrast": 0, "saturation": both(0.4), "hue": 0},
            "exact",
        ),
        (
            "ColorJitter",
            {"brightness": 0, "contrast": 0, "saturation": 0, "hue": both(-0.3)},
            "exact",
        ),
        ("GaussianBlur", {"blur_limit": both(5), "sigma_limit": both(3)}, "exact"),
        ("Normalize", {"mean": 0.5, "std": 0.25, "max_pixel_value": 200}, "exact"),
    ],
)
def test_other_arguments(name, args, status):
    assert assert_near(name, Case(args)) == status


def statistics(images, boxes):
    """Some numbers for each result, which every transform below changes at random."""
    return np.array(
        [
            [
                *image.shape[:2],
                *image.mean((0, 1)),
                image.std(),
                np.abs(np.diff(image * 1.0, axis=1)).mean(),
                *(rows[0] if len(rows) else [0] * 4),
            ]
            for image, rows in zip(images, boxes, strict=True)
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "transform",
    RANDOM,
    ids=lambda transform: type(transform).__name__,
)
def test_ranges_give_the_same_spread(transform):
    count, record = 300, {"image": scene(40, 56), "boxes": np.float32([[12, 9, 40, 30]])}
    if isinstance(
        transform, A.Erasing | A.CoarseDropout | A.GridDropout | A.XYMasking
    ):  # Tested apart.
        record["boxes"] = np.zeros((0, 4), np.float32)
    recipe = A.Compose([transform], A.BboxParams("pascal_voc"))
    recipe.set_random_state(np.random.default_rng(0), random.Random(0))
    results = [recipe(image=record["image"], bboxes=record["boxes"]) for _ in range(count)]
    theirs = statistics([r["image"] for r in results], [r["bboxes"] for r in results])
    batch = run(from_albumentations(recipe), [record] * count)
    ours = statistics(batch["image"], batch["boxes"])
    # Four standard errors of a difference, and one level for rounding.
    np.testing.assert_array_less(abs(ours.mean(0) - theirs.mean(0)), theirs.std(0) / 3 + 1)
    np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.25, atol=0.3)


def test_all_of_them_verify_save_and_return_as_code(tmp_path):
    needs = {
        name: {
            k: v
            for k, v in case.args.items()
            if k in {"height", "width", "size", "max_size", "min_max_height", "px"}
        }
        for name, case in CASES.items()
    }
    del needs["Normalize"], needs["ToFloat"], needs["XYMasking"]
    steps = [getattr(A, name)(**args, p=1) for name, args in needs.items()]
    compose = from_albumentations(A.Compose([*steps, A.Normalize()]))
    sample = dl.read(dl.demo_dataset())
    graph = dl.Graph(compose(sample))
    for step in compose._args["transforms"]:
        assert ("output image", "gpu") in gpu_form(dl.Graph(step(sample)))
    namespace = {}
    exec(graph.to_code(), namespace)
    assert namespace["graph"] == graph
    compose.save(tmp_path / "recipe.yaml")
    assert dl.Graph(T.Compose.load(tmp_path / "recipe.yaml")(sample)) == graph


def test_a_safe_crop_leaves_an_image_without_boxes_whole():
    records = [{"image": scene(30, 40), "boxes": np.zeros((0, 4))}] * 2
    batch = run(from_albumentations(A.BBoxSafeRandomCrop()), records)
    np.testing.assert_array_equal(batch["image"], [scene(30, 40)] * 2)


def test_extra_images_get_the_same_draws():
    recipe = from_albumentations(A.Compose([A.RandomGamma(p=1), A.RGBShift(p=1)]))
    sample = read_all([{"image": flat(8, 8, 99)}] * 4)
    batch = dl.Graph(recipe(sample.replace(image_right=sample.image))).run()
    assert_same_batch({"image": batch["image"]}, {"image": batch["image_right"]})
    assert len({image.tobytes() for image in batch["image"]}) == 4
