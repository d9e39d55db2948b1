"""Classification from a table of labels."""

import pytest

import dali_lab as dl
from tests.datasets.sets import everywhere, picture, put, read_all

ONE = [1, 0]
SEVERAL = [[1, 1], [1, 0]]


def opened(root, text, name="labels.csv", **options):
    for image in ("a.png", "b.png"):
        picture(root / image)
    put(root / name, text)
    return dl.open_dataset(root, **options)


def labels_of(data):
    return [record["labels"].tolist() for record in read_all(data)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("filename,label\na.png,red fox\nb.png,red deer", ONE),
        ("id;species\na;red fox\nb;red deer", ONE),
        ("a.png,red fox\nb.png,red deer", ONE),
        ("filename, red fox, red deer\na.png, 1, 0\nb.png, 0, 1", ONE),
        ("filename, red fox, red deer\na.png, 1, 1\nb.png, 0, 1", SEVERAL),
        ("image,label\na.png,red fox\nb.png,red deer\na.png,red deer", SEVERAL),
        ("image,label\na.png,red fox|red deer\nb.png,red deer", SEVERAL),
        ('image,tags\na.png,"red fox, red deer"\nb.png,red deer', SEVERAL),
        ("""image,label\na.png,"['red fox', 'red deer']"\nb.png,['red deer']""", SEVERAL),
    ],
)
def test_every_form(tmp_path, text, expected):
    data = opened(tmp_path, text)
    assert data.classes == {0: "red deer", 1: "red fox"}
    assert labels_of(data) == expected
    assert data.problems == []


@pytest.mark.parametrize(("cell", "expected"), [("dog", ONE), ("cat dog", SEVERAL)])
def test_labels_reach_an_export(tmp_path, cell, expected):
    data = opened(tmp_path / "data", f"file,labels\na.png,{cell}\nb.png,cat")
    steps = [dl.transforms.RandomCrop(4)]
    assert [x.tolist() for x in everywhere(data, tmp_path, steps=steps)["labels"]] == expected
    assert "2 classes" in data._repr_html_()


def test_splits_agree_on_the_labels(tmp_path):
    put(tmp_path / "train.csv", "file,label\na.png,cat\n")
    assert labels_of(opened(tmp_path, "file,label\nb.png,dog", "val.csv", split="val")) == [1]
    text = "file,label,split\na.png,cat,train\nb.png,dog,valid"
    data = opened(tmp_path / "one", text, split="val")
    assert (data.files, labels_of(data)) == (["b.png"], [1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,age,weight\na.png,3,4", "has no column called label"),
        ("file,score\na.png,0.3", "has fractions"),
        ("file,label,x,y,w,h\na.png,cat,1,1,5,5", "has the column 'x', but boxes need"),
        ("file,label\na.png,cat,dog", "line 2: has more cells than the header"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_another_kind_of_table_is_refused_by_name_and_reported_in_a_folder(tmp_path, text, message):
    data = opened(tmp_path, text)
    assert data.problems
    assert not data.classes
    with pytest.raises(dl.DataError, match=message):
        dl.open_dataset(tmp_path / "labels.csv")


def test_an_image_without_a_label_is_a_fault(tmp_path):
    (problem,) = opened(tmp_path, "file,label\na.png,cat\nb.png,").problems
    assert str(problem).endswith("labels.csv, line 3: has no label")


@pytest.mark.parametrize(
    ("yes", "no"),
    [("1", ""), ("True", "FALSE"), ("1.0", "NaN"), ("1E+00", "0E+00"), ("x", ""), ("1", "-1")],
)
def test_flags_as_people_write_them(tmp_path, yes, no):
    data = opened(tmp_path, f"file,cat,dog\na.png,{yes},{yes}\nb.png,{yes},{no}")
    assert (labels_of(data), data.problems) == (SEVERAL, [])


@pytest.mark.parametrize(
    "name",
    [
        "name",
        "folder",
        "width",
        "box",
        "mask",
        "file",
        "train",
        "set",
        "target",
        "fold",
        "index",
        "a, b",
    ],
)
def test_a_class_may_have_any_name(tmp_path, name):
    data = opened(tmp_path, f'image,"{name}",zebra\na.png,1,1\nb.png,1,0')
    assert (data.classes, labels_of(data)) == ({0: name, 1: "zebra"}, SEVERAL)


def test_classes_may_be_named_like_the_sides_of_a_box(tmp_path):
    data = opened(tmp_path, "image,left,top,right,bottom\na.png,1,0,0,0\nb.png,0,1,0,0")
    assert [data.classes[label] for label in labels_of(data)] == ["left", "top"]


@pytest.mark.parametrize("names", [("y", "x"), ("None", "NA"), ("train", "test")])
def test_names_that_look_like_flags_or_splits_are_classes(tmp_path, names):
    data = opened(tmp_path, "file,label\na.png,{}\nb.png,{}".format(*names))
    assert (data.classes, labels_of(data)) == ({0: names[1], 1: names[0]}, ONE)


def test_a_name_that_holds_another_is_one_class(tmp_path):
    data = opened(tmp_path, "file,label\na.png,hot dog\nb.png,dog")
    assert (data.classes, data.problems) == ({0: "dog", 1: "hot dog"}, [])


@pytest.mark.parametrize(
    ("text", "message", "classes"),
    [
        ("file,cat,dog\na.png,1,1\nb.png,1,?", "'dog' has '?', not 0 or 1", {0: "cat", 1: "dog"}),
        ("file,label\na.png,3\na.png,10\nb.png,1O", "unknown class '1O'", {3: "3", 10: "10"}),
        ("file,cat,dog\na.png,1,\nb.png,1,?", "'dog' has '?'", {0: "cat", 1: "dog"}),
        ("file,label\na.png,3\nb.png,NaN", "has no label", {3: "3"}),
    ],
)
def test_one_odd_cell_is_a_fault_of_its_own_row(tmp_path, text, message, classes):
    data = opened(tmp_path, text)
    (problem,) = data.problems
    assert message in problem.message
    assert (problem.fatal, data.classes) == (True, classes)


@pytest.mark.parametrize(
    "cells", [('"[1, 0, 1]"', '"[0, 1, 0]"'), ("[1. 0. 1.]", "[0. 1. 0.]"), ("101", "010")]
)
def test_a_vector_in_one_cell(tmp_path, cells):
    data = opened(tmp_path, "file,labels\na.png,{}\nb.png,{}".format(*cells))
    assert labels_of(data) == [[1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "classes", "expected"),
    [
        ("file,label,logo\na.png,1,1\nb.png,1,0", ["label", "logo"], SEVERAL),
        ('file,label\na.png,"cat, dog"\nb.png,cat', ["cat", "cat, dog"], ONE),
    ],
)
def test_classes_settle_what_a_table_leaves_open(tmp_path, text, classes, expected):
    assert labels_of(opened(tmp_path, text, classes=classes, format="labels")) == expected
    with pytest.raises(dl.DataError, match="classes="):
        dl.open_dataset(tmp_path / "labels.csv")
