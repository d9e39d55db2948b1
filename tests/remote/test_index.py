"""The index of remote data is built once, and can be published for other machines."""

import uuid

import pytest

import dali_lab as dl
from dali_lab.runtime.data import keeping
from tests.datasets.sets import encode, put
from tests.helpers import exported
from tests.remote.noise import checked_indices, loader_of, pixels_of, write_noise

pytestmark = pytest.mark.xdist_group("remote")


def image_requests(server):
    return [line for line in server.proxy.requests if line.startswith("GET") and ".png" in line]


@pytest.fixture
def new_machine(tmp_path, monkeypatch):
    def move():
        monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / uuid.uuid4().hex))
        keeping._kept.clear()

    return move


def test_opening_again_lists_the_data_and_reads_no_image(s3, tmp_path):
    url = s3.serve(write_noise(tmp_path))
    dl.open_dataset(url, storage_options=s3.options).to_arrow()
    s3.proxy.reset()
    assert len(dl.open_dataset(url).to_arrow()) == 24
    assert image_requests(s3) == []
    s3.write(f"{url}/024.png", encode(pixels_of(24)))
    assert sorted(checked_indices(loader_of(dl.open_dataset(url)))) == list(range(25))


@pytest.mark.parametrize("place", ["bucket", "folder"])
def test_another_machine_starts_from_the_published_index(s3, tmp_path, new_machine, place):
    folder = write_noise(tmp_path / "data")
    (folder / "005.png").unlink()
    # DALI cannot decode it, so the index names a copy, which has to be published too.
    put(folder / "005.jp2", encode(pixels_of(5), "JPEG2000"))
    url = s3.serve(folder)
    index = f"{url}-index" if place == "bucket" else tmp_path / "index"
    new_machine()
    data = dl.open_dataset(url, storage_options=s3.options, index=index)
    data.to_arrow()
    module = exported(dl.Graph(dl.read(data, ["image", "index"])), tmp_path)
    options = {"storage_options": s3.options, "framework": "numpy", "device": "cpu"}
    for make in (
        lambda: loader_of(dl.open_dataset(url, storage_options=s3.options, index=index)),
        lambda: module.loader(4, **options),
    ):
        new_machine()
        s3.proxy.reset()
        loader = make()
        assert len(image_requests(s3)) < 12
        assert sorted(checked_indices(loader)) == list(range(24))
        assert not [line for line in s3.proxy.requests if "list-type" in line]


def test_a_published_index_is_renewed_when_a_file_has_changed(s3, tmp_path, new_machine):
    url = s3.serve(write_noise(tmp_path / "data"))
    given = {"storage_options": s3.options, "index": f"{url}-index"}
    s3.write(f"{url}/003.png", encode(pixels_of(99)))
    dl.open_dataset(url, **given).to_arrow()
    s3.write(f"{url}/003.png", encode(pixels_of(3)))
    new_machine()
    assert len(checked_indices(loader_of(dl.open_dataset(url, **given)))) == 24


def test_index_is_refused_for_local_data(tmp_path):
    with pytest.raises(dl.DataError, match="index= is for data at a URL"):
        dl.open_dataset(write_noise(tmp_path, count=1), index=tmp_path / "index")
