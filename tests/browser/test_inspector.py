import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.driver import centre, eventually, numbers
from tests.datasets import sets

# A red car on the left and a green sign on the right, on a grey that tells the index.
SETUP = """
import numpy as np

def record(index):
    image = np.full((100, 200, 3), 20 + 5 * index, np.uint8)
    image[20:60, 10:50], image[30:90, 120:180] = (255, 0, 0), (0, 255, 0)
    mask = np.zeros((100, 200), np.uint8)
    mask[20:60, 10:50] = 1
    boxes = [(10, 20, 50, 60), (120, 30, 180, 90)]
    return {"image": image, "boxes": boxes, "labels": [0, 1], "mask": mask}

data = dl.from_records(map(record, range(30)), classes=["<b>car</b>", "<img src=x>"])
left_half = T.Crop(crop=(100, 100), crop_pos_x=0)

def chain(*steps, data=data, fields=None):
    return dl.Graph(T.Compose(steps)(dl.read(data, fields)))
"""


def in_pixels(shape, picture, width):
    """Where something is drawn, as left, top, right and bottom in the picture's own pixels."""
    rect = "each => each.getBoundingClientRect().toJSON()"
    box, frame = shape.evaluate(rect), picture.evaluate(rect)
    sides = [box[side] for side in ("left", "top", "right", "bottom")]
    return (np.array(sides) - [frame["left"], frame["top"]] * 2) * width / frame["width"]


def test_overlays_lie_on_their_pixels_and_can_be_switched_off(start):
    steps = "T.Flip(horizontal=True), T.CropMirrorNormalize(mean=[128], std=[64])"
    editor = start(f"chain({steps}, fields=['image', 'boxes', 'labels', 'mask'])")
    cell = editor.cell(0)
    pixels = editor.pixels(cell)  # of a normalised CHW tensor
    np.testing.assert_allclose(pixels[40, 170], (255, 0, 0), atol=6)
    box = in_pixels(cell.locator("[data-object='0'] rect"), cell.locator(".dl-picture"), 200)
    np.testing.assert_allclose(box, (150, 20, 190, 60), atol=1.5)
    covered = editor.pixels(cell, ".dl-regions", channels=4)[40, [170, 30], 3]
    assert covered.tolist() == [255, 255]  # 0 is a class too
    assert len({*map(tuple, editor.pixels(cell, ".dl-regions")[40, [170, 30]])}) == 2
    assert sorted(cell.locator(".dl-tag").all_text_contents()) == ["<b>car</b>", "<img src=x>"]
    expect(editor.find("img:not([src^='data:image/'])")).to_have_count(0)

    for switch, drawn in (("names", ".dl-tag"), ("boxes", "rect"), ("masks", ".dl-regions")):
        editor.click(switch)
        expect(cell.locator(f".dl-picture {drawn}")).to_have_count(0)
        editor.click(switch)


@pytest.mark.slow
def test_quads_and_skeletons_are_drawn(notebook, start):
    editor = start("chain(data=dl.demo_dataset())")
    quads, points = notebook.python(
        "[lab.graph.run([0])[f][0].tolist() for f in ('quads', 'keypoints')]"
    )
    car = editor.cell(0).locator("g[data-object='0']")
    drawn = numbers(car.locator("polygon").get_attribute("points"))
    np.testing.assert_allclose(drawn, np.ravel(quads[0]), atol=0.01)
    lamps = numbers(car.locator(".dl-bones").get_attribute("d"))[:4]
    np.testing.assert_allclose(lamps, np.array(points[0])[:2, :2].ravel(), atol=0.01)


@pytest.mark.slow
def test_values_that_are_no_images(start):
    plane = "dl.fn.reshape(s.image[:, :, 0], layout='')"
    editor = start(f"dl.Graph(row=(s := dl.read(data)).image[40, :, 0], plane={plane}, n=s.index)")
    values = editor.cell(3).locator(".dl-values")
    expect(values.locator("pre")).to_have_text("3")
    heights = numbers(values.locator("polyline").get_attribute("points"))[1::4]
    assert np.flatnonzero(np.array(heights) == 0).tolist() == list(range(10, 50))
    hot, cold = editor.pixels(values, ".dl-heat")[40, [20, 95]]
    assert sum(hot) > 2 * sum(cold)


def test_before_and_after_light_up_together_and_show_the_lost(start):
    editor = start("chain(left_half, T.FilterBoxes(min_side=50))")
    editor.select("crop")
    editor.tab("Compare")
    cell = editor.cell(0)
    assert editor.pixels(cell).shape == (100, 100, 3)
    expect(cell.locator(".dl-lost")).to_have_text("<img src=x> left the frame at crop")
    expect(cell.locator("g[data-lost=true]")).to_have_attribute("data-object", "1")
    editor.mouse.move(*centre(cell.locator("g[data-object='0'] rect").last))
    expect(cell.locator("g[data-lit=true][data-object='0']")).to_have_count(2)

    editor.select("filter_boxes")
    expect(cell.locator(".dl-lost")).to_have_text("<b>car</b> failed min_side=50 at filter_boxes")


@pytest.mark.slow
def test_a_journey_and_the_zoom(start):
    steps = "T.Brightness(brightness=(0.5, 0.9)), T.When(lambda s: s.index > 4, left_half)"
    editor = start(f"chain({steps}, T.CropMirrorNormalize(mean=[100], std=[50]))")
    editor.tab("Journey")
    frames = editor.find(".dl-journey li")
    editor.click("2")
    expect(frames.filter(has_text="crop_mirror")).to_contain_text("100x200")
    expect(editor.find("li[data-name=crop]")).to_have_count(0)
    editor.click("6")
    assert editor.pixels(editor.find("li[data-name=crop]")).shape == (100, 100, 3)
    dimmed = editor.find("li[data-name=brightness]")
    gain = float(dimmed.locator(".dl-draw b").text_content())
    assert abs(editor.pixels(dimmed)[5, 100, 0] - 50 * gain) <= 2

    editor.tab("Batch")
    editor.cell(6).hover()
    editor.cell(6).get_by_label("Zoom").click()
    editor.click("1:1")
    box = editor.find(".dl-stage .dl-picture").bounding_box()
    assert (box["width"], box["height"]) == (100, 100)
    editor.mouse.move(box["x"] + 30.5, box["y"] + 40.5)
    readout = editor.find(".dl-zoom output")
    expect(readout).to_have_text(re.compile(r"x 3[01], y 4[01]: .+"))
    red = (255 * gain - 100) / 50
    np.testing.assert_allclose(numbers(readout.text_content())[2:], (red, -2, -2), atol=0.02)
    editor.mouse.wheel(0, -600)
    expect(editor.find(".dl-zoom footer")).to_contain_text("400%")


@pytest.mark.slow
def test_the_table_sorts_and_the_samples_can_be_chosen(start):
    editor = start("chain(T.Rotate(angle=(-30, 30), keep_size=True), data=dl.demo_dataset())")
    editor.select("rotate")
    first = editor.column("argument angle")
    assert editor.column("image layout") == ["HWC"] * 8
    editor.find("th", has_text="angle").click()
    assert editor.column("argument angle") == sorted(first, key=float) != first

    editor.tab("Batch")
    editor.cell(2).hover()
    editor.cell(2).get_by_label("Pin").click()
    editor.click("Next batch")
    assert editor.indices() == [2, *range(8, 16)]
    editor.type("Batch size", 3)
    editor.type("Go to", "street_0150")
    assert editor.indices() == [2, 150, 151, 152]
    editor.click("Previous batch")
    assert editor.column("file")[1] == "street_0147.jpg"
    assert editor.column("argument angle")[0] == first[2]

    seen = {first[2]}
    for change in (lambda: editor.type("Epoch", 1), lambda: editor.click("Re-roll")):
        change()
        seen.add(editor.column("argument angle")[0])
    assert len(seen) == 3
    editor.type("Seed", "many")
    expect(editor.find(".dl-notice")).to_contain_text("seed must be a whole number")
    for label, value in (("Seed", 0), ("Epoch", 0), ("Batch size", 8), ("Go to", 0)):
        editor.type(label, value)
    assert editor.column("argument angle")[0] == first[2]
    editor.tab("Batch")
    editor.cell(2).get_by_label("Pin").click()


def test_an_audit_counts_and_its_bars_lead_to_the_samples(start):
    editor = start("chain(T.When(lambda s: s.index % 3 == 0, left_half))")
    editor.tab("Audit")
    editor.click("Run audit")
    expect(editor.find(".dl-audit [data-name=lost] strong")).to_have_text("10")
    editor.settle()
    lost = editor.find(".dl-audit .bk-Figure").first
    box = lost.bounding_box()
    lost.click(position={"x": box["width"] * 0.7, "y": box["height"] / 2})
    expect(editor.find(".dl-position")).to_contain_text("of 10")
    editor.settle()
    assert editor.indices() == list(range(0, 24, 3))
    expect(editor.find(".dl-batch")).to_have_attribute("data-node", "crop")
    editor.click("From the audit")
    assert editor.indices() == list(range(8))

    start("dl.Graph(value=dl.fn.random.uniform())")
    editor.tab("Audit")
    expect(editor.root.get_by_text("Stale: the graph has changed")).to_be_visible()
    editor.field("Samples to audit").fill("100000")
    editor.button("Run audit").click()
    expect(editor.find("progress")).not_to_have_attribute("value", "0")
    editor.click("Cancel")
    expect(editor.find(".dl-audit")).to_have_attribute("data-stale", "false")
    done = editor.find(".dl-audit [data-name=samples] strong").text_content()
    assert 0 < int(done.replace(",", "")) < 100000


def test_a_pinned_graph_is_shown_and_audited_beside_the_edited_one(notebook, start):
    editor = start("chain()")
    editor.tab("A/B")
    editor.click("Pin as A")
    editor.add_after("read", "T.Crop")
    editor.type("crop", "100x100")
    editor.type("crop_pos_x", 0)
    assert editor.pixels(editor.cell(0).locator(".dl-before")).shape == (100, 200, 3)
    assert editor.pixels(editor.cell(0)).shape == (100, 100, 3)

    editor.root.evaluate("root => root.daliLab.set({auditCount: '500'})")
    editor.click("Audit both")
    expect(editor.find(".dl-audit [data-name=lost]")).to_have_text("B: lost30A: 0 +30")
    editor.tab("A/B")
    editor.click("Re-roll")
    editor.tab("Audit")
    expect(editor.find(".dl-pane-bar")).to_contain_text("Seed 0, epoch 0. Stale: the draws have")
    editor.tab("A/B")
    editor.type("Seed", 0)
    editor.click("Go back to A")
    editor.click("Unpin")
    assert notebook.python("lab.graph == chain()")


def test_a_legend_names_the_colours_and_a_lost_object_its_node(start):
    editor = start("chain(left_half, T.Flip(horizontal=True))")
    editor.select("output")
    editor.tab("Compare")
    expect(editor.find(".dl-legend > span")).to_have_text(["lost", "<b>car</b>", "<img src=x>"])
    expect(editor.cell(0).locator(".dl-lost")).to_have_text("<img src=x> left the frame at crop")
    picture = editor.cell(0).locator(".dl-pixels").last
    width = picture.bounding_box()["width"]
    editor.click("Full screen")
    assert picture.bounding_box()["width"] >= width
    editor.click("Full screen")
    editor.cell(0).locator(".dl-before").dblclick()
    expect(editor.find(".dl-zoom output")).to_contain_text(re.compile(r"100x200|x \d"))
    editor.settle()
    assert editor.pixels(editor.find(".dl-zoom")).shape == (100, 200, 3)
    editor.press("Escape")


def test_a_node_in_sight_is_shown_before_python_answers(notebook, start):
    editor = start("chain(left_half, T.Flip(horizontal=True))")
    eventually(lambda: editor.root.evaluate("root => root.daliLab.get().batches.has('crop')"))
    with notebook.running_cell():
        editor.node("crop").locator("header").click()
        expect(editor.find(".dl-batch[data-node=crop]")).to_have_attribute("data-status", "fresh")
        expect(editor.find(".dl-batch [aria-busy=true]")).to_have_count(0)
        np.testing.assert_allclose(editor.pixels(editor.cell(0))[40, 30], (255, 0, 0), atol=6)
    editor.settle()


@pytest.mark.slow
def test_a_profile_gives_shares_and_advice(start):
    editor = start("chain(T.Resize((600, 600)), T.GaussianBlur(sigma=4), left_half)")
    editor.tab("Profile")
    editor.field("Batch of").fill("2")
    editor.click("Measure")
    pane = editor.find(".dl-profile")
    expect(pane.locator("header")).to_contain_text("samples a second on the")
    expect(pane.locator(".dl-advice")).to_contain_text("gaussian_blur works on pixels that crop")
    shares = numbers(" ".join(pane.locator("b").all_text_contents()))
    assert (len(shares), abs(sum(shares) - 100) <= 2) == (4, True)
    pane.locator("[data-name=gaussian_blur]").click()
    editor.type("sigma", 1)
    expect(pane).to_have_attribute("data-stale", "true")


@pytest.mark.slow
def test_the_code_pane_is_live_and_hands_its_code_over(notebook, start):
    editor = start("chain(T.Rotate(angle=5), data=dl.demo_dataset())")
    editor.select("rotate")
    editor.tab("Code")
    editor.type("angle", 7)
    expect(editor.find(".dl-code")).to_contain_text("T.Rotate(angle=7.0)")
    editor.click("Copy")
    code = notebook.page.evaluate("navigator.clipboard.readText()")
    assert notebook.python("graph == lab.graph", code)

    editor.click("Exported module")
    expect(editor.find(".dl-code")).to_contain_text("def loader(")
    (notebook.root / "taken.py").write_text("mine")
    editor.click("Save")
    editor.type("File", "taken.py")
    assert (notebook.root / "taken.py").read_text() == "mine"
    editor.field("Replace it").check()
    editor.click("Write")
    assert "def loader(" in (notebook.root / "taken.py").read_text()

    editor.click("dali_lab code")
    editor.click("Insert as cell")
    expect(notebook.page.locator(".jp-CodeCell").nth(2)).to_contain_text("T.Rotate(angle=7.0)")


@pytest.mark.slow
def test_pictures_have_the_pixels_that_their_size_on_screen_needs(start):
    editor = start("chain(T.Resize((1024, 1024)))")
    editor.type("Batch size", 1)
    eventually(lambda: len(editor.indices()) == 1)
    shown = editor.cell(0).locator(".dl-pixels").bounding_box()["width"]
    assert shown > 320
    eventually(lambda: 0.8 * shown <= len(editor.pixels(editor.cell(0))) < 2 * shown)
    editor.type("Batch size", 8)


@pytest.mark.slow
def test_the_data_picker_offers_what_a_path_allows(start, notebook):
    root = notebook.root / "streets"
    for split in ("train", "val"):
        sets.picture(root / f"images/{split}/a.png", size=(60, 90))
        sets.put(root / f"masks/{split}/a.png", sets.encode(np.tri(60, 90, dtype="u1") * 255))
    sets.picture(root / "images/val/b.png")
    editor = start("dl.Graph(dl.read(data))")
    editor.select("read")
    editor.click("Choose data")
    editor.field("Path").fill("streets")
    findings = editor.find(".dl-findings")
    expect(findings).to_contain_text("has several splits")
    assert editor.field("format").locator("option").all_text_contents()[1:] == ["masks", "folder"]
    editor.choose("split", "val")
    expect(findings).to_contain_text("images/val/b.png: the image has no mask")

    editor.root.get_by_text("More options").click()
    editor.choose("on_error", "skip")
    editor.field("label_map").fill("{255: 1}")
    expect(findings).to_contain_text("1 image,")
    editor.click("Open")
    assert notebook.python("int(lab.graph.run()['mask'][0].sum())") == 60 * 61 // 2
    editor.click("Choose data")
    expect(editor.field("label_map")).to_have_value("{255: 1}")
    editor.press("Escape")
