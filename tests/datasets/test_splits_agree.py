"""All splits of a data set give a class the same label, however each is opened."""

import json

import numpy as np
import pytest

import dali_lab as dl
from tests.datasets import sets
from tests.datasets.sets import picture, put, read_all

SPLITS = {"train": ["ant", "bee", "cat"], "val": ["cat", "bee"]}
IMAGE = sets.encode(np.zeros((20, 30, 3), "u1"))


def folders(root, split, names):
    for number, name in enumerate(names):
        picture(root / split / name / f"{number}.png")
    return root / split


def with_images(root, split, names):
    return [picture(root / split / f"{split}{number}.png") for number in range(len(names))]


def coco(root, split, names):
    files = with_images(root, split, names)
    document = {
        "images": [{"id": n, "file_name": file.name} for n, file in enumerate(files)],
        "annotations": [
            {"image_id": n, "category_id": n + 1, "bbox": [1, 1, 5, 5]} for n in range(len(names))
        ],
        "categories": [{"id": n + 1, "name": name} for n, name in enumerate(names)],
    }
    return put(root / split / "_annotations.json", json.dumps(document))


def large_coco(root, split, names):
    path = coco(root, split, names)
    return put(path, path.read_text() + " " * 2**20)


def table(header, rest):
    def write(root, split, names):
        pairs = zip(with_images(root, split, names), names, strict=True)
        rows = "".join(f"{file.name},{name}{rest}\n" for file, name in pairs)
        return put(root / f"{split}.csv", f"{header}\n{rows}")

    return write


def sidecars(suffix, text_of):
    def write(root, split, names):
        for number, file in enumerate(with_images(root, split, names)):
            put(file.with_suffix(suffix), text_of(number, names[number]))
        return root / split

    return write


def yolo(root, split, names):
    put(root / split / "classes.txt", "\n".join(names))
    return sidecars(".txt", lambda n, _: f"{n} 0.5 0.5 0.2 0.2")(root, split, names)


def shard(root, split, names):
    members = [x for n, name in enumerate(names) for x in [(f"{n}.png", IMAGE), (f"{n}.cls", name)]]
    return sets.put_shard(root / f"{split}-000.tar", members)


def tfrecord(root, split, names):
    records = [
        {"image/encoded": [IMAGE], "image/class/text": [name.encode()], "image/class/label": [n]}
        for n, name in enumerate(names)
    ]
    return sets.put_records(root / f"{split}.record", records)


def masks(root, split, names):
    for number, file in enumerate(with_images(root, split, names)):
        put(file.with_name(f"{file.stem}_mask.png"), sets.encode(np.full((20, 30), number, "u1")))
    put(root / split / "classes.txt", "\n".join(names))
    return root / split


WRITERS = {
    "folder": folders,
    "coco": coco,
    "large coco": large_coco,
    "csv": table("file,class,x1,y1,x2,y2", ",1,1,9,9"),
    "labels": table("file,label", ""),
    "voc": sidecars(".xml", lambda _, x: sets.voc_xml("x", (20, 30), [(x, (1, 1, 9, 9))])),
    "dota": sidecars(".txt", lambda _, name: f"1 1 9 1 9 9 1 9 {name} 0"),
    "yolo": yolo,
    "webdataset": shard,
    "tfrecord": tfrecord,
    "masks": masks,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_split_that_lacks_a_class_has_the_labels_of_the_others(tmp_path, kind):
    paths = {split: WRITERS[kind](tmp_path, split, names) for split, names in SPLITS.items()}
    classes = dl.open_dataset(paths["train"]).classes
    assert list(classes.values()) == SPLITS["train"]
    for data in (dl.open_dataset(paths["val"]), dl.open_dataset(tmp_path, split="val")):
        assert data.classes == classes
        field = "mask" if kind == "masks" else "labels"
        found = [classes[record[field].flat[0]] for record in read_all(data)]
        assert found == (sorted(SPLITS["val"]) if kind == "folder" else SPLITS["val"])


def test_a_folder_of_unlabelled_images_adds_no_class(tmp_path):
    folders(tmp_path, "Train", ["ant", "wasp"])
    folders(tmp_path, "Test", ["unknown"])
    folders(tmp_path, "Valid", ["bee"])
    assert list(dl.open_dataset(tmp_path / "Train").classes.values()) == ["ant", "bee", "wasp"]


@pytest.mark.parametrize(
    ("train", "val", "expected"),
    [
        ("file,tags\na.png,cat dog\nb.png,cat", "file,tags\na.png,cat dog", [1, 1]),
        ("file,cat,dog\na.png,1,1\nb.png,1,0", "file,dog\na.png,1", [0, 1]),
        ("file,label\na.png,10\nb.png,A", "file,label\na.png,10", 0),
    ],
)
def test_cells_are_read_alike(tmp_path, train, val, expected):
    picture(tmp_path / "a.png")
    put(tmp_path / "train.csv", train)
    data = dl.open_dataset(put(tmp_path / "val.csv", val))
    assert read_all(data)[0]["labels"].tolist() == expected


def test_yolo_polygons_of_four_points_are_polygons_if_another_split_has_more(tmp_path):
    for split, points in [("train", ".1 .1 .9 .1 .9 .9"), ("val", ".1 .1 .9 .1 .9 .9 .1 .9")]:
        picture(tmp_path / f"images/{split}/a.png")
        put(tmp_path / f"labels/{split}/a.txt", f"{len(split) % 2} {points}")
    data = dl.open_dataset(tmp_path / "images/val")
    assert read_all(data)[0]["polygons"].shape == (1, 4, 2)
