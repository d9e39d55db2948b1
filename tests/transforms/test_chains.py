"""Random chains of geometry, judged by where the pixels of markers really end up."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import gpu_form, read_all

SIGMA = 4.0
HALF_BOX = 14
STEPS = [
    lambda: T.Rotate((-180, 180)),
    lambda: T.Rotate((-40, 40), keep_size=True),
    lambda: T.Rotate((-60, 60), keep_in_frame=True),
    T.Rotate90,
    lambda: T.Flip(horizontal=(0, 1), vertical=(0, 1)),
    T.Transpose,
    lambda: T.Resize((170, 230)),
    lambda: T.Resize(resize_shorter=(120.0, 220.0)),
    lambda: T.Resize((111.3, 0)),
    lambda: T.Letterbox((200, 240)),
    lambda: T.Pad((0, 9), (0, 9), 4, 1),
    lambda: T.Pad(size=(230, 250), position=dl.Uniform(0, 1)),
    lambda: T.ZoomOut((1, 1.4)),
    lambda: T.Crop((151, 180), crop_pos_x=(0, 1), out_of_bounds_policy="pad"),
    lambda: T.Slice(rel_start=(0.05, 0.1), rel_shape=(0.9, 0.85)),
    lambda: T.CenterCrop((150, 171), out_of_bounds_policy="trim_to_shape"),
    lambda: T.RandomCrop((160, 170), out_of_bounds_policy="pad"),
    lambda: T.RandomResizedCrop((180, 200), scale=(0.6, 1)),
    lambda: T.RandomBBoxCrop(scaling=(0.7, 1), thresholds=[0]),
    lambda: T.BoxSafeCrop((0.6, 1), resize_scale=(1, 1.3)),
    lambda: T.Affine(
        scale=(0.8, 1.2), shear_x=(-12, 12), shear_y=5, rotate=(-20, 20), translate_x=0.04
    ),
    lambda: T.WarpAffine([1.1, 0.15, -12.3, -0.1, 0.95, 9.6]),
    lambda: T.Perspective(0.2),
]


def marker_record(seed):
    """Three blobs, one in each channel, with a box, a quad, a keypoint and a mask around each."""
    rng = np.random.default_rng(seed)
    height, width = rng.integers(150, 190), rng.integers(200, 260)
    centres = np.round(rng.uniform(0.3, 0.7, (3, 2)) * (width, height) * 8) / 8
    y, x = np.mgrid[:height, :width] + 0.5
    offsets = np.stack([x, y], axis=-1)[None] - centres[:, None, None]
    blobs = np.exp(-(offsets**2).sum(-1) / (2 * SIGMA**2))
    boxes = np.round(np.hstack([centres - HALF_BOX, centres + HALF_BOX]))
    masks = np.stack([(x > a) & (y > b) & (x < c) & (y < d) for a, b, c, d in boxes])
    return {
        "image": (255 * blobs).transpose(1, 2, 0).round().astype(np.uint8),
        "boxes": boxes,
        "labels": [0, 1, 2],
        "quads": boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]],
        "keypoints": np.hstack([centres, np.full((3, 1), 2)])[:, None],
        "masks": masks.astype(np.uint8),
        "mask": masks[0].astype(np.int32),
    }


RECORDS = [marker_record(seed) for seed in range(4)]


def random_chain(seed):
    rng = np.random.default_rng(seed)
    picks = [seed % len(STEPS), *rng.integers(len(STEPS), size=rng.integers(1, 4))]
    steps = [STEPS[pick]() for pick in rng.permutation(picks)]
    if seed % 3 == 1:
        steps[-1] = T.Compose([steps[-1]], p=0.6)
    if seed % 3 == 2:
        steps[0] = T.OneOf([steps[0], T.Compose([STEPS[rng.integers(len(STEPS))](), T.Hsv()])])
    return steps


def forced(sample):
    """Makes the pixels of the steps so far, so that nothing fuses with the next one."""
    return sample.replace(image=sample.image, mask=sample.mask)


def centroid(weights):
    y, x = np.mgrid[: weights.shape[0], : weights.shape[1]] + 0.5
    return np.array([(weights * x).sum(), (weights * y).sum()]) / weights.sum()


def area(quad):
    x, y = quad.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


@pytest.mark.parametrize("seed", range(2 * len(STEPS)))
def test_annotations_land_on_their_pixels(seed):
    steps = random_chain(seed)
    sample = dl.read(dl.from_records(RECORDS), fields=[*RECORDS[0], "matrix"])
    graph = dl.Graph(T.Compose(steps)(sample))
    gpu_form(graph)
    fused = graph.run(seed=seed)
    stepwise = dl.Graph(T.Compose([[step, forced] for step in steps])(sample)).run(seed=seed)

    whole = 0
    for place, source in enumerate(RECORDS):
        result = {name: fused[name][place] for name in fused}
        for row, label in enumerate(result["labels"]):
            mask, quad, point = (
                result["masks"][row],
                result["quads"][row],
                result["keypoints"][row, 0],
            )
            mapped = result["matrix"] @ [*source["keypoints"][label, 0, :2], 1]
            assert_allclose(mapped[:2] / mapped[2], point[:2], atol=0.01)
            if mask.any():  # the box holds all of the mask, cut or not
                rows, columns = np.nonzero(mask)
                assert (result["boxes"][row, :2] <= np.add([columns.min(), rows.min()], 0.51)).all()
                assert (result["boxes"][row, 2:] >= np.add([columns.max(), rows.max()], 0.49)).all()
            hull = np.concatenate([quad.min(0), quad.max(0)])
            if np.allclose(result["boxes"][row], hull, atol=1e-3):
                whole += 1
                assert point[2] == 2
                assert_allclose(
                    centroid(result["image"][..., label].astype(float)), point[:2], atol=0.1
                )
                assert_allclose(centroid(mask), quad.mean(0), atol=0.75)
                assert mask.sum() == pytest.approx(area(quad), rel=0.15)
        for name in ("boxes", "labels", "quads", "keypoints"):
            assert_allclose(stepwise[name][place], result[name], atol=1e-3)
        difference = np.abs(stepwise["image"][place].astype(int) - result["image"])
        assert difference.mean() < 0.3
        assert np.quantile(difference, 0.999) < 25  # a second interpolation flattens the peaks
        assert (stepwise["mask"][place] != result["mask"]).mean() < 0.01
    assert whole >= 3


@pytest.mark.parametrize("seed", range(len(STEPS)))
def test_fill_lies_where_it_would_step_by_step(seed):
    records = [
        {**r, "image": np.full_like(r["image"], 200), "mask": r["mask"] * 0 + 1} for r in RECORDS
    ]
    steps = [*random_chain(seed + 100), T.Rotate(25, fill_value=90, mask_fill=3)]
    fused = dl.Graph(T.Compose(steps)(read_all(records))).run()
    stepwise = dl.Graph(T.Compose([[step, forced] for step in steps])(read_all(records))).run()
    for name, tolerance in (("image", 60), ("mask", 0)):
        for one, other in zip(fused[name], stepwise[name], strict=True):
            assert (np.abs(one.astype(int) - other) > tolerance).mean() < 0.015
    assert_array_equal(np.unique(fused["mask"][0])[-2:], [1, 3])


def test_a_run_of_geometry_resamples_once():
    sample = dl.read(dl.from_records(RECORDS), fields=["image"])
    steps = [
        T.Rotate((-9, 9), p=0.5),
        T.OneOf([T.Transpose(), T.Rotate90()]),
        T.Flip(vertical=True),
    ]
    operators = [
        name for name, device in gpu_form(dl.Graph(T.Compose(steps)(sample))) if device == "gpu"
    ]
    # One warp is for the rotated samples and one for the rest. The third is of a single pixel,
    # and marks where the fill goes.
    assert operators.count("WarpAffine") == 3
    assert "Resize" not in operators
