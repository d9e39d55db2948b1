"""Files that would take gigabytes or forever are refused, and a full disk is reported as one."""

import errno
import os
import resource
import signal
import tarfile
import tracemalloc
from contextlib import contextmanager

import pytest

import dali_lab as dl
from dali_lab.runtime.data.storage.failures import StorageError
from tests.datasets.sets import encode, paint, picture, put, write_yolo

IMAGE = encode(paint((20, 30), []))


@contextmanager
def refused_cheaply(message):
    tracemalloc.start()
    try:
        with pytest.raises(dl.DataError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nc: 2000000000", "nc is 2,000,000,000, and the limit is 100,000"),
        (f"x: &a {'a' * 20_000}\nnames: [{'*a, ' * 5000}]", "has aliases for more than"),
        (f"x: &a [{'a' * 20_000}]\nnames: [{'*a, ' * 5000}]", "has aliases for more than"),
    ],
    ids=["count", "scalar", "list"],
)
def test_a_yaml_file_cannot_stand_for_gigabytes(tmp_path, text, message):
    path = put(write_yolo(tmp_path), f"train: images/train\n{text}\n")
    with refused_cheaply(message):
        dl.open_dataset(path)


def header(name, size, /, kind=tarfile.REGTYPE, form=tarfile.GNU_FORMAT, **pax):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.pax_headers = size, kind, pax
    return info.tobuf(form)


HOSTILE_HEADERS = {
    "negative size": header("b.png", -512),
    "negative size of a folder": header("b", -512, tarfile.DIRTYPE),
    "negative size in pax": header("b.png", 0, form=tarfile.PAX_FORMAT, size="-1536"),
    "long name": header("././@LongLink", 2**40, tarfile.GNUTYPE_LONGNAME),
    "long link": header("././@LongLink", 2**33, tarfile.GNUTYPE_LONGLINK),
    "negative name": header("././@LongLink", -1024, tarfile.GNUTYPE_LONGNAME),
    "long pax header": header("pax", 2**40, tarfile.XHDTYPE),
    "long global header": header("pax", 2**40, tarfile.XGLTYPE),
    "real long name": header("b" * 20_000 + ".png", 0),
}


@pytest.mark.parametrize("format", [None, "webdataset"])
@pytest.mark.parametrize("case", HOSTILE_HEADERS)
def test_a_tar_header_that_no_program_writes_is_refused(tmp_path, case, format):
    first = header("a.png", len(IMAGE)) + IMAGE.ljust(512, b"\0")
    path = put(tmp_path / "a.tar", first + HOSTILE_HEADERS[case] + bytes(2048))
    with refused_cheaply(r"a\.tar.*(negative size|over [\d,]+ bytes|damaged)"):
        dl.open_dataset(path, format=format)


@pytest.fixture
def full_disk(tmp_path, monkeypatch):
    """The kernel refuses to let any file grow, as it does when the disk is full."""
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))

    @contextmanager
    def filled():
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, limits[1]))
        try:
            yield os.strerror(errno.EFBIG)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)

    return filled


def test_a_full_disk_skips_no_image(tmp_path, full_disk):
    picture(tmp_path / "data/a.png")
    picture(tmp_path / "data/b.gif")  # DALI reads it through a copy.
    with full_disk() as reason, pytest.raises(dl.DataError, match=f"cache folder .*: {reason}"):
        dl.open_dataset(tmp_path / "data", on_error="skip")
    assert len(dl.open_dataset(tmp_path / "data", on_error="skip")) == 2


@pytest.mark.parametrize("copied", ["image", "mask"])
def test_a_full_disk_is_named_when_a_copy_is_needed(tmp_path, full_disk, copied):
    picture(tmp_path / f"data/images/a.{'gif' if copied == 'image' else 'png'}")
    picture(tmp_path / "data/masks/a.png", 1)
    graph = dl.Graph(dl.read(dl.open_dataset(tmp_path / "data")))
    with full_disk() as reason, pytest.raises(StorageError, match=f"cache folder .*: {reason}"):
        list(graph.loader(1, framework="numpy", device="cpu"))
    assert len(list(graph.loader(1, framework="numpy", device="cpu"))) == 1


def test_an_index_that_cannot_be_written_stays_in_memory(tmp_path, full_disk):
    data = dl.open_dataset(picture(tmp_path / "data/a.png").parent)
    with full_disk() as reason, pytest.warns(UserWarning, match=f"cache folder .*{reason}"):
        assert len(data.to_arrow()) == 1
