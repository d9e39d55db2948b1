"""Data that would lose labels, records or pixels is refused with the remedy."""

import json

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import dali_lab as dl
from dali_lab.runtime.data.formats.tfrecord_io import tfrecord_indexes
from tests.datasets import sets
from tests.datasets.sets import picture, put, read_all

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LINE = "0 0.5 0.5 0.4 0.4\n"
RAMP = np.arange(4096, dtype="u2").reshape(64, 64)


def faults(data):
    return " ".join(problem.message for problem in data.problems if problem.fatal)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (["a", "b"], ["x", "y"]),
        (["a", "b", "c"], ["a", "b", "c.png"]),
        (["a", "b", "img_7"], ["a", "b", "IMG_007"]),
        (["a", "b", "c"], ["a", "b", "c_gt"]),
    ],
)
def test_label_files_that_are_misnamed(tmp_path, images, labels):
    for image in images:
        picture(tmp_path / f"images/train/{image}.png")
    for label in labels:
        put(tmp_path / f"labels/train/{label}.txt", LINE)
    for path in (put(tmp_path / "data.yaml", "train: images/train\nnames: [a]"), tmp_path):
        with pytest.raises(dl.DataError, match="belongs to no image"):
            dl.open_dataset(path)
    if len(images) > 2:
        assert dl.open_dataset(tmp_path, on_error="skip").files == ["a.png", "b.png"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("annotations/train/x.txt", "belongs to no image"), ("labels/train/a.xml", "no YOLO label")],
)
def test_labels_that_are_elsewhere_or_in_another_format(tmp_path, name, message):
    picture(tmp_path / "images/train/a.png")
    put(tmp_path / name, LINE)
    with pytest.raises(dl.DataError, match=message):
        dl.open_dataset(put(tmp_path / "data.yaml", "train: images/train\nnames: [a]"))


def test_coco_ids_that_pair_with_no_image(tmp_path):
    document = sets.coco_document()
    for annotation in document["annotations"]:
        annotation["image_id"] += 100
    with pytest.raises(dl.DataError, match="image_id, such as 100"):
        dl.open_dataset(sets.write_coco(tmp_path, document=document))


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("set", ("Train", "test")),
        ("stage", ("train", "test")),
        ("is_test", ("False", "True")),
        ("test", ("0", "1")),
    ],
)
@pytest.mark.parametrize(("header", "rest"), [("x1,y1,x2,y2", "1,1,9,9"), ("label", "cat")])
def test_the_splits_of_one_table_are_never_read_as_one(tmp_path, column, cells, header, rest):
    rows = "".join(f"{picture(tmp_path / f'{x}.png').name},{rest},{x}\n" for x in cells)
    path = put(tmp_path / "all.csv", f"file,{header},{column}\n{rows}")
    with pytest.raises(dl.DataError, match="split='test' or split='train'"):
        dl.open_dataset(path)
    assert dl.open_dataset(path, split="test").files == [f"{cells[1]}.png"]


@pytest.mark.parametrize(
    ("names", "opened", "message"),
    [
        (["a-00000-of-00003", "a-00002-of-00003"], "a@3", "holds 2 of 3 shards"),
        (["a-00000-of-00003", "a-00002-of-00003"], "a-*", "holds 2 of 3 shards"),
        (["a-000.tar", "a-002.tar"], "", r"lacks the shard a-001\.tar"),
        (["a-000.tar", "a-002.tar"], "*.tar", r"lacks the shard a-001\.tar"),
    ],
)
def test_missing_shards(tmp_path, names, opened, message):
    for name in names:
        if name.endswith(".tar"):
            sets.put_shard(tmp_path / name, [("a.png", sets.encode(sets.paint((4, 4), [])))])
        else:
            sets.put_records(tmp_path / name, [next(sets.examples())])
    with pytest.raises(dl.DataError, match=message):
        dl.open_dataset(tmp_path / opened)
    assert len(dl.open_dataset(tmp_path / opened, on_error="skip")) == 2
    assert len(dl.open_dataset(tmp_path / names[0])) == 1


def test_a_changed_byte_in_a_tfrecord(tmp_path):
    path = sets.write_tfrecord(tmp_path)
    put(path, path.read_bytes().replace(b"b.png", b"c.png"))
    (problem,) = dl.open_dataset(path).problems
    assert problem[1:] == ("record 1", "its checksum does not match, so it is damaged", True)
    with pytest.raises(ValueError, match="record 1: its checksum"):
        tfrecord_indexes(str(path))


def turned(kind, root, angle):
    picture(root / "a.png")
    if kind == "csv":
        return put(root / "a.csv", f"file,x1,y1,x2,y2,angle\na.png,1,1,9,9,{angle}")
    if kind == "voc":
        text = sets.voc_xml("a.png", (20, 30), [("cat", (1, 1, 9, 9))])
        return put(root / "a.xml", text.replace("</bndbox>", f"<angle>{angle}</angle></bndbox>"))
    if kind == "tfrecord":
        record = next(sets.examples()) | {f"{sets.BOX}angle": [0.0, float(angle)]}
        return sets.put_records(root / "a.record", [record])
    if kind == "webdataset":
        given = json.dumps({"boxes": [[1, 1, 9, 9]], "angles": [angle]})
        members = [("a.png", (root / "a.png").read_bytes()), ("a.json", given)]
        return sets.put_shard(root / "a.tar", members)
    document = sets.coco_document()
    document["annotations"][0]["angle"] = angle
    return sets.write_coco(root, document=document)


@pytest.mark.parametrize("kind", ["csv", "voc", "coco", "tfrecord", "webdataset"])
def test_an_angle_of_unknown_unit(tmp_path, kind):
    assert not faults(dl.open_dataset(turned(kind, tmp_path, 0)))
    assert "has an angle" in faults(dl.open_dataset(turned(kind, tmp_path, 30)))


def test_keypoints_without_flags_are_no_polygon(tmp_path):
    picture(tmp_path / "images/a.png")
    put(tmp_path / "labels/a.txt", "0 0.5 0.5 0.4 0.4 0.35 0.4 0.6 0.6 0.5 0.65")
    assert "give kpt_shape" in faults(dl.open_dataset(tmp_path))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: tifffile.imwrite(x, np.ones((5, 8, 8), "u1"), photometric="minisblack"),
        lambda x: tifffile.imwrite(
            x, np.ones((8, 8, 4), "u1"), photometric="rgb", extrasamples=[0]
        ),
        lambda x: tifffile.imwrite(
            x, np.ones((8, 8, 7), "u1"), photometric="minisblack", planarconfig="contig"
        ),
        lambda x: Image.fromarray(RAMP).save(x, "PNG"),
        lambda x: Image.fromarray(RAMP).save(x, "TIFF"),
        lambda x: Image.fromarray(RAMP // 2 + 29000).save(x, "PNG"),
        lambda x: put(x, cv2.imencode(".png", np.dstack([RAMP] * 3))[1].tobytes()),
    ],
    ids=["pages", "infrared", "samples", "12 bits", "12-bit TIFF", "thermal", "12-bit colour"],
)
def test_bands_and_levels_that_8_bit_rgb_would_drop(tmp_path, write):
    write(tmp_path / "a.tif")
    assert "pixels='native'" in faults(dl.open_dataset(tmp_path))
    assert not dl.open_dataset(tmp_path, pixels="native").problems


def test_a_dark_image_among_those_that_fill_16_bits_is_read(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "a.png")
    Image.fromarray(RAMP * 16).save(tmp_path / "b.png")
    assert not dl.open_dataset(tmp_path).problems
    with pytest.raises(dl.DataError, match="float32"):
        dl.from_records([{"image": RAMP}])


@pytest.mark.parametrize("kind", ["labels", "tfrecord", "webdataset", "dota"])
def test_class_names_in_another_encoding(tmp_path, kind):
    name, image = "猫".encode("shift_jis"), picture(tmp_path / "a.png").read_bytes()
    path = {
        "labels": lambda: put(tmp_path / "a.csv", b"file,label\na.png," + name).parent,
        "dota": lambda: put(tmp_path / "a.txt", b"1 1 9 1 9 9 1 9 %s 0" % name).parent,
        "webdataset": lambda: sets.put_shard(
            tmp_path / "a.tar", [("a.png", image), ("a.cls", name)]
        ),
        "tfrecord": lambda: sets.put_records(
            tmp_path / "a.record", [{"image/encoded": [image], "image/class/text": [name]}]
        ),
    }[kind]()
    with pytest.raises((dl.DataError, ValueError), match="encoding="):
        read_all(dl.open_dataset(path))
    assert dl.open_dataset(path, encoding="shift_jis").classes == {0: "猫"}
