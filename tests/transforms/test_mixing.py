"""Mosaic, MixUp, CutMix and CopyPaste, against NumPy and against the pixels."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import assert_same_batch, exported, flat, gpu_form, noise, run_standalone
from tests.transforms.painted import (
    FIELDS,
    assert_follows_pixels,
    box_of,
    painted_records,
    read_painted,
    samples_of,
)

NEAREST = {"interp_type": "INTERP_NN"}
EVERY = range(8)


def run(steps, sample, **options):
    graph = dl.Graph(T.Compose(steps)(sample))
    gpu_form(graph)
    return samples_of(graph.run(EVERY, device="cpu", **options))


def mosaic_by_hand(images, size, centre, fill):
    margin = 200
    canvas = np.full((size + 2 * margin, size + 2 * margin, *images[0].shape[2:]), fill)
    offsets = []
    for place, image in enumerate(images):
        height, width = image.shape[:2]
        x, y = centre - np.array([width, height]) * [place in {0, 2}, place < 2]
        canvas[y + margin : y + margin + height, x + margin : x + margin + width] = image
        offsets.append([x, y, x, y])
    return canvas[margin:-margin, margin:-margin].astype(images[0].dtype), offsets


def test_a_mosaic_is_its_four_records_pasted_by_hand():
    graph = dl.Graph(T.Mosaic(120, fill_value=114, mask_fill=99)(read_painted()))
    centres, records = graph.inspect("mosaic", EVERY).args["center"], painted_records()
    for index, sample in enumerate(samples_of(graph.run(EVERY))):
        parts = [records[each] for each in sample["sources"]]
        assert (sample["sources"][0], len(set(sample["sources"]))) == (index, 4)
        centre = centres[index].astype(int)
        image, offsets = mosaic_by_hand([x["image"] for x in parts], 120, centre, 114)
        mask, _ = mosaic_by_hand([x["mask"] for x in parts], 120, centre, 99)
        boxes = np.vstack([x["boxes"] + at for x, at in zip(parts, offsets, strict=True)])
        kept = (boxes.clip(0, 120)[:, 2:] > boxes.clip(0, 120)[:, :2]).all(axis=1)
        labels = np.concatenate([x["labels"] for x in parts])[kept]
        np.testing.assert_array_equal(sample["image"], image)
        np.testing.assert_array_equal(sample["mask"], mask)
        np.testing.assert_array_equal(sample["boxes"], boxes.clip(0, 120)[kept])
        np.testing.assert_array_equal(sample["quads"][:, ::2].reshape(-1, 4), boxes[kept])
        np.testing.assert_array_equal(sample["labels"], labels)
        np.testing.assert_array_equal(sample["masks"], mask == labels[:, None, None])


def test_a_mosaic_and_a_zoom_agree_with_opencv_away_from_the_seams():
    images = [noise(60, 70, seed) for seed in range(5)]
    sample = dl.read(dl.from_records([{"image": each} for each in images]), ["image", "sources"])
    zoom = T.Affine(scale=1.25, translate_x=0.1, size=80, fill_value=114, antialias=False)
    batch = dl.Graph(T.Compose([T.Mosaic(160, center=0.5, fill_value=114), zoom])(sample)).run()
    matrix = np.array([[1.25, 0, 48 - 100 + 0.125], [0, 1.25, 40 - 100 + 0.125]])
    for image, sources in zip(batch["image"], batch["sources"], strict=True):
        canvas, _ = mosaic_by_hand([images[n] for n in sources], 160, np.array([80, 80]), 114)
        wrong = np.abs(image.astype(int) - cv2.warpAffine(canvas, matrix, (80, 80))).max(axis=2) > 6
        wrong[39:41] = wrong[:, 47:49] = False
        assert not wrong.any()


def dim(sample):
    """A pixel step that changes nothing."""
    return sample.replace(image=dl.fn.copy(sample.image))


def from_dali(sample):
    return dl.fn.copy(sample.index) < 5


ZOOM = T.Affine(scale=(0.5, 1.5), translate_x=(-0.1, 0.1), size=70, antialias=False, **NEAREST)
SQUARE = T.Resize(64, antialias=False, **NEAREST)
CHAINS = {
    "zoom and flip": ([T.Mosaic(128), ZOOM, T.Flip(horizontal=True, vertical=True, p=0.5)], 1),
    "resize first": ([SQUARE, T.Mosaic(128), ZOOM], 1),
    "crop first": ([T.RandomCrop(35), T.Mosaic(128), ZOOM], 1),
    "pad first": ([T.Pad(3, 4, 5, 6), T.Mosaic(128), ZOOM], 1),
    "crop and pad after": ([T.Mosaic(128), T.RandomCrop(60), T.Pad(9, 9, 9, 9, fill_value=7)], 0),
    "turn": ([T.Mosaic(128), T.Rotate((-40, 40), size=90, **NEAREST)], None),
    "quarter turns": ([T.Mosaic(100), T.Rotate90()], 0),
    "perspective": ([T.Mosaic(100), T.Perspective(**NEAREST)], None),
    "p": ([T.Mosaic(128, p=0.5), ZOOM], 1),
    "p after pixels": ([dim, T.Mosaic(128, p=0.5), ZOOM], 1),
    "p and a turn": ([T.Mosaic(128, p=0.5), T.Rotate(20, **NEAREST)], None),
    "when": ([SQUARE, T.When(lambda s: s.index < 5, T.Mosaic(128), T.Pad(size=80)), ZOOM], 1),
    "when in DALI": ([T.When(from_dali, T.Mosaic(128), T.Pad(size=100)), ZOOM], 1),
    "one of": ([T.OneOf([T.Mosaic(90), [T.Flip(horizontal=True), T.Mosaic(128)], dim]), ZOOM], 1),
    "a choice after": ([T.Mosaic(128, p=0.7), T.OneOf([T.RandomCrop(40), dim]), ZOOM], 1),
    "mosaic of mosaics": ([T.Mosaic(70), T.Mosaic(128, p=0.6), ZOOM], 1),
    "cut mix": ([SQUARE, T.CutMix(1), T.Flip(horizontal=True)], 1),
    "cut mix of mosaics": ([T.Mosaic(80), T.CutMix(4, p=0.7)], 0),
    "copy paste": ([T.RandomCrop(40), T.CopyPaste()], 0),
    "copy paste with p": ([SQUARE, T.CopyPaste(0.5, p=0.6), T.Mosaic(100)], None),
}


@pytest.mark.parametrize("name", CHAINS)
def test_annotations_follow_the_pixels(name):
    steps, slack = CHAINS[name]
    for sample in run(steps, read_painted()):
        assert_follows_pixels(sample, slack)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["p", "when", "one of", "copy paste with p"])
def test_an_export_gives_what_a_preview_does(name, tmp_path):
    graph = dl.Graph(T.Compose(CHAINS[name][0])(read_painted()))
    loader = exported(graph, tmp_path).loader(
        8, data=painted_records(), framework="numpy", device="cpu", shuffle=False
    )
    assert_same_batch(next(iter(loader)), graph.run(EVERY))


def test_a_box_is_fitted_to_the_part_of_its_quad_that_the_mosaic_shows():
    steps = [T.RandomCrop(35), T.Mosaic(100), T.Rotate(90, box_fit="quad")]
    for sample in run(steps, read_painted()):
        assert_follows_pixels(sample)


def test_the_large_canvas_is_never_made():
    """The eight would take 19 GB with their masks, which is past the preview's memory limit."""
    for sample in run([T.Mosaic(16_000, center=0.5, p=0.9), T.CenterCrop(40)], read_painted()):
        assert_follows_pixels(sample)


def test_mix_up_blends_by_its_weight_and_keeps_the_objects_of_both():
    fields = [name for name in FIELDS if name != "mask"]
    graph = dl.Graph(T.MixUp(2)(read_painted((48, 60), fields)))
    weights, records = graph.inspect("mix_up", EVERY).args["weight"], painted_records((48, 60))
    for weight, sample in zip(weights, samples_of(graph.run(EVERY)), strict=True):
        own, other = (records[n] for n in sample["sources"])
        blend = own["image"] * weight + other["image"] * (1 - weight)
        np.testing.assert_allclose(sample["image"], blend, atol=0.501)
        for name in fields[1:]:
            np.testing.assert_array_equal(sample[name], np.concatenate([own[name], other[name]]))


@pytest.mark.parametrize("alpha", [0.2, 1, 32])
def test_the_weight_has_a_beta_distribution(alpha):
    stats = pytest.importorskip("scipy.stats")
    records = [{"image": flat(2, 2), "labels": n} for n in range(2)]
    graph = dl.Graph(T.MixUp(alpha)(dl.read(dl.from_records(records * 1000))))
    weights = np.array(graph.inspect("mix_up", range(2000)).args["weight"], float)
    for point in (0.01, 0.2, 0.45, 0.5, 0.55, 0.8, 0.99):
        assert np.mean(weights < point) == pytest.approx(
            stats.beta.cdf(point, alpha, alpha), abs=0.035
        )


def classified():
    """Each class lights up one channel."""
    records = [
        {"image": flat(24, 30, 0) + np.uint8(np.eye(3)[n % 3] * 250), "labels": (2, 5, 9)[n % 3]}
        for n in range(8)
    ]
    return dl.read(dl.from_records(records, classes={2: "red", 5: "green", 9: "blue"}))


@pytest.mark.parametrize(
    "step",
    [
        T.MixUp(1),
        T.CutMix(1),
        T.Mosaic(40),
        T.CutMix(1, p=0.5),
        T.Compose([T.MixUp(1), T.CutMix(1)], p=0.5),
        T.OneOf([T.MixUp(1), T.CutMix(1), T.Flip(horizontal=True)]),
        T.When(from_dali, T.MixUp(1)),
        T.Compose([T.ToTensor(), T.CutMix(1), T.MixUp(1)]),
    ],
)
def test_a_label_becomes_each_class_s_share_of_the_pixels(step):
    for sample in run([step], classified()):
        image = sample["image"].astype(float)
        light = image.sum((1, 2) if image.shape[0] == 3 else (0, 1))
        assert sample["labels"].dtype == np.float32
        np.testing.assert_allclose(sample["labels"], light / light.sum(), atol=0.005)


def test_copy_paste_pastes_its_share_and_uncovers_nothing():
    records = painted_records((48, 60))
    for sample in run([T.CopyPaste(2 / 3)], read_painted((48, 60))):
        own, other = (records[n] for n in sample["sources"])
        pasted = np.isin(other["labels"], sample["labels"])
        assert pasted.sum() == len(pasted) * 2 // 3
        cover = other["masks"][pasted].any(axis=0)
        np.testing.assert_array_equal(sample["mask"], np.where(cover, other["mask"], own["mask"]))
        for box, mask, (point,) in zip(
            sample["boxes"], sample["masks"], sample["keypoints"], strict=True
        ):
            assert box.tolist() == box_of(mask)
            assert bool(point[2]) == bool(mask[int(point[1]), int(point[0])])


def test_partners_have_draws_of_their_own_and_go_through_all_that_is_upstream():
    records = [{"image": flat(10, 10, 100)}] * 8
    steps = [T.Brightness(brightness=(0.5, 2)), T.Mosaic(20, center=0.5), T.MixUp(1)]
    graph = dl.Graph(T.Compose(steps)(dl.read(dl.from_records(records), ["image", "sources"])))
    inputs = graph.inspect("mix_up", EVERY).inputs
    for own, other in zip(inputs["image"], inputs["partner_1.image"], strict=True):
        assert len({*own[::10, ::10, 0].flat, *other[::10, ::10, 0].flat}) > 5
    assert {len(each) for each in graph.run()["sources"]} == {8}


@pytest.fixture
def coco(tmp_path):
    images, objects = [], []
    for number, record in enumerate(painted_records()):
        Image.fromarray(record["image"]).save(tmp_path / f"{number}.jpg", quality=95)
        height, width = record["mask"].shape
        images.append(
            {"id": number, "file_name": f"{number}.jpg", "height": height, "width": width}
        )
        for quad, box in zip(record["quads"].tolist(), record["boxes"].tolist(), strict=True):
            points = [*quad, *quad[-1:] * number]
            objects.append({
                "id": len(objects), "image_id": number, "category_id": 1,
                "bbox": [*box[:2], box[2] - box[0], box[3] - box[1]],
                "segmentation": [np.ravel(points).tolist()],
            })  # fmt: skip
    content = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "a"}]}
    (tmp_path / "set.json").write_text(json.dumps(content))
    return lambda: dl.open_dataset(tmp_path / "set.json")


def test_polygons_of_different_lengths_are_joined(coco):
    sample = dl.read(coco(), ["image", "boxes", "polygons"])
    for result in run([T.Mosaic(400, center=0.5, p=0.7)], sample):
        points = result["polygons"]
        np.testing.assert_allclose(np.hstack([points.min(1), points.max(1)]), result["boxes"])


@pytest.mark.slow
def test_a_mixed_sample_replays_whatever_the_batch_size_or_shard(coco, tmp_path):
    recipe = dl.recipes.yolo(64, close_mosaic_at=2, mixup=0.5)
    graph = dl.Graph(recipe(dl.read(coco(), ["image", "boxes", "labels", "sources"])))
    assert_same_batch(run_standalone(graph, tmp_path), graph.run(EVERY))
    for size, shard, shards in ((3, 0, 1), (2, 1, 2)):
        loader = graph.loader(
            size, framework="numpy", device="cpu", seed=4, shard_id=shard, num_shards=shards
        )
        for epoch in range(3):
            for batch in loader:
                assert_same_batch(batch, graph.run(batch["index"], seed=4, epoch=epoch))
                assert {len(x) for x in batch["sources"]} <= ({4, 8} if epoch < 2 else {1})


def spoil(folder, keep):
    for path in folder.glob("[1-7].jpg"):
        path.write_bytes(keep(path.read_bytes()))


def header_alone(jpeg):
    return jpeg[: jpeg.index(b"\xff\xc4")]


@pytest.mark.parametrize("keep", [header_alone, lambda _: b"no image"])
def test_a_bad_partner_matters_only_to_a_sample_that_uses_it(coco, tmp_path, keep):
    spoil(tmp_path, keep)
    steps = T.Compose([T.When(dl.epoch > 0, T.Mosaic(100, name="four")), ZOOM])
    graph = dl.Graph(steps(dl.read(coco())))
    loader = graph.loader(1, framework="numpy", device="cpu", shuffle=False)
    assert_same_batch(next(iter(loader)), graph.run([0]))
    with pytest.raises(dl.LabError, match=r"four.*\d\.jpg"):
        graph.run([0], epoch=1)
    with pytest.raises(ValueError, match=r"four.*\d\.jpg"):
        next(iter(loader))


def test_partners_of_another_size_are_named(coco):
    graph = dl.Graph(T.MixUp(1, name="blend")(dl.read(coco())))
    message = r"(?s)0\.jpg.*differ in size.*partner at blend is record \d \(\d\.jpg\)"
    with pytest.raises(dl.RunError, match=message):
        graph.run([0])
    with pytest.raises(RuntimeError, match=message):
        next(iter(graph.loader(1, framework="numpy", device="cpu", shuffle=False)))


@pytest.mark.parametrize("count", [1, 2])
def test_a_small_data_set_repeats_its_records(count):
    sample = dl.read(dl.from_records(painted_records()[:count]), [*FIELDS, "sources"])
    for result in samples_of(dl.Graph(T.Mosaic(128)(sample)).run()):
        assert (len(result["sources"]), set(result["sources"])) == (4, set(range(count)))
        assert_follows_pixels(result)


@pytest.mark.parametrize(
    ("step", "fields", "message"),
    [
        (T.MixUp(1), ["image", "mask"], "cannot mix the field 'mask'"),
        (T.Mosaic(9), ["image", "matrix"], "cannot mix the field 'matrix'"),
        (T.CutMix(1), ["image", "labels"], "'labels' has a row for each object"),
        (T.CopyPaste(), ["image", "boxes"], "no field 'masks'"),
        (T.Compose([lambda s: s.replace(age=s.index), T.Mosaic(9)]), ["image"], "field 'age'"),
        (T.Compose([T.FormatBoxes("xywh"), T.MixUp(1)]), ["image", "boxes"], "Put it last"),
        (T.Repeat(T.Mosaic(9), 4), ["image"], "can have 64 partners"),
    ],
)
def test_what_cannot_be_mixed_is_refused_by_name(step, fields, message):
    with pytest.raises(dl.GraphError, match=message):
        dl.Graph(step(read_painted(fields=fields))).run()


def test_dali_s_own_readers_have_no_partners(tmp_path):
    encoded, _ = dl.fn.readers.file(file_root=tmp_path)
    graph = dl.Graph(T.Mosaic(9)(dl.Sample(image=dl.fn.decoders.image(encoded))))
    with pytest.raises(dl.GraphError, match=r"mosaic: .*dl\.read"):
        graph.run()


def test_a_wired_map_with_a_layout_mixes_in_a_branch():
    images = [np.full((20, 30, 3), 10 * number, np.uint8) for number in range(8)]
    sample = dl.read(dl.from_records([{"image": each} for each in images]))
    sample = sample.replace(depth=sample.image[:, :, 0] * 1.0)
    batch = dl.Graph(T.CutMix(1, p=0.5)(sample)).run()
    np.testing.assert_array_equal(batch["depth"], np.array(batch["image"])[..., 0])
