"""C++ plugins, compiled for real."""

import runpy
import shutil

import pytest
from numpy.testing import assert_allclose

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.custom import scaffold
from tests.helpers import assert_same_batch, flat, gpu_form, read_all, run_standalone

RECORDS = [{"image": flat(100, 200), "boxes": [(90, 40, 120, 60)] * (n % 3)} for n in range(8)]


@pytest.mark.slow
def test_from_a_new_plugin_to_an_export(tmp_path):
    folder = tmp_path / "turn_boxes"
    scaffold.create(folder, gpu=False)
    library = scaffold.build(folder, gpu=False)
    runpy.run_path(folder / "test_turn_boxes.py")["test_each_sample_turns_by_its_own_angle"]()
    assert "turn_boxes" in dir(dl.fn)

    sample, angle = read_all(RECORDS), dl.Uniform(-40, 40, name="angle")
    turned = dl.fn.turn_boxes(sample.boxes, sample.image.shape(), angle=angle)
    graph = dl.Graph(ours=turned, expected=T.Rotate(angle, keep_size=True)(sample).boxes)
    batch = graph.run(device="cpu")
    for ours, expected in zip(batch["ours"], batch["expected"], strict=True):
        assert_allclose(ours, expected, atol=1e-3)
    assert_same_batch(run_standalone(graph, tmp_path, data=RECORDS), batch)

    graph.save(tmp_path / "graph.dalilab")
    shutil.copytree(tmp_path, copy := tmp_path.with_name(f"{tmp_path.name}_copy"))
    assert str(tmp_path) not in (copy / "standalone.py").read_text()
    with pytest.raises(dl.GraphError, match=r"turn_boxes: .*trust=True"):
        dl.load(copy / "graph.dalilab").run()
    assert_same_batch(dl.load(copy / "graph.dalilab", trust=True).run(device="cpu"), batch)

    header = folder / "turn_boxes.h"
    header.write_text(header.read_text().replace("degrees * static", "0 * degrees * static"))
    assert dl.load_plugin(scaffold.build(folder, gpu=False)) == ["turn_boxes"]
    assert_allclose(graph.run([1])["ours"][0], RECORDS[1]["boxes"], atol=1e-3)
    assert library.exists()


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.slow
def test_the_cuda_back_end_compiles_and_is_placed(tmp_path, monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-arch=sm_80")  # all of them take minutes
    scaffold.create(tmp_path / "spin_boxes", gpu=True)
    dl.load_plugin(scaffold.build(tmp_path / "spin_boxes", gpu=True))
    sample = read_all(RECORDS)
    graph = dl.Graph(boxes=dl.fn.spin_boxes(sample.boxes, sample.image.shape(), device="gpu"))
    assert ("SpinBoxes", "gpu") in gpu_form(graph)


def test_mistakes(tmp_path):
    (tmp_path / "broken.cc").write_text("int main( {")
    (tmp_path / "text.so").write_text("not a library")
    for mistake, message in (
        (lambda: scaffold.create(tmp_path / "Bad-Name", gpu=False), "cannot name an operator"),
        (lambda: scaffold.create(tmp_path / "rotate", gpu=False), "already has fn.rotate"),
        (lambda: scaffold.build(tmp_path, gpu=False), r"broken\.cc:1"),
        (lambda: dl.load_plugin(tmp_path / "none.so"), "no plugin"),
        (lambda: dl.load_plugin(tmp_path / "text.so"), "cannot load"),
    ):
        with pytest.raises(dl.LabError, match=message):
            mistake()
