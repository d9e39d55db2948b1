"""The batches that trainers take, against arithmetic and OpenCV."""

import cv2
import numpy as np
import pytest
import torch

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import exported, flat, gpu_form
from tests.transforms.painted import SIZES, painted_records, read_painted

SIZE = (48, 64)


def first_batch(sample, **options):
    return next(iter(dl.Graph(sample).loader(4, device="cpu", shuffle=False, **options)))


def relative(boxes, height, width):
    boxes = np.divide(boxes, [width, height, width, height])
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])


def test_yolo_batches():
    fields = ["image", "boxes", "labels", "keypoints", "masks"]
    batch, records = (
        first_batch(read_painted(SIZE, fields), collate="yolo"),
        painted_records(SIZE)[:4],
    )
    joined = {name: np.concatenate([each[name] for each in records]) for name in fields[1:4]}
    np.testing.assert_allclose(batch["img"][1].permute(1, 2, 0), records[1]["image"] / 255, 1e-6)
    assert batch["batch_idx"].tolist() == [0, 0, 0, 1, 1, 1, 3, 3, 3]
    assert batch["cls"].tolist() == joined["labels"][:, None].tolist()
    np.testing.assert_allclose(batch["bboxes"], relative(joined["boxes"], *SIZE), atol=1e-6)
    np.testing.assert_allclose(batch["keypoints"], joined["keypoints"] / [64, 48, 1], 1e-6)
    for record, objects, classes in zip(records, batch["masks"], batch["sem_masks"], strict=True):
        expected = np.zeros((12, 16))
        for row, mask in enumerate(record["masks"], 1):
            expected[cv2.resize(mask.astype(float), (16, 12)) >= 0.5] = row
        np.testing.assert_array_equal(objects, expected)
        np.testing.assert_array_equal(classes, np.r_[0, record["labels"]][objects])


def test_yolo_batches_of_turned_boxes():
    turn = T.Affine(rotate=(-180, 180), shear_x=(-9, 9), scale=0.6)
    sample = turn(read_painted(SIZE, ["image", "labels", "quads"]))
    turned = first_batch(sample, collate="yolo")["bboxes"].numpy() * [64, 48, 64, 48, 1]
    for (x, y, width, height, angle), quad in zip(
        turned, torch.cat(first_batch(sample)["quads"]).numpy(), strict=True
    ):
        assert width >= height
        assert -np.pi / 4 <= angle < 3 * np.pi / 4
        assert width * height == pytest.approx(np.prod(cv2.minAreaRect(quad)[1]), rel=1e-3)
        corners = cv2.boxPoints(((x, y), (width, height), np.degrees(angle)))
        assert min(cv2.pointPolygonTest(corners, each.tolist(), True) for each in quad) > -1e-3


@pytest.mark.parametrize("collate", ["yolo", "detr"])
def test_a_batch_may_have_no_objects(collate):
    graph = dl.Graph(read_painted(SIZE))
    batch = [*graph.loader(1, device="cpu", shuffle=False, collate=collate)][2]
    boxes = batch["bboxes"] if collate == "yolo" else batch["labels"][0]["boxes"]
    assert boxes.shape == (0, 5 if collate == "yolo" else 4)


def test_detr_batches():
    batch = first_batch(read_painted(fields=["image", "boxes", "labels", "masks"]), collate="detr")
    assert list(batch) == ["pixel_values", "pixel_mask", "labels"]
    assert batch["pixel_values"].shape == (4, 3, 72, 90)
    for place, (record, (height, width)) in enumerate(
        zip(painted_records()[:4], SIZES, strict=False)
    ):
        target, real = batch["labels"][place], batch["pixel_mask"][place]
        assert real[:height, :width].all()
        assert real.sum() == height * width
        shown = batch["pixel_values"][place, :, :height, :width].permute(1, 2, 0)
        np.testing.assert_allclose(shown, record["image"] / 255, 1e-6)
        np.testing.assert_allclose(
            target["boxes"], relative(record["boxes"], height, width), atol=1e-6
        )
        assert target["class_labels"].dtype == torch.int64
        assert target["class_labels"].tolist() == record["labels"].tolist()
        np.testing.assert_array_equal(target["masks"][:, :height, :width], record["masks"])


def test_a_function_gets_each_batch_of_lists():
    counts = first_batch(read_painted(), collate=lambda batch: [len(x) for x in batch["boxes"]])
    assert counts == [3, 3, 0, 3]


@pytest.mark.parametrize(
    ("steps", "fields", "message"),
    [
        ([T.FormatBoxes("cxcywh", relative=True)], ["boxes", "labels"], "Leave out FormatBoxes"),
        ([T.PadObjects(9)], ["boxes", "labels"], "Leave out FormatBoxes"),
        ([], ["boxes"], "needs boxes, with a label"),
        ([], ["boxes", "labels"], "images of one size"),
    ],
)
def test_a_graph_that_does_not_suit_is_refused(steps, fields, message):
    with pytest.raises((dl.RunError, ValueError), match=message):
        first_batch(T.Compose(steps)(read_painted(fields=["image", *fields])), collate="yolo")


def test_first_label_moves_the_columns_of_mixed_labels():
    data = dl.from_records([{"image": flat(4, 4), "labels": name} for name in "abab"])
    plain, moved = (first_batch(T.MixUp(1)(dl.read(data)), first_label=n) for n in (None, 1))
    np.testing.assert_array_equal(moved["labels"], np.pad(plain["labels"], [(0, 0), (1, 0)]))


@pytest.mark.slow
@pytest.mark.parametrize("name", dl.recipes.__all__)
@pytest.mark.parametrize("train", [True, False])
def test_each_recipe_exports_and_fills_its_batches(name, train, tmp_path):
    recipe = getattr(dl.recipes, name)(64, train=train)
    recipe.save(tmp_path / "recipe.json")
    assert T.Compose.load(tmp_path / "recipe.json") == recipe
    graph = dl.Graph(recipe(dl.read(dl.demo_dataset(), ["image", "boxes", "labels", "mask"])))
    assert ("output image", "gpu") in gpu_form(graph)
    batch = next(iter(exported(graph, tmp_path).loader(4, device="cpu")))
    for image, mask in zip(batch["image"], batch["mask"], strict=True):
        assert (image.dtype, image.shape) == (torch.float32, (3, *mask.shape))
        assert image.std() > 0.01
