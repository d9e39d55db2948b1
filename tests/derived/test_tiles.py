"""Tiles against the whole image's own pixels, against SAHI, and against Ultralytics."""

import json
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.cache import cache_folder
from tests.helpers import exported, flat, gpu_form, noise


def every(data, fields=None, steps=()):
    loader = dl.Graph(T.Compose(steps)(dl.read(data, fields))).loader(
        1, device="cpu", framework="numpy", shuffle=False
    )
    return [{name: x[0] for name, x in batch.items()} for batch in loader]


def crop(pixels, window):
    return pixels[window[1] : window[3], window[0] : window[2]]


def random_boxes(count, extent, seed=0):
    rng = np.random.default_rng(seed)
    start = rng.uniform(0, np.subtract(extent, 60), (count, 2))
    return np.hstack([start, start + rng.uniform(8, 60, (count, 2))]).round(1)


def test_windows_and_boxes_are_sahis():
    from sahi.slicing import slice_image
    from sahi.utils.coco import CocoAnnotation

    boxes, image = random_boxes(40, (530, 410)).round(), noise(410, 530)
    given = [
        CocoAnnotation.from_coco_bbox([*x[:2], *(x[2:] - x[:2])], n, str(n))
        for n, x in enumerate(boxes)
    ]
    options = {"overlap_height_ratio": 0.2, "overlap_width_ratio": 0.2, "min_area_ratio": 0.3}
    theirs = slice_image(image, given, slice_height=128, slice_width=200, **options)
    data = dl.from_records([{"image": image, "boxes": boxes, "labels": range(40)}])
    tiles = data.tiles((128, 200), min_visibility=0.3)
    for ours, tile in zip(every(tiles), theirs.sliced_image_list, strict=True):
        np.testing.assert_array_equal(ours["image"], tile.image)
        objects = tile.coco_image.annotations
        assert ours["labels"].tolist() == [each.category_id for each in objects]
        sizes = np.hstack([ours["boxes"][:, :2], ours["boxes"][:, 2:] - ours["boxes"][:, :2]])
        np.testing.assert_allclose(sizes, np.reshape([x.bbox for x in objects], (-1, 4)))


def test_windows_and_quads_are_those_of_split_dota():
    from ultralytics.data.split_dota import get_window_obj, get_windows

    rng, (height, width) = np.random.default_rng(1), (700, 900)
    centres = rng.uniform(60, 640, (60, 1)) + 1j * rng.uniform(60, 640, (60, 1))
    corners = np.array([-40 - 12j, 40 - 12j, 40 + 12j, -40 + 12j])
    points = centres + corners * np.exp(1j * rng.uniform(0, 3, (60, 1)))
    quads = np.stack([points.real, points.imag], -1)
    windows = get_windows((height, width), (256,), (64,))
    label = np.column_stack([np.arange(60), (quads / (width, height)).reshape(-1, 8)])
    theirs = get_window_obj({"ori_size": (height, width), "label": label}, windows, 0.7)
    data = dl.from_records([{"image": flat(height, width), "quads": quads, "labels": range(60)}])
    ours = {x["window"]: x for x in data.tiles(256, overlap=0.25, min_visibility=0.7)}
    assert sorted(ours) == sorted(map(tuple, windows.tolist()))
    for window, rows in zip(windows.tolist(), theirs, strict=True):
        tile = ours[tuple(window)]
        assert tile["labels"].tolist() == rows[:, 0].tolist()
        np.testing.assert_allclose(tile["quads"] + window[:2], rows[:, 1:].reshape(-1, 4, 2), 1e-5)


def saved_as(kind, folder):
    pixels, turned = noise(150, 210), Image.Exif()
    turned[0x0112] = 6
    name = f"a[1].{kind.rpartition(' ')[2]}"
    if kind == "tiled tif":
        tifffile.imwrite(folder / name, pixels, tile=(32, 32), compression="zlib")
    elif kind == "deep png":
        Image.fromarray(pixels[..., 0].astype(np.uint16) * 257).save(folder / name)
    else:
        mode = {"grey": "L", "palette": "P", "alpha": "RGBA"}.get(kind.split()[0], "RGB")
        exif = {"exif": turned} if "turned" in kind else {}
        Image.fromarray(pixels).convert(mode).save(folder / name, **exif)
    return dl.open_dataset(folder)


@pytest.mark.parametrize(
    "kind",
    ["jpg", "turned jpg", "grey jpg", "png", "palette png", "alpha png", "deep png", "tiled tif"],
)
def test_a_tile_has_the_pixels_of_the_whole_image(kind, tmp_path):
    data, copies = saved_as(kind, tmp_path), cache_folder() / "decoded"
    (whole,), tiles, before = every(data), data.tiles(64), {*copies.glob("*.npy")}
    for found, tile in zip(every(tiles), tiles, strict=True):
        np.testing.assert_array_equal(found["image"], crop(whole["image"], tile["window"]))
    assert len({*copies.glob("*.npy")} - before) == (kind != "tiled tif")
    assert len(list(tmp_path.iterdir())) == 1
    np.testing.assert_array_equal(
        dl.Graph(dl.read(tiles)).run([5])["image"][0], every(tiles)[5]["image"]
    )


def test_native_bands_stay(tmp_path):
    bands = np.random.default_rng(0).integers(0, 4000, (70, 90, 6), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", bands, planarconfig="contig", photometric="minisblack")
    tiles = dl.open_dataset(tmp_path, pixels="native").tiles(48)
    np.testing.assert_array_equal(every(tiles)[-1]["image"], bands[-48:, -48:], strict=True)


@pytest.fixture
def with_masks(tmp_path):
    mask = np.random.default_rng(0).integers(0, 3, (100, 130), np.uint8)
    for folder, pixels in (("images", noise(100, 130)), ("masks", mask)):
        (tmp_path / folder).mkdir()
        Image.fromarray(pixels).save(tmp_path / folder / "a.png")
    return dl.open_dataset(tmp_path, classes=["background", "road", "roof"]), mask


def test_class_maps_are_cut_and_merged(with_masks, tmp_path):
    data, mask = with_masks
    tiles = data.tiles(48)
    graph = dl.Graph(dl.read(tiles))
    gpu_form(graph)
    loader = exported(graph, tmp_path).loader(1, device="cpu", shuffle=False)
    found = {int(batch["index"]): batch["mask"][0] for batch in loader}
    for index, tile in enumerate(tiles):
        for own in (found[index], tile["mask"], graph.run([index])["mask"][0]):
            np.testing.assert_array_equal(own, crop(mask, tile["window"]))
    np.testing.assert_array_equal(tiles.merge(found)[data.files[0]], mask)
    roofs = every(tiles.filter(classes=["background", "roof"]))[0]["mask"]
    np.testing.assert_array_equal(roofs, np.where(mask == 2, 2, 0)[:48, :48])
    # A pixel comes from the tile in whose middle it lies.
    own = tiles.merge({n: np.full((48, 48), n) for n in range(len(tiles))})[data.files[0]]
    assert [own[0, 42], own[0, 44]] == [0, 1]


def test_an_object_whose_outline_misses_a_tile_is_not_in_it(tmp_path):
    Image.fromarray(flat(100, 100)).save(tmp_path / "a.png")
    own = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 100, 100]}
    own["segmentation"] = [[0, 0, 90, 0, 0, 90]]
    coco = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [own]}
    (tmp_path / "a.json").write_text(json.dumps(coco | {"categories": [{"id": 1, "name": "a"}]}))
    data, fields = dl.open_dataset(tmp_path / "a.json"), ["image", "boxes", "labels", "masks"]
    tiles = every(data.tiles(50, overlap=0), fields)
    assert [len(each["boxes"]) for each in tiles] == [1, 1, 1, 0]
    np.testing.assert_allclose(tiles[1]["boxes"], [[0, 0, 40, 40]], atol=0.1)
    np.testing.assert_array_equal(tiles[1]["masks"][0], data[0]["masks"][0][:50, 50:])


def test_keep_empty_and_further_steps():
    own = {"image": noise(400, 400), "boxes": [[10, 10, 30, 30]], "labels": [1]}
    data = dl.from_records([own | {"keypoints": [[[20, 20, 2], [50, 20, 2]]]}], [])
    assert [len(data.tiles(40, 0, keep_empty=x)) for x in (1, 1 / 3, 0)] == [100, 34, 1]
    assert data.tiles(40, 0)[0]["keypoints"][0, :, 2].tolist() == [2, 0]
    assert [x["size"] for x in data.tiles((1000, 300))] == [(400, 300)] * 2
    assert len(data.tiles(40, 0).objects()) == 1
    with pytest.raises(dl.DataError, match="these records are tiles"):
        data.tiles(100).tiles(10)
    with pytest.raises(dl.DataError, match="overlap must be"):
        data.tiles(100, overlap=1)


def test_tiles_join_whole_images_and_mix(tmp_path):
    data = saved_as("png", tmp_path)
    tiles = data.tiles(64)
    joined = every(dl.concat([data, tiles]))
    np.testing.assert_array_equal(joined[1]["image"], joined[0]["image"][:64, :64])
    mosaic = T.Compose([T.Mosaic(128, partners="recent"), T.Affine(size=64, antialias=False)])
    graph = dl.Graph(mosaic(dl.read(tiles)))
    batch = next(iter(graph.loader(4, device="cpu", shuffle=False, framework="numpy")))
    np.testing.assert_array_equal(batch["image"], graph.run(range(4))["image"])


def test_a_changed_image_gives_its_new_pixels_and_a_damaged_one_is_named(tmp_path):
    data = saved_as("png", tmp_path)
    every(data.tiles(64))
    Image.fromarray(flat(150, 210)).save(path := tmp_path / "a[1].png")
    assert (every(dl.open_dataset(tmp_path).tiles(64))[0]["image"] == 200).all()
    shutil.copy(path, tmp_path / "b.png")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(dl.DataError, match=r"a\[1\].png"):
        every(dl.open_dataset(tmp_path).tiles(64))


@pytest.mark.parametrize("overlap", [0, 0.2])
def test_merging_the_tiles_own_boxes_gives_the_images(overlap):
    boxes = np.vstack([random_boxes(30, (500, 400)), [[20, 150, 480, 170]]])
    data = dl.from_records([{"image": flat(400, 500), "boxes": boxes, "labels": range(31)}])
    tiles = data.tiles(100, overlap, min_visibility=0)
    rows = {
        n: np.column_stack([x["boxes"], 0.9 - x["labels"] / 100 - n / 1e5, x["labels"]])
        for n, x in enumerate(tiles)
    }
    (merged,) = tiles.merge(rows).values()
    assert merged[:, 5].tolist() == list(range(31))
    np.testing.assert_allclose(merged[:, :4], boxes, atol=0.01)


def test_merging_keeps_neighbours_and_takes_quads():
    tiles = dl.from_records([{"image": flat(100, 180)}]).tiles(100)
    quad = np.array([82, 10, 98, 30, 96, 32, 80 + 2.5, 14])
    beside = np.array([83, 30, 95, 10, 97, 12, 85, 32])
    moved = quad - [80, 0] * 4
    rows = {0: [[*quad, 0.9, 1], [*beside, 0.5, 1]], 1: [[*moved, 0.8, 1], [*moved, 0.7, 2]]}
    (merged,) = tiles.merge(rows).values()
    np.testing.assert_allclose(merged[:, 8:], [[0.9, 1], [0.7, 2], [0.5, 1]])
    assert tiles.merge({0: []})["record 0"].shape == (0, 6)
    for wrong, cause in (({0: [[1, 2, 3, 4]]}, "tile 0 is"), ({7: []}, "no tile 7")):
        with pytest.raises(dl.DataError, match=cause):
            tiles.merge(wrong)
