"""Everyday actions in JupyterLab that could cost a user their work."""

import shutil

import pytest
from playwright.sync_api import expect

import dali_lab as dl
from tests.browser.driver import IMPORTS, eventually
from tests.browser.test_documents import DIRTY, holds
from tests.browser.test_documents_survive import (
    current_tab,
    rename,
    turned,
    wait_for_another_editor,
    write,
)

pytestmark = pytest.mark.slow

VIEWPORT = 1366, 768
PLAIN = IMPORTS + "plain = dl.Graph(dl.read(dl.demo_dataset()))"


def sources(jupyter):
    cells = "jupyterapp.shell.currentWidget.model.sharedModel.cells"
    return jupyter.page.evaluate(f"{cells}.map((cell) => cell.source)")


def test_a_draft_stays_with_its_notebook_and_an_inserted_cell_replaces_it(jupyter):
    (jupyter.root / "moved").mkdir()
    jupyter.write_notebook("a.ipynb", PLAIN, "lab = dl.Lab(plain)\nlab", "seen = repr(lab.graph)")
    shutil.copy(jupyter.root / "a.ipynb", jupyter.root / "b.ipynb")
    jupyter.visit().open("a.ipynb")
    jupyter.run_all()
    editor = jupyter.editor
    editor.add_after("read", "T.Grayscale")
    jupyter.command("docmanager:save")

    jupyter.open("b.ipynb")
    jupyter.run_all()
    expect(editor.find(".dl-banner")).to_have_count(0)

    rename(jupyter, "a.ipynb", "moved/c.ipynb")
    jupyter.open("moved/c.ipynb")
    jupyter.restart_kernel()
    wait_for_another_editor(jupyter, jupyter.run_all)
    editor.click("Restore")

    editor.tab("Code")
    editor.click("Insert as cell")
    editor.add_after("grayscale", "T.Transpose")
    editor.add_loose("T.Flip", 0.05)
    editor.click("Insert as cell")
    expect(editor.find(".dl-notice")).to_contain_text("above builds this graph. Left out")
    assert len(sources(jupyter)) == 4
    editor.select("flip")
    editor.press("Delete")
    editor.click("Insert as cell")
    wait_for_another_editor(jupyter, jupyter.run_all)
    assert jupyter.python("seen") == "<Graph: read, grayscale, transpose>"
    expect(editor.find(".dl-banner")).to_have_count(0)


def test_a_document_outlives_a_text_tab_a_moved_folder_and_save_as(jupyter):
    write(jupyter, "old", "a.dalilab")
    jupyter.server.end_sessions()
    jupyter.visit().command("docmanager:open", path="old/a.dalilab", factory="Editor")
    editor, page = jupyter.editor, jupyter.page
    text = page.locator(".jp-FileEditor")
    expect(text).to_contain_text("dali-lab")
    jupyter.command("docmanager:open", path="old/a.dalilab", factory="DALI Pipeline Editor")
    editor.show()
    page.evaluate("jupyterapp.shell.currentWidget.close()")
    expect(text).to_be_visible()
    jupyter.command("docmanager:open", path="old/a.dalilab", factory="DALI Pipeline Editor")
    editor.show()
    editor.select("rotate")
    editor.type("angle", 7)

    rename(jupyter, "old", "new")
    wait_for_another_editor(jupyter, lambda: jupyter.command("kernelmenu:restart"))
    editor.select("rotate")
    expect(editor.field("angle")).to_have_value("7")

    # The browser goes away with unsaved edits, and the folder moves meanwhile.
    page.goto("about:blank")
    jupyter.server.end_sessions()
    (jupyter.root / "new").rename(jupyter.root / "newer")
    turned(jupyter, "newer", 1).save(jupyter.root / "b.dalilab")
    jupyter.visit().open("b.dalilab")
    editor.show()
    jupyter.open("newer/a.dalilab")
    editor.click("Restore")
    editor.press("Control+s")
    edited = turned(jupyter, "newer", 7)
    eventually(lambda: holds(jupyter.root / "newer/a.dalilab", edited))

    page.evaluate("() => { jupyterapp.commands.execute('docmanager:save-as'); }")
    page.locator(".jp-Dialog input").fill("b.dalilab")
    page.locator(".jp-Dialog .jp-mod-accept").click()
    page.locator(".jp-Dialog").get_by_text("Overwrite", exact=True).click()
    eventually(lambda: holds(jupyter.root / "b.dalilab", edited))
    jupyter.open("b.dalilab")
    editor.select("rotate")
    expect(editor.field("angle")).to_have_value("7")
    expect(current_tab(jupyter)).not_to_have_class(DIRTY)


def test_a_file_with_an_operator_is_trusted_and_becomes_a_notebook(jupyter):
    @dl.operator
    def halved(sample):
        return sample.replace(image=dl.fn.brightness(sample.image, brightness=0.5))

    path = jupyter.root / "halved.dalilab"
    dl.Graph(halved(dl.read(dl.demo_dataset()))).save(path)
    jupyter.server.end_sessions()
    jupyter.visit().open(path.name)
    editor = jupyter.editor
    editor.show()
    editor.select("halved")
    editor.press("Control+d")  # The copy has no input, so it cannot run.
    editor.click("Read the code")
    editor.click("Trust and run")
    expect(editor.find(".dl-banner")).to_have_count(0)

    jupyter.command("dali-lab:as-notebook")
    expect(current_tab(jupyter)).to_have_text("Untitled.ipynb")
    jupyter.run_all()
    assert jupyter.python("lab.graph == dl.load('halved.dalilab')")
