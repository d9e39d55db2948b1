"""Pixels that depend on nothing but the transform: not on a branch, a size or a type."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.geometry.matrices import inverse_of
from dali_lab.runtime.plan.tensors import as_tensor
from tests.fixtures import results
from tests.helpers import flat, noise, read_all, run
from tests.transforms.test_grid import CONTROL, NEEDS_MOSAIC, make

PHOTO = noise(480, 640)
ALMOST_ALWAYS = 0.999999


@pytest.mark.parametrize(
    ("values", "keys"),
    [
        (PHOTO, np.s_[::2, ::-1, 7:400:3, 400:7:-5, 5:5:2, (None, slice(None, None, -2), 3)]),
        (PHOTO, [np.s_[::2, ::-3], np.s_[:, :, ::-1], np.s_[10, ::-1], np.s_[1::2, None, 5:9]]),
        (PHOTO.transpose(2, 0, 1), [np.s_[::-1], np.s_[:, ::2], np.s_[:, ::-1, ::2]]),
        (PHOTO.ravel() / np.float32(3), np.s_[::2, ::-1, -5::-7]),
        (PHOTO.reshape(2, -1).astype(np.int64), [np.s_[::-1], np.s_[:, ::3], np.s_[1, ::-2]]),
        (np.zeros((0, 4), np.float32), [np.s_[::2], np.s_[:, ::-1]]),
    ],
)
def test_every_slice_of_a_large_wire_is_numpys(values, keys):
    wire = read_all([{"image": flat(2, 2), "values": values}]).values
    batch = dl.Graph(**{f"x{n}": wire[key] for n, key in enumerate(keys)}).run(device="cpu")
    for n, key in enumerate(keys):
        assert_array_equal(batch[f"x{n}"][0], values[key], err_msg=str(key), strict=True)


def test_a_slice_with_a_step_is_still_an_image_and_takes_wires():
    sample = read_all([{"image": PHOTO, "step": np.int32(-2)}])
    halved = sample.image[:: sample.step]
    found = dl.Graph(x=dl.fn.flip(halved), bgr=halved[:, :, ::-1]).run(device="cpu")
    assert_array_equal(found["x"][0], PHOTO[::-2, ::-1])
    assert_array_equal(found["bgr"][0], PHOTO[::-2, :, ::-1])


def branches(step):
    """Forms in which each sample takes the step that `step(**options)` makes."""
    other = T.Hsv(hue=30, name="other")
    yield step(p=ALMOST_ALWAYS)
    yield T.OneOf([step(), other], [1, 1e-9])
    yield T.When(lambda s: dl.fn.copy(s.index) >= 0, step())


STEPS = {
    **{
        name: partial(make, name, p=1)
        for name in sorted(set(T.__all__) - CONTROL - NEEDS_MOSAIC)
        if "p" in [param.name for param in spec_of(f"T.{name}").params]
        and not spec_of(f"T.{name}").gpu_only
    },
    **{f"{name}, drawn": step for name, step in results.GEOMETRY.items()},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", STEPS)
def test_a_sample_that_takes_a_branch_gets_the_pixels_that_it_gets_without_one(name):
    objects = {"boxes": [(5, 5, 20, 20)], "labels": [1]}
    if name == "Rectify":
        objects["quads"] = [[(5, 5), (20, 6), (20, 20), (6, 19)]]
    if name in ("CopyPaste", "CropNonEmptyMask"):
        objects["masks"] = np.pad(np.ones((1, 15, 15), np.uint8), [(0, 0), (5, 10), (5, 20)])
    sample = read_all([{"image": noise(30, 40, n), **objects} for n in range(3)])
    step = partial(STEPS[name], name="step")
    keeps_type = step()(sample)._type == sample._type
    # A transform that changes the sample's type has to be on both sides.
    both_sides = T.When(lambda s: s.index >= 0, step(), step(name="other"))
    for after in ([], [T.RandomResizedCrop(50)]) if keeps_type and "drawn" in name else ([],):
        expected = dl.Graph(T.Compose([step(), *after])(sample)).run(device="cpu")["image"]
        for branch in branches(step) if keeps_type else [both_sides]:
            found = dl.Graph(T.Compose([branch, *after])(sample)).run(device="cpu")["image"]
            for one, other in zip(found, expected, strict=True):
                # DALI's float32 sines differ from the plan's in the last bit.
                assert_allclose(one.astype(int), other, atol=1)


def test_a_sample_that_skips_a_rotation_keeps_its_edges_when_enlarged():
    steps = [T.Rotate(10, p=1e-9), T.Resize(64)]
    assert (run(steps, [{"image": flat(8, 8)}])["image"][0] == 200).all()


@pytest.mark.parametrize("name", ["Hsv", "Hue", "Saturation", "ColorTwist"])
def test_a_turn_of_colour_is_the_same_for_floats_from_0_to_1(name):
    arguments = {"hue": 20, "saturation": 0.5}
    own = {param.name for param in spec_of(f"T.{name}").params} & set(arguments)
    step, image = getattr(T, name)(**{key: arguments[key] for key in own}), noise(9, 9) // 2 + 64
    floats = run(step, [{"image": image / np.float32(255)}])["image"][0]
    assert floats.dtype == np.float32
    assert_allclose(floats * 255, run(step, [{"image": image}])["image"][0], atol=1.5)


def test_the_inverse_that_a_gpu_warps_by_is_numpys():
    matrix = np.float32([[0.9, 0.2, 31], [-0.1, -1.1, 400], [2e-4, -1e-4, 1]])
    found = inverse_of(as_tensor(matrix)).example[..., 0]
    assert_allclose(found, np.linalg.inv(matrix), rtol=1e-4)


ON_LEVELS = [
    T.Contrast(contrast=0.6),
    T.Contrast(contrast=0.6, contrast_center=100),
    T.Brightness(brightness=0.9, brightness_shift=0.1),
    T.BrightnessContrast(contrast=1.2, brightness_shift=-0.1, contrast_center=90),
    T.ColorTwist(contrast=0.7, hue=10),
    T.Hsv(hue=10, value=0.9),
]


@pytest.mark.parametrize("dtype", ["FLOAT", "FLOAT16", "INT16", "UINT16"])
def test_an_image_that_was_cast_changes_as_its_bytes_do(dtype):
    sample = read_all([{"image": noise(9, 9) // 2 + 64}])
    cast = T.Cast(dtype=dtype)(sample)
    expected, found = (
        dl.Graph(**{f"step_{n}": step(each).image for n, step in enumerate(ON_LEVELS)}).run()
        for each in (sample, cast)
    )
    for name in expected:
        assert found[name][0].dtype == np.dtype("float32" if dtype == "FLOAT" else dtype.lower())
        assert_allclose(found[name][0], expected[name][0], atol=1.5, err_msg=name)


def test_salt_is_white_in_an_image_that_was_cast():
    steps = [T.Resize(20, dtype="FLOAT"), T.SaltAndPepperNoise(prob=0.5)]
    levels = np.unique(run(steps, [{"image": flat(20, 20)}])["image"][0].round())
    assert levels.tolist() == [0, 200, 255]


def test_floats_that_are_not_from_0_to_1_are_refused_by_name():
    step, image = T.Contrast(contrast=0.5), flat(4, 4).astype("f4")
    assert_allclose(run(step, [{"image": image / 250}])["image"][0], 0.65)
    with pytest.raises(dl.RunError, match=r"contrast: sample 0.* takes floats from 0 to 1"):
        run(step, [{"image": image}])


@pytest.mark.parametrize("step", [T.Equalize(), T.JpegCompressionDistortion(quality=50)])
def test_a_transform_of_bytes_refuses_floats_by_name(step):
    with pytest.raises(dl.GraphError, match="takes uint8 images, but image is float32"):
        step(read_all([{"image": np.zeros((4, 4, 3), "f4")}]))
