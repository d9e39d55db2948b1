"""Transforms that run in Albumentations itself."""

import json
from pathlib import Path

import albumentations as A
import matplotlib
import numpy as np
import pytest

import dali_lab as dl
from dali_lab.importers import from_albumentations
from dali_lab.importers.recipes.base import TRANSLATIONS
from tests.helpers import gpu_form, read_all, run, run_one, run_standalone
from tests.importers.pictures import scene

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IMAGE = scene(40, 60)
BOXES = np.float32([[1, 1, 4, 4], [20, 10, 40, 30]])


@pytest.mark.slow
def test_a_wrapped_transform_from_a_file_runs_in_the_export(tmp_path):
    recipe = A.Compose([A.HorizontalFlip(p=1), A.Morphological((5, 5), p=1), A.VerticalFlip(p=1)])
    A.save(recipe, tmp_path / "recipe.json")
    compose = from_albumentations(tmp_path / "recipe.json", unsupported="wrap")
    assert compose.report[1].detail.endswith("wrapped")
    records = [{"image": IMAGE}]
    graph = dl.Graph(compose(read_all(records)))
    assert ("output image", "gpu") in gpu_form(graph)
    batch = run_standalone(graph, tmp_path, 1, data=records)
    np.testing.assert_array_equal(batch["image"][0], recipe(image=IMAGE)["image"])


def test_boxes_and_labels_follow_a_wrapped_transform():
    crop = A.CropAndPad(px=((-8, -7), (-5, -4), (-3, -2), (-10, -9)), keep_size=False)
    recipe = A.Compose([crop], A.BboxParams("pascal_voc"))
    compose = from_albumentations(recipe, unsupported="wrap")
    batch = run(
        compose, [{"image": IMAGE, "boxes": BOXES[:n], "labels": [7, 9][:n]} for n in (2, 0)]
    )
    np.testing.assert_array_equal(batch["image"], [IMAGE[8:-3, 10:-5]] * 2)
    np.testing.assert_allclose(batch["boxes"][0], [[10, 2, 30, 22]], atol=1e-3)
    assert [labels.tolist() for labels in batch["labels"]] == [[9], []]


def test_a_wrapped_transform_draws_by_sample_and_replays():
    compose = from_albumentations(
        A.MultiplicativeNoise(elementwise=True, p=0.5), unsupported="wrap"
    )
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


def test_masks_and_keypoints_follow_a_wrapped_transform():
    crop = A.CropAndPad(px=((-8, -7), (-5, -4), (-3, -2), (-10, -9)), keep_size=False)
    mask, points = IMAGE[..., 0].astype(np.int32) * 300, [[(2, 2, 2), (30.25, 20.5, 1)]] * 2
    masks = (IMAGE[..., :2].transpose(2, 0, 1) > 99).astype(np.uint8)
    record = {"image": IMAGE, "image_1": ~IMAGE, "mask": mask, "masks": masks, "boxes": BOXES}
    quads = BOXES[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    compose = from_albumentations(crop, unsupported="wrap")
    found = run_one(compose, **record, keypoints=points, quads=quads)
    window = np.s_[8:-3, 10:-5]
    np.testing.assert_array_equal(found["image_1"], ~IMAGE[window])
    np.testing.assert_array_equal(found["mask"], mask[window], strict=True)
    np.testing.assert_array_equal(found["masks"], masks[1:, *window])
    np.testing.assert_allclose(found["quads"], quads[1:] - (10, 8))
    np.testing.assert_allclose(found["keypoints"], [[(-8, -6, 0), (20.25, 12.5, 1)]])


def two_dimensional_transforms():
    kinds = (each for each in vars(A).values() if isinstance(each, type))
    bases = {"BasicTransform", "DualTransform", "ImageOnlyTransform", "ToTensor3D"}
    return [
        each.__name__
        for each in kinds
        if issubclass(each, A.BasicTransform) and not issubclass(each, A.Transform3D)
        if each.__name__ not in {*bases, *TRANSLATIONS}
    ]


@pytest.mark.parametrize("name", two_dimensional_transforms())
def test_every_other_transform_runs_when_wrapped(name):
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    needs = {
        "AtLeastOneBBoxRandomCrop": {"height": 30, "width": 30},
        "ConstrainedCoarseDropout": {"mask_indices": [1]},
        "GridElasticDeform": {"num_grid_xy": (3, 3), "magnitude": 3},
        "Mosaic": {"target_size": (64, 64), "cell_shape": (40, 40)},
        "TextImage": {"font_path": str(font)},
    }
    metadata = {
        **{f"{key}_metadata": [IMAGE[::-1].copy()] for key in ("fda", "hm", "pda")},
        "mosaic_metadata": [{"image": IMAGE, "mask": np.ones((40, 60), "f4")}] * 3,
        "overlay_metadata": [{"image": IMAGE[:9, :9].copy()}],
        "textimage_metadata": {"bbox": (0.1, 0.1, 0.9, 0.5), "text": "AB"},
        "cropping_bbox": [10, 5, 50, 35],
    }
    record = {"image": IMAGE, "mask": (IMAGE[..., 0] > 127).astype(np.int32)}
    if name not in {"Mosaic", "OverlayElements"}:
        record |= {"boxes": BOXES, "keypoints": [[(2, 2, 2)], [(30, 20, 2)]]}
    transform = getattr(A, name)(**needs.get(name, {}), p=1)
    found = run_one(from_albumentations(transform, unsupported="wrap", metadata=metadata), **record)
    assert found["image"].shape == (*found["mask"].shape, 3)
    assert len(found.get("boxes", ())) == len(found.get("keypoints", ()))


def test_a_further_input_is_asked_for():
    with pytest.raises(dl.GraphError, match=r'FDA: .* metadata=\{"fda_metadata"'):
        from_albumentations(A.FDA(), unsupported="wrap")


def test_an_error_in_a_wrapped_transform_names_the_sample_and_keeps_its_cause():
    records = [{"image": IMAGE}] * 5 + [{"image": IMAGE[:9]}]
    records = [{**each, "boxes": BOXES[:1]} for each in records]
    compose = from_albumentations(A.AtLeastOneBBoxRandomCrop(30, 30), unsupported="wrap")
    loader = dl.Graph(compose(read_all(records))).loader(2, device="cpu", framework="numpy")
    with pytest.raises(RuntimeError, match=r"^Sample 5 \(.*CropSizeError") as raised:
        list(loader)
    assert type(raised.value.__cause__).__name__ == "CropSizeError"


def test_a_name_that_albumentations_lacks_too_is_refused(tmp_path):
    (tmp_path / "recipe.yaml").write_text("transform: {__class_fullname__: Rotat}")
    with pytest.raises(dl.GraphError, match="Rotat: Albumentations cannot make it"):
        from_albumentations(tmp_path / "recipe.yaml", unsupported="wrap")


def test_an_argument_that_albumentations_would_ignore_is_refused(tmp_path):
    step = {"__class_fullname__": "RandomSnow", "p": 1.0, "snow_point_lower": 0.2}
    recipe = {"__class_fullname__": "Compose", "p": 1.0, "transforms": [step]}
    (tmp_path / "old.json").write_text(json.dumps({"__version__": "1.3.1", "transform": recipe}))
    with pytest.raises(dl.GraphError, match="would ignore snow_point_lower"):
        dl.from_albumentations(tmp_path / "old.json", unsupported="wrap")


@pytest.mark.parametrize("limits", [{"max_accept_ratio": 3}, {"min_width": 8, "min_height": 2}])
def test_limits_on_the_sides_drop_the_same_boxes(limits):
    image, boxes = np.zeros((40, 40, 3), np.uint8), [[0, 0, 30, 4], [0, 0, 4, 30], [0, 0, 9, 9]]
    recipe = A.Compose([A.NoOp()], A.BboxParams("pascal_voc", **limits))
    sample = dl.read(dl.from_records([{"image": image, "boxes": boxes}]))
    found = dl.Graph(dl.from_albumentations(recipe)(sample)).run([0])["boxes"][0]
    expected = recipe(image=image, bboxes=np.float32(boxes))["bboxes"]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_value_past_the_limits_of_a_translation_is_wrapped():
    recipe = A.Compose([A.RandomShadow((0, 0, 1, 1), (40, 40), p=1)])
    with pytest.raises(dl.GraphError, match=r"RandomShadow: .* at most 32"):
        dl.from_albumentations(recipe)
    augment = dl.from_albumentations(recipe, unsupported="wrap")
    assert "not 40; wrapped" in repr(augment.report)
    data = dl.from_records([{"image": np.full((80, 100, 3), 128, np.uint8)}])
    assert (dl.Graph(augment(dl.read(data))).run([0])["image"][0] < 128).mean() > 0.6
