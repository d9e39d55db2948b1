import os
import re

import pytest

from dali_lab.runtime.data.opening import from_records, open_dataset, resolve
from dali_lab.runtime.errors import DataError
from tests.datasets.sets import (
    SCENES,
    WRITERS,
    assert_boxes_fit_pixels,
    coco_document,
    edit,
    encode,
    paint,
    put,
    read_all,
    write_coco,
    write_voc,
)

REST = {name: scene for name, scene in SCENES.items() if name != "a.png"}


def spoiled(root, **change):
    document = coco_document()
    document["annotations"][1] |= change
    return write_coco(root, document=document)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": [50, 10, -10, 5]}, "box (50, 10, 40, 15) is inverted"),
        ({"bbox": [float("nan"), 1, 2, 3]}, "not four finite numbers"),
        ({"bbox": [1, 2, float("inf"), 3]}, "not four finite numbers"),
        ({"bbox": [1, 2, 3]}, "not four finite numbers"),
        ({"bbox": None, "segmentation": []}, "not four finite numbers"),
        ({"category_id": 5}, "unknown class 5"),
        ({"segmentation": [[1, 2, 3, 4, 5, 1e9]]}, "segmentation is unreadable"),
        ({"segmentation": {"size": [40, 80], "counts": [5]}}, "do not add up"),
    ],
)
def test_a_fatal_fault_is_listed_raised_or_skipped(tmp_path, change, message):
    path = spoiled(tmp_path, **change)
    data = open_dataset(path)
    (problem,) = data.problems
    assert problem[:2] == (str(path), "annotations[1]")
    assert message in problem.message
    with pytest.raises(DataError, match=rf"{re.escape(str(problem))}.*on_error.*a\.png"):
        read_all(data)
    with pytest.warns(UserWarning, match="skipped 1 of 3 records"):
        rest = open_dataset(path, on_error="skip")
    assert_boxes_fit_pixels(rest, REST)
    assert (rest.files, rest.problems) == (list(REST), [problem])
    assert "1 skipped" in repr(rest)


@pytest.mark.parametrize("box", [[50, 10, 0, 5], [200, 10, 5, 5]])
def test_an_empty_box_leaves_every_field_with_a_warning(tmp_path, box):
    data = open_dataset(spoiled(tmp_path, bbox=box))
    with pytest.warns(UserWarning, match=r"annotations\[1\]: .* is empty"):
        record = read_all(data)[0]
    assert record["labels"].tolist() == [4]
    assert [len(record[name]) for name in ("boxes", "masks", "polygons", "crowd")] == [1] * 4
    assert 10 not in record["mask"]
    assert [problem.fatal for problem in data.problems] == [False]


def test_a_large_overshoot_is_clipped_with_a_warning(tmp_path):
    data = open_dataset(spoiled(tmp_path, bbox=[40, 10, 70, 30]))
    with pytest.warns(UserWarning, match="far outside the 40x80 image; clipped"):
        assert_boxes_fit_pixels(data)
    assert [problem.fatal for problem in data.problems] == [False]


def test_an_annotation_without_an_image(tmp_path):
    with pytest.warns(UserWarning, match="no image has the id 77"):
        data = open_dataset(spoiled(tmp_path, image_id=77))
    assert [problem.place for problem in data.problems] == ["annotations[1]"]


@pytest.mark.parametrize("kind", ["coco", "voc", "csv"])
def test_missing_and_resized_images(tmp_path, kind):
    path = WRITERS[kind](tmp_path)
    next(tmp_path.rglob("b.png")).replace(next(tmp_path.rglob("a.png")))
    resized, missing = open_dataset(path).problems
    assert re.search(r"40x80.*a\.png is 50x25", resized.message)
    assert missing.file.endswith("b.png")
    assert missing.message == "the image is missing"


def test_every_bad_box_of_a_record_is_listed_by_line(tmp_path):
    file = write_voc(tmp_path) / "Annotations/a.xml"
    edit(file, "<xmax>30", "<xmax>3")
    edit(file, "<xmax>80", "<xmax>wide")
    assert sorted({problem.place for problem in open_dataset(tmp_path).problems}) == [
        "line 5",
        "line 6",
    ]


def test_a_mended_image_is_skipped_no_longer(tmp_path):
    path = write_coco(tmp_path)
    put(tmp_path / "train/a.png", b"")
    with pytest.warns(UserWarning, match="skipped 1 of 3"):
        ref = open_dataset(path, on_error="skip")._ref
    put(tmp_path / "train/a.png", encode(paint(*SCENES["a.png"])))
    assert_boxes_fit_pixels(resolve(ref))


def test_skipping_everything_is_an_error(tmp_path):
    put(tmp_path / "a.jpg", b"")
    with pytest.raises(DataError, match=r"skipped 1 of 1 records.*a\.jpg"):
        open_dataset(tmp_path, on_error="skip")


@pytest.mark.parametrize(("name", "size"), [("a.json", 2**34), ("a.csv", 2**34), ("a.yaml", 2**26)])
def test_a_file_past_the_limit_is_refused_unread(tmp_path, name, size):
    os.truncate(put(tmp_path / name, ""), size + 1)
    with pytest.raises(DataError, match="over the limit"):
        open_dataset(tmp_path / name)


def test_a_set_shows_counts_classes_sizes_and_pictures(tmp_path):
    path = write_coco(tmp_path)
    edit(path, '"cat"', '"<cat>"')
    html = open_dataset(path)._repr_html_()
    text = re.sub(r"\s*(<[^>]+>\s*)+", " ", html)
    assert "3 images · 3 objects · 3 classes" in text
    assert "dog 2 &lt;cat&gt; 1" in text
    assert "16\N{EN DASH}32 2 32\N{EN DASH}64 1" in text
    assert html.count("<img") == 3


def test_a_bad_or_large_set_still_shows_itself(tmp_path):
    assert (
        "1 of 3 images have problems" in open_dataset(spoiled(tmp_path, bbox=[1, 2]))._repr_html_()
    )
    large = from_records([{"image": paint((4, 4), []), "boxes": [[0, 0, 1, 1]]}] * 1000)
    assert "about 1,000 objects" in large._repr_html_()
