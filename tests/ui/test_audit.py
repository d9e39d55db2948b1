from collections import Counter

import numpy as np
import pytest
from bokeh.models import ColumnDataSource

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.api.audit_plots import draw_audit
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.process.worker import shared_pool
from dali_lab.runtime.catalog.types import TRACKED_ROWS
from dali_lab.runtime.transforms._policies import STEPS
from dali_lab.ui.inspector.batch_view import inspect_node
from tests.helpers import flat, reference_recipe

# Within the left half, across its edge, and outside it.
BOXES = [(10, 20, 50, 60), (80, 10, 130, 30), (150, 30, 180, 90)]
RECORD = {"image": flat(100, 200), "boxes": BOXES, "labels": [1, 1, 2]}
BACKGROUND = {"image": flat(100, 200), "boxes": np.zeros((0, 4)), "labels": []}
DATA = dl.from_records([RECORD] * 59 + [BACKGROUND], classes={1: "car", 2: "sign"})
LEFT_HALF = T.Crop(crop=(100, 100), crop_pos_x=0)


def audit(*steps, **options):
    return dl.Graph(T.Compose(steps)(dl.read(DATA))).audit(**options)


def bars_of(plot):
    return plot.select_one({"type": ColumnDataSource}).data


@pytest.mark.parametrize(
    "last", [T.Compose([]), T.FormatBoxes("cxcywh", relative=True), T.PadObjects(9), T.BoxEncoder()]
)
def test_it_counts_what_each_node_loses_and_clips(last):
    found = audit(T.When(lambda s: s.index < 20, LEFT_HALF), T.FilterBoxes(min_side=25), last)
    assert found.lost == {("crop", "sign"): 20, ("filter_boxes", "car"): 59}
    assert found.clipped == {("crop", "car"): 20}
    assert found.empty.tolist() == [False] * 59 + [True]
    assert found.image_sizes["after"].tolist() == [[100, 100]] * 20 + [[100, 200]] * 40
    assert found.box_sizes["before"][:3].tolist() == [[40, 40], [20, 50], [60, 30]]
    np.testing.assert_allclose(found.box_sizes["after"][-2:], [[40, 40], [60, 30]], atol=1e-3)


def test_it_gives_each_classs_share_of_a_mask_and_the_classes_lost():
    mask = np.zeros((100, 200), np.uint8)
    mask[:, :50], mask[:50, 150:] = 1, 2
    data = dl.from_records([{"image": flat(100, 200), "mask": mask}] * 3, classes=["-", "a", "b"])
    found = dl.Graph(LEFT_HALF(dl.read(data, ["image", "mask"]))).audit()
    assert found.pixel_shares == {
        "before": {"-": 0.625, "a": 0.25, "b": 0.125},
        "after": {"-": 0.5, "a": 0.5},
    }
    assert found.lost_classes == {"b": 3}


def test_fill_is_the_share_that_geometry_added_whatever_its_colour():
    found = audit(T.Rotate(angle=(5, 40), fill_value=200, p=0.5))
    angles = found.args["rotate"]["angle"]
    assert np.isnan(angles).tolist() == (found.args["rotate"]["applied"] == 0).tolist()
    areas = found.image_sizes["after"].prod(axis=1)
    np.testing.assert_allclose(found.fill, 1 - 100 * 200 / areas, atol=0.01)
    assert found.fill.max() > 0.3
    assert np.isnan(audit(T.Pad(left=9, targets=["image"]), indices=[0]).fill).all()


def test_objects_are_followed_after_their_boxes_were_replaced():
    found = audit(
        lambda s: s.replace(boxes=s.boxes[1:], labels=s.labels[1:]), LEFT_HALF, indices=[0]
    )
    assert found.lost == {("sample", "car"): 1, ("crop", "sign"): 1}


def test_bars_list_their_samples():
    found = audit(T.When(lambda s: s.index % 7 == 0, LEFT_HALF))
    for plot, name in zip(found.plot().children, ["crop", "crop: sign"], strict=False):
        lost = bars_of(plot)
        assert (lost["name"], lost["node"]) == ([name], ["crop"])
        assert lost["samples"] == [list(range(0, 59, 7))]


def test_many_classes_leave_the_total_to_their_node_and_a_and_b_share_a_scale():
    record = {"image": flat(100, 200), "boxes": [BOXES[2]] * 12, "labels": range(12)}
    sample = dl.read(dl.from_records([record] * 4))
    a = dl.Graph(T.When(lambda s: s.index < 1, LEFT_HALF)(sample)).audit()
    b = dl.Graph(LEFT_HALF(sample)).audit()
    assert ["crop: lost in all", "48"] in b._table()
    rows = draw_audit(b._findings, a._findings).children[:2]
    (of_a, of_b), (_, by_class) = (row.children for row in rows)
    assert (bars_of(of_a)["count"], bars_of(of_b)["count"]) == ([12], [48])
    assert of_a.x_range.end == of_b.x_range.end > 48
    assert by_class.title.text == "B: Objects lost by class, top 8 of 12"
    assert bars_of(by_class)["count"] == [4] * 8


def test_ignored_pixels_are_no_class_that_can_be_lost():
    mask = np.zeros((100, 200), np.uint8)
    mask[:, 150:], mask[:50, 150:] = 255, 1
    data = dl.from_records([{"image": flat(100, 200), "mask": mask}], classes=["road", "car"])
    found = dl.Graph(LEFT_HALF(dl.read(data, ["image", "mask"]))).audit()
    assert found.pixel_shares["before"] == {"road": 0.75, "car": 0.125, "ignored": 0.125}
    assert found.lost_classes == {"car": 1}


def test_a_policys_steps_have_their_names():
    others = [step for step in STEPS if step not in {"solarize", "identity"}]
    policy = T.RandAugment(n=1, m=30, excluded=others)
    graph = dl.Graph(policy(dl.read(dl.from_records([{"image": flat(8, 8, 200)}] * 12))))
    seen = graph.inspect("rand_augment", range(12))
    names = ["identity" if image[0, 0, 0] == 200 else "solarize" for image in seen.outputs["image"]]
    assert len(set(names)) == 2
    assert [step.name for step in seen.args["step_1"]] == names
    assert [
        line.split().count(x) for line, x in zip(repr(seen).splitlines()[1:], names, strict=True)
    ] == [1] * 12
    found = graph.audit()
    assert found.steps == Counter(("rand_augment", name) for name in names)
    assert set(bars_of(found.plot().children[-1])["name"]) == set(names)


def test_a_failure_names_the_sample():
    with pytest.raises(dl.RunError, match="crop: sample 0"):
        audit(T.Crop(crop=(300, 300)))
    with pytest.raises(dl.RunError, match="indices is empty"):
        audit(indices=[])


def test_following_objects_changes_nothing_that_the_inspector_shows():
    fields = ["image", "boxes", "labels", "keypoints", "masks"]
    graph = dl.Graph(reference_recipe()(dl.read(dl.demo_dataset(), fields)))
    shown, batch = (
        inspect_node(graph._analyse(), "output", Selection(), shared_pool()),
        graph.run(),
    )
    for place in range(8):
        scene = shown.shown(place).after
        assert len(scene.values[TRACKED_ROWS]) == len(batch["boxes"][place])
        for name in batch:
            np.testing.assert_array_equal(scene.values[name], batch[name][place], strict=True)


def test_raw_operators_report_their_draws_and_shapes():
    angle = dl.fn.random.uniform(values=[0.0, 90.0])
    found = dl.Graph(turned=dl.fn.rotate(dl.read(DATA).image, angle=angle)).audit()
    angles = found.args["random_uniform"]["output"]
    assert set(angles) == {0, 90}
    assert found.args["rotate"]["angle"].tolist() == angles.tolist()
    assert found.args["output"]["turned.shape[0]"].tolist() == np.where(angles, 200, 100).tolist()
