"""The index of a data set: it is built once, shared, and never out of date."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dali_lab as dl
from dali_lab.runtime.data.readers.reader import Reader
from dali_lab.runtime.data.storage.parallel import in_runs, with_progress
from dali_lab.runtime.data.storage.watching import watch, watching
from dali_lab.runtime.data.store import Store
from tests.datasets import sets
from tests.helpers import exported

FORMATS = ["coco", "voc", "yolo", "csv", "tfrecord"]
BOXES = [[box for _, box in objects] for _, objects in sets.SCENES.values()]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "exports").mkdir()
    return tmp_path / "cache"


def export_of(root, **options):
    graph = dl.Graph(dl.read(dl.open_dataset(root, **options)))
    return exported(graph, root.parent / "exports")


def loader_of(module, size=1, **options):
    return module.loader(size, framework="numpy", device="cpu", shuffle=False, **options)


def boxes_of(loader):
    return [
        [tuple(box) for box in np.round(boxes).tolist()]
        for batch in loader
        for boxes in batch["boxes"]
    ]


def written(tmp_path, kind, scenes=sets.SCENES):
    sets.WRITERS[kind](tmp_path / "data", scenes=scenes)
    return tmp_path / "data"


def indexes_in(cache):
    return [path for path in cache.glob("*.arrow") if b'"level"' in path.read_bytes()]


def many_scenes(count):
    return {f"{n:04}.png": ((8, 16), [("cat", (n % 8, 0, 16, 8))]) for n in range(count)}


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_an_export_reads_nothing_that_a_loader_has_indexed(tmp_path, monkeypatch, kind, on_error):
    root = written(tmp_path, kind)
    graph = dl.Graph(dl.read(dl.open_dataset(root, on_error=on_error)))
    module, first = exported(graph, tmp_path / "exports"), boxes_of(loader_of(graph))
    monkeypatch.setattr(Store, "_opened", lambda *_: pytest.fail("the data was read"))
    assert boxes_of(loader_of(module)) == first == BOXES
    assert dl.open_dataset(root, on_error=on_error).files == list(sets.SCENES)


def test_bad_records_are_looked_for_once_until_a_file_changes(tmp_path, monkeypatch):
    root = written(tmp_path, "yolo")
    sound = (image := next(root.rglob("b.png"))).read_bytes()
    image.write_bytes(b"not an image")
    check = Reader.check
    for is_first in (True, False):
        monkeypatch.setattr(Reader, "check", check if is_first else None)
        with pytest.warns(UserWarning, match="skipped 1 of 3"):
            assert dl.open_dataset(root, on_error="skip").files == ["a.png", "café 1.png"]
    monkeypatch.setattr(Reader, "check", check)
    image.write_bytes(sound)
    assert len(dl.open_dataset(root, on_error="skip")) == 3


def test_the_index_is_mapped_and_only_the_cache_is_written_to(tmp_path, cache):
    root = written(tmp_path, "yolo")
    before = {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}
    loader = loader_of(export_of(root))
    assert boxes_of(loader) == BOXES
    (index,) = indexes_in(cache)
    with open("/proc/self/maps") as maps:  # noqa: PTH123
        assert str(index) in maps.read()
    assert before == {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}


def test_a_preview_and_an_export_build_no_index(tmp_path, cache):
    graph = dl.Graph(dl.read(dl.open_dataset(written(tmp_path, "coco"))))
    assert len(graph.run()["boxes"]) == 3
    graph.export(tmp_path / "pipeline.py")
    assert not list(indexes_in(cache))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("change", ["box", "size", "more", "fewer"])
def test_a_new_loader_sees_changed_data(tmp_path, kind, change):
    root = written(tmp_path, kind)
    module, scenes = export_of(root), dict(sets.SCENES)
    assert boxes_of(loader_of(module)) == BOXES
    if change == "fewer":
        del scenes["b.png"]
        for path in root.rglob("b.*"):
            path.unlink()
    else:
        size = (80, 120) if change == "size" else (40, 80)
        scenes["d.png" if change == "more" else "a.png"] = (size, [("dog", (20, 10, 40, 30))])
    written(tmp_path, kind, scenes)
    assert boxes_of(loader_of(module)) == [[box for _, box in own] for _, own in scenes.values()]


def test_a_label_file_that_appears_is_noticed(tmp_path):
    root = written(tmp_path, "yolo")
    label = next(root.rglob("a.txt"))
    text, module = label.read_text(), export_of(root)
    label.unlink()
    assert boxes_of(loader_of(module)) == [[], *BOXES[1:]]
    label.write_text(text)
    assert boxes_of(loader_of(module)) == BOXES


def test_labels_that_are_rewritten_between_epochs_are_used(tmp_path):
    root = written(tmp_path, "yolo")
    loader = loader_of(export_of(root))
    assert boxes_of(loader) == BOXES
    next(root.rglob("a.txt")).write_text("0 0.5 0.5 0.5 0.5\n")
    assert boxes_of(loader) == [[(20, 10, 60, 30)], *BOXES[1:]]


def test_a_rewrite_of_all_labels_is_noticed_in_a_set_too_large_to_check_whole(tmp_path):
    root = written(tmp_path, "yolo", many_scenes(200))
    loader = loader_of(export_of(root), 200)
    boxes_of(loader)
    for file in root.rglob("0*.txt"):
        file.write_text("0 0.5 0.5 0.5 0.5\n")
    assert boxes_of(loader) == [[(4, 2, 12, 6)]] * 200


def test_an_image_that_is_replaced_during_an_epoch_keeps_its_boxes_on_it(tmp_path):
    root = written(tmp_path, "yolo", many_scenes(12))
    batches = iter(loader_of(export_of(root)))
    next(batches)
    next(root.rglob("0008.png")).write_bytes(sets.encode(np.zeros((80, 160, 3), np.uint8)))
    rest = list(batches)
    assert [int(batch["index"][0]) for batch in rest] == list(range(1, 12))
    assert rest[7]["image"].shape == (1, 80, 160, 3)
    assert boxes_of(rest[7:8]) == [[(0, 0, 160, 80)]]


def test_records_that_come_or_go_under_a_loader_are_refused(tmp_path):
    root = written(tmp_path, "yolo")
    loader = loader_of(export_of(root))
    list(loader)
    next(root.rglob("b.png")).unlink()
    with pytest.raises(ValueError, match=r"had 3 records .* now has 2 .* Make the loader again"):
        list(loader)


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped"])
def test_a_damaged_index_is_built_again(tmp_path, cache, damage):
    module = export_of(written(tmp_path, "coco"))
    list(loader_of(module))
    (index,) = indexes_in(cache)
    data = index.read_bytes()
    box = np.float32([10, 5, 30, 25]).tobytes()
    assert box in data
    index.unlink()  # a loader may still have it mapped
    index.write_bytes(
        {"empty": b"", "cut": data[:-100], "flipped": data.replace(box, bytes(16))}[damage]
    )
    assert boxes_of(loader_of(module)) == BOXES


@pytest.mark.parametrize("fault", ["no folder", "no file"])
def test_a_cache_that_cannot_be_written_is_reported_and_does_no_harm(
    tmp_path, cache, monkeypatch, fault
):
    module = export_of(written(tmp_path, "yolo"))
    if fault == "no folder":
        monkeypatch.setenv("DALI_LAB_CACHE", str(sets.put(tmp_path / "file", "") / "cache"))
    else:
        sets.put(cache / ".partial", "")  # where files are written before they are renamed
    with pytest.warns(UserWarning, match="Cannot write to the cache folder"):
        assert boxes_of(loader_of(module)) == BOXES
    assert not indexes_in(cache)


_RANK = """
import json, os, pathlib, runpy, signal, sys, time
module = runpy.run_path(sys.argv[1])["loader"].__globals__
from dali_lab.runtime.data.store import Store
build = Store._built

def slowly(*arguments):
    print("built", file=sys.stderr)
    time.sleep(2)
    if sys.argv[2] == "killed":
        pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    return build(*arguments)

Store._built = slowly
(batch,) = module["loader"](3, framework="numpy", device="cpu", shuffle=False)
print(json.dumps([len(boxes) for boxes in batch["boxes"]]))
"""


def start_rank(module, fate):
    command = [sys.executable, "-c", _RANK, module.__file__, fate]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_after_a_kill_one_of_two_ranks_builds_it(tmp_path, cache):
    module = export_of(written(tmp_path, "yolo"))
    with start_rank(module, "killed") as killed:
        assert killed.wait() == -9
    assert not list(indexes_in(cache))
    ranks = [start_rank(module, "lives") for _ in range(2)]
    answers = [rank.communicate() for rank in ranks]
    assert [json.loads(output) for output, _ in answers] == [[2, 0, 1]] * 2
    assert sum(errors.count("built") for _, errors in answers) == 1


def test_a_bad_record_stops_its_own_batch_and_no_earlier_one(tmp_path):
    root = written(tmp_path, "yolo", many_scenes(40))
    module = export_of(root)
    next(root.rglob("0030.png")).write_bytes(b"not an image")
    for _ in range(2):  # with a new index, and with the cached one
        seen = []
        with pytest.raises(ValueError, match=r"0030.png: the image is unreadable.*on_error="):
            seen.extend(int(batch["index"][0]) for batch in loader_of(module))
        assert seen == list(range(30))


def test_skipped_records_and_mended_boxes_are_reported_from_the_cache_too(tmp_path):
    root = written(tmp_path, "yolo")
    next(root.rglob("b.png")).write_bytes(b"not an image")
    next(root.rglob("a.txt")).write_text("0 1 0.5 1 1\n")
    with pytest.warns(UserWarning, match="skipped 1 of 3"):
        module = export_of(root, on_error="skip")
    for _ in range(2):
        with pytest.warns(UserWarning, match="skipped 1 of 3|a.txt, line 1: .*clipped") as caught:
            assert boxes_of(loader_of(module)) == [[(40, 0, 80, 40)], BOXES[2]]
        assert len({str(each.message) for each in caught}) == 2


def test_records_of_several_runs_keep_their_own_objects(tmp_path):
    scenes = many_scenes(600)
    loader = export_of(written(tmp_path, "coco", scenes)).loader(7, framework="numpy", device="cpu")
    batches = list(loader)
    indices = np.concatenate([batch["index"] for batch in batches])
    assert_array_equal(np.sort(indices), range(600))
    assert boxes_of(batches) == [[(index % 8, 0, 16, 8)] for index in indices]


def test_processes_take_over_long_work_and_report_the_files_that_it_reads(tmp_path):
    def waiting(run):
        time.sleep(0.2)
        watch(tmp_path / str(run.start))
        return list(run), os.getpid()

    with watching() as stamps:
        numbers, processes = zip(*in_runs(waiting, 2000, "Waiting"), strict=True)
    assert [n for run in numbers for n in run] == list(range(2000))
    assert len(set(processes)) > 2
    assert len(stamps) == len(numbers) == 8


def test_a_log_file_gets_no_progress_bar(capsys):
    for _ in with_progress(range(2), "Waiting"):
        time.sleep(1.2)
    assert capsys.readouterr().err == ""
