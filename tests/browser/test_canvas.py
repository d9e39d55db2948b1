import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.driver import centre

SETUP = """
data = dl.demo_dataset()
flip, gray, dim = T.Flip(horizontal=True), T.Grayscale(), T.Brightness(brightness=0.999)

def chain(*steps):
    return dl.Graph(T.Compose(steps)(dl.read(data)))
"""


def test_the_palette_groups_searches_and_explains(start):
    editor = start("chain()")

    editor.click("Add node")
    options = editor.root.get_by_role("option")
    families = [text.partition(".")[0] for text in options.all_text_contents()]
    assert set(families[: families.index("select")]) == {"T"}
    assert {"Geometry", "Control flow"} <= set(editor.find(".dl-palette h4").all_text_contents())

    editor.root.get_by_placeholder("Search nodes").fill("rotate")
    expect(options.first).to_have_accessible_name("T.Rotate")
    expect(editor.find(".dl-docs")).to_contain_text("Degrees, counter-clockwise")
    editor.pick("T.Grayscale")
    assert editor.names() == ["read", "grayscale", "output"]
    assert np.ptp(editor.pixels(editor.cell(0)), axis=2).max() <= 2


def define_dim(notebook, default):
    (notebook.root / f"dim{default}.py").write_text(
        "import dali_lab as dl\n@dl.operator\n"
        f"def dimmed(sample, percent: float = {default}):\n"
        "    image = dl.fn.brightness(sample.image, brightness=percent / 100)\n"
        "    return sample.replace(image=image)\n"
    )
    notebook.python("None", f"import importlib; importlib.invalidate_caches(); import dim{default}")


@pytest.mark.slow
def test_a_custom_operator_shows_up_follows_its_definition_and_needs_trust(notebook, start):
    editor = start("chain()")
    editor.select("read")
    level = editor.pixels(editor.cell(0)).mean()

    def shows(share):
        editor.settle()
        return abs(editor.pixels(editor.cell(0)).mean() - level * share) < 1.5

    define_dim(notebook, 50)
    editor.add_after("read", "custom.dimmed")
    assert shows(0.5)
    define_dim(notebook, 25)
    expect(editor.field("percent")).to_have_value("25")
    assert shows(0.25)

    notebook.python("lab.graph.save('custom.dalilab')")
    path = notebook.root / "custom.dalilab"
    path.write_text(path.read_text().replace("percent / 100", "percent / 250"))
    start("dl.load('custom.dalilab')")
    expect(editor.node("dimmed")).to_contain_text("runs only if you trust")
    editor.click("Read the code")
    expect(editor.root.get_by_role("dialog")).to_contain_text("percent / 250")
    editor.click("Trust and run")
    expect(editor.find(".dl-banner")).to_have_count(0)
    assert shows(0.1)
    start("chain(dim25.dimmed())").select("dimmed")
    assert shows(0.25)


def test_nodes_go_into_wires_and_chains_heal(notebook, start):
    editor = start("chain(flip)")
    editor.click("Add node")
    editor.drag(centre(editor.offered("T.Grayscale")), editor.on_wire("flip", "output"))
    assert notebook.python("lab.graph == chain(flip, gray)")

    editor.add_loose("T.Transpose")
    editor.drag(centre(editor.node("transpose").locator("header")), editor.on_wire("read", "flip"))
    assert notebook.python("lab.graph == chain(T.Transpose(), flip, gray)")

    editor.select("transpose", "flip")
    editor.press("Delete")
    assert notebook.python("lab.graph == chain(gray)")

    editor.mouse.click(*editor.on_wire("grayscale", "output"))
    editor.press("Delete")
    expect(editor.node("output")).to_contain_text("nothing is wired")
    editor.drag(editor.output("read"), editor.input("output"))
    assert notebook.python("lab.graph == chain()")


@pytest.mark.slow
def test_a_dropped_wire_offers_what_fits_and_samples_unpack_and_pack(notebook, start):
    editor = start("chain()")
    editor.node("read").get_by_label("Unpack the fields").click()
    editor.drag(editor.output("read", "image"), editor.free_spot(0.8))
    expect(editor.root.get_by_role("option", name="fn.flip")).to_be_attached()
    expect(editor.root.get_by_role("option", name="T.Flip")).to_have_count(0)
    editor.pick("fn.flip")
    mirrored = editor.pixels(editor.cell(0))
    editor.select("read")
    assert np.abs(mirrored[:, ::-1] - editor.pixels(editor.cell(0))).mean() < 3

    editor.add_after("read", "sample")
    editor.press("l")
    editor.drag(editor.output("flip", "output"), editor.input("sample", "*"))
    editor.select("sample")
    editor.type("Name of flip", "image")
    built = "(s := dl.read(data)).replace(image=dl.fn.flip(s.image))"
    assert notebook.python(f"lab.graph == dl.Graph({built})")


def test_a_wrong_wire_is_refused_with_the_reason(notebook, start):
    editor = start("chain(flip, gray)")
    editor.drag(editor.output("grayscale"), editor.input("flip"))
    expect(editor.find(".dl-notice")).to_contain_text("closes a cycle")
    editor.drag(editor.output("read"), editor.input("output", "*"))
    expect(editor.find(".dl-notice")).to_contain_text("this square port takes one tensor")
    assert notebook.python("lab.graph == chain(flip, gray)")
    editor.select("flip")
    editor.press("b")
    expect(editor.find(".dl-notice")).to_have_count(0)


def test_an_area_selects_a_wire_moves_and_the_editor_fills_the_screen(notebook, start):
    editor = start("chain(flip, gray, dim)")
    editor.click("Full screen")
    assert editor.root.bounding_box() == {"x": 0, "y": 0, **notebook.page.viewport_size}
    first, last = editor.node("flip").bounding_box(), editor.node("grayscale").bounding_box()
    editor.keyboard.down("Shift")
    editor.drag(
        (first["x"] - 8, first["y"] - 8),
        (last["x"] + last["width"] + 8, last["y"] + last["height"] + 8),
    )
    editor.keyboard.up("Shift")
    editor.press("Delete")
    assert notebook.python("lab.graph == chain(dim)")
    editor.click("Full screen")

    x, y = editor.input("output")
    editor.drag((x - 14, y), editor.free_spot(0.05))
    expect(editor.node("output")).to_contain_text("nothing is wired")


def test_nodes_show_shapes_devices_and_branches(notebook, start):
    editor = start("chain(T.Resize(size=(64, 96)), T.When(lambda s: s.index < 3, gray))")
    expect(editor.node("resize").locator("footer")).to_have_text("64\u00d796\u00d73uint8gpu")
    shapes = np.array(notebook.python("[image.shape for image in chain().run()['image']]"))
    ranges = [f"{side.min()}\u2013{side.max()}" for side in shapes.T[:2]]
    expect(editor.node("read").locator("footer")).to_have_text(
        "\u00d7".join([*ranges, "3"]) + "uint8mixed"
    )
    expect(editor.node("lt").locator(".dl-device")).to_have_text("cpu")
    expect(editor.find(".dl-branch")).to_have_text("when: then3 of 8")
    assert editor.pixels(editor.node("resize")).shape == (64, 96, 3)

    editor.select("when")
    assert editor.column("argument branch") == ["then"] * 3 + ["otherwise"] * 5
    editor.select("grayscale")
    assert editor.column("image shape") == ["64x96x3"] * 3 + ["-"] * 5


@pytest.mark.slow
def test_repeat_and_some_of_are_those_of_the_code(notebook, start):
    editor = start("chain(flip, gray)")
    editor.select("flip", "grayscale")
    editor.menu("Apply some of these")
    editor.click("Apply")
    assert notebook.python("lab.graph == chain(T.SomeOf([flip, gray], (1, 2)))")

    editor.press("Control+z")
    editor.select("flip")
    editor.menu("Repeat")
    editor.type("At most", 3)
    assert notebook.python("lab.graph == chain(T.Repeat(flip, (1, 3)), gray)")
    expect(editor.find(".dl-branch")).to_have_count(2)


@pytest.mark.slow
def test_the_keyboard_edits_the_graph_and_never_the_notebook(notebook, start):
    editor = start("chain(flip, gray)")
    editor.select("flip")
    editor.press("b")
    assert notebook.python("lab.graph == chain(gray)")
    editor.press("b", "F2")
    editor.keyboard.type("a mirror")
    editor.press("Enter")
    assert editor.names() == ["read", "a mirror", "grayscale", "output"]
    editor.press("Control+z")
    assert notebook.python("lab.graph == chain(flip, gray)")
    editor.press("Control+Shift+z", "Control+z")

    editor.select("flip", "grayscale")
    editor.mouse.move(*editor.free_spot(0.3))
    editor.press("Control+c", "Control+v", "l")
    editor.drag(editor.output("grayscale"), editor.input("flip#2"))
    editor.drag(editor.output("grayscale#2"), editor.input("output"))
    assert notebook.python("lab.graph == chain(flip, gray, flip, gray)")
    editor.press("l")
    lefts = [editor.node(name).bounding_box()["x"] for name in editor.names()]
    assert (np.diff(lefts) > editor.node("flip").bounding_box()["width"]).all()

    editor.mouse.move(*editor.free_spot())
    editor.mouse.wheel(0, -900)
    editor.press("f")
    for name in ("read", "output"):
        expect(editor.node(name)).to_be_in_viewport(ratio=0.99)

    editor.press("m", "d", "d", "x", "z", "Shift+Enter", "a", "Escape", "m")
    expect(notebook.page.locator(".jp-CodeCell")).to_have_count(3)
    expect(notebook.page.locator(".jp-MarkdownCell")).to_have_count(0)
    assert editor.root.evaluate("root => root.contains(document.activeElement)")


def test_forms_follow_the_schema(notebook, start):
    editor = start("chain(T.Rotate(angle=(-9, 9)), T.Brightness(brightness=0.9))")
    editor.select("rotate")
    angles = editor.column("argument angle")
    expect(editor.find(".dl-field[data-name=keep_size]")).to_contain_text("fixed")
    editor.find(".dl-field-name", has_text="angle").hover()
    expect(editor.root.get_by_role("tooltip")).to_have_text("Degrees, counter-clockwise.")

    editor.select("brightness")
    editor.tab("Batch")
    bright = editor.pixels(editor.cell(0)).mean()
    box = editor.field("brightness slider").bounding_box()
    middle = box["y"] + box["height"] / 2
    editor.drag((box["x"] + box["width"] * 0.4, middle), (box["x"] + box["width"] * 0.2, middle))
    value = notebook.python("lab.graph._model.nodes['brightness'].args['brightness']")
    assert value == float(editor.field("brightness").input_value()) < 0.5
    assert abs(editor.pixels(editor.cell(0)).mean() - bright * value / 0.9) < 1.5
    editor.type("brightness", -1)
    expect(editor.find(".dl-field .dl-error")).to_have_text(
        "brightness must be at least 0, not -1."
    )
    editor.select("rotate")
    assert editor.column("argument angle") == angles
    editor.press("Control+z")
    expect(editor.field("angle low")).to_have_value("-9")

    editor.choose("angle mode", "choice")
    editor.type("angle values", "10, 20")
    editor.root.get_by_text("more arguments").click()
    editor.choose("box_fit", "ellipse")
    turn = "T.Rotate(angle=dl.Choice([10, 20]), box_fit='ellipse')"
    assert notebook.python(f"lab.graph == chain({turn}, T.Brightness(brightness=0.9))")


def test_an_error_sits_on_its_node_and_the_last_picture_stays(start):
    editor = start("chain(flip, T.Crop(crop=(200, 200)))")
    editor.select("crop")
    good = editor.pixels(editor.cell(0))
    editor.type("crop", "450, 450")
    expect(editor.node("crop")).to_contain_text("sample 1 (street_0001.jpg) is 432x768")
    expect(editor.node("crop")).to_contain_text("out_of_bounds_policy")
    expect(editor.find(".dl-batch")).to_have_attribute("data-status", "stale")
    np.testing.assert_array_equal(editor.pixels(editor.cell(0)), good)
    for name, stale in (("flip", "false"), ("output", "true")):
        expect(editor.node(name).locator(".dl-thumbnail")).to_have_attribute("data-stale", stale)

    editor.select("flip")
    expect(editor.find(".dl-batch")).to_have_attribute("data-status", "fresh")


@pytest.mark.slow
def test_stop_ends_a_run_that_hangs(notebook, start):
    editor = start("chain()")
    notebook.python(
        "None",
        "import time\nsample = dl.read(data)\n"
        "stuck = dl.fn.python_function(sample.index, function=lambda index: time.sleep(3600))\n"
        "lab.graph = dl.Graph(sample, stuck=stuck)",
    )
    expect(editor.node("python_function")).to_be_visible()
    editor.click("Stop")
    expect(editor.root.get_by_role("alert")).to_contain_text("Stopped")
    editor.press("Control+z")
    expect(editor.find(".dl-batch")).to_have_attribute("data-status", "fresh")


@pytest.mark.slow
def test_a_graph_of_200_nodes_can_be_edited(notebook, start):
    editor = start("chain(T.Resize(size=(48, 64)), *[flip, *[dim] * 10] * 18)")
    assert len(editor.names()) == 201
    expect(editor.find(".dl-batch")).to_have_attribute("data-status", "fresh")
    drawn = editor.find(".react-flow__node:has(.dl-thumbnail[data-stale=false])")
    assert 4 < drawn.count() < 60  # only those in sight

    dimming = drawn.filter(has_text="brightness")
    name = dimming.nth(dimming.count() // 2).get_attribute("data-id")  # The edges are cut off.
    editor.select(name)
    before = editor.pixels(editor.cell(0)).mean()
    editor.type("brightness", 0.5)
    assert abs(editor.pixels(editor.cell(0)).mean() - before / 2) < 1.5
    editor.select(name)
    editor.press("Delete")
    assert notebook.python("len(lab.graph._model.upstream(['output']))") == 200


def test_a_node_that_runs_python_is_marked(start):
    editor = start(
        "dl.Graph(value=dl.fn.python_function(dl.read(data).index, function=lambda i: i))"
    )
    expect(editor.node("python_function").locator("header small")).to_have_text("Python")
    expect(editor.node("read").locator("header small")).to_have_count(0)
