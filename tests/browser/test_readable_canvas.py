"""On a laptop's screen, the canvas shows what runs, and hides nothing."""

import pytest
from playwright.sync_api import expect

from tests.browser.driver import centre
from tests.browser.test_canvas import SETUP as SETUP
from tests.browser.test_documents import write_coco

VIEWPORT = 1366, 768

PRINT_HEIGHT = """(names) => Math.min(...names.map((name) =>
    parseFloat(getComputedStyle(name).fontSize)
    * name.getBoundingClientRect().height / name.offsetHeight))"""


@pytest.mark.slow
def test_twenty_nodes_can_be_read_and_an_error_shows_at_any_zoom(start):
    editor = start("chain(T.Resize(64), *[flip, T.When(dl.Bernoulli(0.5), dim), gray] * 4, dim)")
    assert len(editor.names()) == 20
    assert editor.hidden_parts() == []
    assert editor.find(".dl-node strong").evaluate_all(PRINT_HEIGHT) >= 10

    editor.node("read").get_by_label("Unpack the fields").dispatch_event("click")
    editor.settle()
    assert editor.hidden_parts() == []
    editor.node("read").get_by_label("Hide the fields").dispatch_event("click")
    editor.add_after("resize", "T.Crop")
    editor.type("crop", "99x99")
    assert editor.hidden_parts() == []
    editor.mouse.move(*editor.free_spot(0.02))
    editor.mouse.wheel(0, 300)
    editor.settle()
    assert editor.node("crop").get_by_label("It has an error").bounding_box()["width"] > 6


def test_a_node_that_is_wired_round_looks_off_and_can_be_dragged_back_in(notebook, start):
    editor = start("chain(flip, gray, dim)")
    editor.drag(editor.output("flip"), editor.input("brightness"))
    assert editor.hidden_parts() == []
    expect(editor.node("grayscale")).to_contain_text("feeds no output")
    expect(editor.node("grayscale").locator(".dl-thumbnail, .dl-device")).to_have_count(0)

    editor.drag(centre(editor.node("grayscale").locator("header")), editor.on_wire("read", "flip"))
    assert notebook.python("lab.graph == chain(gray, flip, dim)")
    header = editor.node("flip").locator("header")
    editor.drag(centre(header), editor.on_wire("brightness", "output"))
    assert notebook.python("lab.graph == chain(gray, dim, flip)")
    editor.drag(centre(header), centre(editor.node("read").locator("header")))
    assert editor.hidden_parts() == []


def test_a_node_is_added_before_all_the_branches(notebook, start):
    editor = start("chain(T.OneOf([flip, dim]))")
    editor.add_after("read", "T.Grayscale")
    assert notebook.python("lab.graph == chain(gray, T.OneOf([flip, dim]))")
    editor.select("one_of")
    editor.press("b")
    assert notebook.python("lab.graph == chain(gray)")
    expect(editor.find(".dl-node[data-live=true] > header")).to_have_text(
        ["read", "grayscale", "output"]
    )


def test_a_group_is_reused_opened_edited_closed_and_dissolved(notebook, start):
    editor = start("chain(dim, flip)")
    editor.select("brightness", "flip")
    editor.menu("Group")
    editor.type("Node name", "mirror")
    editor.click("Add node")
    editor.pick("group.mirror")
    assert editor.names() == ["read", "mirror", "mirror#2", "output"]
    assert editor.hidden_parts() == []

    editor.click("Open it")
    editor.add_after("brightness#2", "T.Grayscale")
    editor.select("flip#2")
    editor.press("b")
    editor.click("Close the group")
    assert editor.names() == ["read", "mirror", "mirror#2", "output"]
    expect(editor.node("mirror#2/")).to_contain_text("1 bypassed inside")

    editor.select("mirror/")
    editor.menu("Open the group")
    editor.click("Ungroup")
    expect(editor.find(".dl-group")).to_have_count(0)
    assert editor.names() == ["read", "brightness", "flip", "mirror#2", "output"]
    assert notebook.python("lab.graph == chain(dim, flip, dim, gray)")


def test_wire_mode_shows_what_runs_and_gives_the_value_back(notebook, start):
    editor = start("chain(T.Rotate(angle=5))")
    editor.select("rotate")
    editor.choose("angle mode", "wire")
    expect(editor.find(".dl-field[data-name=angle]")).to_contain_text("this value runs")
    expect(editor.field("angle")).to_have_value("5")
    editor.drag(editor.input("rotate", "angle"), editor.free_spot(0.2))
    editor.pick("draw")
    assert notebook.python("lab.graph == chain(T.Rotate(angle=dl.Uniform(0, 1, name='draw')))")
    editor.select("rotate")
    editor.choose("angle mode", "fixed")
    assert notebook.python("lab.graph == chain(T.Rotate(angle=5))")


def test_the_palette_knows_other_words_for_a_transform(start):
    editor = start("chain()")
    editor.click("Add node")
    words = {"mirror": "Flip", "A.ToGray": "Grayscale", "RandomRotation": "Rotate"}
    words |= {"darker": "Brightness", "blurred": "Blur", "rotating images": "Rotate"}
    words |= {"rot": "Rotate", "rotation": "Rotate", "equalisation": "Equalize"}
    words = {word: f"T.{name}" for word, name in words.items()}
    words |= {"greater than": "math.gt", "above": "math.gt", "averaging": "fn.reductions.mean"}
    for word, name in words.items():
        editor.root.get_by_placeholder("Search nodes").fill(word)
        first = editor.find(".dl-palette [role=option]").first
        expect(first).to_have_accessible_name(name)


@pytest.mark.slow
def test_dalis_own_operators_are_chained_and_mended_by_buttons(notebook, start):
    write_coco(notebook.root / "flat")
    editor = start("chain(flip)")
    editor.add_loose("fn.readers.file", 0.2)
    editor.type("file_root", "flat/images")
    alert = editor.root.get_by_role("alert")
    alert.get_by_role("button", name="Read these images").click()
    expect(editor.node("readers_file").locator(".dl-port")).to_have_text(["jpegs", "labels"])
    editor.add_after("readers_file", "fn.resize")
    editor.type("size", "24x32")
    alert.get_by_role("button", name="Insert a decoder").click()
    editor.settle()
    assert editor.pixels(editor.cell(0)).shape == (24, 32, 3)
    assert editor.hidden_parts() == []

    editor.drag(editor.output("resize", "output"), editor.input("flip"))
    expect(editor.find(".dl-notice")).to_contain_text("this round port takes a whole sample")
    editor.click("Pack it as a sample's image")
    expect(editor.find(".dl-notice")).to_have_count(0)
    assert notebook.python("lab.graph.run([0])['image'][0].shape") == (24, 32, 3)
