"""One pipeline serves every epoch, with batches that are planned ahead."""

import gc
import itertools
import weakref

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.loader.pipelines import Pipelines
from dali_lab.runtime.plan import schedule
from tests.fixtures import results
from tests.helpers import assert_same_batch, exported, next_batch

FIELDS = ["image", "boxes", "labels", "quads", "keypoints", "matrix", "index"]
STEPS = [
    T.Rotate((-30, 30), keep_in_frame=True, p=0.5),
    T.OneOf([T.RandomBBoxCrop(), T.BoxSafeCrop(), T.Hsv(hue=(0, 9))]),
    T.Flip(horizontal=True, p=0.5),
    T.FilterBoxes(min_side=6, p=0.5),
    T.Resize(16),
]


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("images"), []
    for number, record in enumerate(results.RECORDS * 5):
        Image.fromarray(record["image"]).save(path := folder / f"{number}.png")
        found.append({**record, "image": path})
    return found


def graph_of(records, steps=STEPS):
    return dl.Graph(T.Compose(steps)(dl.read(dl.from_records(records, [(0, 1)]), FIELDS)))


@pytest.fixture(scope="module")
def module(records, tmp_path_factory):
    return exported(graph_of(records), tmp_path_factory.mktemp("export"))


@pytest.fixture(scope="module")
def make(module, records):
    defaults = {"data": records, "device": "cpu", "framework": "numpy"}
    return lambda size=3, **options: module.loader(size, **defaults | options)


def epoch_of(loader, epoch):
    loader.set_epoch(epoch)
    return list(loader)


@pytest.mark.parametrize("size", [1, 3, 32])
def test_every_batch_of_later_epochs_replays_alone(make, records, size):
    loader, graph = make(size, seed=5), graph_of(records)
    for epoch in range(3):
        batches = list(loader)
        whole = {name: [x for batch in batches for x in batch[name]] for name in FIELDS}
        assert sorted(whole["index"]) == list(range(20))
        assert_same_batch(whole, graph.run(whole["index"], seed=5, epoch=epoch, device="cpu"))


def test_build_gives_the_batches_of_the_loader(module, make, records):
    pipeline, loader = module.build(4, data=records, device="cpu"), make(4)
    for batch in itertools.chain(loader, loader):
        assert_same_batch(next_batch(module, pipeline), batch)


def test_one_pipeline_serves_breaks_jumps_and_passes_side_by_side(make, monkeypatch):
    expected = [epoch_of(make(), epoch) for epoch in range(4)]
    built, build = [], Pipelines.build
    monkeypatch.setattr(Pipelines, "build", lambda *given: built.append(1) or build(*given))
    loader = make()
    assert_same_batch(next(iter(loader)), expected[0][0])
    for one, other, first, second in zip(loader, loader, *expected[1:3], strict=True):
        assert_same_batch(one, first)
        assert_same_batch(other, second)
    for epoch in (3, 0):
        for batch, right in zip(epoch_of(loader, epoch), expected[epoch], strict=True):
            assert_same_batch(batch, right)
    assert len(built) == 1


def test_a_state_with_another_seed_replaces_what_was_prefetched(make):
    saved, loader = make(seed=9), make()
    expected = iter(saved)
    next(expected), next(iter(loader))
    loader.load_state_dict(saved.state_dict())
    for batch, right in zip(loader, expected, strict=True):
        assert_same_batch(batch, right)


def test_changing_a_batch_changes_no_other(make):
    expected = list(make())
    for batch, right in zip(make(), expected, strict=True):
        assert_same_batch(batch, right)
        for values in batch.values():
            for value in values if isinstance(values, list) else [values]:
                value[...] = 0


def test_a_failed_check_waits_for_its_batch_and_the_loader_goes_on(records):
    step = T.When(lambda s: s.index == 14, T.CenterCrop(44), name="when")  # which is 40x40
    loader = graph_of(records, [step]).loader(2, framework="numpy", device="cpu", shuffle=False)
    for _ in range(2):
        seen = []
        with pytest.raises(RuntimeError, match=r"Sample 14 \(14.png\): check_crop"):
            seen.extend(index for batch in loader for index in batch["index"])
        assert seen == list(range(14))


def test_padded_objects_are_those_of_the_list(make):
    for listed, padded in zip(make(), make(collate="padded"), strict=True):
        assert padded["count"].tolist() == list(map(len, listed["boxes"]))
        for name, fill in {"boxes": 0, "labels": -1, "keypoints": 0}.items():
            for rows, own in zip(padded[name], listed[name], strict=True):
                assert_array_equal(rows[: len(own)], own)
                assert (rows[len(own) :] == fill).all()


def test_a_graph_without_pixels_has_a_loader(records):
    sample = dl.read(dl.from_records(records))
    loader = dl.Graph(wide=sample.boxes * 2).loader(
        20, framework="numpy", shuffle=False, device="cpu"
    )
    for _ in range(2):
        (batch,) = loader
        for found, record in zip(batch["wide"], records, strict=True):
            assert_allclose(found, record["boxes"] * 2, rtol=1e-6)


def test_a_loader_that_is_dropped_frees_its_pipeline(make):
    loader = make()
    next(iter(loader))
    pipeline = weakref.ref(loader._pipelines.kept[-1].pipeline)
    del loader
    gc.collect()
    assert pipeline() is None


def test_a_long_shuffle_on_a_thread_is_the_same_shuffle():
    count = schedule.LONG_SHUFFLE + 1
    order_in = schedule.epoch_orders(count, 3, True, 1, 2)
    for epoch in (0, 1, 7, 0):
        assert_array_equal(order_in(epoch), schedule.shard_order(count, epoch, 3, True, 1, 2))
