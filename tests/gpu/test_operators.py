"""The cases in which DALI's GPU operators, by their source, differ from its CPU ones."""

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.core.test_gpu_forms import BENDING, PASTING, awkward_records
from tests.helpers import assert_same_batch, noise, read_all
from tests.transforms.painted import painted_records

pytestmark = pytest.mark.gpu


def on_both_devices(sample):
    graph = dl.Graph(sample)
    return graph.run(device="cpu"), graph.run(device="gpu")


@pytest.mark.parametrize("name", PASTING)
def test_tiles_of_any_width_and_hidden_ones(name):
    records = painted_records() if name == "coloured" else awkward_records()
    assert_same_batch(*on_both_devices(T.Compose(PASTING[name])(read_all(records))))


@pytest.mark.parametrize("step", BENDING, ids=repr)
def test_a_smooth_warp_of_every_kind_of_raster(step):
    """The devices round sums differently, so a few pixels may come from a neighbour."""
    on_cpu, on_gpu = on_both_devices(step(read_all(awkward_records())))
    for name in ("image", "image_bands", "depth", "mask", "masks"):
        for one, other in zip(on_cpu[name], on_gpu[name], strict=True):
            assert (one.dtype, one.shape) == (other.dtype, other.shape)
            allowed = 2 if name.startswith("image") else 0
            assert (np.abs(one.astype(float) - other) > allowed).sum() <= 0.001 * one.size


def test_masks_that_need_a_cast_in_a_batch_without_objects():
    sample = read_all([{"image": noise(20, 24), "masks": np.zeros((0, 20, 24), np.uint8)}])
    sample = sample.replace(masks=sample.masks > 0)
    (masks,) = dl.Graph(T.Resize((10, 12))(sample)).run(device="gpu")["masks"]
    assert (masks.dtype, masks.shape) == (np.bool_, (0, 10, 12))


def test_erasing_in_float16():
    steps = T.Compose([T.Cast(dtype="FLOAT16"), T.RandomErasing(p=1, value=0.5)])
    assert_same_batch(*on_both_devices(steps(read_all([{"image": noise(20, 24)}]))))
