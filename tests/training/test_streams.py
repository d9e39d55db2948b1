"""Loaders on the user's own external source, and on DALI's own readers."""

import numpy as np
import pytest
from nvidia.dali import fn, pipeline_def
from PIL import Image

import dali_lab as dl
from tests.helpers import exported, next_batch

OPTIONS = {"framework": "numpy", "device": "cpu", "num_threads": 1}


def values(loader, name="x"):
    return [value.tolist() for batch in loader for value in batch[name]]


def eleven(info):
    if info.idx_in_epoch >= 11:
        raise StopIteration
    return np.array(100 * info.epoch_idx + info.idx_in_epoch, np.int32)


def generated():
    yield from np.arange(11, dtype=np.int32)


def fed(source, size=4, loader=(), **settings):
    x = dl.fn.external_source(source, **settings)
    graph = dl.Graph(x=x, drawn=dl.select(0, dl.Uniform(0, 1)))
    return graph.loader(size, **OPTIONS, **dict(loader))


def test_a_callback_is_told_the_loaders_epoch():
    loader = fed(eleven, batch=False)
    assert [values(loader) for _ in range(2)] == [[*range(11)], [*range(100, 111)]]

    def batches(info):
        if info.iteration == 2:
            raise StopIteration
        return np.full(4, info.epoch_idx)

    loader = fed(batches, batch_info=True)
    loader.set_epoch(7)
    assert [values(loader) for _ in range(2)] == [[7] * 8, [8] * 8]


@pytest.mark.parametrize("source", [eleven, generated, list(generated())])
@pytest.mark.parametrize(
    ("last_batch", "sizes"), [("auto", [4, 4, 3]), ("drop", [4, 4]), ("pad", [4, 4, 4])]
)
def test_the_last_batch_of_a_source_of_single_samples(source, last_batch, sizes):
    batches = list(fed(source, loader={"last_batch": last_batch}, batch=False))
    assert [(len(each["x"]), len(each["drawn"])) for each in batches] == [(n, n) for n in sizes]
    assert values(batches)[:11] == list(range(11))[: sum(sizes)]
    if last_batch == "pad":
        assert values(batches, "is_padding") == [False] * 11 + [True]


@pytest.mark.parametrize(("last_batch", "count"), [("auto", 11), ("drop", 8)])
def test_a_parallel_source_keeps_its_last_batch(last_batch, count):
    options = {"last_batch": last_batch, "py_num_workers": 2}
    loader = fed(eleven, loader=options, parallel=True, batch=False)
    assert [values(loader) for _ in range(2)] == [[*range(count)], [*range(100, 100 + count)]]


def test_a_source_that_fills_its_last_batch_gets_no_further_one():
    assert [len(batch["x"]) for batch in fed(eleven, size=11, batch=False)] == [11]


def test_a_source_is_not_divided_among_shards(monkeypatch):
    loader, own = fed(eleven, batch=False), fed(eleven, loader={"num_shards": 1}, batch=False)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match=r"cannot divide an external source.*num_shards=1"):
        list(loader)
    assert values(own) == list(range(11))


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    root = tmp_path_factory.mktemp("classes")
    for number in range(12):
        (root / f"{number:02}").mkdir()
        Image.new("RGB", (4, 4)).save(root / f"{number:02}/a.png")

    def make(seed=None, **reader):
        @pipeline_def(batch_size=4, num_threads=1, device_id=None, seed=seed)
        def original():
            labels = fn.readers.file(file_root=str(root), **reader)[1]
            return labels[0], fn.random.uniform()

        return original(), dl.from_dali(original(), outputs=["x", "drawn"])

    return make


@pytest.mark.parametrize("reader", [{"random_shuffle": True}, {"shuffle_after_epoch": True}])
def test_an_imported_pipeline_begins_as_the_original_and_then_varies(imported, reader):
    original, graph = imported(seed=7, **reader)
    first = [[each.as_array().tolist() for each in original.run()] for _ in range(3)]
    epochs, again = (
        [list(x), list(x), list(x)] for x in [graph.loader(4, **OPTIONS) for _ in "ab"]
    )
    assert [[batch[name].tolist() for name in batch] for batch in epochs[0]] == first
    assert [sorted(values(epoch)) for epoch in epochs] == [list(range(12))] * 3
    for name in ("x", "drawn"):
        assert len({tuple(values(epoch, name)) for epoch in epochs}) == 3
        assert values(epochs[2], name) == values(again[2], name)


@pytest.mark.parametrize("shuffle", [{}, {"shuffle_after_epoch": True}])
@pytest.mark.parametrize(
    "written",
    [{}, {"shard_id": 0}, {"shard_id": 0, "num_shards": 1}, {"shard_id": 1, "num_shards": 3}],
)
def test_the_shards_of_an_imported_reader_cover_the_data_once(imported, written, shuffle):
    _, graph = imported(**written, **shuffle)
    loaders = [graph.loader(3, shard_id=n, num_shards=3, **OPTIONS) for n in range(3)]
    for _ in range(2):
        assert sorted(x for loader in loaders for x in values(loader)) == list(range(12))


def test_a_shard_that_is_written_on_a_reader_holds_alone_and_is_refused_among_others(imported):
    _, graph = imported(shard_id=1, num_shards=3)
    assert values(graph.loader(3, **OPTIONS)) == [4, 5, 6, 7]
    with pytest.raises(dl.RunError, match="num_shards=3 written on it, and there are 2 shards"):
        graph.loader(3, shard_id=0, num_shards=2, **OPTIONS)


def test_build_shards_a_reader_that_was_written_for_one_process(imported, tmp_path):
    module = exported(imported(shard_id=0, num_shards=1)[1], tmp_path)
    shards = [module.build(4, device="cpu", shard_id=n, num_shards=3) for n in range(3)]
    assert [int(x) for each in shards for x in next_batch(module, each)["x"]] == list(range(12))


def test_shards_of_a_reader_take_as_many_steps(imported):
    loaders = [imported()[1].loader(2, shard_id=n, num_shards=5, **OPTIONS) for n in range(5)]
    assert [len(list(each)) for each in loaders] == [2] * 5
    assert sorted(x for loader in loaders for x in values(loader)) == list(range(12))
