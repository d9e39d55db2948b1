"""What a new user tries, and what they are told."""

import sys

import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import exported, flat

RECORDS = [{"image": flat(60, 80), "boxes": [[10, 0, 50, 30]], "labels": ["cat"]}]


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return dl.Graph(dl.read(dl.from_records(RECORDS)))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda graph: graph.save("train.py"), "End train.py in .dalilab, or use export"),
        (lambda graph: graph.export("pipeline"), "pipeline has to end in .py"),
        (lambda graph: graph.export("flow.dalilab", overwrite=True), "has to end in .py"),
        (lambda graph: graph.export(None), "Expected a path"),
        (lambda graph: graph.audit(100), "indices needs a list of whole numbers, not 100"),
        (lambda graph: dl.load("."), "is a folder, not a graph"),
        (lambda graph: dl.open_dataset(".", format="voc", classes=3), "classes needs a list"),
        (lambda graph: dl.open_dataset(".", features=["jpeg"]), "features needs a dict"),
        (lambda graph: T.Hue(10), "T.Hue needs its arguments by name: .*hue, "),
        (lambda graph: T.Rotate(10, True), "arguments after angle by name: keep_size, "),
        (lambda graph: T.Rotate(10, angle=5), "argument angle is given twice"),
        (lambda graph: T.HorizontalFlip, r"Write T.Flip\(horizontal=True, p=0.5\)"),
        (lambda graph: T.Hue()(flat(9, 9)), "not a value of type ndarray. .*dl.from_records"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(graph, tmp_path, mistake, message):
    with pytest.raises(dl.LabError, match=message):
        mistake(graph)
    assert list(tmp_path.iterdir()) == []


def test_a_tilde_is_the_home_folder(graph, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    graph.save("~/flow.dalilab")
    assert (tmp_path / "home/flow.dalilab").is_file()
    assert dl.load("~/flow.dalilab") == graph


def test_a_missing_framework(graph, monkeypatch, tmp_path):
    module = exported(graph, tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)  # importing it now fails
    with pytest.raises(dl.RunError, match=r'needs torch. Install it, or pass framework="numpy"'):
        graph.loader(1, device="cpu")
    with pytest.raises(ImportError, match=r'Install torch, or pass framework="numpy"'):
        module.loader(1, data=RECORDS, device="cpu")


def test_a_transform_in_the_wrong_place():
    with pytest.raises(AttributeError, match=r"Write T.Compose"):
        _ = dl.Compose


def test_a_box_at_the_top_keeps_its_name_in_the_picture():
    figure = dl.Graph(dl.read(dl.from_records(RECORDS))).run(device="cpu").plot()
    figure.draw_without_rendering()
    (axes,) = figure.axes
    (name,) = axes.texts
    assert name.get_text() == "cat"
    assert name.get_window_extent().y1 <= axes.get_window_extent().y1 + 1
