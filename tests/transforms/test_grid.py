"""Every transform, crossed with awkward samples. A new transform needs at most a row in ROWS."""

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.catalog.registry import spec_of
from tests.derived.videos import all_frames, write_video
from tests.helpers import gpu_form, noise, read_all

CONTROL = {"Compose", "OneOf", "SomeOf", "Repeat", "When", "KeepInFrame"}
PAD = {"out_of_bounds_policy": "pad"}
IMAGE_ALONE = {"targets": ["image"]}
ROWS = {
    "BoxSafeCrop": {"resize_scale": (1, 2)},
    "CenterCrop": {"size": (20, 24), **PAD},
    "Crop": {"crop": (20, 24), "crop_pos_x": (0, 1), **PAD},
    "CropMirrorNormalize": {"crop": (20, 24), "mirror": (0, 1), "std": 2, **PAD},
    "Clahe": {"tiles_x": 1, "tiles_y": 1, "clip_limit": 2},
    "CropNonEmptyMask": {"size": 1},
    "Letterbox": {"size": (32, 48), "fill_value": (1, 2, 3)},
    "LookupTable": {"keys": [0, 1], "values": [1, 0]},
    "Mosaic": {"size": (40, 48)},
    "MultiPaste": {"output_size": (50, 50), "shapes": np.int32([[1, 1]]), **IMAGE_ALONE},
    "Pad": {"left": (0, 5), "bottom": 3},
    "PadObjects": {"max_objects": 2000},
    "Paste": {"ratio": 2, "fill_value": 0, **IMAGE_ALONE},
    "RandomCrop": {"size": (20, 24), **PAD},
    "RandomResizedCrop": {"size": (20, 24)},
    "Reshape": {"layout": "HWC"},
    "Resize": {"size": (20, 24)},
    "ResizeCropMirror": {"size": (8, 8), **IMAGE_ALONE},
    "Slice": {"rel_start": (0.1, 0.2), "shape": (9, 7), **PAD},
    "Sphere": IMAGE_ALONE,
    "TensorResize": {"scales": (2, 2, 1), **IMAGE_ALONE},
    "WarpPerspective": {"matrix": np.eye(3), **IMAGE_ALONE},
    "Water": IMAGE_ALONE,
    "Debayer": {"blue_position": (0, 0), **IMAGE_ALONE},
}
NEEDS_MOSAIC = {"Debayer"}
MIXING = {"Mosaic", "MixUp", "CutMix", "CopyPaste"}
NEED_AN_OBJECT = {"CropToObject", "Rectify"}


def record(height, width, count):
    rng = np.random.default_rng(count)
    size = np.float32([width, height])
    start = rng.uniform(0, 0.6, (count, 2)) * size
    boxes = np.hstack([start, start + rng.uniform(0.2, 0.4, (count, 2)) * size])
    quads = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    return {
        "image": noise(height, width),
        "image_1": noise(height, width),
        "boxes": boxes,
        "labels": np.arange(1, count + 1),
        "quads": quads,
        "keypoints": np.concatenate([quads[:, :2], np.full((count, 2, 1), 2)], axis=2),
        "mask": rng.choice([0, 7, 200], (height, width)),
        "masks": np.ones((count, height, width), np.uint8),
    }


RECORDS = [record(30, 40, 0), record(50, 36, 1), record(16, 24, 2000), record(1, 1, 1)]


def make(name, /, **more):
    params = spec_of(f"T.{name}").params
    suggested = {param.name: param.suggested for param in params if param.suggested is not None}
    return getattr(T, name)(**ROWS.get(name, suggested), **more)


@pytest.mark.parametrize("name", sorted(set(T.__all__) - CONTROL))
@pytest.mark.parametrize(
    "branch", [None, "planned", pytest.param("in DALI", marks=pytest.mark.slow)]
)
def test_awkward_samples(name, branch):
    sample = read_all(RECORDS, flip_pairs=[(0, 1)])
    if name in NEEDS_MOSAIC:
        sample = sample.replace(image=dl.fn.resize(sample.image, size=(8, 8))[:, :, :1])
    if name == "MixUp":
        unmasked = [{k: v for k, v in x.items() if k != "mask"} for x in RECORDS]
        sample = read_all(unmasked, flip_pairs=[(0, 1)])
    if name in MIXING - {"Mosaic"}:
        sample = T.Resize((20, 24))(sample)
    # Inside a branch of its own, DALI rewrites the runtime's code and splits all its inputs.
    index = dl.fn.copy(sample.index) if branch == "in DALI" else sample.index
    step = T.When(lambda _: index != 1, make(name), make(name)) if branch else make(name)
    graph = dl.Graph(step(sample))
    assert {("output image", "gpu"), ("output boxes", "cpu")} <= set(gpu_form(graph))
    if spec_of(f"T.{name}").gpu_only:
        with pytest.raises(dl.RunError, match=f"cannot run these on the CPU.*T.{name}"):
            graph.run(device="cpu")
        return

    # The mixed batch, and then one in which no sample has an object.
    for indices in [[1, 2, 3]] if name in NEED_AN_OBJECT else [[0, 1, 2, 3], [0, 0]]:
        batch = graph.run(indices, device="cpu")
        for place, index in enumerate(indices):
            check(name, {key: batch[key][place] for key in batch}, RECORDS[index])


@pytest.mark.parametrize("name", sorted(set(T.__all__) - CONTROL - NEEDS_MOSAIC - {"CopyPaste"}))
def test_equal_frames_of_a_clip_stay_equal_and_get_the_draws_of_an_image(name):
    if spec_of(f"T.{name}").gpu_only:
        pytest.skip("needs a GPU")
    own = {
        key: x for key, x in record(30, 40, 3).items() if key not in {"image_1", "masks", "mask"}
    }
    fields, step = [*own], make(name)
    if name == "CropNonEmptyMask":
        own, fields = own | {"masks": np.ones((3, 30, 40), np.uint8)}, [*fields, "masks"]
    empty = {key: x if key == "image" else x[:0] for key, x in own.items()}
    clips = dl.from_records([own, empty], flip_pairs=[(0, 1)]).clips(2)
    clip = dl.Graph(step(dl.read(clips, fields))).run(device="cpu")
    alone = dl.Graph(step(dl.read(dl.from_records([own], [(0, 1)]), fields))).run(device="cpu")
    np.testing.assert_array_equal(clip["image"][0], [alone["image"][0]] * 2)
    np.testing.assert_array_equal(clip["boxes"][0], alone["boxes"][0])


@pytest.mark.parametrize(
    "name", ["Resize", "Crop", "RandomCrop", "Flip", "CropMirrorNormalize", "ToTensor", "Rotate"]
)
def test_a_video_gives_the_same_clip_as_its_frames(name, tmp_path):
    video = write_video(tmp_path / "a.mp4", 3)
    frames = dl.from_records([{"image": each} for each in all_frames(video)])
    graphs = [dl.Graph(make(name)(dl.read(x.clips(3)))) for x in (dl.open_dataset(video), frames)]
    found, wanted = (graph.run(device="cpu")["image"][0] for graph in graphs)
    np.testing.assert_allclose(found, wanted, atol=np.ptp(wanted) / 150)


def check(name, result, source):
    image, boxes, rows = result["image"], result["boxes"], len(result["quads"])
    assert image.ndim == 3
    assert image.size
    assert rows <= len(source["boxes"]) or name in {"PadObjects", *MIXING}
    result.setdefault("mask", np.zeros(image.shape[:2]))
    assert result["quads"].shape == (rows, 4, 2)
    assert result["keypoints"].shape == (rows, 2, 3)
    assert result["masks"].shape == (rows, *result["mask"].shape)
    assert set(np.unique(result["mask"])) <= {0, 7, 200}
    assert (boxes.dtype, result["labels"].dtype) == (np.float32, np.int32)
    assert all(np.isfinite(value).all() for value in result.values())
    if name == "BoxEncoder":
        assert boxes.shape == (8732, 4)
        return
    assert boxes.shape == (rows, 4)
    assert result["labels"].shape == (rows,)
    if "targets" not in ROWS.get(name, {}):
        np.testing.assert_array_equal(result["image_1"], image)
        chw = name in {"ToTensor", "CropMirrorNormalize"}
        assert result["mask"].shape == (image.shape[1:] if chw else image.shape[:2])
    height, width = result["mask"].shape
    assert (boxes >= 0).all()
    assert (boxes <= [width, height, width, height]).all()
    assert (boxes[:, 2:] > boxes[:, :2])[: result.get("count")].all()


@pytest.mark.parametrize(
    "name", ["Rotate", "Perspective", "RandomBBoxCrop", "Letterbox", "ColorTwist", "FilterBoxes"]
)
def test_skipped_samples_are_untouched(name):
    records = [record(30, 40, 3)] * 16
    graph = dl.Graph(make(name, p=0.5, name="step")(read_all(records)))
    applied = graph.inspect("step", range(16)).args["applied"]
    batch = graph.run(range(16))
    assert 0 < sum(applied) < 16
    gpu_form(graph)
    for place in np.flatnonzero(np.logical_not(applied)):
        for key, value in records[0].items():
            np.testing.assert_allclose(batch[key][place], value, atol=1e-4, err_msg=key)
