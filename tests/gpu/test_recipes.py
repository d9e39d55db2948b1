"""Every named recipe on real photos gives on a GPU what it gives on the CPU."""

import numpy as np
import pytest
import torch

import dali_lab as dl
from dali_lab.runtime.loader.comparing import difference_between
from dali_lab.runtime.ops import gathering

pytestmark = pytest.mark.gpu

DETECTIONS = ["image", "boxes", "labels"]
# Each schedule changes after the first epoch.
RECIPES = {
    "yolo": (dl.recipes.yolo(320, close_mosaic_at=1), DETECTIONS),
    "yolo with MixUp": (dl.recipes.yolo(320, close_mosaic_at=1, mixup=0.5), DETECTIONS),
    "yolo with masks": (dl.recipes.yolo(320, close_mosaic_at=1), [*DETECTIONS, "masks", "mask"]),
    "rtdetr": (dl.recipes.rtdetr(320, stop_at=1), DETECTIONS),
    "detr": (dl.recipes.detr(320), [*DETECTIONS, "masks"]),
    "large_scale_jitter": (
        dl.recipes.large_scale_jitter(320, copy_paste=0.5),
        [*DETECTIONS, "masks"],
    ),
    "imagenet": (dl.recipes.imagenet(), ["image"]),
    "imagenet, strong": (dl.recipes.imagenet(strong=True), ["image"]),
    "segmentation": (dl.recipes.segmentation(240), ["image", "mask"]),
    **{
        f"{name} for validation": (getattr(dl.recipes, name)(320, train=False), DETECTIONS)
        for name in dl.recipes.__all__
    },
}


def two_epochs(graph, **options):
    loader = graph.loader(10, framework="numpy", **options)
    return [batch for _ in range(2) for batch in loader]


def assert_agree(on_cpu, on_gpu, most_wrong=0):
    """`most_wrong` images may differ, for steps that magnify what two decoders differ by."""
    faults = []
    for expected, found in zip(on_cpu, on_gpu, strict=True):
        for name in expected:
            for one, other in zip(expected[name], found[name], strict=True):
                if name in ("image", "mask", "masks"):
                    faults += filter(None, [difference_between(one, other, name == "image")])
                else:
                    np.testing.assert_allclose(other, one, atol=1e-3, err_msg=name)
    assert len(faults) <= most_wrong, faults


@pytest.mark.parametrize("cache", [None, "gpu", "ram"])
@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_agrees_with_the_cpu(name, cache, coco):
    recipe, fields = RECIPES[name]
    graph = dl.Graph(recipe(dl.read(coco, fields)))
    on_gpu = two_epochs(graph, device="gpu", cache=cache)
    assert_agree(two_epochs(graph, device="cpu"), on_gpu, 10 * ("strong" in name))


@pytest.mark.parametrize("name", ["yolo", "yolo with MixUp", "imagenet, strong"])
def test_the_pool_changes_no_pixel(name, coco):
    recipe, fields = RECIPES[name]
    graph = dl.Graph(recipe(dl.read(coco, fields)))
    options = {"device": "gpu", "hw_decoder_load": 0}
    expected = two_epochs(graph, cache="gpu", cache_size=1, **options)  # which holds no batch
    for cache in (None, "gpu", "ram"):
        np.testing.assert_equal(two_epochs(graph, cache=cache, **options), expected)


def test_without_cupy_dali_s_operators_make_the_mosaic(coco, monkeypatch):
    recipe, fields = RECIPES["yolo"]
    graph = dl.Graph(recipe(dl.read(coco, fields)))
    monkeypatch.setattr(gathering, "has_cupy", lambda: False)
    assert_agree(two_epochs(graph, device="cpu"), two_epochs(graph, device="gpu"))


def test_yolo_s_batch_with_masks(coco):
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch for CUDA")
    graph = dl.Graph(dl.recipes.yolo(320)(dl.read(coco, [*DETECTIONS, "masks"])))
    plain, moved = (next(iter(graph.loader(8, collate="yolo", device=x))) for x in ("cpu", "gpu"))
    assert all(moved[name].is_cuda for name in ("img", "masks", "sem_masks"))
    assert (moved.pop("img").cpu() - plain.pop("img")).abs().mean() < 0.01
    torch.testing.assert_close(moved, plain, check_device=False)
