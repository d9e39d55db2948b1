"""An export in someone's repository: short, portable, and safe from formatters."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ruff import find_ruff_bin

import dali_lab as dl
from dali_lab import transforms as T
from tests.datasets.sets import write_coco, write_images
from tests.helpers import assert_same_batch, exported, imported, next_batch, reference_recipe

_FIRST_BATCH = """
import importlib, os, pickle, sys
sys.modules["dali_lab"] = sys.modules["PIL"] = None  # importing them now fails
import nvidia.dali
before = dict(os.environ)
module = importlib.import_module(sys.argv[1])
assert dict(os.environ) == before and not os.path.exists("cache")
loader = module.loader(2, framework="numpy", device="cpu", shuffle=False)
loader = pickle.loads(pickle.dumps(loader))
sys.stdout.buffer.write(pickle.dumps(next(iter(loader))))
"""


def ruff(*words):
    done = subprocess.run([find_ruff_bin(), *words, "--isolated"], capture_output=True, check=False)
    assert done.returncode == 0, done.stdout.decode()


def flipped(data):
    return dl.Graph(T.Flip(horizontal=True)(dl.read(data)))


def test_the_readmes_pipeline_is_short_and_exports_share_one_runtime(tmp_path):
    graph = dl.Graph(reference_recipe()(dl.read(dl.demo_dataset())))
    graph.export(tmp_path / "train.py", runtime="separate")
    flipped(dl.demo_dataset()).export(tmp_path / "check.py", runtime="separate")
    text = (tmp_path / "train.py").read_text()
    assert len(text.splitlines()) <= 150
    assert os.environ["DALI_LAB_CACHE"] not in text
    assert len(list(tmp_path.glob("dali_lab_runtime_*.py"))) == 1
    ruff("check", tmp_path)
    ruff("format", "--check", tmp_path)
    assert dl.load(tmp_path / "train.py") == graph
    with pytest.raises(dl.GraphError, match="'inline' or 'separate', not 'shared'"):
        graph.export(tmp_path / "train.py", runtime="shared")


@pytest.mark.parametrize("runtime", ["inline", "separate"])
def test_a_repository_runs_where_it_is_cloned(runtime, tmp_path):
    (tmp_path / "mine/.git").mkdir(parents=True)
    write_coco(tmp_path / "mine/data")
    graph = dl.Graph(T.Rotate((-9, 9), p=0.9)(dl.read(dl.open_dataset(tmp_path / "mine/data"))))
    graph.export(tmp_path / "mine/training/pipeline.py", runtime=runtime)
    expected = graph.run([0, 1], device="cpu")
    clone = shutil.move(tmp_path / "mine", tmp_path / "theirs")
    assert str(tmp_path) not in (clone / "training/pipeline.py").read_text()
    done = subprocess.run(
        [sys.executable, "-c", _FIRST_BATCH, "training.pipeline"],
        cwd=clone, env=os.environ | {"DALI_LAB_CACHE": "cache"}, capture_output=True, check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr.decode()
    assert_same_batch(pickle.loads(done.stdout), expected)
    assert_same_batch(dl.load(clone / "training/pipeline.py").run([0, 1], device="cpu"), expected)


def test_missing_data_is_found_by_the_variable_that_the_error_names(tmp_path, monkeypatch):
    write_coco(tmp_path / "old")
    graph = flipped(dl.open_dataset(tmp_path / "old"))
    module, expected = exported(graph, tmp_path), graph.run([0], device="cpu")
    shutil.move(tmp_path / "old", tmp_path / "new")
    variable = f"{module.__name__.upper()}_DATA"
    with pytest.raises(ValueError, match=f"not at {tmp_path}/old.*data=.*{variable}"):
        module.build(1, device="cpu")
    monkeypatch.setenv(variable, str(tmp_path / "new"))
    assert_same_batch(next_batch(module, module.build(1, device="cpu", shuffle=False)), expected)


def test_the_demos_export_follows_the_cache_folder(tmp_path, monkeypatch):
    graph = flipped(dl.demo_dataset())
    module, expected = exported(graph, tmp_path), graph.run([0], device="cpu")
    demo = Path(os.environ["DALI_LAB_CACHE"], "demo-1")
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "dali_lab", None)
    with pytest.raises(ValueError, match=f"not at {tmp_path}/cache/demo-1"):
        module.build(1, device="cpu")
    (tmp_path / "cache/demo-1").symlink_to(demo)
    assert_same_batch(next_batch(module, module.build(1, device="cpu", shuffle=False)), expected)


@pytest.mark.parametrize("runtime", ["inline", "separate"])
def test_formatting_is_no_edit_but_a_changed_number_or_a_comment_is(runtime, tmp_path):
    graph, path = dl.Graph(T.Rotate(17)(dl.read(dl.demo_dataset()))), tmp_path / "pipeline.py"
    graph.export(path, runtime=runtime)
    original = path.read_text()
    style = ["--config", "format.quote-style='single'", "--config", "format.indent-style='tab'"]
    ruff("format", "--line-length=60", *style, tmp_path)
    formatted = path.read_text()
    assert formatted != original
    graph.export(path, runtime=runtime)
    for edit in ("angle=18", "angle=17  # ours\n"):
        path.write_text(formatted.replace("angle=17", edit))
        with pytest.raises(dl.LabError, match="edited by hand"):
            graph.export(path, runtime=runtime)


def test_an_edited_runtime_is_not_replaced_unasked(tmp_path):
    graph = flipped(dl.demo_dataset())
    graph.export(tmp_path / "a.py", runtime="separate")
    (shared,) = tmp_path.glob("dali_lab_runtime_*.py")
    shared.write_text(shared.read_text() + "OURS = 1\n")
    with pytest.raises(dl.LabError, match=f"{shared.name} was written or edited by hand"):
        graph.export(tmp_path / "b.py", runtime="separate")
    assert not (tmp_path / "b.py").exists()


def test_dalis_own_readers_find_their_files_in_a_clone_or_by_a_variable(tmp_path, monkeypatch):
    (tmp_path / "mine/.git").mkdir(parents=True)
    write_images(tmp_path / "mine/data/cat")
    files = sorted((tmp_path / "mine/data").rglob("*.png"))
    by_root, _ = dl.fn.readers.file(file_root=tmp_path / "mine/data")
    by_name, _ = dl.fn.readers.file(files=files[::-1])
    expected = {
        "by_root": [np.fromfile(each, np.uint8) for each in files],
        "by_name": [np.fromfile(each, np.uint8) for each in files[::-1]],
    }
    graph = dl.Graph(by_root=by_root, by_name=by_name)
    graph.export(tmp_path / "mine/training/raw.py")
    clone = shutil.move(tmp_path / "mine", tmp_path / "theirs")
    path = clone / "training/raw.py"
    assert str(tmp_path) not in path.read_text()
    assert_same_batch(dl.load(path).run(range(3), device="cpu"), expected)
    module = imported(path)
    assert_same_batch(next_batch(module, module.build(3, device="cpu")), expected)
    shutil.move(clone / "data", tmp_path / "disk")
    with pytest.raises(ValueError, match=f"not at {clone}/data.*RAW_FILES"):
        module.build(3, device="cpu")
    monkeypatch.setenv("RAW_FILES", str(tmp_path / "disk"))
    assert_same_batch(next_batch(module, module.build(3, device="cpu")), expected)
