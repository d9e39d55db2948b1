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
