"""Which bars a profile has. How long they are is for the benchmarks."""

import pytest

import dali_lab as dl
from dali_lab import transforms as T

DEVICES = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
GEOMETRY = [T.Rotate((-9, 9)), T.RandomCrop(32), T.FilterBoxes(min_side=2)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("steps", "bars"),
    [
        (
            T.Compose([*GEOMETRY, T.GaussianBlur(sigma=1), T.Flip(horizontal=True)]),
            ["rotate + random_crop + filter_boxes", "gaussian_blur", "flip"],
        ),
        (
            dl.recipes.yolo(64, fliplr=0),
            ["resize + mosaic + affine + filter_boxes + hue_saturation_value + to_tensor"],
        ),
    ],
    ids=["stock operators", "pooled mosaic"],
)
def test_decoding_and_each_fused_run_have_one_bar(steps, bars, device):
    graph = dl.Graph(steps(dl.read(dl.demo_dataset())))
    profile = graph.profile(batch_size=2, device=device)
    assert list(profile.shares) == ["decoding", "read", *bars]
    assert (profile.device, sum(profile.shares.values())) == (device, pytest.approx(1))
    assert min(profile.shares.values()) >= 0
    assert profile.shares["decoding"] > 0
    assert profile.samples_per_second > 0
