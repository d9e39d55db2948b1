"""Recent partners, and the pool that spares them a second decoding."""

import gc
import io
import pickle
import threading
from itertools import combinations, islice

import numpy as np
import pytest
from nvidia.dali.tensors import TensorCPU
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.feeding.pool import Pool
from tests.helpers import assert_same_batch, noise
from tests.transforms.painted import samples_of

ON_CPU = {"framework": "numpy", "device": "cpu", "num_threads": 1}


def photos(folder, count, side=8):
    """Each file differs, and those of 150 px or more fill a pool of 1 MiB after a few."""
    for number in range(count):
        Image.fromarray(noise(side, side + number % 5, number)).save(folder / f"{number}.jpg")
    box = {"boxes": [(1, 1, 7, 7)], "labels": [0]}
    return [{"image": folder / f"{number}.jpg", **box} for number in range(count)]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Records, of which many share a file."""
    return dl.from_records(photos(tmp_path_factory.mktemp("tiny"), 20) * 400)


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return photos(tmp_path_factory.mktemp("large"), 24, 200)


def sources_graph(data, step=None):
    sample = dl.read(data, ["image", "sources"])
    return dl.Graph((step or T.Mosaic(8, partners="recent"))(sample))


def by_index(*loaders):
    return {int(x["index"]): x for each in loaders for b in each for x in samples_of(b)}


def test_recent_partners_lie_whole_strides_earlier_in_the_shuffle(many):
    graph = sources_graph(many)
    batches = list(graph.loader(500, seed=3, **ON_CPU))
    order = np.concatenate([batch["index"] for batch in batches])
    places = np.argsort(order)[np.array([x for batch in batches for x in batch["sources"]])]
    back = (places[:, :1] - places[:, 1:]) % len(order)
    assert set(back.ravel()) == {192, 384, 576, 768}
    assert (np.diff(np.sort(back), axis=1) > 0).all()
    unshuffled = next(iter(graph.loader(4, seed=3, shuffle=False, **ON_CPU)))
    for sources in unshuffled["sources"]:
        assert sources.tolist() == order[places[order == sources[0]]][0].tolist()


@pytest.mark.parametrize(("shards", "least", "most"), [(1, 0.9, 1.2), (8, 0.9, 1.2), (7, 1.5, 4.1)])
def test_each_image_is_decoded_about_once_if_the_shards_divide_the_stride(
    many, shards, least, most
):
    """Three batches are made ahead, so leaving out the last three gives one epoch's count."""
    loader = sources_graph(many).loader(50, shard_id=shards - 1, num_shards=shards, **ON_CPU)
    for _ in islice(loader, len(loader) - 3):
        pass
    assert least <= loader.decoded / (len(many) / shards) <= most


def test_in_a_small_set_every_record_meets_every_other(few):
    loader, met = sources_graph(dl.from_records(few[:9])).loader(9, **ON_CPU), set()
    for _ in range(12):
        for sources in next(iter(loader))["sources"]:
            assert len(set(sources)) == 4
            met |= {tuple(sorted([sources[0], other])) for other in sources[1:]}
    assert met == set(combinations(range(9), 2))


@pytest.mark.parametrize("count", [1, 2, 4])
def test_too_few_records_repeat(few, count):
    for sources in sources_graph(dl.from_records(few[:count])).run()["sources"]:
        assert set(sources) == set(range(count))


RECIPES = {
    "yolo": dl.recipes.yolo(128, mixup=0.4),
    "all partners": T.Compose([T.Mosaic(300), T.Affine(scale=0.7, size=99, antialias=False)]),
    "imagenet": dl.recipes.imagenet(32, strong=True),
    "no mixing": T.Rotate((-20, 20), size=50),
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_sample_is_the_same_with_any_pool_batch_size_and_shards(few, name):
    records = [{"image": x["image"], "labels": 0} for x in few] if name == "imagenet" else few
    graph = dl.Graph(RECIPES[name](dl.read(dl.from_records(records))))
    expected = samples_of(graph.run(range(24), device="cpu", seed=2, epoch=1))
    for size, shards, options in [
        (5, 1, {}),
        (2, 1, {"cache": "ram", "cache_size": 1}),
        (7, 2, {"cache": "ram"}),
    ]:
        loaders = [
            graph.loader(size, seed=2, shard_id=n, num_shards=shards, **options, **ON_CPU)
            for n in range(shards)
        ]
        by_index(*loaders)  # the first epoch fills the pool
        found = by_index(*loaders)
        for index, sample in enumerate(expected):
            np.testing.assert_equal(found[index], sample)


@pytest.mark.parametrize("step", [T.RandomCrop(9), T.GaussianNoise(), T.Mosaic(9)], ids=repr)
def test_a_cache_spares_later_epochs_the_decoding(few, step):
    """DALI's own random operators have the pipeline built anew for each epoch."""
    loader = dl.Graph(step(dl.read(dl.from_records(few)))).loader(4, cache="ram", **ON_CPU)
    for _ in range(3):
        by_index(loader)
    assert loader.decoded == 24


def test_a_cache_that_is_too_small_keeps_the_first_images_that_fit(few):
    """Eight images of 200 by about 202 pixels fit in 1 MiB."""
    graph = dl.Graph(dl.read(dl.from_records(few)))
    loader = graph.loader(2, cache="ram", cache_size=1, shuffle=False, **ON_CPU)
    for _ in range(5):
        by_index(loader)
    assert loader.decoded == 24 + 4 * 16  # the batches made ahead are the cached ones


def test_writing_to_a_batch_leaves_the_cache_as_it_is(few):
    graph = dl.Graph(dl.read(dl.from_records(few[:1]), ["image"]))
    loader = graph.loader(1, cache="ram", **ON_CPU)
    for _ in range(6):
        (batch,) = loader
        np.testing.assert_array_equal(batch["image"][0], Image.open(few[0]["image"]))
        batch["image"][:] = 0


def test_a_changed_file_leaves_the_cache(tmp_path):
    records = photos(tmp_path, 4)
    loader = dl.Graph(dl.read(dl.from_records(records))).loader(4, cache="ram", **ON_CPU)
    by_index(loader)
    Image.fromarray(noise(9, 9, 77)).save(records[2]["image"])
    np.testing.assert_array_equal(by_index(loader)[2]["image"], Image.open(records[2]["image"]))


def test_a_pipeline_that_is_dropped_ends_its_threads(few):
    """A graph with DALI's own noise has a new pipeline for each epoch."""
    step = T.Compose([T.Mosaic(8, partners="recent"), T.GaussianNoise()])
    loader = sources_graph(dl.from_records(few), step).loader(6, **ON_CPU)
    before = set(threading.enumerate())
    gc.disable()
    try:
        for _ in range(4):
            by_index(loader)
        for thread in set(threading.enumerate()) - before:
            thread.join(60 * thread.name.startswith("dali_lab"))
            assert not (thread.is_alive() and thread.name.startswith("dali_lab"))
    finally:
        gc.enable()


def test_a_loader_with_a_pool_can_be_pickled(few):
    loader = sources_graph(dl.from_records(few)).loader(6, cache="ram", **ON_CPU)
    by_index(loader)
    for one, other in zip(pickle.loads(pickle.dumps(loader)), loader, strict=True):
        assert_same_batch(one, other)


def test_an_image_that_cannot_be_decoded_is_named(tmp_path):
    records = photos(tmp_path, 6, 64)
    whole = records[3]["image"].read_bytes()
    cut = whole[: whole.index(b"\xff\xda") + 6]
    records[3]["image"].write_bytes(cut + b"\xff\xd9")
    loader = sources_graph(dl.from_records(records)).loader(6, **ON_CPU)
    with pytest.raises(ValueError, match=r"3\.jpg"):
        next(iter(loader))


def test_the_items_of_a_user_s_data_set_are_never_pooled():
    """They may differ from one reading to the next."""

    def encoded(number):
        Image.fromarray(noise(8, 8, number)).save(file := io.BytesIO(), "PNG")
        return {"image": file.getvalue()}

    graph = sources_graph(dl.from_dataset(range(8), encoded))
    with pytest.warns(UserWarning, match="cache='ram' has no effect"):
        (batch,) = graph.loader(8, cache="ram", shuffle=False, **ON_CPU)
    assert_same_batch(batch, graph.run(range(8)))


def chunk(*indices):
    return {index: TensorCPU(np.zeros((10, 10, 1), np.uint8)) for index in indices}


def test_when_room_is_short_the_images_of_missed_partners_leave_first():
    pool = Pool(budget=450)
    pool.add(chunk(0, 1), steps=9, as_partners=False)
    pool.add(chunk(7, 8), steps=9, as_partners=True)
    pool.end_step()
    pool.add(chunk(2, 3), steps=9, as_partners=False)
    pool.end_step()
    assert (set(pool.images), pool.size) == ({0, 1, 2, 3}, 400)
    pool.add(chunk(4), steps=9, as_partners=False)
    pool.end_step()
    assert set(pool.images) == {2, 3, 4}


def test_beside_a_gpu_images_that_expire_move_to_the_host_while_they_fit():
    pool = Pool(budget=10_000, host_budget=300)
    for first in (0, 2, 4):
        pool.add(chunk(first, first + 1), steps=1, as_partners=False)
        pool.end_step()
    assert (set(pool.images), set(pool.on_host)) == ({4, 5}, {0, 1, 2})
