import base64
import io
import json

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import dali_lab as dl
from dali_lab import transforms as T
from tests.browser.driver import IMPORTS, eventually

pytestmark = pytest.mark.slow

SETUP = "data = dl.demo_dataset()"
GRAY = "lab.graph == dl.Graph(T.Grayscale()(dl.read(data)))"


def saved_picture(notebook, name):
    notebook.command("docmanager:save")
    outputs = nbformat.read(notebook.root / name, 4).cells[1].outputs
    pictures = [each.data["image/jpeg"] for each in outputs if "image/jpeg" in each.get("data", {})]
    return pictures and np.asarray(Image.open(io.BytesIO(base64.b64decode(pictures[0]))), int)


def test_edits_outlive_a_reload_a_rerun_and_a_restart(notebook):
    editor, name = notebook.editor, "test_work_is_kept.ipynb"
    editor.add_after("read", "T.Grayscale")

    def saved_in_gray():
        picture = saved_picture(notebook, name)
        return len(picture) and (np.ptp(picture, axis=2) > 30).mean() < 0.1 < (picture < 200).mean()

    eventually(saved_in_gray)
    expect(notebook.page.locator(".jp-RenderedImage")).to_be_hidden()
    assert (notebook.root / name).stat().st_size < 1_000_000

    notebook.reload(name)
    editor.show()
    assert editor.names() == ["read", "grayscale", "output"]
    assert np.ptp(editor.pixels(editor.cell(0)), axis=2).max() <= 2

    for restart in (False, True):
        if restart:
            notebook.restart_kernel()
            expect(editor.find(".dl-banner")).to_contain_text("The kernel has stopped")
        notebook.run_all()
        expect(editor.button("Restore")).to_be_visible()
        assert not notebook.python(GRAY)
        editor.click("Restore")
        assert notebook.python(GRAY)


def test_a_file_is_saved_as_it_goes_and_never_overwritten_unasked(jupyter):
    """In Notebook 7, and with the extension turned off."""
    config = jupyter.server.home / "config/labconfig/page_config.json"
    config.parent.mkdir(parents=True)
    config.write_text(json.dumps({"disabledExtensions": {"dali-lab": True}}))
    path, sample = jupyter.root / "flow.dalilab", dl.read(dl.demo_dataset())
    dl.Graph(sample).save(path)
    jupyter.write_notebook("flow.ipynb", IMPORTS + "dl.Lab('flow.dalilab')")
    try:
        jupyter.visit("notebooks/flow.ipynb")
    finally:
        config.unlink()
    assert not jupyter.page.evaluate("jupyterapp.commands.hasCommand('dali-lab:create')")
    jupyter.run_all()
    editor = jupyter.editor

    editor.add_after("read", "T.Grayscale")
    assert dl.load(path) == dl.Graph(T.Grayscale()(sample))

    theirs = dl.Graph(T.Transpose()(sample))
    theirs.save(path)
    expect(editor.find(".dl-banner")).to_contain_text("flow.dalilab has changed on disk")
    editor.add_after("read", "T.Flip")
    assert dl.load(path) == theirs
    editor.click("Load the file")
    assert editor.names() == ["read", "transpose", "output"]
    editor.click("Undo")
    assert dl.load(path) == dl.Graph(T.Grayscale()(T.Flip(horizontal=True)(sample)))

    renamed = path.rename(path.with_name("final.dalilab"))
    expect(editor.find(".dl-toolbar")).to_contain_text("Saves to final.dalilab")
    editor.click("Redo")
    assert (path.exists(), dl.load(renamed)) == (False, theirs)
