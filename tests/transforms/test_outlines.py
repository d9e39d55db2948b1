"""Masks that are drawn last, and objects that leave and shrink by their outlines."""

import json
import tracemalloc

import cv2
import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from PIL import Image
from pycocotools import mask as coco_mask

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import assert_same_batch, exported, flat, gpu_form
from tests.transforms.painted import box_of, samples_of

HEIGHT, WIDTH = 90, 120
ROD = [(10.1, 5.3), (16.7, 5.3), (110.5, 80.1), (103.9, 84.6)]
HOOK = [(20, 20), (100, 20), (100, 70.5), (88, 70.5), (88, 32), (32, 32), (32, 60), (20, 60)]
PAIR = [[(3, 60), (15.5, 62), (8, 85)], [(100, 3), (118, 4.3), (109, 17)]]
SHAPES = [[ROD], [HOOK], PAIR]
RING = np.zeros((HEIGHT, WIDTH), np.uint8)
cv2.circle(RING, (60, 50), 25, 1, 6)
FIELDS = ["image", "boxes", "labels", "masks"]


def write_set(folder, shapes, count, bitmaps=()):
    """Every image has the same objects, and each object is its own class."""
    objects = []
    for rings in shapes:
        points = np.concatenate(rings)
        box = [*points.min(0), *np.ptp(points, axis=0)]
        objects.append(([float(x) for x in box], [np.ravel(ring).tolist() for ring in rings]))
    for bitmap in bitmaps:
        runs = coco_mask.encode(np.asfortranarray(bitmap))
        objects.append(
            (coco_mask.toBbox(runs).tolist(), {**runs, "counts": runs["counts"].decode()})
        )
    Image.fromarray(flat(HEIGHT, WIDTH)).save(folder / "a.png")
    images = [{"id": n, "file_name": "a.png"} for n in range(count)]
    annotations = [
        {"image_id": n, "category_id": label, "bbox": box, "segmentation": shape}
        for n in range(count)
        for label, (box, shape) in enumerate(objects, 1)
    ]
    classes = [{"id": n + 1, "name": f"class {n}"} for n in range(len(objects))]
    document = {"images": images, "annotations": annotations, "categories": classes}
    (folder / "set.json").write_text(json.dumps(document))
    return dl.open_dataset(folder / "set.json")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("shapes"), SHAPES, 24, [RING])


def as_pycocotools():
    polygons = [[np.ravel(ring).tolist() for ring in rings] for rings in SHAPES]
    merged = [coco_mask.merge(coco_mask.frPyObjects(each, HEIGHT, WIDTH)) for each in polygons]
    return np.stack([*map(coco_mask.decode, merged), RING])


def run(steps, data, fields=FIELDS):
    graph = dl.Graph(T.Compose(steps)(dl.read(data, fields)))
    gpu_form(graph)
    return samples_of(graph.run(range(len(data)), device="cpu"))


def is_inside(label, points):
    """For points [..., 2] of the source image."""
    if label == 4:
        x, y = np.moveaxis(np.floor(points).astype(int), -1, 0)
        return np.pad(RING, 500)[y + 500, x + 500] > 0
    flags = [Polygon(ring).contains_points(points.reshape(-1, 2)) for ring in SHAPES[label - 1]]
    return np.any(flags, axis=0).reshape(points.shape[:-1])


def in_source(matrix, height, width, step=1):
    """The centres of a grid on the result, and where they lie in the source image."""
    grid = np.stack(np.meshgrid(np.arange(width / step), np.arange(height / step)), -1)
    centres = (grid + 0.5) * step
    points = np.concatenate([centres, centres[..., :1] * 0 + 1], -1) @ np.linalg.inv(matrix).T
    return centres, points[..., :2] / points[..., 2:]


@pytest.mark.parametrize(
    ("steps", "by_hand"),
    [
        ([], lambda x: x),
        ([T.Flip(horizontal=True), T.Rotate90(1)], lambda x: np.rot90(x[..., ::-1], 1, (1, 2))),
        (
            [T.CenterCrop((70, 100)), T.Pad(1, 2, 3, 4)],
            lambda x: np.pad(x[:, 10:80, 10:110], [(0, 0), (2, 4), (1, 3)]),
        ),
    ],
)
def test_without_resampling_masks_are_those_of_pycocotools(data, steps, by_hand):
    graph = dl.Graph(T.Compose(steps)(dl.read(data, FIELDS)))
    loaded = next(iter(graph.loader(2, framework="numpy", device="cpu")))
    for masks in (graph.run([0])["masks"][0], loaded["masks"][0]):
        np.testing.assert_array_equal(masks, by_hand(as_pycocotools()), strict=True)


def angle_from_dali(sample):
    return T.Rotate(dl.fn.cast(sample.index, dtype="FLOAT") * 15.0, keep_size=True)(sample)


CROP = T.RandomResizedCrop((48, 64), scale=(0.05, 0.5))
GEOMETRY = {
    "a zoom": [CROP, T.Flip(horizontal=True, p=0.5)],
    "a turn": [T.Affine(rotate=(-180, 180), scale=(1, 2.5), translate_x=(-0.4, 0.4), size=64)],
    "a perspective": [T.Perspective(0.5), CROP],
    "an angle from DALI": [angle_from_dali, CROP],
    "a branch in DALI": [T.When(lambda s: dl.fn.copy(s.index) < 9, CROP, T.RandomCrop(40))],
}


@pytest.mark.parametrize("name", GEOMETRY)
def test_masks_hold_the_pixels_whose_centres_are_inside(data, name):
    for sample in run(GEOMETRY[name], data, [*FIELDS, "matrix"]):
        _, points = in_source(sample["matrix"], *sample["image"].shape[:2])
        masks = dict(zip(sample["labels"].tolist(), sample["masks"], strict=True))
        assert all(map(np.any, masks.values()))
        is_shifted = np.array_equal(sample["matrix"][:2, :2], np.eye(2))
        for label in range(1, 5):
            expected = is_inside(label, points)
            if is_shifted:
                x, y = np.moveaxis(points.astype(int), -1, 0)
                expected = as_pycocotools()[label - 1, y, x]
            assert (masks.get(label, 0) != expected).sum() <= 2


@pytest.mark.parametrize("name", ["a zoom", "a turn"])
def test_the_box_of_a_cut_object_is_that_of_the_part_that_shows(data, name):
    gaps = []
    for sample in run(GEOMETRY[name], data, [*FIELDS, "matrix"]):
        centres, points = in_source(sample["matrix"], *sample["image"].shape[:2], 1 / 8)
        for row, label in enumerate(sample["labels"]):
            shows = is_inside(label, points)
            if label < 4 and (shows[[0, -1]].any() or shows[:, [0, -1]].any()):
                seen = [*centres[shows].min(0), *centres[shows].max(0)]
                gaps += ((seen - sample["boxes"][row]) * [1, 1, -1, -1]).tolist()
    assert len(gaps) > 60
    assert min(gaps) > -1e-3
    # A sharp tip or a sliver may reach past the last point of the fine grid in it.
    assert np.quantile(gaps, 0.9) < 0.2


def test_a_hook_around_a_corner_gets_no_box_there(data):
    """The window lies in the hook's hollow, and only its left arm reaches in."""
    window = T.Slice(start=(25, 40), shape=(50, 15), axis_names="WH")
    (sample, *_) = run([window], data)
    row = sample["labels"].tolist().index(2)
    assert sample["boxes"][row].tolist() == [0, 0, 7, 15]
    assert 3 not in sample["labels"]


def test_what_a_crop_cut_off_stays_out_of_masks_and_boxes(data):
    steps = [T.CenterCrop((40, 50)), T.Rotate(30), T.ZoomOut(2)]
    for sample in run(steps, data)[:4]:
        is_image = cv2.dilate(sample["image"][..., 0], np.ones((3, 3))) > 0
        for box, mask in zip(sample["boxes"], sample["masks"], strict=True):
            assert is_image[mask > 0].all()
            np.testing.assert_allclose(box, box_of(mask), atol=2.5)


@pytest.mark.parametrize("fields", [["boxes", "quads"], ["quads"]])
@pytest.mark.parametrize("wired", [False, True])
def test_a_quad_leaves_and_fits_its_box_as_opencv_clips_it(fields, wired):
    quad, frame = np.float32(ROD), np.float32([[0, 0], [30, 0], [30, 30], [0, 30]])
    record = {
        "image": flat(HEIGHT, WIDTH),
        "boxes": [[*quad.min(0), *quad.max(0)]],
        "quads": [quad],
    }
    sample = dl.read(dl.from_records([record] * 40), ["image", *fields, "matrix"])
    sample = sample.replace(quads=dl.fn.copy(sample.quads)) if wired else sample
    counts = []
    for each in samples_of(dl.Graph(T.RandomCrop(30)(sample)).run(range(40))):
        area, part = cv2.intersectConvexConvex(quad + each["matrix"][:2, 2], frame)
        counts.append(len(each["quads"]))
        assert counts[-1] == (area > 0)
        if counts[-1] and "boxes" in fields:
            np.testing.assert_allclose(
                each["boxes"][0], [*part.min(0)[0], *part.max(0)[0]], atol=0.01
            )
    assert set(counts) == {0, 1}


SQUARE = T.Resize(64)
MIXES = {
    "yolo": [dl.recipes.yolo(64, mixup=0.5)],
    "a mosaic": [T.Mosaic(100)],
    "cut mix": [SQUARE, T.CutMix(0.5)],
    "copy paste and a crop": [SQUARE, T.CopyPaste(), T.RandomCrop(24)],
    "elastic and a crop": [T.Elastic(2, 40), T.RandomCrop(30)],
    "masks from a wire": [lambda s: s.replace(masks=dl.fn.copy(s.masks)), T.RandomCrop(30)],
}


@pytest.mark.parametrize("name", MIXES)
def test_no_object_is_left_with_an_empty_mask_or_a_loose_box(data, name):
    spans = []
    for sample in run(MIXES[name], data):
        for box, mask in zip(sample["boxes"], sample["masks"], strict=True):
            assert mask.any()
            spans.append(np.abs(box - box_of(mask)).max())
    assert np.mean(np.array(spans) < 2.5) > 0.95


def test_objects_with_masks_alone_leave_too(data):
    samples = run([T.RandomCrop(20)], data, ["image", "labels", "masks"])
    assert all(mask.any() for each in samples for mask in each["masks"])
    assert 0 < sum(len(each["labels"]) for each in samples) < 3 * len(samples)


def test_boxes_that_move_without_their_masks_are_not_fitted_to_them(data):
    steps = [T.Flip(vertical=True, targets=["image", "boxes"]), T.CenterCrop(40)]
    plain = run(steps, data, FIELDS[:3])[0]
    np.testing.assert_array_equal(run(steps, data)[0]["boxes"], plain["boxes"])


def test_filters_on_the_visible_part_and_the_aspect_ratio(data):
    """The window shows a hundredth of the rod's box, and a strip of the hook."""
    window = T.Slice(start=(0, 0), shape=(22, 58), axis_names="WH")

    def labels(fields=FIELDS, **limits):
        return run([window, T.FilterBoxes(**limits)], data, fields)[0]["labels"].tolist()

    assert labels() == [1, 2]
    assert labels(max_aspect_ratio=15) == [1]
    assert labels(min_visibility=0.5, min_outline_visibility=0.01) == [1, 2]
    assert labels(min_visibility=0.017) == [2]
    assert labels(FIELDS[:3], min_visibility=0.05, min_outline_visibility=0.5) == [1, 3]


@pytest.mark.parametrize("view", ["whole", "joined", "some classes"])
def test_an_export_s_index_gives_the_masks_of_a_preview(data, view, tmp_path):
    other = write_set(tmp_path, SHAPES[::-1], 3)
    views = {
        "whole": lambda: data,
        "joined": lambda: dl.concat([other, data]),
        "some classes": lambda: data.filter(classes=["class 3", "class 1"]),
    }
    sample = dl.read(views[view](), [*FIELDS, "mask"])
    graph = dl.Graph(T.Compose([T.Mosaic(150, partners="recent"), CROP])(sample))
    loader = exported(graph, tmp_path).loader(6, framework="numpy", device="cpu", shuffle=False)
    assert_same_batch(next(iter(loader)), graph.run(range(6)))


def test_thousands_of_masks_make_no_stack(tmp_path):
    """As a stack, they would take 1.2 GB."""
    corners = np.random.default_rng(0).uniform(0, 80, (3000, 1, 1, 2))
    data = write_set(tmp_path, corners + np.array([[0, 0], [8, 1], [4, 7]]), 1)
    graph = dl.Graph(dl.recipes.yolo(640, train=False)(dl.read(data, FIELDS)))
    loader = graph.loader(1, collate="yolo", device="cpu")
    tracemalloc.start()
    (batch,) = loader
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(batch["cls"]), batch["masks"].shape) == (3000, (1, 160, 160))
    assert batch["masks"].max() > 2900
    assert peak < 100e6
