"""HSV against Matplotlib's conversion, and the transforms that torchvision defines by hand."""

import numpy as np
import pytest
from matplotlib.colors import hsv_to_rgb, rgb_to_hsv

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import flat, noise, read_all, run_one


def picture(side):
    """With greys, pure colours and ties between channels."""
    image = noise(side, side)
    image[: side // 3] = image[: side // 3] // 128 * 255
    image[-2:] = image[-2:, :, :1]
    return image


def shifted(image, hue, saturation, value):
    hsv = rgb_to_hsv(image / 255) * [1, saturation, value] + [hue / 360, 0, 0]
    return hsv_to_rgb(np.dstack([hsv[..., 0] % 1, hsv[..., 1:].clip(0, 1)])) * 255


@pytest.mark.parametrize(
    "factors", [(0, 1, 1), (5, 1.7, 1.4), (-59, 0.3, 0.6), (100, 0, 1), (180, 9, 0), (-500, 2, 3)]
)
@pytest.mark.parametrize("side", [30, 400], ids=["in DALI", "in NumPy"])
def test_hsv_is_true_hsv(factors, side):
    image, steps = picture(side), [T.Resize(side), T.HueSaturationValue(*factors)]
    expected = shifted(image, *factors)
    result = run_one(steps, image=image)["image"]
    assert result.dtype == np.uint8
    np.testing.assert_allclose(result, expected, atol=1)
    tensor = run_one([*steps, T.ToTensor()], image=image)["image"]
    np.testing.assert_allclose(tensor.transpose(1, 2, 0) * 255, expected, atol=1)


def test_hsv_takes_floats():
    image, step = picture(30), T.HueSaturationValue(40, 1.3, 1.2)
    expected = shifted(image, 40, 1.3, 1.2)
    result = run_one(step, image=np.float32(image / 255))["image"]
    np.testing.assert_allclose(result * 255, expected, atol=0.01)
    result = run_one([T.Cast(dtype="FLOAT"), step], image=image)["image"]
    np.testing.assert_allclose(result, expected, atol=0.01)


def test_photometric_distort_applies_its_factors_in_order():
    image = picture(30)
    graph = dl.Graph(T.PhotometricDistort(p=0.7)(read_all([{"image": image}] * 200)))
    found = graph.inspect("photometric_distort", range(200))

    def blend(levels, base, factor):
        return (levels * factor + base * (1 - factor)).clip(0, 255)

    luma = [0.2989, 0.587, 0.114]
    for factors, order, result in zip(
        found.args["factors"], found.args["order"], found.outputs["image"], strict=True
    ):
        levels = blend(image, 0, factors[0])
        levels = blend(levels, (levels @ luma).mean(), factors[1])
        levels = shifted(
            blend(levels, (levels @ luma)[..., None], factors[2]), factors[3] * 360, 1, 1
        )
        levels = blend(levels, (levels @ luma).mean(), factors[4])
        np.testing.assert_allclose(result, levels[..., order], atol=0.6)
    changed = (np.array(found.args["factors"]) != [1, 1, 1, 0, 1]).mean(axis=0)
    np.testing.assert_allclose(changed, [0.7, 0.35, 0.7, 0.7, 0.35], atol=0.1)


@pytest.mark.parametrize("first", [[], [T.CropMirrorNormalize()]], ids=["HWC", "CHW"])
def test_random_erasing_fills_its_window_alone(first):
    records = [{"image": flat(40, 60, 255), "mask": np.ones((40, 60), int)}] * 32
    steps = T.Compose([*first, T.RandomErasing(value=(2, 3, 4), p=1)])
    found = dl.Graph(steps(read_all(records))).inspect("random_erasing", range(32))
    for window, image in zip(found.args["window"], found.outputs["image"], strict=True):
        left, top, right, bottom = window.astype(int)
        expected = np.full((40, 60, 3), 255)
        expected[top:bottom, left:right] = 2, 3, 4
        np.testing.assert_allclose(image.transpose(1, 2, 0) if first else image, expected, 1e-6)
        assert 0.015 < (right - left) * (bottom - top) / 2400 < 0.35
    assert np.all(found.outputs["mask"])
