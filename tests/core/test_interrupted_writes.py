"""A process that is killed while it writes, or whose disk is full, damages nothing.

RLIMIT_FSIZE stands for the disk: the write that passes it stores a part, and then fails.
"""

import multiprocessing
import os
import resource
import signal
import stat
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.data.formats.tfrecord_io import tfrecord_index
from dali_lab.runtime.errors import DataError
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.storage.autosave import Autosave
from dali_lab.ui.storage.locations import FileLocation
from tests.datasets.sets import write_tfrecord
from tests.helpers import noise

ROOM = 10


def graph(angle):
    return dl.Graph(T.Rotate(angle)(dl.read(dl.from_records([{"image": noise(4, 4)}]))))


def editor_on(path, news):
    home = FileLocation(path)
    editor = Editing(home.first, lambda _: keeping.save())
    keeping = Autosave(home, editor, lambda _, **content: news.append(content), threading.Lock())
    keeping.close()  # only its watch for other writers
    return editor


WRITERS = {
    "graph.dalilab": lambda path, angle: graph(angle).save(path),
    "pipeline.py": lambda path, angle: graph(angle).export(path, runtime="installed"),
    "recipe.json": lambda path, angle: T.Compose([T.Rotate(angle)]).save(path),
    "edited.dalilab": lambda path, angle: editor_on(path, []).replace_graph(graph(angle)._model),
    "index": lambda path, _: tfrecord_index(path),
    "demo": lambda *_: dl.demo_dataset(),
}


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def write_to_a_full_disk(name, path, killed=False):
    if killed:
        signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with full_disk():
        WRITERS[name](path, 2)


@pytest.fixture
def in_child(tmp_path, monkeypatch):
    """Calls a function in a process of its own, which shares this one's cache and drafts."""
    folders = {f"DALI_LAB_{name.upper()}": str(tmp_path / name) for name in ("cache", "drafts")}
    for name, folder in folders.items():
        monkeypatch.setenv(name, folder)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["dali_lab.ui.storage.autosave", "pytest"])

    def call(function, *args):
        with ProcessPoolExecutor(1, context, set_variables, (folders,)) as pool:
            return pool.submit(function, *args).result()

    return call


def set_variables(variables):
    os.environ.update(variables)


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", list(WRITERS)[:4])
def test_a_kill_leaves_the_old_file_and_a_later_save_tidies_up(name, in_child, tmp_path):
    WRITERS[name](path := tmp_path / name, 1)
    old = path.read_bytes()
    with pytest.raises(BrokenProcessPool):
        in_child(write_to_a_full_disk, name, path, True)
    assert path.read_bytes() == old
    (partial,) = tmp_path.glob(".*")
    assert partial.stat().st_size == ROOM

    WRITERS[name](path, 2)
    assert partial.exists(), "it may be another process's, which is still writing"
    os.utime(partial, (0, 0))
    WRITERS[name](path, 1)
    assert (files_in(tmp_path), path.read_bytes()) == ([name], old)


@pytest.mark.parametrize("name", list(WRITERS)[:3])
def test_a_full_disk_is_reported_and_leaves_the_old_file(name, in_child, tmp_path):
    WRITERS[name](path := tmp_path / name, 1)
    old = path.read_bytes()
    with pytest.raises(dl.LabError, match=f"Cannot write {path}: File too large"):
        in_child(write_to_a_full_disk, name, path)
    assert (files_in(tmp_path), path.read_bytes()) == ([name], old)


def export_to_a_full_disk(path):
    with full_disk():
        graph(1).export(path)


def test_a_full_disk_leaves_no_part_of_the_runtime(in_child, tmp_path):
    with pytest.raises(dl.LabError, match=r"Cannot write .*dali_lab_runtime_\w+: File too large"):
        in_child(export_to_a_full_disk, tmp_path / "exports/pipeline.py")
    assert not list((tmp_path / "exports").iterdir())


def edit_while_the_disk_is_full(path):
    editor = editor_on(path, news := [])
    with full_disk():
        editor.set_value("rotate", "angle", 2)
    assert f"Cannot write {path}: File too large" in news[-1]["fault"]
    assert (dl.load(path), dl.Graph._of(editor.history.now.model)) == (graph(1), graph(2))
    editor.move({"read": (5, 5)})
    return news[-1]


def test_the_editor_says_so_keeps_the_work_and_saves_with_the_next_edit(in_child, tmp_path):
    graph(1).save(path := tmp_path / "graph.dalilab")
    last = in_child(edit_while_the_disk_is_full, path)
    assert (last["fault"], last["conflict"]) == ("", False)
    assert (files_in(tmp_path), dl.load(path)) == ([path.name], graph(2))


def test_a_part_of_an_index_is_never_used(in_child, tmp_path):
    path = write_tfrecord(tmp_path)
    with pytest.raises(DataError, match=r"train\.record: its index .* \(File too large\)"):
        in_child(write_to_a_full_disk, "index", path)
    assert files_in(tmp_path) == [path.name]
    with pytest.raises(BrokenProcessPool):
        in_child(write_to_a_full_disk, "index", path, True)
    (partial,) = (tmp_path / "cache/.partial").iterdir()
    os.utime(partial, (0, 0))
    with open(tfrecord_index(path)) as index:  # noqa: PTH123
        assert sum(int(line.split()[1]) for line in index) == path.stat().st_size
    assert not partial.exists()


def test_a_part_of_the_demo_data_is_never_used_or_left(in_child, tmp_path):
    with pytest.raises(BrokenProcessPool):
        in_child(write_to_a_full_disk, "demo", None, True)
    assert len(files_in(tmp_path / "cache")) == 2
    with pytest.raises(dl.DataError, match=f"demo data to {tmp_path}/cache/.*File too large"):
        in_child(write_to_a_full_disk, "demo", None)
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".lock"]


def test_links_and_permissions_stay(tmp_path):
    real, link = tmp_path / ("n" * 255), tmp_path / "link.dalilab"
    link.symlink_to(real.name)
    graph(1).save(link)
    real.chmod(0o640)
    graph(2).save(link)
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert dl.load(real) == graph(2)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        graph(1).save(pipe)
        assert '"T.Rotate"' in reader.read()
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["loop", "a\0b", "n" * 256, "file/below"])
def test_a_path_that_cannot_be_is_named(name, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "file").touch()
    for use in (graph(1).save, dl.load, dl.Lab):
        with pytest.raises(dl.LabError, match=f"Cannot (read|write) {tmp_path}"):
            use(tmp_path / name)
