"""Semantic segmentation from folders of masks."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.data.store import Store
from tests.datasets import sets
from tests.datasets.sets import encode, everywhere, picture, put

IDS = np.arange(600, dtype="u1").reshape(20, 30) % 3
COLOURS = np.array([(0, 0, 0), (10, 200, 90), (128, 128, 128)], "u1")


def write_pair(root, image="images/a.jpg", mask="masks/a.png", content=None):
    picture(root / image)
    return put(root / mask, content or encode(IDS))


def palette_png(ids, **options):
    image, file = Image.fromarray(ids), io.BytesIO()
    image.putpalette(COLOURS[::-1].tobytes())
    image.save(file, "PNG", **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("image", "mask", "other"),
    [
        ("images/{s}/{n}.jpg", "masks/{s}/{n}.png", ""),
        ("{s}/imgs/{n}.png", "{s}/labels/{n}_mask.png", ""),
        ("{s}/{n}.jpg", "{s}/{n}_mask.png", ""),
        ("{s}/{n}.png", "{s}_labels/{n}_L.png", ""),
        ("{s}/{n}.png", "{s}annot/{n}.png", ""),
        ("img_dir/{s}/image_{n}.png", "ann_dir/{s}/mask_{n}.png", ""),
        ("images/{s}/{n}.jpg", "annotations/{s}/{n}.png", "annotations_instance/{s}/{n}.png"),
        (
            "leftImg8bit/{s}/bonn/bonn_{n}_leftImg8bit.png",
            "gtFine/{s}/bonn/bonn_{n}_gtFine_labelIds.png",
            "gtFine/{s}/bonn/bonn_{n}_gtFine_color.png",
        ),
    ],
)
def test_each_image_gets_its_own_mask_in_every_layout(tmp_path, image, mask, other):
    for level, (split, name) in enumerate([("train", "0"), ("val", "0"), ("val", "1")]):
        picture(tmp_path / image.format(s=split, n=name), 50 * level)
        put(tmp_path / mask.format(s=split, n=name), encode(IDS + level))
        put(tmp_path / (other or "x").format(s=split, n=name), encode(IDS * 9))
    data = dl.open_dataset(tmp_path, split="val")
    found = sets.epoch_of(dl.Graph(dl.read(data)))
    assert [round(each.mean() / 50) for each in found["image"]] == [1, 2]
    assert_array_equal(found["mask"], [IDS + 1, IDS + 2])
    assert data.problems == []


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_class_that_is_called_mask_is_a_class(tmp_path, suffix):
    for name in ("mask", "bare"):
        Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40, 3), "u1")).save(
            put(tmp_path / name / f"1.{suffix}", b"")
        )
    assert dl.open_dataset(tmp_path).classes == {0: "bare", 1: "mask"}


def test_all_kinds_of_mask_keep_their_ids_and_none_is_read_in_python(tmp_path, monkeypatch):
    expected = [IDS, IDS * np.uint16(1000), IDS, IDS, IDS, IDS > 0, IDS]
    contents = [
        *map(encode, expected[:2]),
        palette_png(IDS),
        palette_png(IDS, bits=2),
        encode(np.dstack([IDS] * 3)),
        encode(IDS > 0),
        encode(IDS, "TIFF"),
    ]
    for number, content in enumerate(contents):
        write_pair(tmp_path / "data", f"images/{number}.jpg", f"masks/{number}.png", content)
    data = dl.open_dataset(tmp_path / "data")
    assert_array_equal(everywhere(data, tmp_path)["mask"], expected)
    monkeypatch.delattr(Store, "read")
    assert_array_equal(sets.epoch_of(dl.Graph(dl.read(data)))["mask"], expected)


@pytest.mark.parametrize(
    ("content", "options", "labels"),
    [
        (encode(IDS), {"label_map": {1: 7, 2: 2}}, [0, 7, 2]),
        (encode(IDS), {"label_map": {1: 0, 2: 1}, "ignore_index": -100}, [-100, 0, 1]),
        (
            encode(COLOURS[IDS]),
            {"label_map": {(10, 200, 90): 4}, "ignore_index": 255},
            [255, 4, 255],
        ),
        (
            palette_png(IDS),
            {"label_map": dict(zip(map(tuple, COLOURS), (5, 6, 7), strict=True))},
            [7, 6, 5],
        ),
    ],
    ids=["ids", "ids and ignored", "colours and ignored", "palette"],
)
def test_a_label_map(tmp_path, content, options, labels):
    write_pair(tmp_path / "data", "photos/a.jpg", "truth/a.png", content)
    data = dl.open_dataset(tmp_path / "data/photos", masks=tmp_path / "data/truth", **options)
    assert_array_equal(everywhere(data, tmp_path)["mask"][0], np.take(labels, IDS))


@pytest.mark.parametrize(
    ("name", "text", "xml"),
    [
        (
            "labelmap.txt",
            "# label:color_rgb:parts\nbg:0,0,0::\nrod:10,200,90::\nwall:128,128,128::",
            True,
        ),
        ("labelmap.txt", "bg:0,0,0::\nrod:10,200,90::\nwall:128,128,128::", False),
        ("class_dict.csv", "name,r,g,b\nbg,0, 0, 0\nrod,10,200,90\nwall,128,128,128", False),
    ],
)
def test_colours_are_read_by_a_list_of_classes(tmp_path, name, text, xml):
    root = tmp_path / "data"
    write_pair(root, "JPEGImages/a.jpg", "SegmentationClass/a.png", encode(COLOURS[IDS]))
    put(root / name, text)
    if xml:
        put(root / "Annotations/a.xml", "<annotation></annotation>")
    data = dl.open_dataset(root)
    assert_array_equal(everywhere(data, tmp_path, ["image", "mask"])["mask"][0], IDS)
    if not xml:
        assert data.classes == {0: "bg", 1: "rod", 2: "wall"}
        renamed = dl.open_dataset(root, classes=["bg", "wall", "rod"])
        assert_array_equal(sets.read_all(renamed)[0]["mask"], np.take([0, 2, 1], IDS))


@pytest.mark.parametrize(
    ("step", "fill"),
    [(T.Pad(left=4), -1), (T.Pad(left=4, mask_fill=0), 0), (T.Affine(translate_x=4 / 30), -1)],
)
def test_geometry_fills_with_the_ignore_index(tmp_path, step, fill):
    write_pair(tmp_path, content=encode(IDS + 1))
    data = dl.open_dataset(tmp_path, ignore_index=-1)
    mask = sets.epoch_of(dl.Graph(step(dl.read(data))))["mask"][0]
    assert_array_equal(mask[:, :4], fill)
    assert_array_equal(mask[:, 4:30], IDS[:, :26] + 1)


def test_a_mask_on_the_stored_frame_turns_with_its_image(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    put(tmp_path / "data/images/a.png", encode(np.dstack([IDS * 100] * 3), exif=exif))
    put(tmp_path / "data/masks/a.png", encode(IDS))
    batch = everywhere(dl.open_dataset(tmp_path / "data"), tmp_path)
    assert_array_equal(batch["mask"][0], np.rot90(IDS, -1))
    assert_array_equal(batch["image"][0][..., 0], batch["mask"][0] * 100)


@pytest.mark.parametrize(
    ("mask", "content", "message"),
    [
        ("masks/b.png", encode(IDS[:5]), r"b\.png: the size given is 5x30"),
        ("masks/b.png", encode(COLOURS[IDS]), r"b\.png: the mask has colours; pass label_map="),
        ("masks/b.png", encode(IDS)[:60], r"b\.png: the mask is not a readable PNG"),
        ("masks/c.png", None, r"b\.jpg: the image has no mask"),
    ],
    ids=["size", "colours", "cut", "missing"],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_bad_mask_is_listed_raised_or_skipped(tmp_path, mask, content, message):
    write_pair(tmp_path)
    write_pair(tmp_path, "images/b.jpg", mask, content)
    data = dl.open_dataset(tmp_path)
    assert sum(problem.fatal for problem in data.problems) == 1
    with pytest.raises(ValueError, match=message):
        sets.epoch_of(dl.Graph(dl.read(data)))
    assert dl.open_dataset(tmp_path, on_error="skip").files == ["a.jpg"]
