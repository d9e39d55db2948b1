import shutil

import numpy as np
import pytest
from PIL import Image

from dali_lab.runtime.data.opening import open_dataset
from dali_lab.runtime.errors import DataError
from tests.datasets.sets import (
    SCENES,
    assert_boxes_fit_pixels,
    edit,
    put,
    read_all,
    voc_xml,
    write_images,
    write_voc,
)


def put_palette_png(path, ids):
    image = Image.fromarray(ids.astype(np.uint8))
    image.putpalette([(37 * n) % 256 for n in range(768)])
    path.parent.mkdir(exist_ok=True)
    image.save(path)


def test_every_way_into_a_devkit(tmp_path):
    tree = write_voc(tmp_path / "VOCdevkit/VOC2007")
    lists = put(tree / "ImageSets/Main/cat_train.txt", "a  1\nb -1\ncafé 1  0\n")
    for path in (tree.parent, tree, tree / "Annotations", lists, lists.with_name("train.txt")):
        assert_boxes_fit_pixels(open_dataset(path))
    assert open_dataset(tree / "Annotations/a.xml").files == ["a.png"]
    shutil.copytree(tree, tree.with_name("VOC2012"))
    with pytest.raises(DataError, match=r"VOC2007, VOC2012\. Pass the path of one"):
        open_dataset(tree.parent)


def test_xml_beside_renamed_images(tmp_path):
    write_images(tmp_path)
    for name, scene in SCENES.items():
        put((tmp_path / name).with_suffix(".xml"), voc_xml("b.png", *scene))
    assert_boxes_fit_pixels(open_dataset(tmp_path))


def test_xml_named_unlike_its_image(tmp_path):
    write_images(tmp_path / "images")
    for number, (name, scene) in enumerate(SCENES.items()):
        put(tmp_path / f"xml/{number}.xml", voc_xml(name, *scene))
    assert_boxes_fit_pixels(open_dataset(tmp_path))


def test_splits_agree_on_labels(tmp_path):
    write_voc(tmp_path)
    put(tmp_path / "ImageSets/Main/val.txt", "café 1\n")
    assert read_all(open_dataset(tmp_path, split="val"))[0]["labels"].tolist() == [1]


def test_parts_decimals_and_difficult(tmp_path):
    file = write_voc(tmp_path) / "Annotations/a.xml"
    part = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin></bndbox></part>"
    edit(file, "<name>cat</name>", f"{part}<name> cat </name><difficult>1</difficult>")
    edit(file, "<xmin>10<", "<xmin> 10.25 <")
    data = open_dataset(tmp_path)
    record = read_all(data)[0]
    assert data.classes == {0: "cat", 1: "dog"}
    assert record["boxes"].tolist() == [[10.25, 5, 30, 25], [40, 10, 80, 40]]
    assert record["difficult"].tolist() == [1, 0]
    assert read_all(open_dataset(tmp_path, difficult=False))[0]["labels"].tolist() == [1]


def test_size_zero_means_unknown(tmp_path):
    file = write_voc(tmp_path) / "Annotations/a.xml"
    edit(file, "<width>80</width><height>40", "<width>0</width><height>0")
    assert_boxes_fit_pixels(open_dataset(tmp_path))


def test_a_declared_encoding(tmp_path):
    file = write_voc(tmp_path) / "Annotations/a.xml"
    text = '<?xml version="1.0" encoding="GBK"?>' + file.read_text().replace("cat", "猫")
    file.write_bytes(text.encode("gbk"))
    assert open_dataset(tmp_path).classes == {0: "dog", 1: "猫"}


def test_palette_masks_keep_their_ids(tmp_path):
    write_voc(tmp_path)
    edit(tmp_path / "Annotations/a.xml", "</name>", "</name><difficult>1</difficult>")
    put(tmp_path / "ImageSets/Segmentation/train.txt", "a\n")
    objects = np.zeros((40, 80), int)
    objects[5:25, 10:30], objects[10:, 40:], objects[0] = 1, 2, 255
    classes = np.where(objects == 2, 200, objects)
    put_palette_png(tmp_path / "SegmentationObject/a.png", objects)
    put_palette_png(tmp_path / "SegmentationClass/a.png", classes)
    (record,) = read_all(open_dataset(tmp_path, split="Segmentation/train", difficult=False))
    assert record["mask"].dtype == np.int32
    np.testing.assert_array_equal(record["mask"], classes)
    np.testing.assert_array_equal(record["masks"], [objects == 2])
    everything = open_dataset(tmp_path, split="train")
    assert everything.problems == []
    with pytest.raises(DataError, match=r"b\.png: the mask is missing"):
        read_all(everything, ["mask"])


def test_a_mask_of_another_size(tmp_path):
    write_voc(tmp_path, scenes={"a.png": SCENES["a.png"]})
    put_palette_png(tmp_path / "SegmentationClass/a.png", np.zeros((4, 8)))
    assert open_dataset(tmp_path).problems[0].message == "the mask is 4x8, and its image 40x80"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY x "cat">]><annotation>&x;</annotation>', "XML entities"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "b.xml">]><annotation>&x;</annotation>', "XML entities"),
        ("<annotation>" + "<a>" * 100, "deeper than the limit of 64"),
        ("<annotation>\n<object>\n</annotation>", "mismatched tag: line 3"),
        ("", "not valid XML"),
        ("<annotations/>", "not Pascal VOC"),
    ],
    ids=range(6),
)
def test_bad_xml_spoils_only_its_record(tmp_path, text, message):
    file = put(write_voc(tmp_path) / "Annotations/a.xml", text)
    data = open_dataset(tmp_path)
    (problem,) = data.problems
    assert (problem.file, problem.fatal) == (str(file), True)
    assert message in problem.message
