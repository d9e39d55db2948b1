"""`dl.epoch`, and draws for a whole batch."""

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.fuzz.graphs import assert_code_rebuilds
from tests.helpers import assert_same_batch, exported, flat, gpu_form

RECORDS = [{"image": flat(8, 8, 100)}] * 23
SIZES = dl.Choice(range(4, 40), per="batch")


def graph_of(*steps):
    graph = dl.Graph(T.Compose(steps)(dl.read(dl.from_records(RECORDS))))
    gpu_form(graph)
    return graph


def loader_of(graph, size=4, **options):
    return graph.loader(size, framework="numpy", device="cpu", **options)


def test_a_schedule_changes_with_the_epoch_in_one_pipeline():
    ramp = T.Brightness(brightness=1 + dl.epoch / 4)
    loader = loader_of(graph_of(ramp, T.When(dl.epoch < 2, T.Resize(6), T.Resize(5))))
    pipelines = set()
    for epoch in range(4):
        for batch in loader:
            assert batch["image"].shape[1] == (6 if epoch < 2 else 5)
            assert (batch["image"] == 100 + 25 * epoch).all()
            pipelines.add(loader._pipelines.kept[2].pipeline)
    assert len(pipelines) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda p: T.Brightness(brightness=2, p=p),
        lambda p: T.Resize(4, p=p),
        lambda p: T.Flip(horizontal=True, p=p),
        lambda p: T.Compose([T.Brightness(brightness=2)], p=p),
    ],
)
@pytest.mark.parametrize(
    "chance", [dl.epoch / 4, lambda _: dl.math.min(dl.epoch / 4, 1)], ids=["data", "wire"]
)
def test_p_takes_a_wire(make, chance):
    image = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    graph = dl.Graph(make(chance)(dl.read(dl.from_records([{"image": image}] * 200))))
    for epoch, share in ((0, 0), (1, 0.25), (4, 1), (9, 1)):
        images = graph.run(range(200), epoch=epoch)["image"]
        changed = np.mean([not np.array_equal(each, image) for each in images])
        assert changed == pytest.approx(share, abs=0.1 * (0 < share < 1))


def test_a_batch_has_one_draw_on_every_rank_and_replays_by_its_step():
    graph = graph_of(T.Resize(SIZES), T.Mosaic(SIZES), T.Resize(SIZES), T.MixUp(1))
    ranks = [loader_of(graph, shard_id=n, num_shards=2, last_batch="pad") for n in (0, 1)]
    seen = []
    for epoch in range(2):
        for step, (first, second) in enumerate(zip(*ranks, strict=True)):
            assert first["image"].shape == second["image"].shape
            del second["is_padding"]
            assert_same_batch(second, graph.run(second["index"], epoch=epoch, step=step))
            seen.append(first["image"].shape)
    assert len(set(seen)) > 3
    with pytest.warns(UserWarning, match="resize.*Pass step="):
        graph.run([0])


def test_endless_pipelines_of_unequal_shards_agree_too(tmp_path):
    module = exported(graph_of(T.Resize(SIZES)), tmp_path)
    pipelines = [
        module.build(4, data=RECORDS, device="cpu", shard_id=n, num_shards=2) for n in (0, 1)
    ]
    sizes = [{shape for each in pipelines for shape in each.run()[0].shape()} for _ in range(20)]
    assert {len(each) for each in sizes} == {1}
    assert len(set.union(*sizes)) > 8


def test_they_are_data(tmp_path):
    steps = T.Compose([
        T.Resize(dl.Uniform(4, 9, per="batch")),
        T.Rotate(dl.Normal(0, 5, per="batch", name="turn") * dl.epoch),
        T.Brightness(brightness=dl.Uniform(1, 2, per="batch"), p=dl.epoch.named("round") / 9),
        T.When(dl.Bernoulli(0.5, per="batch"), T.Resize(SIZES), p=1 - dl.epoch / 9),
    ])  # fmt: skip
    steps.save(tmp_path / "steps.yaml")
    assert T.Compose.load(tmp_path / "steps.yaml") == steps
    assert eval(repr(T.Resize(SIZES, p=dl.epoch))) == T.Resize(SIZES, p=dl.epoch)
    graph = dl.Graph(steps(dl.read(dl.demo_dataset())), epoch=dl.epoch)
    graph.save(tmp_path / "graph.dalilab")
    assert dl.load(tmp_path / "graph.dalilab") == graph
    assert_code_rebuilds(graph)
    assert graph.run(epoch=3)["epoch"] == [3] * 8


def test_per_is_checked():
    assert dl.Uniform(0, 1, per="sample") == dl.Uniform(0, 1)
    with pytest.raises(dl.GraphError, match="per is 'sample' or 'batch', not 'epoch'"):
        dl.Uniform(0, 1, per="epoch")
