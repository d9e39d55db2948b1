"""A state from within an epoch goes on with other ranks and another batch size."""

import itertools
import json

import numpy as np
import pytest
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.loader.shards import EpochShare
from dali_lab.runtime.plan import schedule
from tests.helpers import assert_same_batch, noise

COUNT = 19


@pytest.fixture(scope="module")
def graph():
    records = [{"image": noise(8, 8, n)} for n in range(COUNT)]
    return dl.Graph(T.Rotate((-9, 9), keep_size=True)(dl.read(dl.from_records(records))))


def run_ranks(graph, state, ranks, size, steps=None, **options):
    """Each rank's batches, and the state that all have then."""
    passes, states = [], []
    for rank in range(ranks):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("RANK", str(rank))
            patch.setenv("WORLD_SIZE", str(ranks))
            seed = 0 if state else 5
            loader = graph.loader(size, device="cpu", framework="numpy", seed=seed, **options)
            if state:
                loader.load_state_dict(state)
            passes.append(list(itertools.islice(loader, steps)))
            states.append(json.loads(json.dumps(loader.state_dict())))
    assert len(set(map(len, passes))) == 1
    assert all(each == states[0] for each in states)
    return list(itertools.chain(*passes)), states[0]


def real_samples(batches):
    return [
        (int(index), image)
        for batch in batches
        for place, (index, image) in enumerate(zip(batch["index"], batch["image"], strict=True))
        if not batch.get("is_padding", [False] * 99)[place]
    ]


@pytest.mark.parametrize(
    "legs",
    [
        [(2, 3, 1), (3, 2, None)],
        [(2, 3, 3), (1, 2, None)],  # The second rank has kept half a batch for the last step.
        [(1, 6, 3), (3, 2, None)],  # One record is left for three ranks.
        [(3, 2, 1), (2, 2, 1), (2, 2, 1), (1, 4, None)],
    ],
)
def test_each_record_comes_once_and_with_its_own_draws(graph, legs):
    state, seen = None, []
    for leg in legs:
        batches, state = run_ranks(graph, state, *leg)
        seen += real_samples(batches)
    indices, images = zip(*sorted(seen, key=lambda each: each[0]), strict=True)
    assert indices == tuple(range(COUNT))
    assert_same_batch({"image": images}, {"image": graph.run(indices, seed=5)["image"]})
    following, state = run_ranks(graph, state, 2, 5)
    assert sorted(index for index, _ in real_samples(following)) == list(range(COUNT))
    assert (state["epoch"], state["version"]) == (1, 1)


def test_the_epoch_after_a_resumed_one_is_whole(graph):
    _, state = run_ranks(graph, None, 2, 3, 2)
    loader, fresh = (graph.loader(4, device="cpu", framework="numpy", seed=x) for x in (0, 5))
    loader.load_state_dict(state)
    assert [len(batch["index"]) for batch in loader] == [4, 3]
    fresh.set_epoch(1)
    for batch, right in zip(loader, fresh, strict=True):
        assert_same_batch(batch, right)


@pytest.mark.parametrize("last_batch", ["partial", "shorten", "pad"])
def test_any_two_changes_leave_exactly_the_places_that_were_not_taken(last_batch):
    def taken(share, steps):
        for own in (share._replace(shard=n) for n in range(share.shards)):
            places = own.places()[own.shard :: own.shards]
            for number, rows in map(own.part_at, range(min(steps, own.steps()))):
                yield from (places[number * own.batch_size + row] for row in rows)

    def check(total, earlier, seen):
        for shards, size in itertools.product((1, 2, 3), (1, 2, 3)):
            share = EpochShare(total, 0, shards, size, last_batch, True, earlier=earlier)
            assert sorted([*seen, *taken(share, total)]) == list(range(total))
            for step in range(1, share.most_steps()) if len(earlier) < 2 else ():
                check(total, (*earlier, share.leg(step)), [*seen, *taken(share, step)])

    for total in (4, 7, 10):
        check(total, (), [])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_lightning_finishes_the_epoch_or_is_refused(graph, tmp_path):
    lightning, torch = map(pytest.importorskip, ("lightning", "torch"))
    seen = []

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(1))

        def training_step(self, batch):
            seen.extend(batch["index"].tolist())
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def fit(size, checkpoint=None, **options):
        options |= {"logger": False, "enable_progress_bar": False, "default_root_dir": tmp_path}
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=1, **options)
        trainer.fit(Task(), graph.loader(size, device="cpu"), ckpt_path=checkpoint)

    saving = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "saved", every_n_train_steps=3)
    fit(4, max_steps=4, callbacks=[saving])
    del seen[12:]
    with pytest.raises(ValueError, match="Lightning would end it after 3"):
        fit(7, tmp_path / "saved.ckpt")
    fit(2, tmp_path / "saved.ckpt")
    assert sorted(seen) == list(range(COUNT))


def test_dalis_own_readers_keep_their_shards_within_an_epoch(tmp_path):
    files = [f"{number}.png" for number in range(7)]
    for file in files:
        Image.fromarray(noise(8, 8)).save(tmp_path / file)
    graph = dl.Graph(index=dl.fn.readers.file(file_root=tmp_path, files=files)[1][0])
    before, loader = (graph.loader(2, device="cpu", shard_id=0, num_shards=n) for n in (2, 3))
    next(iter(before))
    with pytest.raises(ValueError, match=r"num_shards=2, not 3\. .* only between two epochs"):
        loader.load_state_dict(before.state_dict())


def test_a_long_shuffle_is_the_order_of_the_records_draws(monkeypatch):
    count = 70_000
    samples = schedule.samples_in(np.arange(count), 3)
    (draws,) = schedule.uniform_numbers([schedule.stable_hash(7)], [1], samples)
    assert (schedule.shuffled_order(count, 3, 7) == draws[:, 0].argsort(kind="stable")).all()
    # Among millions of records, some keys agree in all the bits that the first sort looks at.
    keys = np.random.default_rng(0).integers(2**28, size=count).astype(np.uint64)
    monkeypatch.setattr(schedule, "shuffle_keys", lambda records, *_: keys[records])
    assert (schedule.shuffled_order(count, 3, 7) == keys.argsort(kind="stable")).all()
