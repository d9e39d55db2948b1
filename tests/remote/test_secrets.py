"""Secrets stay in the process that was given them, and a graph file contacts no host by itself."""

import pickle
import traceback

import pytest

import dali_lab as dl
from dali_lab.runtime.data import keeping
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.data.places import trust_places, untrusted_places
from dali_lab.runtime.data.storage.remote import access, requesting
from dali_lab.runtime.graph.data_ref import DataRef
from tests.datasets.sets import assert_boxes_fit_pixels, write_coco
from tests.remote.noise import checked_indices, loader_of, write_noise
from tests.remote.servers import KEY, SECRET

pytestmark = pytest.mark.xdist_group("remote")


@pytest.fixture(autouse=True)
def _fresh_process(monkeypatch, tmp_path):
    monkeypatch.setattr(access, "_places", {})
    monkeypatch.setattr(requesting, "WAITS", [0.001] * len(requesting.WAITS))
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DALI_LAB_DISK_CACHE", "10MB")


def signed(web, folder, name):
    return f"{web.serve(folder).replace('/open/', '/signed/')}/{name}"


def all_that_is_shown(error):
    return "".join(traceback.format_exception(error))


@pytest.mark.parametrize("how", ["options", "query", "password"])
def test_no_file_holds_a_secret(request, tmp_path, how):
    folder = write_noise(tmp_path / "data", "shard")
    server = request.getfixturevalue("s3" if how == "options" else "web")
    url = f"{server.serve(folder)}/all.tar"
    if how == "query":
        url = f"{url.replace('/open/', '/signed/')}?sig={SECRET}"
    if how == "password":
        url = url.replace("//", f"//{KEY}:{SECRET}@")
    data = dl.open_dataset(url, storage_options=server.options)
    loader = loader_of(data)
    assert len(checked_indices(loader)) == 24
    graph = dl.Graph(dl.read(data))
    graph.save(tmp_path / "saved.dalilab")
    graph.export(tmp_path / "train.py")
    shown = [repr(data), data._repr_html_(), graph.to_code(), repr(loader.state_dict())]
    stored = [x.read_bytes() for x in tmp_path.rglob("*") if x.is_file()]
    for content in [*map(str.encode, shown), pickle.dumps(data._table), *stored]:
        assert SECRET.encode() not in content
        assert KEY.encode() not in content


def test_a_server_without_listings_serves_images_under_a_signed_folder(web, tmp_path):
    write_coco(tmp_path / "data")
    url = signed(web, tmp_path / "data", "")
    given = f"{url}annotations/instances_train.json?sig={SECRET}"
    assert_boxes_fit_pixels(dl.open_dataset(given, images=f"{url}train?sig={SECRET}"))


def test_a_refusal_names_the_place_and_no_secret(server, tmp_path):
    url, wrong = f"{server.serve(write_noise(tmp_path / 'data', 'shard'))}/all.tar", "wr" + "0ng"
    if server.options:
        given = {"path": url, "storage_options": server.options | {"secret": wrong}}
    else:
        given = {"path": f"{url.replace('/open/', '/signed/')}?sig={wrong}"}
    with pytest.raises(dl.DataError, match=r"all\.tar: access is refused \(HTTP 403") as caught:
        dl.open_dataset(**given)
    assert wrong not in all_that_is_shown(caught.value)
    assert KEY not in all_that_is_shown(caught.value)


def test_a_failing_server_is_reported_without_the_query(web, tmp_path):
    url = f"{signed(web, write_noise(tmp_path / 'data', 'shard'), 'all.tar')}?sig={SECRET}"
    web.proxy.fault = lambda _: "reset"
    with pytest.raises(dl.DataError, match=r"all\.tar: the server still fails") as caught:
        dl.open_dataset(url)
    assert SECRET not in all_that_is_shown(caught.value)


def test_a_reference_contacts_no_host_before_it_is_trusted(web, tmp_path):
    url = web.serve(write_noise(tmp_path / "data"))
    keeping._kept.clear()
    ref = DataRef("slice", options={"stop": 5}, parts=(DataRef("folder", url),))
    with pytest.raises(dl.DataError, match="only if you trust"):
        resolve(ref)
    assert (untrusted_places(ref), web.proxy.requests) == ([url], [])
    trust_places(ref)
    assert len(resolve(ref)) == 5
    writing = DataRef("folder", url, options={"index": str(tmp_path / "anywhere")})
    with pytest.raises(dl.DataError, match="only if you trust"):
        resolve(writing)


def test_annotations_that_name_a_host_do_not_contact_it(web, tmp_path):
    url = web.serve(write_noise(tmp_path / "data"))
    dl.open_dataset(url)
    web.proxy.reset()
    (tmp_path / "labels.csv").write_text(f"filename,label\n{url}/x.png,a\n")
    with pytest.raises(dl.DataError, match="are not nearby"):
        dl.open_dataset(tmp_path / "labels.csv")
    assert web.proxy.requests == []


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("zip://a::memory://b.zip", "A chain of URLs"),
        ("memory://key:se/cret@bucket/a", "password with a"),
        ("nothing://a/b", "Protocol not known"),
        ("memory://", "names no bucket"),
    ],
)
def test_a_url_that_cannot_be_read_is_refused(url, message):
    with pytest.raises(dl.DataError, match=message):
        dl.open_dataset(url)
