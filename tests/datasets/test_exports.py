"""An exported module reads what the preview read, without dali_lab."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import dali_lab as dl
from tests.datasets.sets import SCENES, WRITERS, coco_document, paint, write_coco, write_images
from tests.helpers import assert_same_batch, exported, next_batch, run_standalone

EXAMPLE = Path(__file__).parents[2] / "example_notebooks/03_tfrecord_to_ssd.ipynb"
OTHER = {"v.png": ((20, 20), [("dog", (2, 4, 12, 10))])}


def first_batch(module, size, **options):
    return next_batch(module, module.build(size, device="cpu", shuffle=False, **options))


@pytest.mark.parametrize("kind", [*WRITERS, "folder"])
def test_each_format(tmp_path, kind):
    WRITERS.get(kind, lambda root: write_images(root / "cat"))(tmp_path / "set")
    data = dl.open_dataset(tmp_path / "set")
    graph = dl.Graph(dl.read(data, fields=list(data._table.fields)))
    preview = graph.run(device="cpu")
    assert_same_batch(run_standalone(graph, tmp_path, len(SCENES)), preview)
    for image, scene in zip(preview["image"], SCENES.values(), strict=True):
        np.testing.assert_array_equal(image, paint(*scene))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("coco_train50/annotations/person_keypoints_train2017.json", {}),
        ("voc_raccoon", {}),
        ("tfrecord_raccoon", {}),
        ("yolo_coco8_seg", {"split": "val"}),
        ("yolo_dota8_obb", {"split": "train", "format": "yolo-obb"}),
        ("folder_imagenet10", {"split": "val"}),
    ],
)
def test_public_sets(shared_data, tmp_path, name, options):
    graph = dl.Graph(dl.read(dl.open_dataset(shared_data / name, **options)))
    batch = first_batch(exported(graph, tmp_path), 4)
    assert_same_batch(batch, graph.run(range(4), device="cpu"))


@pytest.mark.parametrize("kind", WRITERS)
def test_build_takes_other_data_and_keeps_the_labels(tmp_path, kind):
    data = dl.open_dataset(WRITERS[kind](tmp_path / "set"))
    module = exported(dl.Graph(dl.read(data)), tmp_path)
    WRITERS[kind](tmp_path / "other", "val", OTHER)
    shutil.rmtree(tmp_path / "set")
    batch = first_batch(module, 1, data=tmp_path / "other", split="val")
    np.testing.assert_allclose(batch["boxes"][0], [[2, 4, 12, 10]], atol=1e-4)
    assert data.classes[batch["labels"][0].item()] == "dog"


def test_classes_with_one_name_stay_apart(tmp_path):
    document = coco_document()
    document["categories"][0]["name"] = "cat"
    data = dl.open_dataset(write_coco(tmp_path, document=document), contiguous_labels=True)
    batch = first_batch(exported(dl.Graph(dl.read(data)), tmp_path), 1)
    assert batch["labels"][0].tolist() == [1, 2]


def test_records_may_bring_labels_that_the_preview_never_saw(tmp_path):
    record = {"image": paint((4, 4), []), "labels": 1}
    module = exported(dl.Graph(dl.read(dl.from_records([record]))), tmp_path)
    assert first_batch(module, 1, data=[record | {"labels": 5}])["labels"][0] == 5


def test_bad_records_are_named_or_skipped(tmp_path):
    path = write_coco(tmp_path)
    os.truncate(tmp_path / "train/a.png", 50)
    graph = dl.Graph(dl.read(dl.open_dataset(path)))
    with pytest.raises(dl.DataError, match=r"a\.png"):
        graph.run(device="cpu")
    with pytest.raises(Exception, match=r"a\.png: the image is unreadable"):
        first_batch(exported(graph, tmp_path), 2)
    with pytest.warns(UserWarning, match="skipped 1 of 3 records"):
        graph = dl.Graph(dl.read(dl.open_dataset(path, on_error="skip")))
    module = exported(graph, tmp_path)
    with pytest.warns(UserWarning, match="skipped 1 of 3 records"):
        batch = first_batch(module, 2)
    assert [image.shape[:2] for image in batch["image"]] == [(50, 25), (32, 64)]
    assert_same_batch(batch, graph.run(device="cpu"))


def test_the_hand_built_tfrecord_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads(EXAMPLE.read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    batch = names["graph"].run(device="cpu")
    assert_same_batch(run_standalone(names["graph"], tmp_path), batch)
    plates = 0
    for image, boxes, labels, targets, classes in zip(*(batch[n] for n in batch), strict=True):
        assert (image.shape, targets.shape) == ((300, 300, 3), (84, 4))
        centred = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]) / 300
        assert classes.any()
        for target, label in zip(targets[classes > 0], classes[classes > 0], strict=True):
            assert np.abs(centred[labels == label] - target).max(1).min() < 1e-4
        for left, top, right, bottom in boxes[labels == 2].round().astype(int):
            patch = image[top:bottom, left:right].astype(int)
            assert (np.abs(patch - (255, 208, 40)).max(2) < 70).mean() > 0.25
            plates += 1
    assert plates >= 4
