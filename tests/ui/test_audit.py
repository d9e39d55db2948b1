import numpy as np
import pytest
from bokeh.models import ColumnDataSource

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.process.worker import shared_pool
from dali_lab.runtime.catalog.types import TRACKED_ROWS
from dali_lab.ui.inspector.batch_view import inspect_node
from tests.helpers import flat, reference_recipe
from tests.transforms.painted import read_painted

# Within the left half, across its edge, and outside it.
BOXES = [(10, 20, 50, 60), (80, 10, 130, 30), (150, 30, 180, 90)]
RECORD = {"image": flat(100, 200), "boxes": BOXES, "labels": [1, 1, 2]}
BACKGROUND = {"image": flat(100, 200), "boxes": np.zeros((0, 4)), "labels": []}
DATA = dl.from_records([RECORD] * 59 + [BACKGROUND], classes={1: "car", 2: "sign"})
LEFT_HALF = T.Crop(crop=(100, 100), crop_pos_x=0)


def audit(*steps, **options):
    return dl.Graph(T.Compose(steps)(dl.read(DATA))).audit(**options)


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
    assert found.lost == {("crop", "sign"): 1}


def test_bars_list_their_samples():
    found = audit(T.When(lambda s: s.index % 7 == 0, LEFT_HALF))
    lost = found.plot().children[0].select_one({"type": ColumnDataSource}).data
    assert (lost["name"], lost["samples"]) == (["crop: sign"], [list(range(0, 59, 7))])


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
    for place, scene in enumerate(shown.after):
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


def test_objects_that_mixing_gains_and_loses_add_up():
    steps = [T.Mosaic(100, p=0.7), T.RandomCrop(40), T.CutMix(1), T.FilterBoxes(min_side=5)]
    graph = dl.Graph(T.Compose(steps)(read_painted(fields=["image", "boxes", "labels"])))
    audit = graph.audit(range(8))
    assert {node for node, _ in audit.gained} == {"mosaic", "cut_mix"}
    left = sum(map(len, graph.run()["boxes"]))
    assert 7 * 3 + audit.gained.total() - audit.lost.total() == left
