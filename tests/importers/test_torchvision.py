"""Imported recipes against torchvision and timm, pixel by pixel or in distribution."""

import random
import warnings

import numpy as np
import pytest
import torch
from PIL import Image
from timm.data import create_transform
from torchvision import models, tv_tensors
from torchvision import transforms as v1
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms import v2

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import gpu_form, read_all, run, run_one
from tests.importers.pictures import scene

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IMAGES = [scene(75, 101), scene(90, 61, 1), scene(66, 67, 2)]
LINEAR = {"interpolation": Mode.BILINEAR}


def as_levels(result, step):
    """In levels of 255 or so, and with the channels last."""
    array = np.asarray(result)
    array = array.transpose(1, 2, 0) if torch.is_tensor(step) else array
    factor = 1 if array.dtype == np.uint8 else 255 if array.min() >= 0 else 58
    return np.atleast_3d(array.astype(float) * factor)


def assert_same_pixels(recipe, mean_gap=1.0):
    found = run(dl.from_torchvision(recipe), [{"image": each} for each in IMAGES])["image"]
    for result, image in zip(found, IMAGES, strict=True):
        right = recipe(Image.fromarray(image))
        assert result.dtype == np.asarray(right).dtype
        ours, theirs = as_levels(result, right), as_levels(right, right)
        assert ours.shape == theirs.shape
        assert np.abs(ours - theirs).mean() <= mean_gap


FIXED = [
    lambda t: t.Resize(50),
    lambda t: t.Resize(120, max_size=130),
    lambda t: t.Resize((40, 90), Mode.BICUBIC),
    lambda t: t.CenterCrop((40, 44)),
    lambda t: t.CenterCrop(80),
    lambda t: t.Pad((1, 2, 3, 4), fill=(9, 99, 199)),
    lambda t: t.Pad((5, 9), padding_mode="reflect"),
    lambda t: t.Pad(7, padding_mode="symmetric"),
    lambda t: t.Compose([t.CenterCrop(40), t.RandomCrop((46, 44), (1, 2, 3, 4), fill=50)]),
    lambda t: t.RandomHorizontalFlip(1),
    lambda t: t.RandomRotation((20, 20), fill=99),
    lambda t: t.RandomAffine((20, 20), scale=(1.4, 1.4), shear=(9, 9, -15, -15)),
    lambda t: t.ColorJitter(contrast=(1.4, 1.4)),
    lambda t: t.ColorJitter(saturation=(0.3, 0.3)),
    lambda t: t.Grayscale(),
    lambda t: t.RandomGrayscale(1),
    lambda t: t.GaussianBlur((3, 9), (2, 2)),
    lambda t: t.RandomSolarize(100, 1),
    lambda t: t.RandomInvert(1),
    lambda t: t.RandomPosterize(3, 1),
    lambda t: t.RandomAdjustSharpness(3, 1),
    lambda t: t.RandomAutocontrast(1),
    lambda t: t.PILToTensor(),
    lambda t: t.Compose([t.ToTensor(), t.Pad(3, fill=0.5), t.RandomSolarize(0.7, 1)]),
    lambda t: t.Compose([t.ToTensor(), t.Normalize(MEAN, STD), t.Resize(40), t.CenterCrop(32)]),
    lambda t: t.Compose([t.PILToTensor(), t.ConvertImageDtype(torch.float16)]),
]


@pytest.mark.parametrize("version", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("number", range(len(FIXED)))
def test_fixed_parameters_give_the_same_pixels(number, version):
    assert_same_pixels(FIXED[number](version))


@pytest.mark.parametrize(
    "make",
    [
        models.ResNet50_Weights.IMAGENET1K_V2.transforms,
        models.segmentation.FCN_ResNet50_Weights.DEFAULT.transforms,
        models.detection.SSD300_VGG16_Weights.DEFAULT.transforms,
        lambda: create_transform(48, interpolation="bicubic"),
        lambda: create_transform(48, crop_mode="border"),
        lambda: create_transform(48, crop_mode="squash", use_prefetcher=True),
    ],
)
def test_recipes_for_validation(make):
    assert_same_pixels(make())


class ClassificationPresetTrain:
    """The steps of the class of this name in torchvision's references."""

    def __init__(self, t, policy=None):
        policies = [policy(**LINEAR)] if policy else []
        to_floats = [t.PILToTensor(), t.ConvertImageDtype(torch.float), t.Normalize(MEAN, STD)]
        crop = [t.RandomResizedCrop(32), t.RandomHorizontalFlip()]
        self.transforms = t.Compose([*crop, *policies, *to_floats, t.RandomErasing(0.25)])

    def __call__(self, image):
        return self.transforms(image)


def statistics(images):
    rows = [
        [*x.mean((0, 1)), x.std(), np.abs(np.diff(x, axis=1)).mean(), *x.shape[:2]] for x in images
    ]
    return np.array(rows)


SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    "make",
    [
        lambda: ClassificationPresetTrain(v1),
        lambda: ClassificationPresetTrain(v2, v2.TrivialAugmentWide),
        lambda: create_transform(
            32, True, auto_augment="rand-m9-mstd0.5-inc1", re_prob=0.5, re_mode="pixel"
        ),
        pytest.param(lambda: ClassificationPresetTrain(v1, v1.RandAugment), marks=SLOW),
        pytest.param(lambda: ClassificationPresetTrain(v2, v2.AutoAugment), marks=SLOW),
        pytest.param(lambda: ClassificationPresetTrain(v1, v1.AugMix), marks=SLOW),
        pytest.param(lambda: create_transform(32, True, auto_augment="original"), marks=SLOW),
        lambda: create_transform(32, True, interpolation="random", gaussian_blur_prob=0.5),
        lambda: v2.RandomChoice([v2.RandomResize(20, 60), v2.ScaleJitter((40, 40))], [1, 3]),
        lambda: v2.Compose([v2.RandomPhotometricDistort(), v2.RandomZoomOut(99)]),
        lambda: v2.RandomApply([v2.RandomCrop(90, pad_if_needed=True), v2.RandomPerspective(p=1)]),
    ],
)
def test_ranges_give_the_same_spread(make):
    recipe, count = make(), 600
    torch.manual_seed(0), random.seed(0), np.random.seed(0)  # noqa: NPY002 (timm draws from it)
    results = [recipe(Image.fromarray(IMAGES[0])) for _ in range(count)]
    graph = dl.Graph(dl.from_torchvision(recipe)(read_all([{"image": IMAGES[0]}] * 100)))
    loader = graph.loader(100, device="cpu", framework="numpy")
    found = [image for _ in range(count // 100) for batch in loader for image in batch["image"]]
    is_tensor = torch.is_tensor(results[0])
    ours, theirs = (
        statistics(
            [
                np.moveaxis(np.asarray(x), 0, 2) * 58.0 if is_tensor else np.array(x, float)
                for x in own
            ]
        )
        for own in (found, results)
    )
    np.testing.assert_array_less(abs(ours.mean(0) - theirs.mean(0)), theirs.std(0) / 4 + 1)
    np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.25, atol=0.3)
    assert ("output image", "gpu") in gpu_form(graph)


def test_boxes_and_masks_follow_a_detection_recipe():
    fill = {tv_tensors.Image: (1, 2, 3), tv_tensors.Mask: 255}
    recipe = v2.Compose([
        v2.ToImage(), v2.RandomShortestSize(150), v2.Pad(9, fill), v2.RandomHorizontalFlip(1),
        v2.CenterCrop((168, 100)), v2.SanitizeBoundingBoxes(labels_getter=None),
        v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, scale=True),
        v2.ConvertBoundingBoxFormat("XYWH"), v2.ToPureTensor(),
    ])  # fmt: skip
    boxes, mask = np.float32([[1, 1, 9, 9], [30, 20, 60, 70]]), IMAGES[0][..., 0] // 128
    given = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(75, 101))
    _, moved, labels = recipe(Image.fromarray(IMAGES[0]), given, tv_tensors.Mask(mask))
    found = run_one(dl.from_torchvision(recipe), image=IMAGES[0], boxes=boxes, mask=mask)
    np.testing.assert_allclose(found["boxes"], moved, atol=0.01)
    assert (found["mask"] != labels.numpy()).mean() < 0.03


def test_what_has_no_translation_is_listed_or_skipped():
    class RandomHorizontalFlip(v2.RandomHorizontalFlip):
        """A class of the user's may do anything."""

    steps = [v2.FiveCrop(9), RandomHorizontalFlip(), v2.ToTensor(), v2.Normalize(MEAN, STD)]
    recipe = v2.Compose([*steps, v2.ColorJitter(0.5), lambda image: image])
    with pytest.raises(
        dl.GraphError, match=r"(?s)FiveCrop.*\.RandomHoriz.*follows Normalize.*func"
    ):
        dl.from_torchvision(recipe)
    skipping = dl.from_torchvision(recipe, unsupported="skip")
    assert skipping == T.Compose([T.CropMirrorNormalize(mean=MEAN, std=STD, white=1)])


def test_a_preset_is_one_node_for_each_step_and_saves(tmp_path):
    with warnings.catch_warnings(action="error"):
        compose = dl.from_torchvision(ClassificationPresetTrain(v2))
    names = [type(step).__name__ for step in compose._args["transforms"]]
    assert names == ["RandomResizedCrop", "Flip", "CropMirrorNormalize", "RandomErasing"]
    compose.save(tmp_path / "recipe.yaml")
    assert T.Compose.load(tmp_path / "recipe.yaml") == compose
