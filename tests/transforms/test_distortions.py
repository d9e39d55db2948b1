"""Smooth warps, measured on an image whose pixels hold their own coordinates."""

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import gpu_form, noise, read_all
from tests.transforms.painted import box_of, read_painted, samples_of

HEIGHT, WIDTH = 150, 200
STEPS = [T.Elastic(), T.Elastic(40, 60), T.GridDistortion(), T.GridDistortion(3, 0.9)]


def coordinates():
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    return np.dstack([x, y, x]).astype(np.float32)


@pytest.mark.parametrize("step", STEPS, ids=repr)
@pytest.mark.parametrize("in_dali", [False, True])
def test_points_go_where_their_pixels_went(step, in_dali):
    """Each pixel of the result says where it came from, so that point must move to its centre."""
    record = {"image": coordinates(), "keypoints": np.ones((1, 1, 3))}
    (image,) = dl.Graph(step(read_all([record]))).run([0])["image"]
    origins, centres = (
        each[8:-8:7, 8:-8:7, :2].reshape(-1, 2) for each in (image, record["image"])
    )
    assert np.abs(origins - centres).max() > 2
    record["keypoints"] = np.column_stack([origins, np.full(len(origins), 2)])[None]
    sample = read_all([record])
    sample = sample.replace(keypoints=dl.fn.copy(sample.keypoints)) if in_dali else sample
    ((points,),) = dl.Graph(step(sample)).run([0])["keypoints"]
    np.testing.assert_allclose(points[:, :2], centres, atol=0.05)


@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_masks_and_boxes_follow(step):
    # At this size no edge passes through a pixel's centre, where either side would be right.
    graph = dl.Graph(
        T.Compose([T.Resize((307, 401), interp_type="INTERP_NN"), step])(read_painted())
    )
    gpu_form(graph)
    for sample in samples_of(graph.run()):
        np.testing.assert_array_equal(
            sample["masks"], sample["mask"] == sample["labels"][:, None, None]
        )
        for box, mask in zip(sample["boxes"], sample["masks"], strict=True):
            np.testing.assert_allclose(box, box_of(mask), atol=3)
            assert (sample["image"][..., 2][mask > 0] > 60).all()


def test_no_strength_changes_nothing():
    record = {"image": noise(HEIGHT, WIDTH), "boxes": [[3, 4, 50, 60]]}
    for step in (T.Elastic(0), T.GridDistortion(limit=0)):
        batch = dl.Graph(step(read_all([record]))).run()
        np.testing.assert_array_equal(batch["image"][0], record["image"])
        np.testing.assert_allclose(batch["boxes"][0], record["boxes"], atol=1e-3)


def test_a_matrix_is_refused():
    with pytest.raises(dl.GraphError, match="no matrix can describe"):
        T.Elastic()(dl.read(dl.demo_dataset(), ["image", "matrix"]))
