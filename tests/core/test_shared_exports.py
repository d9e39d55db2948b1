"""An export in someone's repository: short, portable, and safe from formatters."""

import inspect
import os
import pickle
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import albumentations as A
import numpy as np
import pytest
from ruff import find_ruff_bin

import dali_lab as dl
from dali_lab import runtime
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


def lines_to_review(path):
    """Those of an export, without the class names and the stored graph."""
    code = path.read_text().partition("# The graph that")[0].strip().splitlines()
    return [line for line in code if not re.fullmatch(r' +\d+: ".*",', line)]


def test_exports_are_short_and_share_an_unchanged_copy_of_the_runtime(coco, tmp_path):
    recipes = {"readme": reference_recipe(), "yolo": dl.recipes.yolo(640, close_mosaic_at=90)}
    for name, recipe in recipes.items():
        graph, path = dl.Graph(recipe(dl.read(coco))), tmp_path / f"{name}.py"
        graph.export(path)
        assert len(lines_to_review(path)) <= 120
        assert dl.load(path) == graph
        ruff("check", path)
        ruff("format", "--check", path)
    steps = re.findall(r"T\.(\w+)\(", "\n".join(lines_to_review(tmp_path / "readme.py")))
    assert steps[1:] == ["Rotate", "RandomResizedCrop", "Flip", "ColorTwist", "CropMirrorNormalize"]
    (copy,) = tmp_path.glob("dali_lab_runtime_*")
    original = Path(runtime.__file__).parent
    contents = [
        {x.relative_to(y): x.read_bytes() for x in y.rglob("*.py")} for y in (copy, original)
    ]
    assert contents[0] == contents[1]
    with pytest.raises(dl.GraphError, match="'separate' or 'installed', not 'inline'"):
        graph.export(path, runtime="inline")


def test_an_imported_recipe_reads_as_its_steps(tmp_path):
    blurs = A.OneOf([A.GaussianBlur(), A.MotionBlur()], p=0.3)
    with warnings.catch_warnings(action="ignore"):
        recipe = dl.from_albumentations(A.Compose([A.HorizontalFlip(), blurs, A.Normalize()]))
    graph = dl.Graph(recipe(dl.read(dl.demo_dataset(), ["image"])))
    module = exported(graph, tmp_path, "separate")
    words = re.findall(r"T\.\w+", inspect.getsource(module.pipeline))
    assert words[1:] == ["T.Flip", "T.OneOf", "T.GaussianBlur", "T.MotionBlur", "T.Normalize"]
    pipeline = module.build(8, device="cpu", shuffle=False)
    assert_same_batch(next_batch(module, pipeline), graph.run(device="cpu"))


def test_an_edit_of_an_export_takes_effect(tmp_path):
    flipped(dl.demo_dataset()).export(path := tmp_path / "edited.py")
    path.write_text(path.read_text().replace("horizontal=True", "vertical=True"))
    module, stored = imported(path), dl.Graph(dl.read(dl.demo_dataset())).run([0])["image"][0]
    (image,) = next_batch(module, module.build(1, device="cpu", shuffle=False))["image"]
    np.testing.assert_array_equal(image, stored[::-1])


def test_a_copy_of_the_runtime_takes_a_data_set_of_dali_labs(tmp_path):
    data = dl.concat([dl.demo_dataset()[:2], dl.demo_dataset()[5:7]])
    module = exported(flipped(dl.demo_dataset()), tmp_path, "separate")
    batch = next_batch(module, module.build(4, data=data, device="cpu", shuffle=False))
    assert_same_batch(batch, flipped(data).run(device="cpu"))


def test_the_runtime_imports_nothing_of_the_editors():
    code = "import sys, dali_lab.runtime; print(*{name.split('.')[0] for name in sys.modules})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    editors = {"IPython", "anywidget", "bokeh", "ipywidgets", "jupyterlab", "matplotlib"}
    assert "nvidia" in done.stdout.split()
    assert editors.isdisjoint(done.stdout.split())


def test_dalis_own_operators_export_as_plain_dali(tmp_path):
    write_images(tmp_path / "data/cat")
    encoded, label = dl.fn.readers.file(file_root=tmp_path / "data", random_shuffle=True)
    angle = dl.fn.random.uniform(range=[-30, 30])
    graph = dl.Graph(image=dl.fn.rotate(dl.fn.decoders.image(encoded), angle=angle), label=label)
    graph.export(path := tmp_path / "plain.py")
    ruff("check", path)
    assert len(lines_to_review(path)) < 150
    module, expected = imported(path), graph.run(seed=4, device="cpu")
    batch = next(iter(module.loader(8, framework="numpy", seed=4, device="cpu")))
    assert_same_batch({"image": batch["image"]}, {"image": expected["image"][:3]})
    shutil.rmtree(*tmp_path.glob("dali_lab_runtime_*"))
    code = "import sys, plain; plain.build(8, device='cpu').run(); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"dali_lab" not in done.stdout
    assert_same_batch(next_batch(module, module.build(8, seed=4, device="cpu")), expected)


def test_a_repository_runs_where_it_is_cloned(tmp_path):
    (tmp_path / "mine/.git").mkdir(parents=True)
    write_coco(tmp_path / "mine/data")
    graph = dl.Graph(T.Rotate((-9, 9), p=0.9)(dl.read(dl.open_dataset(tmp_path / "mine/data"))))
    graph.export(tmp_path / "mine/training/pipeline.py")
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
    demo = Path(os.environ["DALI_LAB_CACHE"], "demo-2")
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))
    assert str(demo) not in Path(module.__file__).read_text()
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/demo-2").symlink_to(demo)
    assert_same_batch(next_batch(module, module.build(1, device="cpu", shuffle=False)), expected)


def test_formatting_is_no_edit_but_a_changed_number_or_a_comment_is(tmp_path):
    graph, path = dl.Graph(T.Rotate(17)(dl.read(dl.demo_dataset()))), tmp_path / "pipeline.py"
    graph.export(path)
    original = path.read_text()
    style = ["--config", "format.quote-style='single'", "--config", "format.indent-style='tab'"]
    ruff("format", "--line-length=60", *style, tmp_path)
    formatted = path.read_text()
    assert formatted != original
    graph.export(path)
    for edit in ("angle=18", "angle=17  # ours\n"):
        path.write_text(formatted.replace("angle=17", edit))
        with pytest.raises(dl.LabError, match="edited by hand"):
            graph.export(path)


def test_an_edited_runtime_is_not_replaced_unasked(tmp_path):
    graph = flipped(dl.demo_dataset())
    graph.export(tmp_path / "a.py", runtime="separate")
    (shared,) = tmp_path.glob("dali_lab_runtime_*/errors.py")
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
