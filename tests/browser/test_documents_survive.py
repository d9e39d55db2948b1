"""A document keeps its data and its edits through what people do to files and kernels."""

import re
import shutil

import pytest
from playwright.sync_api import expect

import dali_lab as dl
from dali_lab import transforms as T
from tests.browser.driver import centre, eventually
from tests.browser.test_documents import DIRTY, holds, write_coco

pytestmark = pytest.mark.slow


def rename(jupyter, old, new):
    script = "([old, path]) => jupyterapp.serviceManager.contents.rename(old, path).then(() => {})"
    jupyter.await_js(script, [old, new])


def write(jupyter, folder, name):
    write_coco(jupyter.root / folder / "bricks")
    turned(jupyter, folder, 5).save(jupyter.root / folder / name)


def turned(jupyter, folder, angle):
    return dl.Graph(T.Rotate(angle)(dl.read(dl.open_dataset(jupyter.root / folder / "bricks"))))


def current_tab(jupyter):
    return jupyter.page.locator(".lm-DockPanel-tabBar .jp-mod-current")


def wait_for_another_editor(jupyter, act):
    old = jupyter.editor.root.element_handle()
    act()
    eventually(lambda: not old.is_visible())
    jupyter.editor.show()


def test_the_data_stays_with_a_document_that_moves(jupyter):
    write(jupyter, "first", "a.dalilab")
    (jupyter.root / "first/inner").mkdir()
    shutil.move(jupyter.root / "first/a.dalilab", jupyter.root / "first/inner")
    jupyter.visit().open("first/inner/a.dalilab")
    editor, page = jupyter.editor, jupyter.page
    offer = editor.find(".dl-banner", has_text=f"last seen at {jupyter.root}/first/bricks")
    offer.get_by_role("button", name="Use it").click()
    editor.settle()

    rename(jupyter, "first", "second")
    expect(current_tab(jupyter)).to_have_attribute("title", re.compile("second/inner"))
    editor.select("rotate")
    editor.field("angle").fill("7")
    editor.press("Control+s")
    eventually(lambda: holds(jupyter.root / "second/inner/a.dalilab", turned(jupyter, "second", 7)))
    editor.export("turning.py")
    assert (jupyter.root / "second/inner/turning.py").exists()

    page.evaluate("() => { jupyterapp.commands.execute('docmanager:save-as'); }")
    page.locator(".jp-Dialog input").fill("b.dalilab")
    page.locator(".jp-Dialog .jp-mod-accept").click()
    eventually(lambda: holds(jupyter.root / "b.dalilab", turned(jupyter, "second", 7)))


def test_edits_outlive_the_kernel_whoever_ends_it(jupyter):
    write(jupyter, "kernels", "c.dalilab")
    jupyter.server.end_sessions()
    jupyter.visit().open("kernels/c.dalilab")
    editor, server = jupyter.editor, jupyter.server
    editor.show()
    editor.select("rotate")
    editor.type("angle", 6)

    (session,) = server.api("api/sessions")
    restart = f"api/kernels/{session['kernel']['id']}/restart"
    wait_for_another_editor(jupyter, lambda: server.api(restart, "POST"))
    editor.select("rotate")
    expect(editor.field("angle")).to_have_value("6")
    editor.type("angle", 7)

    server.end_sessions()  # as closing the document in another browser tab does
    wait_for_another_editor(jupyter, editor.button("Start a kernel").click)
    assert jupyter.page.evaluate("jupyterapp.commands.isEnabled('kernelmenu:restart')")
    editor.press("Control+s")
    eventually(lambda: holds(jupyter.root / "kernels/c.dalilab", turned(jupyter, "kernels", 7)))


def test_a_draft_follows_a_rename_outlasts_a_save_and_stays_discarded(jupyter):
    write(jupyter, "drafts", "d.dalilab")
    jupyter.visit().open("drafts/d.dalilab")
    editor, page = jupyter.editor, jupyter.page
    editor.show()
    x, y = centre(editor.node("rotate").locator("header"))
    editor.drag((x, y), (x, y + 60))
    rename(jupyter, "drafts/d.dalilab", "drafts/e.dalilab")
    editor.settle()
    jupyter.reload("drafts/e.dalilab")
    editor.show()

    editor.select("rotate")
    editor.type("angle", 9)
    editor.press("Control+s")
    expect(current_tab(jupyter)).not_to_have_class(DIRTY)
    jupyter.reload("drafts/e.dalilab")
    editor.click("Restore")
    assert editor.input("rotate")[1] > editor.output("read")[1] + 30

    page.evaluate("jupyterapp.shell.currentWidget.close()")
    page.locator(".jp-Dialog").get_by_text("Discard", exact=True).click()
    eventually(lambda: "e.dalilab" not in str(jupyter.server.api("api/sessions")))
    jupyter.open("drafts/e.dalilab")
    editor.show()
    expect(editor.find(".dl-banner")).to_have_count(0)
