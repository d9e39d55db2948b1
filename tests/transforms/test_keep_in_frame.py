import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import exported, gpu_form, read_all, run

COUNT = 48


def record(box=(10, 20, 30, 44)):
    image = np.zeros((64, 80, 3), np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = 255
    return {"image": image, "boxes": [box], "labels": [1]}


SHIFT = T.Affine(translate_x=(-0.5, 0.5), translate_y=(-0.5, 0.5), rounding="round")
STEPS = {
    "shift": SHIFT,
    "crop and pad": T.Compose([T.RandomCrop((48, 56)), T.Pad(size=(64, 80))]),
    "choice": T.OneOf([SHIFT, T.RandomCrop((40, 50))], p=0.9),
    "filter": T.Compose([SHIFT, T.FilterBoxes(min_visibility=0.5)]),
    "nested": T.KeepInFrame(SHIFT, 2),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_the_object_stays_whole_and_the_pixels_follow(step):
    batch = run(T.KeepInFrame(step), [record()] * COUNT)
    for image, ((left, top, right, bottom),) in zip(batch["image"], batch["boxes"], strict=True):
        rows, columns = image[..., 0].nonzero()
        assert (right - left, bottom - top, len(rows)) == (20, 24, 20 * 24)
        assert (columns.min(), rows.min()) == (left, top)
    assert len({tuple(each[0]) for each in batch["boxes"]}) > COUNT / 2


def test_a_good_first_draw_stays_and_a_hopeless_sample_is_left_alone():
    records = [record()] * COUNT + [record((0, 0, 80, 64))]
    plain, kept = run(SHIFT, records), run(T.KeepInFrame(SHIFT), records)
    fits = [n for n, x in enumerate(plain["image"][:COUNT]) if x.sum() == records[0]["image"].sum()]
    assert 5 < len(fits) < COUNT - 5
    for place in fits:
        np.testing.assert_array_equal(kept["image"][place], plain["image"][place])
    assert kept["image"][-1].all()
    graph = dl.Graph(T.KeepInFrame(SHIFT)(read_all(records)))
    failed = graph.inspect("keep_in_frame", range(COUNT + 1)).args["failed_tries"]
    assert ([n for n, x in enumerate(failed) if not x], failed[-1]) == (fits, 10)
    # The step itself shows the try that each sample took.
    shown = graph.inspect("affine", range(COUNT + 1)).outputs["boxes"]
    assert shown[-1] is None
    for found, wanted in zip(shown, kept["boxes"], strict=True):
        assert found is None or np.array_equal(found, wanted)


def test_visible_keypoints_stay_visible():
    own = {"image": record()["image"], "keypoints": [[[5, 5, 2], [79, 63, 0]]]}
    batch = run(T.KeepInFrame(SHIFT), [own] * COUNT)
    points = np.concatenate(batch["keypoints"])
    assert (points[:, 0, 2] == 2).all()
    assert points[:, 0, 0].max() > 30


def test_the_tries_add_no_warp():
    def warps(step):
        graph = dl.Graph(T.Compose([step, T.Resize(32)])(read_all([record()])))
        return sum("Warp" in name or "Resize" in name for name, _ in gpu_form(graph))

    turn = T.Rotate((-90, 90), keep_size=True)
    assert warps(T.KeepInFrame(turn)) <= warps(T.Compose([turn], p=0.5))


def test_it_is_saved_written_and_exported(tmp_path):
    recipe = T.Compose([T.Flip(p=0.5), T.KeepInFrame(T.Compose([SHIFT, T.Rotate((-9, 9))]), 4)])
    recipe.save(tmp_path / "recipe.yaml")
    assert T.Compose.load(tmp_path / "recipe.yaml") == recipe == eval(repr(recipe))
    graph = dl.Graph(recipe(dl.read(dl.demo_dataset())))
    graph.save(tmp_path / "graph.dalilab")
    exec(code := graph.to_code(), scope := {})
    assert dl.load(tmp_path / "graph.dalilab") == graph == scope["graph"]
    assert "lambda" not in code
    loader = exported(graph, tmp_path).loader(8, device="cpu", shuffle=False, framework="numpy")
    for found, wanted in zip(next(iter(loader))["image"], graph.run()["image"], strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    "step", [T.Brightness(brightness=2), T.Rotate(9, border="reflect"), T.Elastic(), T.Mosaic(64)]
)
def test_other_steps_are_refused(step):
    with pytest.raises(dl.GraphError, match="only geometry"):
        run(T.KeepInFrame(step), [record()])
