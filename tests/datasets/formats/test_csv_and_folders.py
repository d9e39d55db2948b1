import pytest

from dali_lab.runtime.data.opening import open_dataset
from dali_lab.runtime.errors import DataError
from tests.datasets.sets import (
    SCENES,
    assert_boxes_fit_pixels,
    edit,
    put,
    read_all,
    write_csv,
    write_images,
)

SPELLINGS = {
    "semicolons": lambda text: text.replace(",", ";").replace(";10;", ";10,0;"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "title": lambda text: "sep=,\nMy labels\n,,,\n" + text + ",,,,,,,\n",
    "other names": lambda text: text.replace("filename", "Image Name").replace("xmin", "X_Min"),
    "index column": lambda text: "".join(f",{line}" for line in text.splitlines(True)),
    "backslashes": lambda text: text.replace("\na.png", "\nimages\\a.png"),
    "joined files": lambda text: text.replace("b.png", text.splitlines()[0] + "\nb.png"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_csv_as_spreadsheets_save_it(tmp_path, spelling):
    path = write_csv(tmp_path)
    put(path, SPELLINGS[spelling](path.read_text()))
    assert_boxes_fit_pixels(open_dataset(path))


def test_csv_with_shares_and_class_ids(tmp_path):
    write_images(tmp_path)
    path = put(tmp_path / "x.csv", "ymax,xmax,ymin,xmin,label,file\n0.625,.375,0.125,0.125,7,a.png")
    (record,) = read_all(open_dataset(path))
    assert (record["boxes"].tolist(), record["labels"].tolist()) == ([[10, 5, 30, 25]], [7])


@pytest.mark.parametrize(
    ("new", "message"),
    [("x", "'x' is not a number"), ("", "'' is not a number"), ('"1,024"', "may be thousands")],
)
def test_a_bad_cell_is_listed_by_line(tmp_path, new, message):
    path = write_csv(tmp_path)
    edit(path, ",24,", f",{new},")
    (problem,) = open_dataset(path).problems
    assert problem.place == "line 5"
    assert message in problem.message


def test_csv_that_cannot_be_read(tmp_path):
    path = write_csv(tmp_path)
    edit(path, ",24,", ",24,5,")
    edit(path, "a.png", "")
    with pytest.raises(DataError, match="line 2: has no file name"):
        open_dataset(path)
    with pytest.warns(UserWarning, match="has no file name|skipped 1"):
        problems = open_dataset(path, on_error="skip").problems
    assert problems[1][1:] == ("line 5", "has more cells than the header", True)
    with pytest.raises(DataError, match="no header that names the columns"):
        open_dataset(put(path, "a.png,1,2,3,4,cat"))


def test_names_that_look_the_same_are_one_class(tmp_path):
    edit(path := write_csv(tmp_path), "dog", "e\N{COMBINING ACUTE ACCENT}\xa0b")
    edit(path, "dog", "é b")
    data = open_dataset(tmp_path)
    assert (data.classes, data.problems) == ({0: "cat", 1: "é b"}, [])


def test_a_class_typed_in_two_ways_is_refused_unless_both_are_listed(tmp_path):
    edit(write_csv(tmp_path), "dog", "Dog")
    with pytest.raises(DataError, match="'Dog' and 'dog'"):
        open_dataset(tmp_path)
    (problem,) = open_dataset(tmp_path, classes=["cat", "dog", "Dog"]).problems
    assert problem.message == "'dog' and 'Dog' are read as two classes"


def test_a_name_that_no_file_can_have_is_a_problem(tmp_path):
    edit(write_csv(tmp_path), "b.png", "b\0.png")
    assert [problem.fatal for problem in open_dataset(tmp_path).problems] == [True]


def test_a_flat_folder(tmp_path):
    write_images(tmp_path / "images")
    for path in (tmp_path, tmp_path / "images"):
        data = open_dataset(path)
        assert (data.files, list(data._table.fields)) == (list(SCENES), ["image"])
    assert open_dataset(tmp_path / "images/a.png").files == ["a.png"]


def test_a_folder_for_each_class(tmp_path):
    for name in ("train", "bus/day"):
        write_images(tmp_path / name)
    data = open_dataset(tmp_path)
    assert data.classes == {0: "bus", 1: "train"}
    assert [record["labels"].tolist() for record in read_all(data)] == [0, 0, 0, 1, 1, 1]
    assert data.files[0] == "bus/day/a.png"


def test_splits_of_class_folders_agree_on_labels(tmp_path):
    for name in ("train/cat", "train/dog", "val/dog"):
        write_images(tmp_path / name)
    with pytest.raises(DataError, match="split='train' or split='val'"):
        open_dataset(tmp_path)
    assert read_all(open_dataset(tmp_path, split="val"))[0]["labels"] == 1


def test_an_image_outside_the_class_folders_is_reported(tmp_path):
    write_images(tmp_path / "cat")
    put(tmp_path / "cover.png", b"")
    with pytest.warns(UserWarning, match=r"cover\.png: is in no class's folder"):
        assert len(open_dataset(tmp_path)) == 3


def test_annotations_of_an_unknown_format_are_not_passed_over(tmp_path):
    write_images(tmp_path)
    for name in SCENES:
        put((tmp_path / name).with_suffix(".json"), '{"shapes": []}')
    with pytest.raises(DataError, match="format='folder'"):
        open_dataset(tmp_path)
    assert len(open_dataset(tmp_path, format="folder")) == 3


def test_a_link_back_to_the_top_is_not_followed(tmp_path):
    write_images(tmp_path)
    (tmp_path / "again").symlink_to(tmp_path)
    assert open_dataset(tmp_path).files == list(SCENES)
