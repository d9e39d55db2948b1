"""A record for each object, and the transforms that cut it out."""

import cv2
import numpy as np
import pytest
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import exported, flat, gpu_form, run

QUAD = np.float32([[210, 120], [330, 140], [322, 190], [205, 180]])


def smooth(height, width):
    coarse = np.random.default_rng(0).integers(0, 256, (height // 20, width // 20, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "a.png"
    Image.fromarray(smooth(300, 400)).save(path)
    return path


def test_each_object_is_a_record_with_its_own_fields():
    demo = dl.demo_dataset()[:6]
    objects = demo.objects()
    whole = [(each, n) for each in demo for n in range(len(each["boxes"]))]
    assert len(objects) == len(whole)
    for found, (source, row) in zip(objects, whole, strict=True):
        assert (found["file"], found["size"]) == (source["file"], source["size"])
        for name in ("boxes", "labels", "quads", "keypoints", "masks", "object_text"):
            np.testing.assert_array_equal(found[name], source[name][row : row + 1])
    plates = objects.filter(classes=["plate"], min_objects=1)
    assert [x["object_text"] for x in plates] == [
        x["object_text"] for x in demo.filter(classes=["plate"]).objects()
    ]
    train, val = objects.split(0.5)
    assert set(train.files).isdisjoint(val.files)
    assert len(dl.concat([objects, demo[:2].objects()])) == len(objects) + len(demo[:2].objects())


def test_the_demos_plates_reach_a_batch_with_their_text(tmp_path):
    plates = dl.demo_dataset()[:4].filter(classes=["plate"]).objects()
    graph = dl.Graph(T.Rectify((32, 100), jitter=0.03)(dl.read(plates)))
    graph.save(tmp_path / "plates.dalilab")
    assert dl.load(tmp_path / "plates.dalilab") == graph
    exec(graph.to_code(), scope := {})
    assert scope["graph"] == graph
    loader = exported(graph, tmp_path).loader(4, device="cpu", shuffle=False, framework="numpy")
    batch, preview = next(iter(loader)), graph.run(range(4))
    np.testing.assert_array_equal(batch["image"], preview["image"])
    assert batch["object_text"] == [plates[n]["object_text"] for n in range(4)]
    assert all(len(text) == 7 for (text,) in batch["object_text"])


def test_a_cache_decodes_an_image_once_for_all_its_objects():
    objects = dl.demo_dataset()[:5].objects()
    graph = dl.Graph(T.CropToObject(32)(dl.read(objects)))
    cached, plain = (graph.loader(4, device="cpu", cache=x) for x in ("ram", None))
    for one, other in zip(cached, plain, strict=True):
        np.testing.assert_array_equal(one["image"], other["image"])
    assert cached.decoded == 5 < len(objects)


@pytest.mark.parametrize("angle", [0, 30])
@pytest.mark.parametrize("box", [[100, 60, 160, 200], [0, 0, 90, 40]])
def test_a_crop_is_opencvs_warp_of_the_padded_box(photo, box, angle):
    points = [[[box[0] + 10, box[1] + 20, 2], [box[2] - 5, box[3] - 5, 2]]]
    data = dl.from_records([{"image": photo, "boxes": [box], "keypoints": points}], [(0, 1)])
    sample = dl.read(data.objects(), ["image", "boxes", "keypoints", "matrix"])
    graph = dl.Graph(T.CropToObject((256, 192), rotate=angle)(sample))
    gpu_form(graph)
    batch = next(iter(graph.loader(1, device="cpu", framework="numpy")))
    centre = np.add(box[:2], box[2:]) / 2
    zoom = min(192 / (box[2] - box[0]), 256 / (box[3] - box[1])) / 1.25
    matrix = cv2.getRotationMatrix2D(centre - 0.5, angle, zoom)
    matrix[:, 2] += np.subtract((96, 128), centre)
    wanted = cv2.warpAffine(smooth(300, 400), matrix, (192, 256))
    assert np.abs(batch["image"][0].astype(int) - wanted).mean() < 0.5
    moved = (np.array(points)[0, :, :2] - 0.5) @ matrix[:, :2].T + matrix[:, 2] + 0.5
    np.testing.assert_allclose(batch["keypoints"][0][0, :, :2], moved, atol=0.01)
    back = dl.to_source(batch["keypoints"][0][0], batch["matrix"][0])
    np.testing.assert_allclose(back[:, :2], np.array(points)[0, :, :2], atol=0.01)


def test_jitter_stays_within_its_ranges_and_a_flip_swaps_the_pairs():
    own = {"image": flat(200, 200), "boxes": [[80, 60, 120, 140]]}
    own["keypoints"] = [[[90, 100, 2], [110, 100, 1]]]
    steps = [T.CropToObject(160, 2, scale=(0.8, 1.2), shift=(-0.1, 0.1)), T.Flip()]
    batch = run(steps, [own] * 64, [(0, 1)])
    boxes = np.concatenate(batch["boxes"])
    scales = 80 / (boxes[:, 3] - boxes[:, 1])
    shifts = ((boxes[:, :2] + boxes[:, 2:]) / 2 - 80) / (boxes[:, 2:] - boxes[:, :2])
    assert 0.8 <= scales.min() < 0.85 < 1.15 < scales.max() <= 1.2
    assert 0.08 < np.abs(shifts).max() <= 0.1001
    assert abs(np.corrcoef(shifts.T)[0, 1]) < 0.4
    assert all(each[0, :, 2].tolist() == [1, 2] for each in batch["keypoints"])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 3, 0, 1], [1, 0, 3, 2]])
def test_rectify_is_opencvs_perspective(photo, order):
    sample = dl.read(dl.from_records([{"image": photo, "quads": [QUAD[order]]}]))
    graph = dl.Graph(T.Rectify((64, 160))(sample))
    gpu_form(graph)
    batch = next(iter(graph.loader(1, device="cpu", framework="numpy")))
    corners = np.float32([[0, 0], [160, 0], [160, 64], [0, 64]])
    matrix = cv2.getPerspectiveTransform(QUAD[order] - 0.5, corners - 0.5)
    wanted = cv2.warpPerspective(smooth(300, 400), matrix, (160, 64))
    assert np.abs(batch["image"][0].astype(int) - wanted).mean() < 0.5
    np.testing.assert_allclose(batch["quads"][0][0], corners, atol=0.01)


def test_rectifys_padding_and_jitter():
    records = [{"image": flat(300, 400), "quads": [QUAD]}] * 32
    inner = np.float32([[25, 25], [75, 25], [75, 75], [25, 75]])
    np.testing.assert_allclose(run(T.Rectify(100, 2), records)["quads"][0][0], inner, atol=0.01)
    gaps = np.concatenate(run(T.Rectify(100, 2, jitter=0.05), records)["quads"]) - inner
    assert 2 < np.abs(gaps).max() < 7


@pytest.mark.parametrize(
    ("quads", "cause"),
    [([QUAD[[0, 0, 2, 2]]], "no area"), ([QUAD[[0, 2, 1, 3]]], "in turn"), ([], "no object")],
)
def test_a_quad_that_cannot_be_rectified_names_its_record(photo, quads, cause):
    data = dl.from_records(
        [{"image": flat(300, 400), "quads": [QUAD]}, {"image": photo, "quads": quads}]
    )
    graph = dl.Graph(T.Rectify(32)(dl.read(data)))
    with pytest.raises(dl.RunError, match=f"(?s)a.png.*{cause}"):
        graph.run()
    with pytest.raises(RuntimeError, match=f"(?s)a.png.*{cause}"):
        list(graph.loader(2, device="cpu"))


def test_data_without_objects_is_refused():
    with pytest.raises(dl.DataError, match="needs boxes"):
        dl.from_records([{"image": flat(4, 4)}]).objects()
    with pytest.raises(dl.DataError, match="has an object"):
        dl.from_records([{"image": flat(4, 4), "boxes": []}]).objects()
