from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from dali_lab.runtime.data.opening import from_records, resolve
from dali_lab.runtime.errors import DataError
from tests.datasets.sets import (
    SCENES,
    assert_boxes_fit_pixels,
    decode,
    encode,
    paint,
    put,
    read_all,
)

BLANK = np.zeros((8, 10, 3), np.uint8)


def dicts(images=None):
    images = images or [paint(*scene) for scene in SCENES.values()]
    return [
        {"image": image, "boxes": [box for _, box in objects], "labels": [k for k, _ in objects]}
        for image, (_, objects) in zip(images, SCENES.values(), strict=True)
    ]


@pytest.mark.parametrize(
    ("forms", "storage"),
    [("aaa", "array"), ("iai", "array"), ("ppp", "path"), ("bbb", "bytes"), ("apb", "bytes")],
)
def test_images_in_any_form(tmp_path, forms, storage):
    convert = {
        "a": lambda pixels, _: pixels,
        "i": lambda pixels, _: Image.fromarray(pixels).convert("P"),
        "p": lambda pixels, name: put(tmp_path / name, encode(pixels)),
        "b": lambda pixels, _: encode(pixels, "GIF"),
    }
    images = [convert[f](paint(*SCENES[name]), name) for f, name in zip(forms, SCENES, strict=True)]
    data = from_records(dicts(images))
    assert data._table.storage == storage
    assert_boxes_fit_pixels(data)


@pytest.mark.parametrize(
    ("image", "dtype", "value"),
    [
        (np.full((4, 5), 7, np.uint8), "uint8", 7),
        (np.full((4, 5, 4), 7, np.int64), "uint8", 7),
        (np.full((4, 5, 1), 7 * 257, np.uint16), "uint8", 7),
        (np.full((4, 5, 3), 0.5), "float32", 0.5),
    ],
)
def test_arrays_become_rgb(image, dtype, value):
    (record,) = read_all(from_records([{"image": image}]))
    np.testing.assert_array_equal(record["image"], np.full((4, 5, 3), value, dtype), strict=True)


def test_a_record_without_objects_may_omit_their_fields():
    full = {"boxes": [[1, 1, 4, 4]], "labels": [3], "quads": np.ones((1, 4, 2))}
    full |= {"keypoints": [[[2, 2], [3, 3]]], "masks": np.ones((1, 8, 10), bool)}
    data = from_records([{"image": BLANK[:4]}, {"image": BLANK, **full}], flip_pairs=[(0, 1)])
    empty, record = read_all(data)
    shapes = {"boxes": (0, 4), "labels": (0,), "quads": (0, 4, 2), "keypoints": (0, 2, 3)}
    assert {name: empty[name].shape for name in full} == shapes | {"masks": (0, 4, 10)}
    assert record["keypoints"].tolist() == [[[2, 2, 2], [3, 3, 2]]]
    assert data._table.flip_order == [1, 0]


def test_other_fields_pass_through():
    depth = np.arange(80, dtype=np.uint16).reshape(8, 10)
    data = from_records([{"image": BLANK, "labels": 3, "depth": depth, "weight": 0.5}])
    (record,) = read_all(data)
    np.testing.assert_array_equal(record["depth"], depth, strict=True)
    assert data._table.fields == {
        "image": ("uint8", 3, "picture"),
        "labels": ("int32", 0, "class"),
        "depth": ("uint16", 2, "depth"),
        "weight": ("float32", 0, "other"),
    }


def test_the_records_are_copied_and_known_by_content():
    records = dicts()
    data = from_records(iter(records))
    assert data._ref == from_records(dicts())._ref
    records[0]["image"][:] = 9
    assert data._ref != from_records(records)._ref
    assert_boxes_fit_pixels(data)


def test_a_ref_opens_again_after_its_images_move(tmp_path):
    ref = from_records([{"image": put(tmp_path / "a.png", encode(BLANK))}])._ref
    moved = ({"image": str(put(tmp_path / "b.png", encode(BLANK + 1)))},)
    assert decode(read_all(resolve(replace(ref, records=moved)))[0]["image"]).min() == 1


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"image": BLANK.transpose(2, 0, 1)}, r"'image' must be .*\[H, W, 3\] array, not \(3, 8"),
        ({"image": BLANK.astype(int) + 300}, "outside 0 to 255"),
        ({"boxes": [1, 2, 3, 4]}, r"'boxes' must have shape \[N, 4\], not \[4\]"),
        ({"labels": [1, 2]}, "'boxes' has 1 rows for 2 objects"),
        ({"labels": [1.5]}, "'labels' must hold whole numbers"),
        ({"labels": None}, "'labels' is missing"),
        ({"labels": 1}, "'labels' has shape"),
        ({"name": {}}, "'name' must hold numbers or text"),
        ({"index": 0}, "'index' cannot be a field's name"),
    ],
)
def test_a_bad_record_is_named(second, message):
    good = {"image": BLANK, "boxes": [[1, 1, 4, 4]], "labels": [1]}
    with pytest.raises(DataError, match=f"record 1: .*{message}"):
        from_records([good, good | second])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[]], "holds no images"),
        ([{"image": BLANK}], "list of dicts"),
        ([[BLANK]], "must be a dict with an 'image'"),
        ([[{"image": BLANK}, {"image": BLANK / 1}]], "float images cannot be mixed"),
        ([[{"image": BLANK, "keypoints": np.ones((1, 2, 3))}], [(1, 2)]], "two of the 2 keypoints"),
    ],
)
def test_bad_calls(arguments, message):
    with pytest.raises(DataError, match=message):
        from_records(*arguments)


def test_the_summary_shows_an_image_that_is_one_pixel_high():
    assert "<img" in from_records([{"image": np.zeros((1, 9000, 3), np.uint8)}])._repr_html_()
