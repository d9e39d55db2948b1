"""Transforms against DALI's own operators and Albumentations, at fixed parameters."""

import albumentations as A
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from nvidia.dali import Pipeline, fn, types

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import noise, run, run_one

BOXES = np.float32([(20, 10, 60, 40), (70, 50, 139, 95), (0, 60, 18, 101), (55, 35, 85, 66)])
LABELS = np.int32([1, 2, 3, 4])
SHAPES = [(101, 140), (64, 37), (33, 33)]


def smooth(height, width):
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x / 7 + y / 11), np.cos(x / 13 - y / 5), np.sin(x / 9) * np.cos(y / 8)]
    return (127 + 120 * np.stack(waves, axis=-1)).astype(np.uint8)


def plain_dali(operator, *inputs):
    with Pipeline(batch_size=1, num_threads=1, device_id=None) as pipeline:
        nodes = [types.Constant(each, layout="HWC" if each.ndim == 3 else None) for each in inputs]
        result = operator(*nodes)
        pipeline.set_outputs(*(result if isinstance(result, list) else [result]))
    return [np.array(output[0]) for output in pipeline.run()]


def like_dali(name, operator, args, tolerance, make=noise, **dali_args):
    images = [make(*shape) for shape in SHAPES]
    batch = run(getattr(T, name)(**args), [{"image": image} for image in images])
    for image, ours in zip(images, batch["image"], strict=True):
        (theirs,) = plain_dali(lambda x: operator(x, **{**args, **dali_args}), image)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert np.abs(ours.astype(float) - theirs).max() <= tolerance


@pytest.mark.parametrize(
    "args",
    [
        {"size": (50, 70)},
        {"size": (0, 70)},
        {"size": (40.4, 70.6)},
        {"size": (40.4, 70.6), "subpixel_scale": False},
        {"resize_x": 50},
        {"resize_y": 150, "mode": "stretch"},
        {"size": (50, 70), "mode": "not_larger"},
        {"size": (50, 0), "mode": "not_larger"},
        {"size": (50, 70), "mode": "not_smaller"},
        {"size": 80, "mode": "not_smaller", "max_size": 100},
        {"size": (200, 30), "max_size": (100, 100)},
        {"resize_shorter": 48},
        {"resize_longer": 48, "antialias": False},
        {"size": (90, 90), "interp_type": types.INTERP_CUBIC},
        {"size": (20, 190), "min_filter": types.INTERP_LANCZOS3, "dtype": types.FLOAT},
        {"size": (40, 40), "roi_start": (0.2, 0.9), "roi_end": (0.7, 0.1), "roi_relative": True},
        {"resize_x": 40, "roi_start": (3, 4), "roi_end": (30, 25)},
    ],
    ids=str,
)
def test_resize_is_dalis(args):
    like_dali("Resize", fn.resize, args, tolerance=1)


@pytest.mark.parametrize(
    "args",
    [
        {"crop": (20, 31)},
        {"crop_h": 20, "crop_w": 30, "crop_pos_x": 0.3, "crop_pos_y": 1.0},
        {"crop": (20, 30), "rounding": "truncate"},
        {"crop": (70, 50), "out_of_bounds_policy": "pad", "fill_values": (1, 2, 3)},
        {"crop": (70, 50), "out_of_bounds_policy": "pad", "rounding": "truncate"},
        {"crop": (70, 50), "out_of_bounds_policy": "trim_to_shape"},
    ],
    ids=str,
)
def test_crop_is_dalis(args):
    like_dali("Crop", fn.crop, args, tolerance=0)


@pytest.mark.parametrize(
    "args",
    [
        {"start": (3, 5), "shape": (20, 10)},
        {"start": (3, 5), "end": (20, 30), "axes": (0, 1)},
        {"rel_start": (0.13, 0.27), "rel_shape": (0.55, 0.41)},
        {"rel_start": (0.13, 0.27), "shape": (11, 12), "axis_names": "HW"},
        {"start": (2,), "rel_end": (0.8,), "axes": (0,)},
        {"start": (-4, 20), "shape": (50, 50), "out_of_bounds_policy": "pad"},
    ],
    ids=str,
)
def test_slice_is_dalis(args):
    like_dali("Slice", fn.slice, args, tolerance=0)


@pytest.mark.parametrize(
    "args",
    [
        {"angle": 17},
        {"angle": -118, "keep_size": True},
        {"angle": 270},
        {"angle": 5, "size": (50, 60)},
    ],
    ids=str,
)
def test_rotate_is_dalis(args):
    like_dali("Rotate", fn.rotate, args, tolerance=6, make=smooth, fill_value=0)


@pytest.mark.parametrize("inverse_map", [True, False])
def test_warp_affine_is_dalis(inverse_map):
    # Well inside the image, since the two treat the half pixel at its edge differently.
    inward = np.float32([[0.9, 0.1, 4.2], [-0.05, 1.1, 5.5], [0, 0, 1]])
    matrix = (inward if inverse_map else np.linalg.inv(inward))[:2].ravel().tolist()
    args = {"matrix": matrix, "size": (20, 22), "inverse_map": inverse_map}
    like_dali("WarpAffine", fn.warp_affine, args, tolerance=1, make=smooth)


@pytest.mark.parametrize(
    ("name", "operator", "args"),
    [
        ("Flip", fn.flip, {"horizontal": 1, "vertical": 1}),
        ("BrightnessContrast", fn.brightness_contrast, {"brightness": 0.7, "contrast": 1.3}),
        ("GaussianBlur", fn.gaussian_blur, {"sigma": 1.5}),
        ("Equalize", fn.equalize, {}),
        ("Reshape", fn.reshape, {"shape": [-1, 3]}),
        (
            "CropMirrorNormalize",
            fn.crop_mirror_normalize,
            {"crop": (20, 31), "mirror": 1, "mean": (1, 2, 3), "std": 4},
        ),
    ],
)
def test_other_operators_are_dalis(name, operator, args):
    like_dali(name, operator, args, tolerance=0)


@pytest.mark.parametrize(
    ("name", "operator", "args"),
    [
        ("ColorTwist", fn.color_twist, {"hue": 20, "contrast": 1.4, "brightness": 0.9}),
        ("ColorTwist", fn.color_twist, {"contrast": 1.4, "brightness": 0.9}),
        ("Hsv", fn.hsv, {"hue": 40, "saturation": 1.5, "value": 0.8}),
        ("Hue", fn.hue, {"hue": -70}),
        ("Saturation", fn.saturation, {"saturation": 0.3}),
    ],
)
def test_faster_colour_is_within_one_level_of_dalis(name, operator, args):
    like_dali(name, operator, args, tolerance=1)
    step, image = getattr(T, name)(**args), noise(9, 14)
    for layout, axes in (("CHW", (2, 0, 1)), ("HWC", (0, 1, 2))):
        normalised = run_one([step, T.CropMirrorNormalize(output_layout=layout)], image=image)
        assert_array_equal(normalised["image"], run_one(step, image=image)["image"].transpose(axes))


@pytest.mark.parametrize("keep_size", [False, True])
@pytest.mark.parametrize("angle", [-170, -44, 12.5, 90, 133])
def test_boxes_are_bbox_rotates(angle, keep_size):
    args = {"angle": angle, "keep_size": keep_size}
    ours = run_one(T.Rotate(**args), image=noise(101, 140), boxes=BOXES, labels=LABELS)
    plain = {"input_shape": [101, 140], "bbox_normalized": False, "remove_threshold": 1e-6}
    boxes, labels = plain_dali(lambda b, n: fn.bbox_rotate(b, n, **args, **plain), BOXES, LABELS)
    assert_allclose(ours["boxes"], boxes, atol=1e-3)
    assert_array_equal(ours["labels"], labels)


@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance"),
    [
        (T.Flip(horizontal=True), A.HorizontalFlip(p=1), 1e-3),
        (T.Flip(vertical=True), A.VerticalFlip(p=1), 1e-3),
        (T.Transpose(), A.Transpose(p=1), 1e-3),
        (T.Resize((64, 200)), A.Resize(64, 200), 1e-3),
        (T.Slice(start=(30, 20), end=(100, 90)), A.Crop(30, 20, 100, 90), 1e-3),
        (T.CenterCrop((51, 60)), A.CenterCrop(51, 60), 1e-3),
        (T.Pad(3, 5, 7, 9), A.Pad((3, 5, 7, 9)), 1e-3),
        (T.Pad(size=(150, 171)), A.PadIfNeeded(150, 171), 1e-3),
        (T.Rotate(25, keep_size=True), A.Rotate((25, 25), p=1), 1e-3),
        (
            T.Rotate(25, keep_size=True, box_fit="ellipse"),
            A.Rotate((25, 25), rotate_method="ellipse", p=1),
            0.01,
        ),
        (
            T.Affine(scale=0.8, rotate=-10, translate_x=0.1),
            A.Affine(scale=0.8, rotate=-10, translate_px={"x": 14, "y": 0}, p=1),
            1e-3,
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_boxes_are_albumentations(ours, theirs, tolerance):
    image = noise(101, 140)
    peer = A.Compose([theirs], bbox_params=A.BboxParams("pascal_voc", label_fields=["labels"]))
    expected = peer(image=image, bboxes=BOXES, labels=LABELS)
    result = run_one(ours, image=image, boxes=BOXES, labels=LABELS)
    assert result["image"].shape == expected["image"].shape
    assert_allclose(result["boxes"], expected["bboxes"], atol=tolerance)
    assert_array_equal(result["labels"], expected["labels"])


def test_filters_can_be_drawn_per_sample():
    image = noise(20, 20)
    choices = [types.INTERP_NN, types.INTERP_CUBIC]
    resize = T.Resize((50, 50), interp_type=dl.Choice(choices))
    results = {each.tobytes() for each in run(resize, [{"image": image}] * 8)["image"]}
    assert len(results) == 2
    assert (
        plain_dali(lambda x: fn.resize(x, size=(50, 50), interp_type=choices[0]), image)[
            0
        ].tobytes()
        in results
    )
