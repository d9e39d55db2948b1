"""Borders that mirror, repeat and wrap the image, against NumPy's padding and the pixels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import gpu_form, noise, read_all, run, run_one

NUMPY_MODES = {
    "reflect": "symmetric",
    "reflect_101": "reflect",
    "replicate": "edge",
    "wrap": "wrap",
}
COPYING = ["reflect", "reflect_101", "wrap"]
BOXES = np.float32([[4, 6, 16, 20], [40, 26, 56, 44]])


def record(count=2):
    """Each object has a channel of its own. Its first keypoint is in its left half."""
    masks = np.zeros((count, 48, 64), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, BOXES.astype(int), strict=False):
        mask[top:bottom, left:right] = 1
    image = np.zeros((48, 64, 3), np.uint8)
    image[..., :count] = masks.transpose(1, 2, 0) * 255
    boxes = BOXES[:count]
    points = np.stack([boxes[:, :2] + 3, boxes[:, 2:0:-1] + np.array([-3, 3])], 1)
    return {
        "image": image,
        "boxes": boxes,
        "labels": np.arange(count),
        "keypoints": np.concatenate([points, np.full((count, 2, 1), 2)], 2),
        "masks": masks,
        "mask": (masks * np.arange(1, count + 1)[:, None, None]).sum(0) * 1000,
    }


@pytest.mark.parametrize("border", NUMPY_MODES)
def test_padding_equals_numpys(border):
    image, bands = noise(9, 7), noise(9, 7, 1)[..., :2].astype(np.float32)
    given = {"image": image, "mask": image[..., 0] * np.int32(70000), "depth": bands[..., 0]}
    found = run_one(T.Pad(20, 3, 4, 11, border=border), **given, image_bands=bands)
    for name, values in {**given, "image_bands": bands}.items():
        widths = [(3, 11), (20, 4), (0, 0)][: values.ndim]
        assert_array_equal(found[name], np.pad(values, widths, NUMPY_MODES[border]), name)


def steps(border):
    turn = T.Affine(scale=(0.4, 1), rotate=(-40, 40), translate_x=(-0.3, 0.3), border=border)
    return {
        "alone": [turn],
        "by chance": [T.Rotate((-90, 90), border=border, p=0.5)],
        "after a crop": [T.RandomCrop((40, 50)), T.Pad(30, 30, 9, 9, border=border)],
        "after a resize": [T.Flip(p=0.5), T.Resize((60, 100)), turn, T.Transpose()],
        "before a fill": [turn, T.Pad(9, 9, 9, 9), T.Rotate(20)],
        "twice": [T.Pad(20, 0, 0, 0, border=border), T.Pad(0, 30, 70, 0, border=border)],
        "in branches": [T.OneOf([turn, T.Pad(9, 9, 9, 9), T.Letterbox((90, 64), border=border)])],
        "in DALI's branch": [T.When(lambda s: dl.fn.copy(s.index) != 1, turn)],
        "computed": [T.Rotate(lambda s: dl.fn.copy(s.index) * 20.0 + 5, border=border)],
        "perspective": [T.Perspective(0.5, border=border)],
        "lens": [T.OpticalDistortion(0.9, border=border)],
    }


@pytest.mark.parametrize("border", COPYING)
@pytest.mark.parametrize("case", steps("wrap"))
def test_each_object_that_shows_is_labelled_where_it_shows(border, case):
    graph = dl.Graph(
        T.Compose(steps(border)[case])(
            read_all([record(n) for n in (2, 2, 0, 2, 1, 2)], flip_pairs=[(0, 1)])
        )
    )
    assert ("output image", "gpu") in gpu_form(graph)
    batch = graph.run(range(6))
    assert max(map(len, batch["boxes"])) > 2
    for place in range(6):
        image, boxes, labels, masks = (
            batch[x][place] for x in ("image", "boxes", "labels", "masks")
        )
        for label in (0, 1):
            drawn = masks[labels == label].any(0)
            assert not (drawn & (image[..., label] == 0)).any()
            assert not (~drawn & (image[..., label] == 255)).any()
            assert (drawn != (batch["mask"][place] == 1000 * (label + 1))).mean() < 0.02
        for box, mask, points in zip(boxes, masks, batch["keypoints"][place], strict=True):
            y, x = np.nonzero(mask)
            # The thin end of a sliver at the frame covers no pixel's centre.
            slack = 2 if min(box[2:] - box[:2]) > 6 else 8
            assert_allclose(box, [x.min(), y.min(), x.max() + 1, y.max() + 1], atol=slack)
            for x, y, _ in points[points[:, 2] > 0]:
                assert box[0] <= x <= box[2]
                assert box[1] <= y <= box[3]
    assert graph.run([2, 2])["boxes"][0].shape == (0, 4)


@pytest.mark.parametrize(("border", "axis"), [("reflect", 30), ("reflect_101", 30.5)])
def test_a_mirrored_copy_has_its_sides_swapped(border, axis):
    given = record(1)
    found = run_one(T.Pad(30, border=border), flip_pairs=[(0, 1)], **given)
    mirrored = 2 * axis - 30
    assert_allclose(found["boxes"], [[34, 6, 46, 20], [mirrored - 16, 6, mirrored - 4, 20]])
    assert_allclose(found["keypoints"][1], [[mirrored - 13, 9, 2], [mirrored - 7, 9, 2]])


def test_a_mirror_needs_the_pairs_of_keypoints():
    with pytest.raises(dl.GraphError, match="flip_pairs"):
        run(T.Pad(30, border="reflect"), [record()])


def test_repeating_the_edge_adds_no_object():
    found = run_one(T.Pad(30, border="replicate"), **record())
    assert_allclose(found["boxes"], BOXES + np.array([30, 0, 30, 0]))


def test_a_border_fuses_with_the_geometry_around_it():
    steps = [T.Flip(), T.Resize(99), T.Rotate((-9, 9), border="reflect", p=0.5), T.CenterCrop(50)]
    placed = gpu_form(dl.Graph(T.Compose(steps)(read_all([{"image": noise(48, 64)}]))))
    assert [name for name, _ in placed if "Warp" in name] == ["experimental__WarpPerspective"]


def test_masks_that_are_pixels_already_are_refused():
    steps = [T.Elastic(), T.Pad(9, border="wrap")]
    with pytest.raises(dl.GraphError, match="needs `masks` as dl.read gives them"):  # noqa: RUF043
        run(steps, [record()])
