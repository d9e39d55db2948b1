"""The faults that augmentation tools are known for, each with its right result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import exported, flat, next_batch, noise, read_all, run, run_one


def window(left, top, right, bottom):
    return T.Slice(start=(left, top), end=(right, bottom))


def test_rotation_is_in_pixels_not_in_shares():
    result = run_one(T.Rotate(90), image=flat(100, 200), boxes=[(20, 10, 60, 40)])
    assert result["image"].shape == (200, 100, 3)
    assert_allclose(result["boxes"], [(10, 140, 40, 180)], atol=1e-3)


def test_each_box_follows_its_own_size_and_angle():
    records = []
    for number in range(8):
        image = flat(80 + 13 * number, 190 - 11 * number, 0)
        image[20:50, 30:70] = 255
        records.append({"image": image, "boxes": [(30, 20, 70, 50)]})
    batch = run(T.Rotate((-180, 180)), records)
    for image, (box,) in zip(batch["image"], batch["boxes"], strict=True):
        rows, columns = np.nonzero(image[..., 0] > 60)
        assert_allclose(box, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1)


def test_points_are_continuous():
    result = run_one(T.Flip(horizontal=True), image=flat(25, 25), keypoints=[[(24.5, 10, 2)]])
    assert_allclose(result["keypoints"], [[(0.5, 10, 2)]])


@pytest.mark.parametrize("order", [1, -1])
def test_order_of_flip_and_resize_does_not_matter(order):
    steps = [T.Flip(horizontal=True), T.Resize((20, 20))][::order]
    result = run_one(steps, image=flat(40, 40), keypoints=[[(10, 10, 2)]])
    assert_allclose(result["keypoints"], [[(15, 5, 2)]])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([T.Flip(vertical=True)], [(80, 70), (20, 70)]),
        ([T.Flip(vertical=True), T.Flip(horizontal=True)], [(80, 70), (20, 70)]),
        ([T.Flip(horizontal=True), T.Hsv(), T.Flip(horizontal=True)], [(20, 30), (80, 30)]),
        ([T.Transpose()], [(30, 80), (30, 20)]),
        ([T.WarpAffine([-1, 0, 100, 0, 1, 0]), T.Perspective(0)], [(20, 30), (80, 30)]),
    ],
)
def test_an_odd_number_of_mirrorings_swaps_left_and_right(steps, expected):
    points = [[(20, 30, 2), (80, 30, 2)]]
    result = run_one(steps, [(0, 1)], image=flat(100, 100), keypoints=points)
    assert_allclose(result["keypoints"][0, :, :2], expected, atol=1e-3)


def test_an_object_leaves_every_field_together():
    masks = np.zeros((2, 100, 100), np.uint8)
    masks[0, :10, :10] = masks[1, 40:70, 40:70] = 1
    result = run_one(
        window(30, 30, 90, 90),
        image=flat(100, 100),
        boxes=[(0, 0, 10, 10), (40, 40, 70, 70)],
        labels=[5, 9],
        masks=masks,
        keypoints=[[(5, 5, 2)], [(50, 50, 1)]],
        object_ids=np.int64([2**40, 2**41]),
    )
    assert_allclose(result["boxes"], [(10, 10, 40, 40)])
    assert_array_equal(result["labels"], [9])
    assert_array_equal(result["masks"], masks[1:, 30:90, 30:90])
    assert_allclose(result["keypoints"], [[(20, 20, 1)]])
    assert_array_equal(result["object_ids"], [2**41])


def test_nothing_survives():
    image = noise(100, 100)
    result = run_one(window(50, 50, 100, 100), image=image, boxes=[(5, 5, 20, 20)], labels=[1])
    assert_array_equal(result["image"], image[50:, 50:])
    assert (result["boxes"].shape, result["labels"].shape) == ((0, 4), (0,))


def test_a_box_that_ends_on_the_crops_edge_is_gone():
    steps = [window(33, 0, 100, 100), T.Resize((71, 173))]
    assert run_one(steps, image=flat(100, 100), boxes=[(7, 5, 33, 20)])["boxes"].shape == (0, 4)


@pytest.mark.parametrize("between", [[], [T.Hsv()]])
def test_what_a_crop_cut_off_stays_gone(between):
    result = run_one(
        [window(20, 20, 80, 80), *between, T.Pad(30, 30, 30, 30, fill_value=9, mask_fill=4)],
        image=flat(100, 100),
        mask=np.ones((100, 100), np.int32),
        boxes=[(2, 40, 15, 60), (10, 30, 50, 50)],
        keypoints=[[(8, 50, 2), (9, 50, 2)], [(15, 40, 2), (45, 40, 2)]],
    )
    assert_allclose(result["boxes"], [(30, 40, 60, 60)], atol=1e-3)
    assert_array_equal(result["keypoints"][0, :, 2], [0, 2])
    assert_array_equal(result["image"][..., 0], np.pad(flat(60, 60)[..., 0], 30, constant_values=9))
    assert_array_equal(result["mask"], np.pad(np.ones((60, 60)), 30, constant_values=4))


def test_zooming_out_after_a_crop_shows_fill():
    steps = [window(20, 20, 80, 80), T.ZoomOut(2)]
    result = run_one(steps, image=flat(100, 100), boxes=[(2, 40, 15, 60)])
    assert result["boxes"].shape == (0, 4)
    assert np.bincount(result["image"][..., 0].ravel())[[0, 200]].tolist() == [10800, 3600]


def test_a_quad_keeps_its_angle_at_the_border():
    cos, sin = np.cos(np.radians(30)), np.sin(np.radians(30))
    quad = np.array([(0, 0), (60, 0), (60, 12), (0, 12)]) @ [[cos, sin], [-sin, cos]] + (40, 20)
    result = run_one(window(0, 0, 72, 100), image=flat(100, 100), quads=[quad])
    assert_allclose(result["quads"], [quad], atol=1e-4)


def test_resizing_invents_no_classes():
    mask = np.random.default_rng(0).choice([0, 200], (8, 8))
    result = run_one(T.Resize((5, 5)), image=flat(8, 8), mask=mask)
    assert set(np.unique(result["mask"])) == {0, 200}


def test_a_mask_does_not_shift_against_the_image():
    result = run_one(T.Resize((1, 2)), image=flat(1, 8), mask=[np.arange(8)])
    assert result["mask"].tolist() in ([[2, 6]], [[1, 5]])


def test_image_and_mask_never_drift_apart(tmp_path):
    images = [noise(30 + number, 40, number) for number in range(7)]
    records = [{"image": image, "mask": image[..., 0]} for image in images]
    module = exported(dl.Graph(T.RandomCrop((16, 16))(read_all(records))), tmp_path)
    pipeline = module.build(3, data=records, device="cpu")
    for _ in range(7):
        batch = next_batch(module, pipeline)
        for image, mask in zip(batch["image"], batch["mask"], strict=True):
            assert_array_equal(image[..., 0], mask)


@pytest.mark.parametrize(
    "between",
    [[], [T.ColorTwist(hue=5)], [T.OneOf([T.Hsv(), T.GaussianBlur(sigma=1)])], [T.FilterBoxes()]],
)
def test_turning_there_and_back_returns_the_box(between):
    def reads_boxes(sample):
        return sample.replace(areas=sample.boxes[:, 2] * sample.boxes[:, 3])

    turns = [T.Rotate(angle, keep_size=True) for angle in (30, -30)]
    steps = [turns[0], *between, reads_boxes, turns[1]]
    result = run_one(steps, image=flat(100, 120), boxes=[(40, 35, 80, 60)])
    assert_allclose(result["boxes"], [(40, 35, 80, 60)], atol=1e-3)


def test_replacing_the_boxes_ends_the_carrying():
    turns = [T.Rotate(angle, keep_size=True) for angle in (45, -45)]
    steps = [turns[0], lambda s: s.replace(boxes=s.boxes), turns[1]]
    result = run_one(steps, image=flat(100, 100), boxes=[(40, 40, 60, 60)])
    assert_allclose(result["boxes"], [(30, 30, 70, 70)], atol=1e-3)


@pytest.mark.parametrize(
    "steps",
    [
        [T.Resize((90, 120))],
        [T.Rotate(0, keep_size=True), T.Resize((90, 120))],
        [T.Rotate(20, keep_size=True, p=0), T.Resize((90, 120))],
        [T.Rotate90(1), T.Resize((90, 120))],
        [T.Letterbox((90, 120))],
    ],
)
def test_enlarging_does_not_darken_the_edges(steps):
    assert (run_one(steps, image=flat(30, 40))["image"] == 200).all()


@pytest.mark.parametrize("first", [[], [T.Rotate(10, keep_size=True)], [T.Perspective(0.1)]])
def test_strong_shrinking_is_antialiased(first):
    image = run_one([*first, T.Resize((60, 60))], image=noise(300, 300))["image"]
    assert image[15:45, 15:45].std() < 15  # white noise has 74, and so has a plain warp of it
