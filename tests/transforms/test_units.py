"""Constants that are pixel levels meet images in the same units."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import flat, gpu_form, read_all, run_one

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
GREYS = {
    "uint8": flat(32, 64, 128),
    "uint16": np.full((32, 64, 3), 128 * 257, np.uint16),
    "float": np.full((32, 64, 3), 128 / 255, np.float32),
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The same grey image with a box, at each depth."""
    folder = tmp_path_factory.mktemp("deep")
    cv2.imwrite(str(folder / "a.png"), GREYS["uint16"])
    found = {kind: read_all([{"image": image}]) for kind, image in GREYS.items()}
    found["uint16"] = dl.read(dl.open_dataset(folder, pixels="native"), ["image"])
    return {kind: x.replace(boxes=np.float32([[8, 8, 40, 24]])) for kind, x in found.items()}


def image_of(step, sample):
    return dl.Graph(step(sample)).run([0], device="cpu")["image"][0]


@pytest.mark.parametrize(
    ("kind", "steps", "message"),
    [
        ("uint8", [T.Normalize(MEAN, STD)], "Multiply them by 255, or pass white=1"),
        ("uint8", [T.CropMirrorNormalize(mean=MEAN)], "between 0 and 1"),
        ("uint8", [T.Cast(dtype="FLOAT"), T.Flip(), T.Normalize(0.5, 0.5)], "between 0 and 1"),
        ("uint8", [T.ToTensor(), T.Normalize(123, 58)], "mean reaches 123.*from 0 to 1"),
        ("uint8", [T.Normalize(0, 255), T.Normalize(0, 255)], "std reaches 255"),
        ("uint8", [T.Normalize(123, 58), T.Normalize(123, 58)], "normalised already"),
        ("uint8", [lambda s: s.replace(image=s.image / 255), T.Normalize(123, 58)], "0 to 1"),
        ("uint8", [T.Normalize(0, 255), T.Pad(4, fill_value=114)], "fill_value reaches 114"),
        ("uint8", [T.Pad(4, fill_value=0.5)], "between 0 and 1"),
        ("uint8", [T.ToTensor(), T.GaussianNoise(stddev=(0, 20))], "stddev reaches 20"),
        ("uint8", [T.GaussianNoise(stddev=0.1)], "between 0 and 1"),
        ("uint8", [T.ToTensor(), T.Cast(dtype="UINT8")], "uint8 would lose"),
        ("uint8", [T.Brightness(brightness_shift=20)], "share of white"),
        ("uint16", [T.Normalize(123, 58)], "8-bit.*white=255"),
        ("uint16", [T.Letterbox(64, fill_value=114)], "8-bit"),
        ("uint16", [T.Cast(dtype="UINT8")], "uint8 would lose"),
    ],
)
def test_levels_in_other_units_are_refused(kind, steps, message, samples):
    with pytest.raises(dl.GraphError, match=message):
        T.Compose(steps)(samples[kind])


def test_floats_of_unknown_white_are_checked_as_they_run():
    unit, wide = GREYS["float"], GREYS["float"] * 255
    for image, step in ((unit, T.Normalize(0.2, 0.4)), (wide, T.Normalize(51, 102))):
        assert_allclose(run_one(step, image=image)["image"], 77 / 102, atol=1e-4)
    for image, step in ((wide, T.Normalize(0.2, 0.4)), (unit, T.Normalize(51, 102))):
        with pytest.raises(dl.RunError, match="by 255"):
            run_one(step, image=image)


@pytest.mark.parametrize("kind", GREYS)
def test_white_scales_levels_to_the_images_own(kind, samples):
    steps = [T.Pad(1, fill_value=0.2, white=1), T.Normalize(MEAN, STD, white=1)]
    image = image_of(T.Compose(steps), samples[kind])
    assert_allclose(image[0, :2], (np.array([[0.2], [128 / 255]]) - MEAN) / STD, atol=1e-3)
    gpu_form(dl.Graph(T.Compose(steps)(samples[kind])))


def test_to_tensor_scales_each_image_by_its_own_white():
    result = run_one(
        T.ToTensor(), **{f"image_{k}": x for k, x in GREYS.items()}, image=flat(4, 4, 128)
    )
    cast = run_one([T.Cast(dtype="FLOAT"), T.ToTensor()], image=GREYS["uint8"])
    for image in [cast["image"], *(x for name, x in result.items() if name != "index")]:
        assert_allclose(image, 128 / 255, atol=1e-5)


@pytest.mark.parametrize("name", dl.recipes.__all__)
@pytest.mark.parametrize("train", [False, True])
def test_a_recipe_gives_the_same_for_every_depth(name, train, samples):
    recipe = getattr(dl.recipes, name)(64, train=train)
    expected, *others = (image_of(recipe, sample) for sample in samples.values())
    for image in others:
        assert_allclose(image, expected, atol=0.02)


def test_imported_steps_suit_16_bits(samples):
    A = pytest.importorskip("albumentations")  # noqa: N806
    steps = [
        A.RandomBrightnessContrast((0.2, 0.2), (0, 0), brightness_by_max=False, p=1),
        A.Pad(2, fill=114),
        A.Normalize(),
    ]
    expected = A.Compose(steps)(image=GREYS["uint8"])["image"]
    found = image_of(dl.from_albumentations(A.Compose(steps)), samples["uint16"])
    assert_allclose(found, expected, atol=0.02)
