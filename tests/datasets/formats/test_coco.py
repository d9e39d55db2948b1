import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from dali_lab.runtime.data.formats import coco_table
from dali_lab.runtime.data.opening import open_dataset
from dali_lab.runtime.data.readers.keypoint_pairs import order_of_names
from dali_lab.runtime.data.readers.shapes import filled_as_stored
from dali_lab.runtime.errors import DataError
from dali_lab.runtime.outlines.filling import mask_stacks
from dali_lab.runtime.outlines.stored import polygon_outline
from tests.datasets.sets import (
    SCENES,
    assert_boxes_fit_pixels,
    box_of,
    coco_document,
    decode,
    edit,
    put,
    read_all,
    write_coco,
    write_images,
)

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


def test_category_ids_stay_the_files_own(tmp_path):
    data = open_dataset(write_coco(tmp_path))
    assert data.classes == {0: "pet", 4: "cat", 9: "dog"}
    assert read_all(data)[0]["labels"].tolist() == [4, 9]


@pytest.mark.parametrize("name", [None, ""])
def test_a_category_without_a_name_goes_by_its_id(tmp_path, name):
    document = coco_document(SCENES)
    next(each for each in document["categories"] if each["id"] == 4)["name"] = name
    assert open_dataset(write_coco(tmp_path, document=document)).classes[4] == "4"


def test_the_summary_shows_a_name_with_half_a_character(tmp_path):
    path = write_coco(tmp_path)
    path.write_text(path.read_text().replace('"cat"', r'"c\udc80t"'))
    assert b"c?t" in open_dataset(path)._repr_html_().encode()


def test_contiguous_labels(tmp_path):
    data = open_dataset(write_coco(tmp_path), contiguous_labels=True)
    assert data.classes == {0: "pet", 1: "cat", 2: "dog"}
    assert_boxes_fit_pixels(data)


@pytest.mark.parametrize("rename", [str, float, "id-{}".format, lambda n: 2**63 + n])
def test_ids_of_any_kind(tmp_path, rename):
    document = coco_document()
    for item in [*document["images"], *document["annotations"], *document["categories"]]:
        item |= {key: rename(value) for key, value in item.items() if key.endswith("id")}
    assert_boxes_fit_pixels(open_dataset(write_coco(tmp_path, document=document)))


def test_numbers_as_strings_and_windows_paths(tmp_path):
    document = json.loads(json.dumps(coco_document()), parse_int=str)
    for image in document["images"]:
        image["file_name"] = "D:\\data\\train\\" + image["file_name"]
    data = open_dataset(write_coco(tmp_path, document=document))
    assert_boxes_fit_pixels(data)
    assert box_of(read_all(data)[0]["masks"][0]) == [10, 5, 30, 25]


def test_roboflow_layout(tmp_path):
    for split in ("train", "valid"):
        write_images(tmp_path / split)
        put(tmp_path / split / "_annotations.coco.json", json.dumps(coco_document()))
    put(tmp_path / "train/a.png", b"broken")
    assert_boxes_fit_pixels(open_dataset(tmp_path, split="val"))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_masks_and_polygons_lie_on_the_pixels(tmp_path, indent, encoding):
    path = write_coco(tmp_path)
    path.write_text(json.dumps(coco_document(), indent=indent, ensure_ascii=False), encoding)
    first, background, _ = read_all(open_dataset(path))
    red, green = (decode(first["image"])[..., channel] > 0 for channel in (0, 1))
    np.testing.assert_array_equal(first["masks"], [red, green])
    # 0 is a class here, so the class map counts from 1.
    np.testing.assert_array_equal(first["mask"], 5 * red + 10 * green)
    assert first["polygons"][0].tolist() == [[10, 5], [30, 5], [30, 25], [10, 25]]
    assert background["masks"].shape == (0, 50, 25)
    assert background["polygons"].shape == (0, 4, 2)


@pytest.mark.parametrize("compressed", [True, False])
def test_run_length_masks(tmp_path, compressed):
    mask = np.zeros((40, 80), np.uint8)
    mask[5:25, 10:30] = np.random.default_rng(0).random((20, 20)) < 0.7
    edges = np.flatnonzero(np.diff(mask.T.ravel())) + 1
    counts = np.diff(edges, prepend=0, append=mask.size).tolist()
    if compressed:
        counts = coco_mask.encode(np.asfortranarray(mask))["counts"].decode()
    document = coco_document()
    document["annotations"][0]["segmentation"] = {"size": [40, 80], "counts": counts}
    record = read_all(open_dataset(write_coco(tmp_path, document=document)))[0]
    np.testing.assert_array_equal(record["masks"][0], mask)
    assert [*record["polygons"][0].min(0), *record["polygons"][0].max(0)] == box_of(mask)


@pytest.mark.slow
@settings(max_examples=2000, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(-800, 4000)] * 2), min_size=3, max_size=8))
def test_polygons_fill_as_in_pycocotools(corners):
    points = np.array(corners) / 100
    expected = coco_mask.decode(coco_mask.frPyObjects([points.ravel().tolist()], 27, 33))
    extent = np.array([[33], [27]])
    (found,) = mask_stacks(filled_as_stored([polygon_outline([points])], extent), [1], extent)
    np.testing.assert_array_equal(found[0], expected[..., 0])


def test_crowds_are_left_out_or_flagged(tmp_path):
    document = coco_document()
    document["annotations"][0]["iscrowd"] = 1
    path = write_coco(tmp_path, document=document)
    record = read_all(open_dataset(path))[0]
    assert (record["labels"].tolist(), len(record["masks"])) == ([9], 1)
    assert read_all(open_dataset(path, crowds=True))[0]["crowd"].tolist() == [1, 0]


def test_keypoints(tmp_path):
    document = coco_document()
    names = ["nose", "left_ear", "right_ear"]
    document["categories"][2] |= {"keypoints": names, "skeleton": [[1, 2], [1, 3]]}
    document["annotations"][0]["keypoints"] = [20, 15, 2, 12, 6, 1, 81, 6, 2]
    data = open_dataset(write_coco(tmp_path, document=document))
    first, background, _ = read_all(data)
    assert first["keypoints"].tolist() == [[[20, 15, 2], [12, 6, 1], [81, 6, 0]], [[0, 0, 0]] * 3]
    assert background["keypoints"].shape == (0, 3, 3)
    assert data._table.skeleton == [(0, 1), (0, 2)]
    assert data._table.flip_order == [0, 2, 1]
    document["categories"][2]["skeleton"] = [[1, float("inf")]]
    assert not open_dataset(write_coco(tmp_path / "other", document=document))._table.skeleton


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (["LHip", "Neck", "RHip"], [2, 1, 0]),
        (["top-left", "top-right", "bottomRight", "bottomLeft"], [1, 0, 3, 2]),
        (["eye_l", "eye_r", "nose"], [1, 0, 2]),
        (["lefteye", "lhip", "rhip", "righteye", "tl", "tr"], [3, 2, 1, 0, 5, 4]),
        (["tip"], [0]),
        (["eye_l", "eye_r", "left_only"], None),
        (["lip", "rip", "cleft", "cright"], None),
    ],
)
def test_left_and_right_are_paired_by_name(names, order):
    assert order_of_names([names], len(names)) == order


def test_a_large_file_is_parsed_once_until_it_changes(tmp_path, monkeypatch):
    path = write_coco(tmp_path, document=coco_document() | {"info": " " * 2**20})
    parsed, parse = [], coco_table.parse_coco
    monkeypatch.setattr(coco_table, "parse_coco", lambda p: parsed.append(p) or parse(p))
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))
    open_dataset(path)
    again = open_dataset(path)
    assert_boxes_fit_pixels(again)
    assert len(parsed) == 1
    edit(path, '"cat"', '"fox"')
    assert open_dataset(path).classes[4] == "fox"
    next((tmp_path / "cache").glob("*.arrow")).write_bytes(b"PK damaged")
    assert len(open_dataset(path)) == len(SCENES)
    assert len(parsed) == 3


def test_a_category_may_repeat_only_under_its_own_name(tmp_path):
    document = coco_document()
    document["categories"] += [{"id": 50, "name": "owl"}, {"id": "50", "name": "owl"}, {"id": 50}]
    assert open_dataset(write_coco(tmp_path / "a", document=document)).classes[50] == "owl"
    document["categories"].append({"id": 50, "name": "fox"})
    with pytest.raises(DataError, match=r"\.json: class 50 has two names: 'owl' and 'fox'"):
        open_dataset(write_coco(tmp_path / "b", document=document))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"annotations": [{"segmentation": [[1, 2]]},\n}', "not valid JSON.*line 2"),
        ("[" * 100_000, "nested too deeply"),
        ('[{"image_id": 1, "score": 0.5}]', "must be lists of objects"),
        ('{"images": [{"id": 1}]}', "lacks 'file_name'"),
        ('{"images": [{"id": 1}, {"id": 1}]}', "two images have the id 1"),
        ('{"images": []}', "holds no images"),
    ],
    ids=range(6),
)
def test_files_that_are_not_coco(tmp_path, text, message):
    with pytest.raises(DataError, match=rf"set\.json: .*{message}"):
        open_dataset(put(tmp_path / "set.json", text))


@pytest.mark.parametrize("block", [17, 64, 1000])
@pytest.mark.parametrize("is_last", [False, True])
def test_polygons_are_found_wherever_a_block_of_the_file_ends(
    tmp_path, monkeypatch, block, is_last
):
    monkeypatch.setattr(coco_table, "_BLOCK_BYTES", block)
    document = coco_document()
    for number, each in enumerate(document["annotations"]):
        x, y, width, height = each["bbox"]
        rest = {key: value for key, value in each.items() if key != "segmentation"}
        polygon = {"segmentation": [[x, y, x + width, y, x, y + height]]}
        document["annotations"][number] = rest | polygon if is_last else polygon | rest
    data = open_dataset(write_coco(tmp_path, document=document))
    for record in (each for each in data if len(each["boxes"])):
        corners = record["boxes"][:, [[0, 1], [2, 1], [0, 3]]]
        np.testing.assert_allclose(record["polygons"][:, :3], corners)
