"""What single transforms promise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from nvidia.dali import types
from nvidia.dali.auto_aug import rand_augment
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.transforms._policies import STEPS
from tests.helpers import flat, noise, read_all, run, run_one
from tests.transforms.test_peers import plain_dali, smooth


def corners(box):
    return np.float32(box)[[[0, 1], [2, 1], [2, 3], [0, 3]]]


def turned(points, degrees, centre):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (points - centre) @ [[cos, -sin], [sin, cos]] + centre


@pytest.mark.parametrize("field", ["boxes", "quads"])
def test_keep_in_frame(field):
    boxes = [(90, 40, 110, 60), (150, 20, 190, 50), (2, 2, 30, 20), (0, 0, 200, 100)] * 10
    shaped = corners if field == "quads" else np.float32
    records = [{"image": flat(100, 200), field: [shaped(box)]} for box in boxes]
    rotate = T.Rotate(dl.Uniform(20, 60) if field == "quads" else (-60, 60), keep_in_frame=True)
    seen = dl.Graph(rotate(read_all(records))).inspect("rotate", range(40))
    used, first = np.array(seen.args["angle"]), np.array(seen.args["first_angle"])

    def fits(box, angle):
        points = turned(corners(box), angle, np.array([100, 50]))
        return (points > -0.01).all() and (points < [200.01, 100.01]).all()

    for box, angle, drawn, result in zip(boxes, used, first, seen.outputs[field], strict=True):
        assert fits(box, angle)
        assert (angle == drawn) == fits(box, drawn)
        points = turned(corners(box), angle, np.array([100, 50]))
        assert_allclose(
            result[0], points if field == "quads" else [*points.min(0), *points.max(0)], atol=0.01
        )
    assert (used[3::4] == 0).all()
    if field == "boxes":  # redrawn, and not only shrunk
        assert (np.sign(used[1::4]) != np.sign(first[1::4])).any()
    else:  # no draw fits, but a smaller angle does
        assert ((used[1::4] > 0) & (used[1::4] < 20)).all()


@pytest.mark.parametrize(
    ("fit", "half"),
    [("corners", 20 * 2**0.5), ("ellipse", 20), ("quad", 10 * 2**0.5), ("polygon", 10 * 2**0.5)],
)
def test_box_fit(fit, half):
    diamond = [[(50, 30), (70, 50), (50, 70), (30, 50)]]
    result = run_one(
        T.Rotate(45, keep_size=True, box_fit=fit),
        image=flat(100, 100),
        boxes=[(30, 30, 70, 70)],
        quads=diamond,
        polygons=diamond,
    )
    assert_allclose(result["boxes"], [(50 - half, 50 - half, 50 + half, 50 + half)], atol=0.01)


@pytest.mark.parametrize("field", ["boxes", "quads"])
def test_box_safe_crop_keeps_every_box_whole(field):
    rng, records = np.random.default_rng(0), []
    for number in range(60):
        size = rng.integers(1, 200, 2)
        ends = np.sort(rng.uniform(0, 1, (number % 4, 2, 2)), axis=1) * size
        boxes = ends.reshape(-1, 4)
        shapes = (
            boxes if field == "boxes" else ends.reshape(-1, 4)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        )
        records.append({"image": noise(size[1], size[0]), field: shapes})
    crop = T.BoxSafeCrop((0.05, 1), (0.3, 3))
    seen = dl.Graph(crop(read_all(records))).inspect("box_safe_crop", range(60))
    for place, record in enumerate(records):
        left, top, right, bottom = seen.args["window"][place].astype(int)
        image, moved = seen.outputs["image"][place], seen.outputs[field][place].reshape(-1, 2)
        assert_array_equal(image, record["image"][top:bottom, left:right])
        assert_allclose(moved, record[field].reshape(-1, 2) - (left, top), atol=2e-3)
        assert ((moved > -0.01) & (moved < np.add(image.shape[1::-1], 0.01))).all()
        assert seen.args["scale"][place] == pytest.approx(image.shape[1] / record["image"].shape[1])


def test_box_safe_crop_gives_what_is_asked_where_it_can():
    record = {"image": flat(300, 400), "boxes": [(190, 140, 210, 160), (0, 0, 5, 5)]}
    batch = run(T.BoxSafeCrop(0.25, 2, resize_scale=1.5, box=0), [record] * 8)
    assert {image.shape for image in batch["image"]} == {(75, 150, 3)}
    assert_allclose([boxes[0, 2:] - boxes[0, :2] for boxes in batch["boxes"]], 30, atol=1e-3)
    assert len({boxes.tobytes() for boxes in batch["boxes"]}) > 4


def test_random_resized_crop_takes_its_share_and_shape():
    def windows(**args):
        sample = dl.read(dl.from_records([{"image": flat(300, 400)}] * 8), ["image", "matrix"])
        matrices = dl.Graph(T.RandomResizedCrop(10, **args)(sample)).run()["matrix"]
        return np.array([np.linalg.inv(m)[:2] @ [[0, 10], [0, 10], [1, 1]] for m in matrices])

    for args, sides in (
        ({"scale": 0.375, "aspect_ratio": 2}, (300, 150)),
        ({"scale": 1, "aspect_ratio": 0.5}, (150, 300)),
    ):
        ends = windows(**args)
        assert_allclose(ends[..., 1] - ends[..., 0], [sides] * 8, atol=0.01)
        assert (ends > -0.01).all()
        assert (ends[..., 1] < [400.01, 300.01]).all()


def test_random_bbox_crop_meets_its_threshold_or_gives_up():
    records = [
        {"image": flat(100, 100), "boxes": [box]} for box in [(20, 20, 80, 80), (1, 1, 2, 2)] * 10
    ]
    crop = T.RandomBBoxCrop(thresholds=[0.5], allow_no_crop=False)
    windows = (
        dl.Graph(crop(read_all(records))).inspect("random_bbox_crop", range(20)).args["window"]
    )
    assert_array_equal(windows[1::2], [(0, 0, 100, 100)] * 10)
    for window in windows[::2]:
        shared = np.prod(np.minimum(window[2:], 80) - np.maximum(window[:2], 20))
        assert shared / (3600 + np.prod(window[2:] - window[:2]) - shared) >= 0.5


@pytest.mark.parametrize(
    ("limits", "labels"),
    [
        ({"min_area": 100}, [2, 3, 4]),
        ({"min_side": 10}, [3, 4]),
        ({"min_visibility": 0.5}, [1, 2, 4]),
    ],
)
def test_filter_boxes(limits, labels):
    boxes = [(0, 0, 9, 9), (0, 20, 50, 22), (40, 0, 100, 20), (30, 30, 70, 50)]
    result = run_one(
        [T.Slice(end=(50, 50)), T.FilterBoxes(**limits)],
        image=flat(100, 100),
        boxes=boxes,
        labels=[1, 2, 3, 4],
        keypoints=[[(n, 0, 2)] for n in (1, 2, 3, 4)],
    )
    assert result["labels"].tolist() == result["keypoints"][:, 0, 0].tolist() == labels


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"format": "xywh"}, (20, 10, 40, 30)),
        ({"format": "cxcywh", "relative": True}, (0.2, 0.25, 0.2, 0.3)),
        ({"relative": True}, (0.1, 0.1, 0.3, 0.4)),
    ],
)
def test_format_boxes(args, expected):
    result = run_one(
        [T.ToTensor(), T.FormatBoxes(**args)], image=flat(100, 200), boxes=[(20, 10, 60, 40)]
    )
    assert_allclose(result["boxes"], [expected], atol=1e-6)


def test_pad_objects():
    record = {"image": flat(9, 9), "boxes": [(1, 1, 2, 2), (3, 3, 4, 4)], "labels": [5, 6]}
    result = run_one(T.PadObjects(3), **record)
    assert (result["count"], result["labels"].tolist()) == (2, [5, 6, -1])
    assert_array_equal(result["boxes"], [*record["boxes"], (0, 0, 0, 0)])
    assert run_one(T.PadObjects(1, truncate=True), **record)["labels"].tolist() == [5]
    with pytest.raises(dl.RunError, match=r"pad_objects: sample 0 .*truncate=True"):
        run_one(T.PadObjects(1), **record)


def test_box_encoder_uses_ssd_anchors():
    # The first anchor of the second grid: 45 px square, in the cell of row 3 and column 5.
    centre = np.array([5.5, 3.5]) * 16
    result = run_one(
        T.BoxEncoder(criteria=0.99),
        image=flat(300, 300),
        boxes=[[*centre - 22.5, *centre + 22.5]],
        labels=[7],
    )
    (row,) = np.flatnonzero(result["labels"])
    assert (row, result["labels"][row]) == (38 * 38 * 4 + 3 * 19 + 5, 7)
    assert_allclose(result["boxes"][row], [*centre / 300, 0.15, 0.15], atol=1e-6)


def test_tensors_and_normalising():
    image = noise(6, 7)
    assert_allclose(
        run_one(T.ToTensor(), image=image)["image"], image.transpose(2, 0, 1) / 255, atol=1e-6
    )
    result = run_one([T.Normalize((1, 2, 3), 4), T.Rotate90(1)], image=image)
    assert_allclose(result["image"], np.rot90((image - np.float32([1, 2, 3])) / 4), atol=1e-5)
    chw = run_one([T.ToTensor(), T.Normalize(0.5, 0.25)], image=image)["image"]
    assert_allclose(chw, (image.transpose(2, 0, 1) / 255 - 0.5) * 4, atol=1e-5)


def test_float_images_are_warped_like_others():
    steps = [T.CenterCrop(40), T.Rotate(20, fill_value=9), T.Resize(25)]
    whole, floats = (
        run_one(steps, image=smooth(50, 60).astype(dtype))["image"] for dtype in ("u1", "f4")
    )
    assert floats.dtype == np.float32
    assert_allclose(floats, whole, atol=2)


def test_grayscale_is_pillows():
    image = noise(9, 9)
    expected = np.array(Image.fromarray(image).convert("L").convert("RGB"), float)
    assert_allclose(run_one(T.Grayscale(), image=image)["image"], expected, atol=1)


def test_jitter_moves_pixels_evenly_within_its_reach():
    y, x = np.mgrid[:100, :100].astype(np.uint8)
    image = np.stack([x, y, x], axis=-1)
    shifts = run_one(T.Jitter(nDegree=3), image=image)["image"].astype(int) - image
    _, counts = np.unique(shifts[1:-1, 1:-1].reshape(-1, 3), axis=0, return_counts=True)
    assert np.abs(shifts).max() == 1
    assert_allclose(counts / counts.sum(), [1 / 9] * 9, atol=0.02)
    assert_array_equal(run_one(T.Jitter(mask=0), image=image)["image"], image)


@pytest.mark.parametrize("step", STEPS[:-1])
def test_rand_augment_has_dalis_steps_and_moves_the_points(step):
    image = smooth(150, 160) // 2
    image[58:62, 68:72] = 255
    others = [name for name in STEPS[:-1] if name != step]
    records = [{"image": image, "keypoints": [[(70, 60, 2)]]}] * 8
    graph = dl.Graph(T.RandAugment(1, 9, excluded=others)(read_all(records)))
    seen = graph.inspect("rand_augment", range(8))
    theirs = next(each for each in rand_augment.get_rand_augment_suite() if each.name == step)
    strength = np.interp(9, [0, 30], theirs.mag_range or (0, 0))
    signs = (1, -1) if theirs.randomly_negate else (1,)
    params = [np.array(theirs.mag_to_param(sign * strength)) for sign in signs]
    fill = {"fill_value": 0} if step in STEPS[:5] else {}
    expected = [
        plain_dali(
            lambda x, p=p: theirs.op(
                x, types.Constant(p.astype("f4") if p.dtype != "u1" else p, device="cpu"), **fill
            ),
            image,
        )[0]
        for p in params
    ]
    assert set(seen.args["step_1"]) == {0, 1}
    for place in np.flatnonzero(np.array(seen.args["step_1"]) == 0):
        result = seen.outputs["image"][place]
        assert min(np.abs(result.astype(int) - each).mean() for each in expected) < 0.6
        x, y, _ = seen.outputs["keypoints"][place][0, 0]
        assert result[int(y), int(x)].min() == 255 or step not in STEPS[:5]


def test_targets_and_extra_images():
    image = smooth(40, 60)
    record = {
        "image": image,
        "image_right": image,
        "depth": np.float32(image[::2, ::2, 0]),
        "boxes": [(0, 0, 9, 9)],
    }
    result = run_one(
        [T.Flip(horizontal=True), T.Rotate90(1), T.Brightness(brightness=(0.3, 0.9))], **record
    )
    assert_array_equal(result["image"], result["image_right"])
    assert_array_equal(
        result["depth"], np.rot90(record["depth"][:, ::-1]).repeat(2, 0).repeat(2, 1)
    )
    apart = run_one(T.Brightness(brightness=(0.3, 0.9), shared_draws=False), **record)
    assert apart["image"].max() != apart["image_right"].max() < image.max()

    only = run_one(T.Flip(horizontal=True, targets=["image_right", "boxes"]), **record)
    assert_array_equal(only["image"], image)
    assert_array_equal(only["image_right"], image[:, ::-1])
    assert_allclose(only["boxes"], [(51, 0, 60, 9)])


def test_dalis_arguments_and_defaults_are_kept():
    for name, operator in (("Hsv", "hsv"), ("BrightnessContrast", "brightness_contrast")):
        ours = {param.name: param.default for param in spec_of(f"T.{name}").params}
        theirs = {p.name: p.default for p in spec_of(f"fn.{operator}").params if p.per_sample}
        assert theirs
        assert theirs.items() <= ours.items()
