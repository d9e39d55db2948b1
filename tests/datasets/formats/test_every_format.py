"""What holds for each format alike."""

import shutil
import unicodedata

import pytest

from dali_lab.runtime.data.opening import open_dataset, resolve
from dali_lab.runtime.errors import DataError
from tests.datasets.sets import SCENES, WRITERS, assert_boxes_fit_pixels, put, read_all

OTHER = {"v.png": ((20, 20), [("dog", (2, 4, 12, 10))])}
FILE_FORMATS = [name for name in WRITERS if name != "tfrecord"]
TEXT = (".json", ".xml", ".txt", ".yaml", ".csv")

SAVED_AS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "trailing spaces": lambda text: text.replace("\n", " \n").encode(),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_file_and_folder_are_detected_and_read(tmp_path, kind):
    path = WRITERS[kind](tmp_path)
    for given in (path, tmp_path):
        data = open_dataset(given)
        assert data._ref.format == kind
        assert data.files == list(SCENES)
        assert data.problems == []
        assert_boxes_fit_pixels(data)


@pytest.mark.parametrize("kind", WRITERS)
def test_several_splits_are_named(tmp_path, kind):
    WRITERS[kind](tmp_path)
    WRITERS[kind](tmp_path, "valid", OTHER)
    with pytest.raises(DataError, match="split='train' or split='valid'"):
        open_dataset(tmp_path)
    with pytest.raises(DataError, match="no split 'test'"):
        open_dataset(tmp_path, split="test")
    assert_boxes_fit_pixels(open_dataset(tmp_path, split="train"))
    assert_boxes_fit_pixels(open_dataset(tmp_path, split="val"), OTHER)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_split_of_backgrounds_has_empty_arrays(tmp_path, kind, recwarn):
    scenes = {"b.png": SCENES["b.png"]}
    assert_boxes_fit_pixels(open_dataset(WRITERS[kind](tmp_path, scenes=scenes)), scenes)
    assert len(recwarn) == (kind == "yolo")  # which has no label file at all


@pytest.mark.parametrize("kind", WRITERS)
def test_classes_are_matched_by_name(tmp_path, kind):
    data = open_dataset(WRITERS[kind](tmp_path), classes=["bird", "dog", "cat"])
    assert read_all(data)[0]["labels"].tolist() == [2, 1]
    assert_boxes_fit_pixels(data)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_class_missing_from_classes_is_unknown(tmp_path, kind):
    data = open_dataset(WRITERS[kind](tmp_path), classes={7: "dog"})
    assert ["unknown class" in problem.message for problem in data.problems] == [True]
    assert data[2]["labels"].tolist() == [7]


@pytest.mark.parametrize("again", ["1", "01", "1.0"])
def test_a_label_given_two_names_is_refused(tmp_path, again):
    with pytest.raises(DataError, match="class 1 has two names: 'cat' and 'dog'"):
        open_dataset(WRITERS["voc"](tmp_path), classes={1: "cat", again: "dog"})


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("kind", FILE_FORMATS)
def test_files_as_people_save_them(tmp_path, kind, saved_as):
    WRITERS[kind](tmp_path)
    for file in [file for file in tmp_path.rglob("*") if file.suffix in TEXT]:
        file.write_bytes(SAVED_AS[saved_as](file.read_text()))
    assert_boxes_fit_pixels(open_dataset(tmp_path))


@pytest.mark.parametrize("kind", WRITERS)
def test_stray_files_are_ignored(tmp_path, kind):
    WRITERS[kind](tmp_path)
    for path in list(tmp_path.rglob("*")):
        put(path.with_name(f"._{path.name}"), b"\0\5\x16\7")
        for name in (".DS_Store", "Thumbs.db", "README.txt"):
            put(path.with_name(name), b"\0\1")
    put(tmp_path / ".ipynb_checkpoints/a-checkpoint.png", b"")
    data = open_dataset(tmp_path)
    assert data.problems == []
    assert_boxes_fit_pixels(data)


@pytest.mark.parametrize("kind", ["coco", "voc", "csv"])
def test_image_names_changed_by_copying(tmp_path, kind):
    WRITERS[kind](tmp_path)
    for image, suffix in zip(
        sorted(tmp_path.rglob("*.png")), (".PNG", ".jpg", ".png"), strict=True
    ):
        image.rename(image.with_name(unicodedata.normalize("NFD", image.stem) + suffix))
    assert_boxes_fit_pixels(open_dataset(tmp_path))


@pytest.mark.parametrize("kind", FILE_FORMATS)
def test_images_kept_elsewhere(tmp_path, kind):
    path = WRITERS[kind](tmp_path / "far/away/set")
    shutil.move(next(tmp_path.rglob("a.png")).parent, tmp_path / "photos")
    with pytest.raises(DataError, match="images="):
        open_dataset(path)
    assert_boxes_fit_pixels(open_dataset(path, images=tmp_path / "photos"))


@pytest.mark.parametrize("kind", FILE_FORMATS)
def test_opening_and_reading_one_record_leave_the_other_images_alone(tmp_path, kind):
    path = WRITERS[kind](tmp_path)
    next(tmp_path.rglob("b.png")).write_bytes(b"broken")
    data = open_dataset(path)
    assert len(data[0]["boxes"]) == 2
    with pytest.raises(DataError, match=r"b\.png"):
        data[1]


@pytest.mark.parametrize("kind", WRITERS)
def test_resolve_reuses_a_set_until_its_files_change(tmp_path, kind):
    data = open_dataset(WRITERS[kind](tmp_path))
    assert resolve(data._ref) is data
    WRITERS[kind](tmp_path, scenes=SCENES | OTHER)
    assert_boxes_fit_pixels(resolve(data._ref), SCENES | OTHER)


@pytest.mark.parametrize("kind", ["voc", "yolo"])
def test_a_record_read_before_follows_an_edit_of_its_labels(tmp_path, kind):
    data = open_dataset(WRITERS[kind](tmp_path))
    read_all(data)[0]["boxes"][:] = 0
    assert_boxes_fit_pixels(data)
    moved = SCENES | {"a.png": ((40, 80), [("cat", (1, 2, 3, 4))])}
    WRITERS[kind](tmp_path, scenes=moved)
    assert_boxes_fit_pixels(data, moved)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("anotations", {}, "does not exist. Did you mean 'annotations'"),
        (".", {"format": "cocoo"}, "Did you mean 'coco'"),
        (".", {"format": "voc"}, "holds no XML"),
        (".", {"on_error": "ignore"}, "'raise' or 'skip'"),
        (".", {"features": {"image": "x"}}, "features= does not apply to coco"),
        (".", {"images": "/no/such/folder"}, "is not a folder"),
        (".", {"classes": {"cat": 1}}, "dict from integer labels to names"),
        ("set.zip", {}, "Unpack it"),
        ("notes.md", {}, "is not COCO JSON"),
    ],
)
def test_mistakes_in_the_call(tmp_path, name, options, message):
    WRITERS["coco"](tmp_path)
    put(tmp_path / "set.zip", b"PK\3\4")
    put(tmp_path / "notes.md", "# Notes")
    with pytest.raises(DataError, match=message):
        open_dataset(tmp_path / name, **options)


def test_two_formats_in_one_folder(tmp_path):
    WRITERS["voc"](tmp_path)
    WRITERS["tfrecord"](tmp_path)
    with pytest.raises(DataError, match="format='tfrecord' or format='voc'"):
        open_dataset(tmp_path)
    assert_boxes_fit_pixels(open_dataset(tmp_path, format="voc"))
