"""What is written is what runs, or it is refused."""

import json
from functools import partial

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dali_lab as dl
from dali_lab import transforms as T
from tests.fuzz.graphs import assert_code_rebuilds
from tests.helpers import flat, gpu_form, noise, read_all, run, run_one

IMAGE = noise(24, 32)
DATA = dl.from_records([{"image": IMAGE}])


def pasted(transform):
    return eval(repr(transform), {"dl": dl, "T": T})


def test_another_librarys_transform_is_no_step():
    v2 = pytest.importorskip("torchvision.transforms.v2")
    flip, sample = v2.RandomHorizontalFlip(1.0), read_all([{"image": IMAGE}])
    for step in (flip, v2.Compose([flip]), flip.forward, partial(flip), v2.ColorJitter):
        for make in (T.Compose, T.OneOf, lambda steps: T.When(True, *steps)):
            with pytest.raises(dl.GraphError, match=r"is from torchvision.*array_operator"):
                make([step])
    for step in (lambda s: flip(s), lambda s: s.replace(image=v2.ColorJitter(0.9)(s.image))):
        with pytest.raises(dl.GraphError, match="is from torchvision"):
            T.Compose([step])(sample)


def test_an_object_is_a_step_only_if_it_works_on_the_sample():
    class Holder:
        def __init__(self, step):
            self.step = step

        def __call__(self, sample):
            return self.step(sample)

    result = run_one([Holder(T.Flip()), lambda s: s, T.Compose([])], image=IMAGE)
    assert_array_equal(result["image"], IMAGE[:, ::-1])
    with pytest.raises(dl.GraphError, match="Holder is no transform of dali_lab"):
        run_one([Holder(lambda s: s)], image=IMAGE)


@pytest.mark.parametrize(
    ("flip", "expected"),
    [
        (T.Flip(), IMAGE[:, ::-1]),
        (T.Flip(vertical=True), IMAGE[::-1]),
        (T.Flip(horizontal=False), IMAGE),
        (T.Flip(vertical=False), IMAGE),
    ],
)
def test_a_flip_without_a_direction_is_horizontal(flip, expected):
    assert_array_equal(run_one(flip, image=IMAGE)["image"], expected)
    assert pasted(flip) == flip
    assert_code_rebuilds(dl.Graph(flip(dl.read(DATA))), data=DATA)


@pytest.mark.parametrize("pair", [(0.1, 2), [0.1, 2]])
def test_a_pair_of_sigmas_is_a_range(pair):
    dot = np.pad(np.full((1, 1, 3), 255, np.uint8), ((10, 10), (10, 10), (0, 0)))
    images = run(T.GaussianBlur(sigma=pair), [{"image": dot}] * 8)["image"]
    assert len({image.max() for image in images}) > 4
    for image in images:
        assert_allclose(image, image.transpose(1, 0, 2), atol=1)


def test_a_vector_of_sigmas_is_one_for_each_axis():
    blur = T.GaussianBlur(sigma=dl.Vector(1, 3), window_size=(7, 19))
    expected = cv2.GaussianBlur(IMAGE, (19, 7), sigmaX=3, sigmaY=1)
    assert_allclose(run_one(blur, image=IMAGE)["image"], expected, atol=2)
    with pytest.raises(dl.GraphError, match=r"low end last.*dl\.Vector\(3, 1\)"):
        T.GaussianBlur(sigma=(3, 1))
    with pytest.raises(dl.GraphError, match=r"not a dl\.Vector"):
        T.Rotate(dl.Vector(1, 3))


@pytest.mark.parametrize(
    "erase",
    [
        T.Erase(anchor=(0, 0), shape=(4, 4), fill_value=(0, 99)),
        T.RandomErasing(value=(0, 99), p=1),
    ],
)
def test_a_pair_of_levels_is_a_range(erase):
    levels = [np.unique(image) for image in run(erase, [{"image": flat(16, 16)}] * 8)["image"]]
    assert all(len(each) == 2 and each[0] <= 99 for each in levels)
    assert len({each[0] for each in levels}) > 4


@pytest.mark.parametrize("sigma", [(1, 3), dl.Vector(1, 3), (dl.Uniform(1, 2), 3)])
def test_both_forms_survive_printing_and_saving(sigma, tmp_path):
    compose = T.Compose([T.GaussianBlur(sigma=sigma)])
    compose.save(tmp_path / "blur.yaml")
    assert pasted(compose) == compose == T.Compose.load(tmp_path / "blur.yaml")
    graph = dl.Graph(compose(dl.read(DATA)))
    graph.save(tmp_path / "blur.dalilab")
    assert dl.load(tmp_path / "blur.dalilab") == graph
    assert_code_rebuilds(graph, data=DATA)


def test_a_saved_compose_keeps_its_meaning(tmp_path):
    steps = [{"transform": "GaussianBlur", "args": {"sigma": [1, 3]}}, {"transform": "Flip"}]
    head = {"format": "dali-lab-compose", "version": 1, "transform": "Compose"}
    (tmp_path / "old.json").write_text(json.dumps({**head, "args": {"transforms": steps}}))
    expected = T.Compose([T.GaussianBlur(sigma=dl.Vector(1, 3)), T.Flip(horizontal=False)])
    assert T.Compose.load(tmp_path / "old.json") == expected


@pytest.mark.parametrize(
    "recipe",
    [
        *(getattr(dl.recipes, x)(train=train) for x in dl.recipes.__all__ for train in (0, 1)),
        dl.recipes.yolo(close_mosaic_at=90, mixup=0.1),
        dl.recipes.rtdetr(stop_at=70),
        dl.recipes.imagenet(strong=True),
        T.Rotate(dl.Uniform(-1, 1) * dl.epoch, p=1 - dl.epoch / 100),
    ],
)
def test_a_printed_recipe_pastes_as_code(recipe):
    assert pasted(recipe) == recipe


@pytest.mark.parametrize(
    ("size", "least", "most"), [(320, 224, 384), (512, 384, 640), (640, 480, 800)]
)
def test_rtdetr_gives_multiples_of_32(size, least, most):
    sides = sorted([*range(least, most + 1, 32), size, size])
    assert f"dl.Choice({tuple(map(float, sides))}, per='batch')" in repr(dl.recipes.rtdetr(size))
    with pytest.raises(dl.GraphError, match="multiple of 32"):
        dl.recipes.rtdetr(size + 10)


@pytest.mark.parametrize(
    "steps",
    [
        [T.RandomResizedCrop(20, (0.3, 0.6)), T.Rotate((-30, 30))],
        [T.RandomCrop(40), T.Rotate(17, p=0.7), T.Resize(57), T.ToTensor()],
        [T.RandomResizedCrop(90), T.Flip(p=0.5), T.RandAugment()],
        [T.Mosaic(100), T.Affine(scale=(0.5, 1.5), rotate=9, antialias=False)],
        [T.Perspective(), T.HueSaturationValue((-9, 9)), T.Letterbox(32)],
        [dl.recipes.imagenet(32, strong=True)],
    ],
)
def test_equal_images_stay_equal(steps):
    batch = run(steps, [{"image": noise(60, 80, n), "image_1": noise(60, 80, n)} for n in range(4)])
    for first, second in zip(batch["image"], batch["image_1"], strict=True):
        assert_array_equal(first, second)


@pytest.mark.parametrize("step", [T.Flip(), T.Resize(8), T.Elastic(), T.Mosaic(32), T.Grayscale()])
def test_a_stack_of_frames_is_refused(step):
    sample = read_all([{"image": IMAGE, "image_frames": np.stack([IMAGE] * 4)}])
    wired = dl.Sample(image=sample.image, image_frames=dl.fn.stack(sample.image, sample.image))
    for each in (sample, wired):
        with pytest.raises(dl.GraphError, match=r"image_frames.* rank 4"):
            step(each)


def test_frames_of_an_unknown_rank_stop_the_run():
    @dl.operator
    def doubled(image):
        return dl.fn.stack(image, image)

    with pytest.raises(dl.RunError, match=r"not \[H, W, C\]"):
        run_one([lambda s: s.replace(image_1=doubled(s.image)), T.Flip()], image=IMAGE)


def test_to_source_maps_quads_and_refuses_what_it_cannot_read():
    halved = np.diag([0.5, 0.5, 1])
    quads = np.float32([[4, 0, 8, 4, 4, 8, 0, 4]])
    assert_allclose(dl.to_source(quads, halved), quads * 2)
    for other in (np.zeros((20, 30)), np.zeros((4, 4), bool), IMAGE, [[50, 50, 10, 10, 0.3]]):
        with pytest.raises(ValueError, match=r"mask|ends before it starts"):
            dl.to_source(other, halved)


def test_box_encoder_refuses_an_object_with_the_backgrounds_label():
    with pytest.raises(dl.RunError, match="label 0"):
        run_one(T.BoxEncoder(), image=IMAGE, boxes=[[2, 2, 20, 20]], labels=[0])


@pytest.mark.parametrize("device", [None, "gpu"])
def test_multi_paste_runs_on_the_cpu(device):
    image = T.Flip()(read_all([{"image": IMAGE}])).image
    placed = gpu_form(dl.Graph(result=dl.fn.multi_paste(image, image, device=device)))
    assert [where for name, where in placed if name == "MultiPaste"] == ["cpu"]
