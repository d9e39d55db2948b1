"""The loader: epochs, shards, resuming and replay."""

import itertools
import json
import warnings
from collections import Counter

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import assert_same_batch, exported, flat, noise, read_all

RECORDS = [
    {"image": noise(20 + n, 30, n), "boxes": [(4, 4, 16, 16)] * (n % 3), "labels": [n] * (n % 3)}
    for n in range(10)
]
STEPS = [T.Rotate((-9, 9)), T.Resize((16, 24))]


@pytest.fixture(scope="module")
def graph():
    return dl.Graph(T.Compose(STEPS)(read_all(RECORDS)))


@pytest.fixture(scope="module")
def make(graph, tmp_path_factory):
    module = exported(graph, tmp_path_factory.mktemp("export"))
    defaults = {"data": RECORDS, "device": "cpu", "framework": "numpy"}
    return lambda size=3, **options: module.loader(size, **defaults | options)


def indices(batches):
    return [int(index) for batch in batches for index in batch["index"]]


def assert_same_batches(first, second):
    for one, other in zip(first, second, strict=True):
        assert_same_batch(one, other)


def test_batches_are_dicts_of_tensors(make):
    batch = next(iter(make(framework="torch", shuffle=False)))
    assert list(batch) == ["image", "boxes", "labels", "index"]
    assert (batch["image"].shape, batch["image"].dtype) == ((3, 16, 24, 3), torch.uint8)
    assert [tuple(boxes.shape) for boxes in batch["boxes"]] == [(0, 4), (1, 4), (2, 4)]
    assert batch["index"].tolist() == [0, 1, 2]


def test_padded_objects(make):
    batch = next(iter(make(collate="padded", shuffle=False)))
    assert batch["labels"].tolist() == [[-1, -1], [1, -1], [2, 2]]
    assert (batch["boxes"].shape, batch["count"].tolist()) == ((3, 2, 4), [0, 1, 2])
    empty = next(iter(make(1, collate="padded", shuffle=False)))
    assert (empty["boxes"].shape, empty["count"].tolist()) == ((1, 0, 4), [0])


def test_the_form_that_torchvision_takes(make, graph):
    images, targets = next(iter(make(collate="torchvision", framework="torch", shuffle=False)))
    expected = graph.run([2])
    assert_array_equal(images[2], expected["image"][0].transpose(2, 0, 1) / np.float32(255))
    assert_array_equal(targets[2]["boxes"], expected["boxes"][0])
    assert targets[2]["labels"].dtype == torch.int64


def test_images_of_many_sizes_stay_a_list_and_padded_objects_stack():
    loader = dl.Graph(T.PadObjects(4)(read_all(RECORDS))).loader(3, device="cpu", shuffle=False)
    batches = list(loader)
    assert [type(batch["image"]) for batch in batches] == [list] * 4
    assert batches[0]["boxes"].shape == (3, 4, 4)


def test_a_batch_stays_valid_and_any_sample_replays(make, graph):
    loader = make(seed=5)
    loader.set_epoch(2)
    batches = list(loader)
    del loader
    for batch in batches:
        assert_same_batch(batch, graph.run(batch["index"], seed=5, epoch=2))


def test_each_pass_is_a_fresh_epoch_even_after_a_break(make):
    loader = make()
    epochs = [list(loader), list(loader)]
    assert len(loader) == len(epochs[0]) == 4
    assert indices(epochs[0]) != indices(epochs[1])
    assert sorted(indices(epochs[0])) == sorted(indices(epochs[1])) == list(range(10))
    images = {image.tobytes() for epoch in epochs for batch in epoch for image in batch["image"]}
    assert len(images) == 20

    loader.set_epoch(0)
    assert_same_batch(next(iter(loader)), epochs[0][0])
    assert_same_batches(loader, epochs[1])
    assert loader.epoch == 1


@pytest.mark.parametrize("shards", [1, 4, 12])
@pytest.mark.parametrize("last_batch", ["partial", "pad", "drop"])
def test_shards_repeat_no_sample(make, last_batch, shards):
    size = 2 if last_batch == "drop" else 3
    loaders = [
        make(size, shard_id=n, num_shards=shards, last_batch=last_batch) for n in range(shards)
    ]
    passes = [list(loader) for loader in loaders]
    assert list(map(len, passes)) == list(map(len, loaders))
    batches = list(itertools.chain(*passes))
    real = [b["index"][~b["is_padding"]] if last_batch == "pad" else b["index"] for b in batches]
    counts = Counter(int(index) for each in real for index in each)
    assert set(counts.values()) <= {1}
    assert len(counts) == (10 // shards // 2 * 2 * shards if last_batch == "drop" else 10)
    if last_batch != "partial":
        assert len(set(map(len, passes))) == 1
        assert all(len(batch["image"]) == size for batch in batches)


def test_the_same_image_gets_other_draws_in_each_shard_and_epoch():
    sample = dl.read(dl.from_records([{"image": flat(8, 8)}] * 16), ["image", "matrix"])
    graph = dl.Graph(T.Rotate((-30, 30))(sample))

    def matrices():
        loaders = [graph.loader(8, shard_id=n, num_shards=2, device="cpu", seed=1) for n in (0, 1)]
        return [float(m[0, 1]) for each in loaders * 2 for batch in each for m in batch["matrix"]]

    assert len(set(matrices())) == 32
    assert matrices() == matrices()


@pytest.mark.parametrize("extra", [[], [T.GaussianNoise(stddev=9)]])
@pytest.mark.parametrize("stop", [0, 1, 3, 4, 6])
def test_resuming_gives_the_batches_that_would_have_come(stop, extra):
    graph = dl.Graph(T.Compose(STEPS + extra)(read_all(RECORDS)))

    def stream(loader):
        return itertools.chain.from_iterable(itertools.repeat(loader))

    first, second = (graph.loader(3, device="cpu", framework="numpy", seed=seed) for seed in (4, 0))
    batches = stream(first)
    list(itertools.islice(batches, stop))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert_same_batches(itertools.islice(stream(second), 5), itertools.islice(batches, 5))


@pytest.mark.parametrize(("stop", "left"), [(1, 3), (4, 0)])
def test_set_epoch_keeps_a_loaded_place(make, stop, left):
    first, second = make(), make()
    list(itertools.islice(first, stop))
    second.load_state_dict(first.state_dict())
    second.set_epoch(0)
    assert len(list(second)) == left
    with pytest.raises(ValueError, match="shuffle=True, not False"):
        make(shuffle=False).load_state_dict(first.state_dict())


def test_the_rank_decides_the_shard(make, monkeypatch):
    monkeypatch.setenv("RANK", "3")
    monkeypatch.setenv("WORLD_SIZE", "4")
    (batch,) = make(shuffle=False)
    assert (batch["index"].tolist(), batch["is_padding"].tolist()) == ([3, 7], [False, False])
    assert indices(make(shuffle=False, shard_id=0, num_shards=1)) == list(range(10))


@pytest.mark.parametrize("extra", [[], [T.GaussianNoise(stddev=9)]])
@pytest.mark.parametrize(("size", "ranks"), [(3, 3), (2, 4), (4, 2), (1, 5)])
def test_all_ranks_take_as_many_steps_and_no_record_repeats(size, ranks, extra, monkeypatch):
    graph = dl.Graph(T.Compose(STEPS + extra)(read_all(RECORDS)))
    monkeypatch.setenv("WORLD_SIZE", str(ranks))
    passes = []
    for rank in range(ranks):
        monkeypatch.setenv("RANK", str(rank))
        loader, resumed = (graph.loader(size, device="cpu", framework="numpy") for _ in "ab")
        batches = iter(loader)
        passes.append(list(itertools.islice(batches, len(loader) - 1)))
        resumed.load_state_dict(loader.state_dict())
        passes[-1] += batches
        assert_same_batches(resumed, passes[-1][-1:])
        assert len(set(indices(loader))) == len(indices(passes[-1]))
    assert {len(each) for each in passes} == {-(-10 // (size * ranks))}
    assert sorted(indices(itertools.chain(*passes))) == list(range(10))
    for batch in itertools.chain(*passes):
        assert 1 <= len(batch["image"]) == len(batch["boxes"]) <= size
        assert [len(each) for each in batch["boxes"]] == (batch["index"] % 3).tolist()


def test_ranks_that_cannot_take_as_many_steps_are_refused(make, monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "3")
    with pytest.raises(ValueError, match=r"3 ranks cannot .* 10 records .*last_batch='drop'"):
        list(make(1))


def test_an_epoch_that_began_with_padding_ends_with_it(make, monkeypatch):
    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "3")
    before, loader = make(last_batch="pad"), make()
    rest = iter(before)
    next(rest)
    loader.load_state_dict(before.state_dict())
    assert_same_batches(loader, rest)
    assert [len(batch["index"]) for batch in loader] == [1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"framework": "mxnet"}, "framework is"),
        ({"last_batch": "fill"}, "last_batch is"),
        ({"num_shards": 2}, "needs a shard_id"),
        ({"shard_id": 2, "num_shards": 2}, "no shard 2"),
        ({"collate": "torchvision", "framework": "numpy"}, "needs torch"),
    ],
)
def test_bad_options(graph, options, message):
    with pytest.raises(dl.RunError, match=message):
        graph.loader(2, device="cpu", **options)


def test_dalis_own_readers_and_external_sources(tmp_path):
    for number in range(7):
        Image.fromarray(noise(8, 8)).save(tmp_path / f"{number}.png")
    files = [f"{number}.png" for number in range(7)]
    graph = dl.Graph(
        index=dl.fn.readers.file(file_root=tmp_path, files=files, random_shuffle=True)[1][0]
    )
    loaders = [graph.loader(3, shard_id=n, num_shards=2, device="cpu") for n in (0, 1)]
    epochs = [indices(itertools.chain(*loaders)) for _ in range(3)]
    assert [sorted(epoch) for epoch in epochs] == [list(range(7))] * 3
    assert epochs[0] != epochs[1] or epochs[1] != epochs[2]

    fed = dl.Graph(index=dl.fn.external_source([np.arange(3), np.arange(3, 5)])).loader(
        3, device="cpu"
    )
    assert indices(fed) == indices(fed) == list(range(5))
    with pytest.raises(TypeError, match="not known"):
        len(fed)


@pytest.mark.parametrize("last_batch", ["partial", "pad", "drop"])
def test_a_state_from_the_end_of_an_epoch_continues_on_more_ranks(make, last_batch):
    before = make(2, shard_id=0, num_shards=2, last_batch=last_batch, seed=3)
    list(before)
    seen = []
    for shard in range(5):
        loader, fresh = (make(1, shard_id=shard, num_shards=5, seed=seed) for seed in (0, 3))
        loader.load_state_dict(before.state_dict())
        fresh.set_epoch(1)
        seen += (own := indices(loader))
        assert (loader.epoch, own) == (1, indices(fresh))
    assert sorted(seen) == list(range(10))


def test_a_state_may_be_loaded_before_the_ranks_start(make, monkeypatch):
    before = make(2, shard_id=1, num_shards=2, last_batch="pad")
    rest = iter(before)
    next(rest)
    state = before.state_dict()
    early = make(2)
    early.load_state_dict(state)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert_same_batches(early, rest)


def test_a_state_knows_its_data(make, tmp_path):
    state = make().state_dict()
    for other in (RECORDS[::-1], [{**each, "image": flat(20, 30)} for each in RECORDS]):
        with pytest.raises(ValueError, match="saved with other images"):
            make(data=other).load_state_dict(state)

    def on_files(folder):
        (tmp_path / folder).mkdir()
        for n, each in enumerate(RECORDS):
            Image.fromarray(each["image"]).save(tmp_path / f"{folder}/{n}.png")
        return make(
            data=[{**x, "image": tmp_path / f"{folder}/{n}.png"} for n, x in enumerate(RECORDS)]
        )

    indexed = on_files("here")
    list(indexed)
    with warnings.catch_warnings(action="error"):
        on_files("moved").load_state_dict(indexed.state_dict())
        make(data=RECORDS[::-1]).load_state_dict({k: v for k, v in state.items() if k != "data"})


@pytest.mark.parametrize("wired", [False, True])
@pytest.mark.parametrize("steps", [[], [T.PadObjects(3)]])
@pytest.mark.parametrize("collate", ["list", "padded", "torchvision"])
def test_first_label_renumbers_the_classes(collate, steps, wired):
    records = [
        {"image": flat(8, 8), "boxes": [(1, 1, 5, 5)] * len(x), "labels": x} for x in ([9, 0], [4])
    ]
    sample = dl.read(dl.from_records(records, classes={0: "cat", 4: "dog", 9: "eel"}))
    sample = sample.replace(labels=dl.fn.copy(sample.labels)) if wired else sample
    graph = dl.Graph(T.Compose(steps)(sample))
    with warnings.catch_warnings(action="error"):
        loader = graph.loader(2, first_label=1, collate=collate, shuffle=False, device="cpu")
    assert loader.classes == {1: "cat", 2: "dog", 3: "eel"}
    (batch,) = loader
    labels = [x["labels"] for x in batch[1]] if collate == "torchvision" else batch["labels"]
    assert [[x for x in each.tolist() if x != -1] for each in labels] == [[3, 1], [2]]


def graph_of(classes, labels, *steps):
    records = [{"image": flat(8, 8), "boxes": [(1, 1, 5, 5)] * len(labels), "labels": labels}]
    return dl.Graph(T.Compose(steps)(dl.read(dl.from_records(records, classes=classes))))


@pytest.mark.parametrize(
    ("collate", "classes", "labels", "new_classes", "new_labels"),
    [
        ("yolo", {1: "a", 4: "b", 90: "c"}, [90, 1], {0: "a", 1: "b", 2: "c"}, [2, 0]),
        ("yolo", None, [2, 1], {0: "0", 1: "1", 2: "2"}, [2, 1]),
        ("torchvision", {0: "a", 5: "b"}, [5, 0], {1: "a", 2: "b"}, [2, 1]),
        ("torchvision", None, [5, 0], {1: "0", 6: "5"}, [6, 1]),
        ("torchvision", {1: "a", 90: "b"}, [90], {1: "a", 90: "b"}, [90]),
        ("torchvision", ["__background__", "a"], [1], {0: "__background__", 1: "a"}, [1]),
        ("detr", {0: "a", 90: "b"}, [90, 0], {0: "a", 90: "b"}, [90, 0]),
    ],
)
def test_each_trainer_gets_the_numbers_that_it_needs(
    collate, classes, labels, new_classes, new_labels
):
    loader = graph_of(classes, labels).loader(1, collate=collate, device="cpu")
    (batch,) = loader
    if collate == "yolo":
        found = batch["cls"][:, 0]
    else:
        found = batch["labels"][0]["class_labels"] if collate == "detr" else batch[1][0]["labels"]
    assert (loader.classes, found.tolist()) == (new_classes, new_labels)


def test_class_0_is_never_handed_to_a_detector():
    with pytest.raises(dl.RunError, match="never learn the class 'cat'"):
        graph_of(["cat"], [0]).loader(1, collate="torchvision", first_label=0, device="cpu")
    with pytest.raises(dl.RunError, match="too late for BoxEncoder"):
        graph_of({1: "cat"}, [1], T.BoxEncoder()).loader(1, first_label=1, device="cpu")


@pytest.mark.parametrize("collate", ["list", "padded"])
def test_pytorch_s_losses_take_labels_and_class_maps(collate):
    records = [{"image": flat(4, 4), "labels": n, "mask": np.full((4, 4), n)} for n in range(2)]
    loader = dl.Graph(read_all(records)).loader(2, collate=collate, device="cpu")
    (batch,) = loader
    for name, shape in (("labels", (2, 2)), ("mask", (2, 2, 4, 4))):
        loss = torch.nn.functional.cross_entropy(torch.zeros(shape), batch[name])
        assert loss.item() == pytest.approx(np.log(2))
