"""Transforms, imported recipes and the forms of a batch give on a GPU what they give on the CPU."""

import albumentations as A
import numpy as np
import pytest
import torch

import dali_lab as dl
from benchmarks.albumentations_import import CASES, HEIGHT, WIDTH
from dali_lab import transforms as T
from dali_lab.api.doctor import difference
from dali_lab.runtime.compiler.lowering import lower
from tests.fixtures import results
from tests.helpers import flat, read_all
from tests.transforms.test_grid import RECORDS
from tests.ui.test_reuse import Strict, reused

pytestmark = pytest.mark.gpu

# DALI's own random operators draw differently on the two devices.
GRAPHS = {name: x for name, x in results.graphs().items() if not lower(x._analyse()).stateful}


def assert_agree(graph):
    assert difference(graph.run(device="cpu"), graph.run(device="gpu")) == ""


@pytest.mark.parametrize("name", GRAPHS)
def test_transforms_and_control_nodes(name):
    assert_agree(GRAPHS[name])


@pytest.mark.parametrize(
    "step",
    [
        T.Compose([T.Mosaic(48), T.Affine(scale=(0.5, 1.5), size=32)]),
        T.MixUp(2),
        T.CutMix(1),
        T.CopyPaste(),
        T.Elastic(2, 20),
        T.GridDistortion(),
        T.HueSaturationValue(hue=(-30, 30), saturation=(0.5, 1.5)),
        T.PhotometricDistort(),
        T.RandomErasing(p=1),
        T.RandomIoUCrop(),
    ],
    ids=lambda step: type(step).__name__,
)
def test_mixing_and_the_recipes_transforms(step):
    records = [{k: v for k, v in each.items() if k != "mask"} for each in RECORDS[:2]]
    assert_agree(dl.Graph(T.Compose([T.Resize(32), step])(read_all(records))))


def test_a_perspective_of_over_1024_masks():
    assert_agree(dl.Graph(T.Perspective()(read_all(RECORDS[2:3]))))


@pytest.mark.parametrize("name", CASES)
def test_imported_transforms(name):
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    image = (127 + 120 * np.dstack([np.sin(x / 20), np.cos(y / 15), np.sin(x / 31)])).astype("u1")
    recipe = dl.from_albumentations(A.Compose([getattr(A, name)(**CASES[name].args, p=1)]))
    graph = dl.Graph(recipe(read_all([{"image": image, "boxes": [(40, 30, 200, 150)]}])))
    if lower(graph._analyse()).stateful:
        pytest.skip("it has one of DALI's own random operators")
    assert_agree(graph)


def test_the_audit_measures_the_fill():
    graph = GRAPHS["Rotate"]
    on_cpu, on_gpu = (graph.audit(range(4), device=device) for device in ("cpu", "gpu"))
    np.testing.assert_allclose(on_gpu.fill, on_cpu.fill, atol=0.01)


def test_a_replay_is_exact_without_the_hardware_decoder():
    graph = dl.Graph(T.Flip(horizontal=True, p=0.5)(dl.read(dl.demo_dataset(), ["image"])))
    batch = next(iter(graph.loader(16, framework="numpy", device="gpu", hw_decoder_load=0)))
    again = graph.run(batch["index"].tolist()[::-1], device="gpu")["image"][::-1]
    for one, other in zip(batch["image"], again, strict=True):
        np.testing.assert_array_equal(one, other)


def test_an_error_names_its_node_and_not_a_later_copy():
    image = read_all([{"image": flat(30, 40)}]).image
    size = dl.math.add(np.float32([np.nan, np.nan]), 0.0)
    with pytest.raises(dl.RunError) as caught:
        dl.Graph(later=dl.fn.copy(dl.fn.resize(image, size=size, name="bad"))).run(device="gpu")
    assert caught.value.node == "bad"


def test_the_editor_reuses_what_lies_before_an_edit():
    turned = T.Rotate((-20, 20))(dl.read(dl.demo_dataset(), ["image"]))
    for hue in (10, 20):
        graph = dl.Graph(T.Hue(hue=hue)(turned))
        found = reused(graph, runner=Strict(), device="gpu")["outputs"]["image"].values
        assert difference({"image": found}, graph.run(device="gpu")) == ""


@pytest.mark.parametrize("collate", ["list", "padded", "torchvision"])
def test_each_form_of_a_batch(collate):
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch for CUDA")
    graph = dl.Graph(T.RandomResizedCrop(32)(dl.read(dl.from_records(results.RECORDS))))
    (plain,), (moved,) = (graph.loader(4, collate=collate, device=x) for x in ("cpu", "gpu"))
    torch.testing.assert_close(moved, plain, check_device=False, atol=2, rtol=0)
    if collate == "torchvision":
        assert all(value.is_cuda for target in moved[1] for value in target.values())
