"""On a laptop's screen, no edit changes what runs unseen, and an export says what it did."""

import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import dali_lab as dl
from tests.browser.driver import centre, eventually
from tests.browser.test_canvas import SETUP as SETUP
from tests.browser.test_documents import write_coco
from tests.browser.test_readable_canvas import PRINT_HEIGHT

pytestmark = pytest.mark.slow

VIEWPORT = 1366, 768


def test_a_wires_formula_is_shown_typed_and_kept_when_it_is_drawn_again(notebook, start):
    editor = start("chain(T.When(dl.epoch < 90, gray), T.Rotate((-5, 5)))")
    expect(editor.node("when")).to_contain_text("epoch < 90")
    editor.select("when")
    expect(editor.field("condition")).to_have_value("epoch < 90")
    editor.type("condition", "epoch < 10")
    editor.mouse.click(*editor.on_wire("epoch", "when", "condition"))
    editor.press("Delete")
    expect(editor.node("when")).to_contain_text("condition is missing")
    editor.drag(editor.output("epoch", "output"), editor.input("when", "condition"))

    editor.select("rotate")
    editor.type("angle low", 40)
    editor.type("angle high", 50)
    assert notebook.python("lab.graph == chain(T.When(dl.epoch < 10, gray), T.Rotate((40, 50)))")
    editor.choose("angle mode", "formula")
    editor.type("angle", "2 * epoch")
    assert notebook.python(
        "lab.graph == chain(T.When(dl.epoch < 10, gray), T.Rotate(2 * dl.epoch))"
    )


def test_a_node_lands_in_the_branch_that_it_is_dropped_on_and_moves_with_it(notebook, start):
    editor = start("chain(dim)")
    editor.add_after("read", "T.When")
    for op, key in (("T.Flip", "then"), ("T.Grayscale", "otherwise")):
        editor.add_loose(op, 0.05)
        card = editor.node(op[2:].lower()).locator("header")
        editor.drag(centre(card), editor.on_wire("read", "when", key))
    choice = "T.When(dl.Bernoulli(0.5), flip, gray)"
    assert notebook.python(f"lab.graph == chain({choice}, dim)")
    editor.drag(
        centre(editor.node("when").locator("header")), editor.on_wire("brightness", "output")
    )
    assert notebook.python(f"lab.graph == chain(dim, {choice})")
    assert editor.hidden_parts() == []
    assert editor.output("flip")[1] < editor.output("grayscale")[1]  # as their ports are


def test_a_readers_boxes_follow_a_flip(notebook, start):
    write_coco(notebook.root / "bricks")
    notebook.python(
        "None",
        "files, boxes, _ = dl.fn.readers.coco("
        "file_root='bricks/images', annotations_file='bricks/annotations.json')",
    )
    editor = start("dl.Graph(flip(dl.Sample(image=dl.fn.decoders.image(files))))")
    editor.drag(editor.output("readers_coco", "output_1"), editor.input("sample", "*"))
    editor.node("sample").get_by_role("button", name="Read them as corners").click()
    editor.settle()
    boxes = notebook.python("lab.graph.run([0])['boxes'][0].tolist()")
    np.testing.assert_allclose(boxes, [(75, 10, 95, 40)], atol=1e-3)


def test_fields_that_data_lacks_are_named_and_come_back(notebook, start):
    for name in ("plain", "posed"):
        write_coco(notebook.root / name)
    coco = json.loads((path := notebook.root / "posed/annotations.json").read_text())
    coco["categories"][0]["keypoints"] = ["middle"]
    for each in coco["annotations"]:
        each |= {"keypoints": [15, 25, 2], "num_keypoints": 1}
    path.write_text(json.dumps(coco))
    editor = start("dl.Graph(dl.read(data, fields=['image', 'boxes', 'keypoints']))")
    editor.select("read")
    for name, note in (
        ("plain", "no longer gives keypoints"),
        ("posed", "now also gives keypoints"),
    ):
        editor.click("Choose data")
        editor.type("Path", notebook.root / name)
        expect(editor.find(".dl-notice")).to_contain_text(note)
    assert notebook.python("lab.graph.run([0])['keypoints'][0].tolist()") == [[[15, 25, 2]]]


def test_an_export_is_checked_remembered_and_never_replaces_edits_unasked(notebook, start):
    (notebook.root / "pages/text").mkdir(parents=True)
    for number, side in enumerate([210] * 8 + [150] * 4):
        Image.new("RGB", (side, 220)).save(notebook.root / f"pages/text/{number:02}.png")
    editor = start("dl.Graph(T.RandomCrop(200)(dl.read(dl.open_dataset('pages'))))")
    dialog, module = editor.root.get_by_role("dialog"), notebook.root / "paging.py"
    editor.click("Export")
    editor.type("File", "numpy.py")
    expect(dialog).to_contain_text("would hide the library numpy")
    editor.type("File", module.name)
    expect(dialog).to_contain_text("random_crop: training would stop at 4 of 12 records")
    assert not module.exists()
    editor.click("Pad the small images")
    editor.click("Write")
    (runtime,) = notebook.root.glob("dali_lab_runtime_*")
    expect(editor.find(".dl-notice")).to_contain_text(runtime.name)
    assert dl.load(module).run([11])["image"][0].shape == (200, 200, 3)

    module.write_text(mine := "MINE = 1\n" + module.read_text())
    editor.click("Export")
    expect(editor.field("File")).to_have_value(module.name)
    spot = centre(editor.button("Write"))
    for _ in range(2):
        editor.mouse.click(*spot)
        editor.settle()
    editor.button("Write").dblclick()
    editor.settle()
    expect(dialog).to_contain_text("paging.py was written or edited by hand")
    assert module.read_text() == mine
    editor.field("Replace it").check()
    editor.click("Write")
    eventually(lambda: "MINE" not in module.read_text())

    notebook.python("None", "opened = dl.Lab('paging.py')")
    assert notebook.python("opened.graph == lab.graph")

    editor.select("random_crop")
    editor.mouse.click(*editor.on_wire("read", "random_crop"))
    editor.press("Delete")
    editor.click("Export")
    editor.click("Write")
    expect(dialog).to_contain_text("random_crop: nothing is wired")


def test_a_few_of_dalis_nodes_can_be_read_and_edits_leave_the_view_alone(notebook, start):
    write_coco(notebook.root / "few")
    editor = start("chain()")
    view = editor.find(".react-flow__viewport")
    before = view.get_attribute("style")
    editor.add_after("read", "T.Flip")
    assert view.get_attribute("style") == before

    editor.select("read")
    editor.click("Add node")
    editor.pick("fn.readers.file")
    editor.type("file_root", "few")
    editor.add_after("readers_file", "fn.decoders.image")
    editor.add_after("decoders_image", "fn.resize")
    assert editor.hidden_parts() == []
    assert editor.find(".dl-port > span").evaluate_all(PRINT_HEIGHT) >= 8.5

    editor.drag(editor.output("readers_file", "output_1"), editor.input("resize", "input"))
    editor.node("resize").get_by_role("button", name="Wire the decoded images").click()
    editor.add_after("decoders_image", "fn.decoders.image")
    editor.node("decoders_image#2").get_by_role("button", name="Remove this decoder").click()
    expect(editor.find(".dl-node[data-failed=true]")).to_have_count(0)

    editor.select("flip")
    editor.mouse.move(*editor.free_spot(0.02))
    editor.mouse.wheel(0, 400)
    editor.settle()
    expect(editor.find(".dl-canvas")).to_have_attribute("data-compact", "true")
    header, port = (
        editor.node("flip").locator(x).first.bounding_box() for x in ("header", ".dl-port")
    )
    assert header["y"] + header["height"] <= port["y"]
