"""Training on remote data: what is fetched and when, and what a bad network does to it."""

import itertools
import re
from itertools import islice

import diskcache
import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.cache import cache_folder
from dali_lab.runtime.data.storage.failures import LostFileError, StorageError
from dali_lab.runtime.data.storage.remote import requesting
from tests.datasets.sets import encode
from tests.helpers import assert_same_batch
from tests.remote.noise import IMAGE_BYTES, checked_indices, loader_of, pixels_of, write_noise

pytestmark = pytest.mark.xdist_group("remote")


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(requesting, "WAITS", [0.001] * len(requesting.WAITS))


def opened(server, folder, *arguments, **options):
    url = server.serve(write_noise(folder, *arguments))
    return dl.open_dataset(url, storage_options=server.options, **options)


def indexed(server, folder, *arguments):
    data = opened(server, folder, *arguments)
    data.to_arrow()
    server.proxy.reset()
    return data


@pytest.mark.parametrize("kind", ["shard", "tfrecord"])
def test_one_sample_of_a_shard_costs_its_own_bytes(server, tmp_path, kind):
    data = indexed(server, tmp_path, kind)
    batch = dl.Graph(dl.read(data)).run([17], device="cpu")
    np.testing.assert_array_equal(batch["image"][0], pixels_of(17))
    assert IMAGE_BYTES < server.proxy.sent < 3 * IMAGE_BYTES


@pytest.mark.usefixtures("short_waits")
@pytest.mark.parametrize("kind", ["files", "shard"])
def test_resets_busy_servers_and_short_reads_change_nothing(server, tmp_path, kind):
    faults = itertools.cycle(["503", None, "reset", None, "short", None, None])
    server.proxy.fault = lambda _: next(faults)
    order = checked_indices(loader_of(opened(server, tmp_path, kind), seed=3))
    assert order == checked_indices(loader_of(dl.open_dataset(tmp_path), seed=3))
    assert sorted(order) == list(range(24))


@pytest.mark.usefixtures("short_waits")
def test_a_server_that_stays_down_is_not_taken_for_bad_records(server, tmp_path):
    url = server.serve(write_noise(tmp_path))
    server.proxy.fault = lambda line: "503" if "007.png" in line else None
    with pytest.raises(dl.DataError, match=r"007\.png: the server still fails after 11 .*503"):
        dl.open_dataset(url, storage_options=server.options, on_error="skip")
    server.proxy.reset()
    loader = loader_of(dl.open_dataset(url, storage_options=server.options, on_error="skip"))
    server.proxy.fault = lambda line: "503" if "007.png" in line else None
    with pytest.raises(StorageError, match=r"007\.png: the server still fails"):
        list(loader)
    server.proxy.reset()
    assert sorted(checked_indices(loader)) == list(range(24))


def test_images_are_fetched_ahead_many_at_once(server, tmp_path):
    loader = loader_of(indexed(server, tmp_path))
    server.proxy.delay = 0.2
    checked_indices(islice(loader, 2))
    assert server.proxy.most_waiting > 8


@pytest.mark.parametrize("is_signed", [True, False])
def test_a_bucket_is_read_by_signed_urls_or_by_its_client(s3, tmp_path, is_signed):
    options = s3.options | ({} if is_signed else {"requester_pays": True})
    data = dl.open_dataset(s3.serve(write_noise(tmp_path)), storage_options=options)
    assert len(checked_indices(loader_of(data))) == 24
    reads = [line for line in s3.proxy.requests if ".png" in line]
    assert {"X-Amz-Signature" in line for line in reads} == {is_signed}


def test_fetching_ahead_stays_within_its_memory(web, tmp_path, monkeypatch):
    monkeypatch.setenv("DALI_LAB_FETCH_AHEAD", str(12 * IMAGE_BYTES))
    loader = loader_of(indexed(web, tmp_path, "files", 80), prefetch_queue_depth=1)
    batches = iter(loader)
    web.proxy.reset()
    checked_indices(islice(batches, 8))
    assert len(web.proxy.requests) <= 9 * 4 + 12
    assert len(checked_indices(batches)) == 48


def test_neighbours_in_a_shard_share_a_request(web, tmp_path):
    loader = loader_of(indexed(web, tmp_path, "shard", 80), shuffle=False)
    assert checked_indices(loader) == list(range(80))
    assert len(web.proxy.requests) < 30


def test_mixing_and_resuming_are_as_on_disk(web, tmp_path):
    steps = [T.MixUp(alpha=8, p=0.5)]
    expected = list(loader_of(dl.open_dataset(write_noise(tmp_path)), steps, seed=1))
    first = loader_of(data := opened(web, tmp_path), steps, seed=1)
    batches = list(islice(first, 2))
    second = loader_of(data, steps, seed=1)
    second.load_state_dict(first.state_dict())
    for batch, wanted in zip([*batches, *second], expected, strict=True):
        assert_same_batch(batch, wanted)


def test_a_file_that_changes_but_keeps_its_size_is_noticed(server, tmp_path):
    data = indexed(server, tmp_path, "shard")
    content = (tmp_path / "all.tar").read_bytes()
    server.write(f"{data._ref.path}/all.tar", content[:-1] + b"x")
    with pytest.raises(LostFileError, match=r"all\.tar: the file has changed"):
        data._table.indexed().encoded_images(np.array([3]))


def test_a_loader_goes_on_with_an_image_that_was_replaced(server, tmp_path):
    loader = loader_of(data := indexed(server, tmp_path), shuffle=False)
    server.write(f"{data._ref.path}/020.png", encode(pixels_of(99)))
    images = [image for batch in loader for image in batch["image"]]
    np.testing.assert_array_equal(images[20], pixels_of(99))


def test_a_deleted_image_is_named(server, tmp_path):
    data = indexed(server, tmp_path)
    server.delete(url := f"{data._ref.path}/020.png")
    with pytest.raises(LostFileError, match=re.escape(f"{url}: the file is gone")):
        data._table.indexed().encoded_images(np.array([20]))


def test_the_disk_cache_serves_later_epochs(server, tmp_path, monkeypatch):
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))
    data = indexed(server, tmp_path / "data", "shard")
    monkeypatch.setenv("DALI_LAB_DISK_CACHE", "10MB")
    checked_indices(loader_of(data))
    server.proxy.reset()
    assert len(checked_indices(loader_of(data, seed=5))) == 24
    assert server.proxy.requests == []


def test_the_disk_cache_keeps_to_its_limit(web, tmp_path, monkeypatch):
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DALI_LAB_DISK_CACHE", "600kB")
    data = opened(web, tmp_path / "data", "files", 80)
    assert len(checked_indices(loader_of(data))) == 80
    with diskcache.Cache(cache_folder() / "remote") as kept:
        assert len(kept) * IMAGE_BYTES <= 600_000
