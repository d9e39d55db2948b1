"""Two editors and running cells share one kernel."""

import secrets

import pytest
from playwright.sync_api import expect

from tests.browser.driver import IMPORTS, Editor, eventually

SETUP = """
import os, pathlib, time
import numpy as np

sample = dl.read(dl.from_records([{"image": np.full((40, 60, 3), 200, np.uint8)}] * 8))

runs = set()

def dimmed(gain):
    return dl.Graph(T.Brightness(brightness=gain)(sample))

def stuck(index):
    pathlib.Path("stuck.pid").write_text(str(os.getpid()))
    time.sleep(3600)
"""


def show_editors(jupyter, subshells):
    """With subshells, the kernel answers widgets while a cell runs."""
    settings = {"commsOverSubshells": subshells}
    jupyter.server.configure("@jupyterlab/apputils-extension:kernels-settings", settings)
    cells = [f"{name} = dl.Lab(dimmed(0.9))\n{name}" for name in ("first", "second")]
    jupyter.write_notebook(name := f"{secrets.token_hex(4)}.ipynb", IMPORTS + SETUP, *cells)
    jupyter.visit().open(name)
    jupyter.run_all()
    return jupyter.editor, Editor(jupyter.page, 1)


def level(editor):
    return editor.pixels(editor.cell(0)).mean()


@pytest.mark.slow
def test_one_editor_works_on_while_the_other_hangs_and_its_worker_is_killed(jupyter):
    first, second = show_editors(jupyter, "disabled")
    hang = "first.graph = dl.Graph(sample, x=dl.fn.python_function(sample.index, function=stuck))"
    jupyter.python("None", hang)
    noted = jupyter.root / "stuck.pid"
    pid = eventually(lambda: noted.exists() and noted.read_text())

    second.show()
    second.select("brightness")
    second.type("brightness", 0.5)
    assert abs(level(second) - 100) < 1.5
    expect(first.button("Stop")).to_be_attached()

    jupyter.python("None", f"os.kill({pid}, 9)")
    expect(first.root.get_by_role("alert")).to_contain_text("worker was killed")
    jupyter.python("None", "first.graph = dimmed(0.9)")
    first.show()
    assert abs(level(first) - 180) < 1.5
    assert jupyter.python("[first.graph, second.graph] == [dimmed(0.9), dimmed(0.5)]")


@pytest.mark.parametrize(
    "subshells", [pytest.param("disabled", marks=pytest.mark.slow), "perCommTarget"]
)
def test_a_slider_is_dragged_while_a_cell_runs(jupyter, subshells):
    editor, _ = show_editors(jupyter, subshells)
    editor.select("brightness")
    slider = editor.field("brightness slider")
    box = slider.bounding_box()
    middle = box["y"] + box["height"] / 2
    with jupyter.running_cell("runs.add(int(dimmed(0.25).run()['image'][0].max()))"):
        editor.mouse.move(box["x"] + box["width"] * 0.4, middle)
        editor.mouse.down()
        editor.mouse.move(box["x"] + box["width"] * 0.2, middle, steps=8)
        editor.mouse.up()
        gain = float(slider.input_value())
        if subshells == "disabled":
            expect(editor.root.get_by_text("Waiting for the kernel")).to_be_visible()
        else:
            eventually(lambda: abs(level(editor) - 200 * gain) < 1.5)
            # The last message has come from a thread of the editor's, and not from a command.
            editor.settle()
            editor.type("brightness", gain := 0.55)
            assert abs(level(editor) - 200 * gain) < 1.5
    editor.settle()
    assert gain < 0.6
    assert abs(level(editor) - 200 * gain) < 1.5
    assert jupyter.python(f"(runs, first.graph == dimmed({gain}))") == ({50}, True)
