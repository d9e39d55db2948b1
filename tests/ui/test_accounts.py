"""At every node, the objects that go in are those that come out and those that are lost."""

from collections import Counter

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.process.worker import shared_pool
from dali_lab.preview.report.accounts import span_of
from dali_lab.ui.inspector.batch_view import inspect_node
from dali_lab.ui.inspector.cards import make_cards
from tests.transforms.painted import painted_records, read_painted

INDICES = range(4)
SIZE = (48, 48)
# Each step keeps the size, so that any can follow any other.
STEPS = {
    "mosaic": T.Mosaic(48),
    "rare mosaic": T.Mosaic(48, p=0.5),
    "mix up": T.MixUp(1, p=0.7),
    "cut mix": T.CutMix(1),
    "copy paste": T.CopyPaste(0.5),
    "shift": T.Affine(translate_x=(-0.6, 0.6)),
    "mirrored shift": T.Affine(translate_x=(-0.6, 0.6), border="reflect"),
    "filter": T.FilterBoxes(min_side=11),
    "choice": T.OneOf([T.Affine(scale=2.5), T.CutMix(1), T.Brightness(brightness=0.5)]),
}


def graph_of(steps):
    sample = read_painted(SIZE, ["image", "boxes", "labels", "masks"])
    return dl.Graph(T.Compose(steps)(sample))


def labels_in(values, place, *names):
    """As the pipeline itself gives them, with no tracking. They are the classes' names too."""
    arrays = [values[name][place] for name in names]
    return Counter(str(label) for each in arrays if each is not None for label in each)


def lost_in(account):
    lost = account["lost"] if account else []
    return Counter(each["name"] for each in lost for _ in each["ids"])


def balances(account):
    return account["entered"] + account["gained"] == account["left"] + lost_in(account).total()


@settings(max_examples=2, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(list(STEPS)), min_size=2, max_size=2), st.integers(0, 99))
@example(["mix up", "mosaic"], 0)
@example(["copy paste", "choice"], 1)
def test_in_is_out_and_lost_in_compare_the_journey_and_the_audit(steps, seed):
    graph, selection = graph_of([STEPS[name] for name in steps]), Selection(INDICES, seed)
    analysis, audit = graph._analyse(), graph.audit(INDICES, seed=seed)
    nodes = [name for name, node in analysis.nodes.items() if "sample" in node.args][:-1]
    spans = {name: span_of(analysis, name) for name in nodes}
    cards = {
        k: v for x in make_cards(analysis, spans, selection, 1, shared_pool()) for k, v in x.items()
    }
    all_lost = [Counter() for _ in INDICES]
    for node in nodes:
        seen = graph.inspect(node, INDICES, seed=seed)
        compared = inspect_node(analysis, node, selection, shared_pool())
        inputs, lost = [name for name in seen.inputs if name.endswith("labels")], Counter()
        for place in INDICES:
            came, left = (
                labels_in(seen.inputs, place, *inputs),
                labels_in(seen.outputs, place, "labels"),
            )
            account = compared.account(place)
            assert lost_in(account) == came - left
            assert account is None or (balances(account) and account["left"] == left.total())
            lost += came - left
            all_lost[place] += came - left
        assert cards[node]["account"] == compared.account(1)
        assert {name: n for (at, name), n in audit.lost.items() if at == node} == lost

    batch, records = graph.run(INDICES, seed=seed), painted_records(SIZE)
    entered = sum(len(records[index]["labels"]) for index in INDICES)
    assert entered + audit.gained.total() == sum(map(len, batch["labels"])) + audit.lost.total()
    output = inspect_node(analysis, "output", selection, shared_pool())
    counted = inspect_node(analysis, "output", selection, shared_pool(), compare=False)
    assert [lost_in(counted.account(n)).total() for n in INDICES] == [x.total() for x in all_lost]
    for place, sample in enumerate(output.pictures(64)["samples"]):
        assert lost_in(sample["account"]) == all_lost[place]
        scenes = [sample["before"], *(partner["scene"] for partner in sample["partners"])]
        drawn = [(each["id"], each["name"]) for scene in scenes for each in scene["objects"]]
        assert len(dict(drawn)) == len(set(drawn))  # only mirrored copies share an id
        for loss in sample["account"]["lost"] if sample["account"] else ():
            assert {dict(drawn)[row] for row in loss["ids"]} == {loss["name"]}


def test_a_closed_group_is_compared_with_what_goes_into_it():
    record = {"image": np.zeros((50, 100, 3), np.uint8), "boxes": [(60, 5, 90, 20)] * 15}
    data = dl.from_records([record | {"labels": [0] * 15}], classes=["spoon"])
    steps = [T.Resize((100, 200)), T.Crop(crop=(80, 80), crop_pos_x=0), T.Flip(horizontal=True)]
    analysis = dl.Graph(T.Compose(steps)(dl.read(data)))._analyse()
    seen = inspect_node(analysis, "flip", Selection(), shared_pool(), group=["crop", "flip"])
    view = seen.view(256)
    (sample,) = view["samples"]
    assert (sample["before"]["width"], sample["after"]["width"]) == (200, 80)
    assert sample["account"]["lost"] == [
        {"name": "spoon", "reason": "left the frame at crop", "ids": list(range(15))}
    ]
    assert "crop.crop_pos_x" in [column["name"] for column in view["columns"]]
