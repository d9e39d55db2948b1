"""Kinds of damage that no tool writes on purpose. Each is reported with its place."""

import pytest

import dali_lab as dl
from dali_lab.runtime.data.formats.tfrecord_io import tfrecord_index
from dali_lab.runtime.errors import DataError
from tests.datasets import sets


def fatal_problem(path, **options):
    (problem,) = (each for each in dl.open_dataset(path, **options).problems if each.fatal)
    return str(problem)


def test_a_list_of_images_with_a_nul_in_it(tmp_path):
    root = sets.write_voc(tmp_path / "voc")
    sets.put(root / "ImageSets/Main/train.txt", "a\nb\0c\n")
    with pytest.raises(dl.DataError, match=r"train\.txt, line 2: is no name"):
        dl.open_dataset(root)
    sets.write_yolo(tmp_path / "yolo")
    with pytest.raises(dl.DataError, match=r"yolo: 'images\\x00/a\.png' is no file's name"):
        dl.open_dataset(sets.put(tmp_path / "yolo/train.txt", "images\0/a.png\n"))


def test_a_name_that_is_too_long_spoils_only_its_record(tmp_path):
    document = sets.coco_document()
    document["images"][1]["file_name"] = "a/" + "x" * 300
    assert "the image is missing" in fatal_problem(sets.write_coco(tmp_path, document=document))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_corners_that_float32_cannot_hold(tmp_path):
    document = sets.coco_document()
    for each in document["annotations"]:
        each["quad"] = [1e39 if each["id"] == 2 else 1] * 8
    problem = fatal_problem(sets.write_coco(tmp_path / "coco", document=document))
    assert "annotations[2]: its quads are not all finite" in problem

    sets.write_images(tmp_path / "yolo/images")
    sets.put(tmp_path / "yolo/labels/a.txt", "0 -1e39 .1 .5 .1 .5 .5 .1 .5\n")
    problems = dl.open_dataset(tmp_path / "yolo", format="yolo-obb").problems
    assert any("line 1: its quads are not all finite" in str(each) for each in problems)


@pytest.mark.parametrize(
    ("feature", "value"), [("image/object/mask", 0.5), ("image/object/is_crowd", float("inf"))]
)
def test_a_feature_of_the_wrong_type(feature, value, tmp_path):
    first, *_ = sets.examples()
    path = sets.put_records(tmp_path / "a.record", [first | {feature: [value] * 2}])
    assert "record 0: a feature has the wrong type" in fatal_problem(path)


def test_dali_gets_no_index_of_a_file_that_is_cut_short(tmp_path):
    path = sets.write_tfrecord(tmp_path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DataError, match=r"train\.record, record 2: the file is cut short"):
        tfrecord_index(path)
