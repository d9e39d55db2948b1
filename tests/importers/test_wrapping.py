"""Transforms that run in Albumentations itself."""

import json

import albumentations as A
import numpy as np
import pytest

import dali_lab as dl
from dali_lab.importers import from_albumentations
from tests.helpers import gpu_form, read_all, run, run_one, run_standalone
from tests.importers.pictures import scene

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IMAGE = scene(40, 60)
BOXES = np.float32([[1, 1, 4, 4], [20, 10, 40, 30]])


@pytest.mark.slow
def test_a_wrapped_transform_from_a_file_runs_in_the_export(tmp_path):
    recipe = A.Compose([A.HorizontalFlip(p=1), A.MedianBlur((5, 5), p=1), A.VerticalFlip(p=1)])
    A.save(recipe, tmp_path / "recipe.json")
    compose = from_albumentations(tmp_path / "recipe.json", unsupported="wrap")
    assert compose.report[1].detail.endswith("wrapped")
    records = [{"image": IMAGE}]
    graph = dl.Graph(compose(read_all(records)))
    assert ("output image", "gpu") in gpu_form(graph)
    batch = run_standalone(graph, tmp_path, 1, data=records)
    np.testing.assert_array_equal(batch["image"][0], recipe(image=IMAGE)["image"])


def test_boxes_and_labels_follow_a_wrapped_transform():
    crop = A.CropAndPad(px=(-8, -5, -3, -10), keep_size=False)
    recipe = A.Compose([crop], A.BboxParams("pascal_voc"))
    compose = from_albumentations(recipe, unsupported="wrap")
    batch = run(
        compose, [{"image": IMAGE, "boxes": BOXES[:n], "labels": [7, 9][:n]} for n in (2, 0)]
    )
    np.testing.assert_array_equal(batch["image"], [IMAGE[8:-3, 10:-5]] * 2)
    np.testing.assert_allclose(batch["boxes"][0], [[10, 2, 30, 22]], atol=1e-3)
    assert [labels.tolist() for labels in batch["labels"]] == [[9], []]


def test_a_wrapped_transform_draws_by_sample_and_replays():
    compose = from_albumentations(A.MultiplicativeNoise(p=0.5), unsupported="wrap")
    graph = dl.Graph(compose(read_all([{"image": IMAGE}] * 24)))
    images = graph.run(range(24))["image"]
    changed = [i for i, image in enumerate(images) if (image != IMAGE).any()]
    assert 4 < len({images[i].tobytes() for i in changed}) <= len(changed) < 20
    np.testing.assert_array_equal(graph.run(changed[-1:])["image"][0], images[changed[-1]])


def test_the_users_own_transform_previews_but_cannot_be_exported(tmp_path):
    class Halve(A.ImageOnlyTransform):
        def apply(self, img, **_):
            return img // 2

    compose = from_albumentations(A.OneOf([Halve(p=0.1)], p=1), unsupported="wrap")
    np.testing.assert_array_equal(run_one(compose, image=IMAGE)["image"], IMAGE // 2)
    with pytest.raises(dl.GraphError, match="Halve"):
        dl.Graph(compose(read_all([{"image": IMAGE}]))).export(tmp_path / "pipeline.py")


def test_fields_that_would_be_left_behind_are_refused():
    compose = from_albumentations(A.Perspective(), unsupported="wrap")
    with pytest.raises(dl.GraphError, match=r"Perspective: .* not mask"):
        compose(read_all([{"image": IMAGE, "mask": np.zeros((40, 60), np.uint8)}]))


def test_a_name_that_albumentations_lacks_too_is_refused(tmp_path):
    (tmp_path / "recipe.yaml").write_text("transform: {__class_fullname__: Rotat}")
    with pytest.raises(dl.GraphError, match="Rotat: Albumentations cannot make it"):
        from_albumentations(tmp_path / "recipe.yaml", unsupported="wrap")


def test_an_argument_that_albumentations_would_ignore_is_refused(tmp_path):
    step = {"__class_fullname__": "RandomShadow", "p": 1.0, "num_shadows_lower": 40}
    recipe = {"__class_fullname__": "Compose", "p": 1.0, "transforms": [step]}
    (tmp_path / "old.json").write_text(json.dumps({"__version__": "1.3.1", "transform": recipe}))
    with pytest.raises(dl.GraphError, match="would ignore num_shadows_lower"):
        dl.from_albumentations(tmp_path / "old.json", unsupported="wrap")


@pytest.mark.parametrize("limits", [{"max_accept_ratio": 3}, {"min_width": 8, "min_height": 2}])
def test_limits_on_the_sides_drop_the_same_boxes(limits):
    image, boxes = np.zeros((40, 40, 3), np.uint8), [[0, 0, 30, 4], [0, 0, 4, 30], [0, 0, 9, 9]]
    recipe = A.Compose([A.NoOp()], A.BboxParams("pascal_voc", **limits))
    sample = dl.read(dl.from_records([{"image": image, "boxes": boxes}]))
    found = dl.Graph(dl.from_albumentations(recipe)(sample)).run([0])["boxes"][0]
    expected = recipe(image=image, bboxes=np.float32(boxes))["bboxes"]
    np.testing.assert_allclose(found, expected, atol=1e-3)
