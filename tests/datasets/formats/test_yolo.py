import numpy as np
import pytest

from dali_lab.runtime.data.opening import open_dataset
from dali_lab.runtime.errors import DataError
from tests.datasets.sets import (
    SCENES,
    assert_boxes_fit_pixels,
    decode,
    edit,
    put,
    read_all,
    write_images,
    write_yolo,
    write_yolo_labels,
)

ONE = {"a.png": SCENES["a.png"]}
CAT = "0.125 0.125 0.375 0.125 0.375 0.625 0.125 0.625"


def one_image(root, labels, settings=""):
    path = write_yolo(root, scenes=ONE)
    put(root / "labels/train/a.txt", labels)
    return put(path, path.read_text() + settings)


@pytest.mark.parametrize(
    "train",
    [
        "../images/train",
        "/content/pets/images/train/",
        r"C:\pets\images\train",
        r'"C:\Users\me\images\train"',
        "[images/train]",
        "list.txt",
    ],
)
def test_wrong_paths_are_found_beside_the_file(tmp_path, train):
    path = write_yolo(tmp_path)
    put(tmp_path / "list.txt", "".join(f"./images/train/{name}\n" for name in SCENES))
    put(path, f"train: {train}\ntest:\nnc: 2\nnames: ['cat', 'dog']\n")
    assert_boxes_fit_pixels(open_dataset(path))


def test_a_part_of_the_set_finds_the_rest(tmp_path):
    write_yolo(tmp_path)
    for part in ("images/train", "labels/train", "images"):
        assert_boxes_fit_pixels(open_dataset(tmp_path / part))


@pytest.mark.parametrize("line", ["/", ".", "..", "images/"])
def test_a_listed_folder_is_a_problem_of_its_own(tmp_path, line):
    root = tmp_path / "set"
    write_yolo(root)
    listing = put(root / "train.txt", f"images/train/a.png\n{line}\n")
    data = open_dataset(listing)
    (problem,) = [problem for problem in data.problems if problem.fatal]
    assert problem.file == str(root / line)
    assert "image" in problem.message
    assert len(data[0]["boxes"]) == len(SCENES["a.png"][1])


def test_darknet(tmp_path):
    write_images(tmp_path / "obj_train_data")
    write_yolo_labels(tmp_path / "obj_train_data")
    put(tmp_path / "train.txt", "".join(f"data/obj_train_data/{name}\n" for name in SCENES))
    names = put(tmp_path / "obj.names", "cat\ndog\n")
    text = "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\neval=coco\nbackup = b/"
    settings = put(tmp_path / "obj.data", text)
    for path in (settings, tmp_path, names, tmp_path / "train.txt"):
        assert_boxes_fit_pixels(open_dataset(path))
    settings.unlink()
    assert_boxes_fit_pixels(open_dataset(tmp_path))


@pytest.mark.parametrize(
    ("images", "labels", "names"),
    [
        (".", ".", "."),
        ("images", "labels", "."),
        ("images", "labels", "labels"),
        ("pics", "txt", "txt"),
    ],
)
def test_classes_txt(tmp_path, images, labels, names):
    write_images(tmp_path / images)
    write_yolo_labels(tmp_path / labels)
    put(tmp_path / names / "classes.txt", "cat\ndog\n\n")
    data = open_dataset(tmp_path)
    assert data.problems == []
    assert_boxes_fit_pixels(data)


def test_without_names(tmp_path):
    write_yolo(tmp_path).unlink()
    assert open_dataset(tmp_path).classes == {0: "0", 1: "1"}
    assert_boxes_fit_pixels(open_dataset(tmp_path, classes=["cat", "dog"]))
    assert_boxes_fit_pixels(open_dataset(tmp_path, classes=put(tmp_path / "x.lst", "cat\ndog")))


def test_names_stay_text(tmp_path):
    path = put(write_yolo(tmp_path), "train: images/train\nnames: [no, 007]")
    assert open_dataset(path).classes == {0: "no", 1: "007"}


@pytest.mark.parametrize(
    "line",
    [
        "0\t0.25\t0.375\t0.25\t0.5",
        "0.0  .25 3.75e-1 0.25 0.5  # a cat",
        "0.000000000000000000e+00 0.25 0.375 0.25 0.5",
        "0,0.25,0.375,0.25,0.5",
        "0, 0.25, 0.375, 0.25, 0.5",
        "0 0,25 0,375 0,25 0,5",
    ],
)
def test_ways_to_write_a_line(tmp_path, line):
    (record,) = read_all(open_dataset(one_image(tmp_path, line)))
    assert (record["boxes"].tolist(), record["labels"].tolist()) == ([[10, 5, 30, 25]], [0])


def test_polygons_among_boxes(tmp_path):
    labels = f"0 {CAT} 0.125 0.5\n1 0.75 0.625 0.5 0.75\n"
    data = open_dataset(one_image(tmp_path, labels))
    assert_boxes_fit_pixels(data, ONE)
    (record,) = read_all(data)
    red, green = (decode(record["image"])[..., channel] > 0 for channel in (0, 1))
    np.testing.assert_array_equal(record["masks"], [red, green])
    np.testing.assert_array_equal(record["mask"], red + 2 * green)


def test_four_points_are_ambiguous(tmp_path):
    path = one_image(tmp_path, f"0 {CAT}")
    with pytest.raises(DataError, match=r"format='yolo-obb'.*format='yolo-seg'"):
        open_dataset(path)
    corners = [[[10, 5], [30, 5], [30, 25], [10, 25]]]
    assert read_all(open_dataset(path, format="yolo-seg"))[0]["polygons"].tolist() == corners
    assert read_all(open_dataset(path, format="yolo-obb"))[0]["quads"].tolist() == corners
    edit(path, "names:", "task: obb\nnames:")
    assert read_all(open_dataset(path))[0]["quads"].tolist() == corners


def test_quads_are_not_clipped(tmp_path):
    path = one_image(tmp_path, "0 -0.25 0.5 0.25 0 0.5 0.5 0 1")
    data = open_dataset(path, format="yolo-obb")
    (record,) = read_all(data)
    assert record["quads"].tolist() == [[[-20, 20], [20, 0], [40, 20], [0, 40]]]
    assert (record["boxes"].tolist(), data.problems) == ([[0, 0, 40, 40]], [])


@pytest.mark.parametrize(("depth", "points"), [(3, "0.25 0.5 2 0 0 0"), (2, "0.25 0.5 0 0")])
def test_pose(tmp_path, depth, points):
    settings = f"kpt_shape: [2, {depth}]\nflip_idx: [1, 0]\n"
    data = open_dataset(one_image(tmp_path, f"0 0.25 0.375 0.25 0.5 {points}", settings))
    (record,) = read_all(data)
    assert record["boxes"].tolist() == [[10, 5, 30, 25]]
    assert record["keypoints"].tolist() == [[[20, 20, 2], [0, 0, 0]]]
    assert data._table.flip_order == [1, 0]


def test_pose_lines_without_kpt_shape_are_not_taken_for_polygons(tmp_path):
    path = one_image(tmp_path, "0 0.25 0.375 0.25 0.5 0.2 0.5 2.0 0.3 0.5 2.0")
    assert "kpt_shape" in open_dataset(path).problems[0].message


def test_rounding_overshoot_is_clipped_silently(tmp_path, recwarn):
    data = open_dataset(one_image(tmp_path, "0 0.1 0.5 0.200001 0.5\n0 0.1 0.5 0.202 0.5"))
    assert read_all(data)[0]["boxes"][:, 0].tolist() == [0, 0]
    assert (data.problems, list(recwarn)) == ([], [])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0.5 0.5 0.1", "has 4 values"),
        ("0 0.5 0.5 0.1 wide", "'wide' is not a number"),
        ("0 20 15 20 20", "shares of the image"),
        ("2 0.5 0.5 0.1 0.1", "unknown class 2"),
        ("0 0.5 0.5 -0.1 0.1", "inverted"),
        ("0 nan 0.5 0.1 0.1", "finite"),
    ],
)
def test_bad_lines_are_listed_by_number(tmp_path, line, message):
    (problem,) = open_dataset(one_image(tmp_path, f"0 0.5 0.5 0.1 0.1\n\n{line}")).problems
    assert (problem.file, problem.place) == (str(tmp_path / "labels/train/a.txt"), "line 3")
    assert problem.fatal
    assert message in problem.message


def test_labels_without_an_image(tmp_path):
    path = write_yolo(tmp_path)
    stray = put(tmp_path / "labels/train/gone.txt", "0 0.5 0.5 0.1 0.1")
    assert [problem.file for problem in open_dataset(path).problems] == [str(stray)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("download: !!python/object/apply:builtins.len [[]]", "tags are never run"),
        ("a: &a [*a]", "aliases for more than 100,000 values"),
        ("a: " + "[" * 300 + "]" * 300, "256 levels"),
        ("a: [", "not valid YAML"),
        ("kpt_shape: 17", "kpt_shape must be"),
        ("kpt_shape: [2, 3]\nflip_idx: [1, 1]", "flip_idx must"),
    ],
    ids=range(6),
)
def test_bad_settings(tmp_path, settings, message):
    with pytest.raises(DataError, match=rf"data\.yaml: .*{message}"):
        open_dataset(one_image(tmp_path, "", settings))


@pytest.mark.parametrize("has_folder", [False, True])
def test_a_split_that_lost_its_labels_is_not_read_as_backgrounds(tmp_path, has_folder):
    other = {"z.png": SCENES["a.png"]}
    for split in ("val", "test"):
        write_images(tmp_path / "images" / split, other)
    path = write_yolo(tmp_path)
    if has_folder:
        (tmp_path / "labels/val").mkdir()
    with pytest.raises(DataError, match=r"labels/val.*other splits have theirs"):
        open_dataset(path, split="val")
    with pytest.warns(UserWarning, match="none of the images has a label file"):
        assert open_dataset(path, split="test")[0]["boxes"].shape == (0, 4)
    put(tmp_path / "labels/val/z.txt", "")
    assert open_dataset(path, split="val")[0]["boxes"].shape == (0, 4)
