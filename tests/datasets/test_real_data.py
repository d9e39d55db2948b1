"""Public sets as other people's tools wrote them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools.coco import COCO

from dali_lab.runtime.data.formats.tfrecord_io import tfrecord_index
from dali_lab.runtime.data.opening import open_dataset
from tests.datasets.sets import coco_document, decode, put, read_all

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

BOTH = ("train", "val")


@pytest.mark.parametrize(
    ("name", "options", "splits", "images", "objects"),
    [
        ("coco_train50", {"crowds": True}, [None], 50, 470),
        (
            "coco_train50/annotations/person_keypoints_train2017.json",
            {"crowds": True},
            [None],
            50,
            99,
        ),
        ("coco_roboflow_chess", {}, [None], 29, 376),
        ("voc_raccoon", {}, [None], 60, 64),
        ("tfrecord_raccoon", {}, [None], 40, 44),
        ("yolo_coco8", {}, BOTH, 8, 30),
        ("yolo_coco8_seg/coco8-seg.yaml", {}, BOTH, 8, 30),
        ("yolo_dota8_obb", {"format": "yolo-obb"}, BOTH, 8, 133),
        ("folder_imagenet10", {}, BOTH, 24, 0),
        ("images_exif", {}, [None], 18, 0),
    ],
)
def test_counts(shared_data, name, options, splits, images, objects):
    sets = [open_dataset(shared_data / name, split=split, **options) for split in splits]
    records = [
        record
        for data in sets
        for record in read_all(data, {"image", "boxes"} & data._table.fields.keys())
    ]
    assert len(records) == images
    assert sum(len(record.get("boxes", ())) for record in records) == objects
    assert [problem for data in sets for problem in data.problems] == []


@pytest.mark.parametrize("kind", ["instances", "person_keypoints"])
def test_coco_equals_pycocotools(shared_data, kind):
    path = shared_data / f"coco_train50/annotations/{kind}_train2017.json"
    coco, data = COCO(path), open_dataset(path, crowds=True)
    for index, image in enumerate(coco.dataset["images"]):
        record, objects = data[index], coco.imgToAnns[image["id"]]
        assert record["labels"].tolist() == [item["category_id"] for item in objects]
        for row, item in enumerate(objects):
            x, y, width, height = item["bbox"]
            np.testing.assert_allclose(
                record["boxes"][row], [x, y, x + width, y + height], atol=0.02
            )
            np.testing.assert_array_equal(record["masks"][row], coco.annToMask(item))
            if kind == "person_keypoints":
                assert record["keypoints"][row].ravel().tolist() == item["keypoints"]


def test_the_tfrecord_equals_its_csv_and_dalis_index(shared_data):
    folder = shared_data / "tfrecord_raccoon"
    rows = list(csv.DictReader((folder / "test_labels.csv").read_text().splitlines()))
    data = open_dataset(folder / "test.record")
    assert data.classes == {1: "raccoon"}
    for name, record in zip(data.files, read_all(data), strict=True):
        corners = ("xmin", "ymin", "xmax", "ymax")
        boxes = [[int(row[c]) for c in corners] for row in rows if row["filename"] == name]
        np.testing.assert_allclose(record["boxes"], boxes, atol=1e-3)
    index = Path(tfrecord_index(folder / "test.record"))
    assert index.read_text() == (folder / "test.record.idx").read_text()


def test_yolo_polygons_span_the_yolo_boxes(shared_data):
    sets = [
        open_dataset(shared_data / name, split="val") for name in ("yolo_coco8", "yolo_coco8_seg")
    ]
    for boxed, outlined in zip(*map(read_all, sets), strict=True):
        np.testing.assert_allclose(
            np.sort(outlined["boxes"], 0), np.sort(boxed["boxes"], 0), atol=0.1
        )


@pytest.mark.parametrize("folder", ["images_exif", "images_awkward"])
@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.filterwarnings("ignore:.*skipped")
def test_images_decode_as_in_pillow(shared_data, folder):
    data = open_dataset(shared_data / folder, on_error="skip")
    for problem in data.problems:
        with Image.open(problem.file) as file:
            assert (file.mode[:4], np.asarray(file).max() < 4096) == ("I;16", True)
    for name, record in zip(data.files, read_all(data), strict=True):
        with Image.open(shared_data / folder / name) as file:
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I;16"):
            image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
        difference = decode(record["image"]).astype(int) - np.asarray(image.convert("RGB"))
        assert np.abs(difference).mean() < 1, name


def test_a_turned_photo_labelled_in_either_frame(shared_data, tmp_path):
    with Image.open(shared_data / "images_exif/Landscape_6.jpg") as photo:
        width, height = photo.size
        content = np.rot90(np.asarray(photo)[100:300, 50:150], -1)
    upright = ((width, height), [("cat", (height - 300, 50, height - 100, 150))])
    for scene in (upright, ((height, width), [("cat", (50, 100, 150, 300))])):
        path = put(tmp_path / "a.json", json.dumps(coco_document({"Landscape_6.jpg": scene})))
        (record,) = read_all(open_dataset(path, images=shared_data / "images_exif"))
        left, top, right, bottom = record["boxes"][0].astype(int)
        np.testing.assert_array_equal(decode(record["image"])[top:bottom, left:right], content)
