"""What holes, lenses and crops around a mask do to the annotations, judged by the pixels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import flat, read_all, run

BOXES = np.float32([[2, 2, 8, 9], [10, 12, 40, 30], [45, 5, 50, 44], [30, 35, 36, 41]])
POINTS = np.concatenate([BOXES.reshape(4, 2, 2) + [[0.5], [-0.5]], np.full((4, 2, 1), 2)], 2)  # noqa: RUF005
RECORD = {"image": flat(48, 64), "boxes": BOXES, "labels": np.arange(4), "keypoints": POINTS}


@pytest.mark.parametrize(
    ("kind", "args"),
    [(T.CoarseDropout, ((2, 6), (0.2, 0.6), (0.2, 0.6))), (T.GridDropout, (0.85,))],
)
@pytest.mark.parametrize("least", [0, 0.4])
def test_objects_keep_just_what_the_holes_leave(kind, args, least):
    record = {**RECORD, "mask": np.ones((48, 64), np.int32)}
    batch = run(kind(*args, mask_fill=9, min_visibility=least), [record] * 12)
    assert least == 0 or min(map(len, batch["boxes"])) < 4
    for place, image in enumerate(batch["image"]):
        shows, expected = image[..., 0] > 0, {}
        assert_array_equal(batch["mask"][place], np.where(shows, 1, 9))
        for label, (left, top, right, bottom) in enumerate(BOXES.astype(int)):
            y, x = np.nonzero(part := shows[top:bottom, left:right])
            if len(x) and part.mean() >= least:
                expected[label] = [
                    left + x.min(),
                    top + y.min(),
                    left + x.max() + 1,
                    top + y.max() + 1,
                ]
        assert batch["labels"][place].tolist() == list(expected)
        assert batch["boxes"][place].tolist() == list(expected.values())
        points = batch["keypoints"][place].astype(int)
        assert_array_equal(points[..., 2] > 0, shows[points[..., 1], points[..., 0]])


@pytest.mark.parametrize("mode", ["camera", "fisheye"])
def test_keypoints_stay_on_their_pixels_through_a_lens(mode):
    y, x = np.mgrid[:120, :160] + 0.5
    places = np.dstack([x, y, x * 0 + 1]).astype(np.float32)
    points = np.float32([[[u, v, 2] for u in (3, 30, 81, 140) for v in (2, 40, 100)]])
    record = {"image": places, "keypoints": points, "boxes": [[30, 40, 140, 100]]}
    batch = run(T.OpticalDistortion((-0.33, 0.5), mode=mode), [record] * 8)
    assert 0 < np.mean(np.array(batch["keypoints"])[..., 2] == 0) < 0.5
    for image, (moved,), (box,) in zip(
        batch["image"], batch["keypoints"], batch["boxes"], strict=True
    ):
        for (u, v, shows), source in zip(moved - (0.5, 0.5, 0), points[0], strict=True):
            if shows and 0 <= u < 159 and 0 <= v < 119:
                weights = np.outer([1 - v % 1, v % 1], [1 - u % 1, u % 1])[..., None]
                seen = (image[int(v) : int(v) + 2, int(u) : int(u) + 2] * weights).sum((0, 1))
                assert_allclose(seen[:2], source[:2], atol=0.1)
        inside = ((image[..., :2] >= (30, 40)) & (image[..., :2] <= (140, 100))).all(2)
        v, u = np.nonzero(inside & (image[..., 2] > 0.999))
        assert_allclose(box, [u.min(), v.min(), u.max() + 1, v.max() + 1], atol=1.3)


def test_an_object_that_a_lens_pushes_out_leaves():
    record = {"image": flat(100, 100), "boxes": [[0, 0, 5, 5], [40, 40, 60, 60]], "labels": [1, 2]}
    assert run(T.OpticalDistortion(-0.3), [record])["labels"][0].tolist() == [2]


def test_a_lens_that_folds_the_image_is_refused_for_objects():
    with pytest.raises(dl.GraphError, match="folds the image"):
        run(T.OpticalDistortion((-1, 1)), [RECORD])


@pytest.mark.parametrize("field", ["mask", "masks"])
def test_a_crop_holds_a_labelled_pixel(field):
    mask = np.zeros((48, 64), np.uint8)
    mask[40, 9] = mask[3, 60] = 1
    records = [{"image": flat(48, 64), field: mask if field == "mask" else mask[None]}] * 24
    found = run(T.CropNonEmptyMask((10, 12)), records)[field]
    assert {each.shape[-2:] for each in found} == {(10, 12)}
    assert [each.sum() for each in found] == [1] * 24
    assert len({each.argmax() for each in found}) > 12


def test_a_crop_takes_ignored_labels_for_empty():
    mask = np.full((48, 64), 7)
    mask[20, 20] = 3
    records = [{"image": flat(48, 64), "mask": mask}] * 8
    assert all(3 in each for each in run(T.CropNonEmptyMask(4, ignore_values=[7]), records)["mask"])


@pytest.mark.parametrize("step", [T.GaussNoise(), T.ISONoise(), T.RandomErasing(p=1, noise=9)])
def test_noise_replays_and_needs_no_new_pipeline_for_each_epoch(step):
    graph = dl.Graph(
        step(read_all([{"image": np.tile(flat(16, 8), (1, 2, 1)).cumsum(1, "u1")}] * 6))
    )
    loader = graph.loader(3, device="cpu", framework="numpy", seed=5)
    assert not loader._spec.stateful
    batch = [*loader, *loader][-1]
    again = graph.run(batch["index"].tolist()[::-1], seed=5, epoch=1)["image"]
    assert_array_equal(batch["image"][::-1], again)
    assert (again[0] != again[1]).any()
