"""The inspector's answers about mixing, groups, policies and two graphs, on a laptop's screen."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.driver import centre

VIEWPORT = (1366, 768)

# Each record is a grey that tells its index, with a cup on the left and five spoons on the right.
SETUP = """
import numpy as np
from pathlib import Path
from PIL import Image

def record(index):
    Path("greys").mkdir(exist_ok=True)
    Image.new("RGB", (200, 100), (20 + 10 * index,) * 3).save(path := f"greys/grey{index}.png")
    boxes = [(10, 20, 50, 60)] + [(120 + 15 * n, 30, 130 + 15 * n, 90) for n in range(5)]
    return {"image": path, "boxes": boxes, "labels": [0] + [1] * 5}

data = dl.from_records(map(record, range(12)), classes=["cup", "spoon"])
left_half = T.Crop(crop=(100, 100), crop_pos_x=0)

def pair(index):
    # Class 12 shares the first page with class 0, and has the second to itself.
    image, labels = np.zeros((9, 9, 3), np.uint8), [12, 12 * (index // 8)]
    return {"image": image, "boxes": [(1, 1, 5, 5)] * 2, "labels": labels}

def clips():
    # A white square moves right by 10 pixels a frame, and a second track shows in one frame.
    for folder in ("img1", "gt"):
        Path("mot/a", folder).mkdir(parents=True, exist_ok=True)
    for number in range(1, 9):
        frame = np.zeros((64, 128, 3), np.uint8)
        frame[16:48, 10 * number : 10 * number + 32] = 255
        Image.fromarray(frame).save(f"mot/a/img1/{number:06}.png")
    lines = [f"{n},7,{10 * n},16,32,32,1,1,1" for n in range(1, 9)] + ["3,9,90,0,30,10,1,3,1"]
    Path("mot/a/gt/gt.txt").write_text("\\n".join(lines))
    return dl.open_dataset("mot").clips(4)

def chain(*steps, data=data, fields=None):
    return dl.Graph(T.Compose(steps)(dl.read(data, fields)))
"""


def test_partners_losses_show_in_compare_and_the_journey_and_each_can_be_zoomed(start):
    editor = start("chain(T.MixUp(1), left_half)")
    editor.select("output")
    editor.tab("Compare")
    cell = editor.cell(0)
    expect(cell.locator(".dl-counts")).to_have_text("6 in + 6 gained = 2 out + 10 lost")
    expect(cell.locator(".dl-lost")).to_have_text(
        "10 \N{MULTIPLICATION SIGN} spoon left the frame at crop"
    )
    partner = cell.locator(".dl-partner")
    index = int(partner.get_attribute("data-partner"))
    expect(partner).to_contain_text(f"grey{index}.png")
    expect(partner.locator("g[data-lost=true]")).to_have_count(5)
    cell.locator(".dl-lost").hover()
    expect(cell.locator("g[data-lit=true]")).to_have_count(10)

    partner.dblclick()
    zoom = editor.find(".dl-zoom")
    expect(zoom.locator("header")).to_contain_text(f"grey{index}.png as a partner of 0")
    editor.settle()
    assert np.unique(editor.pixels(zoom)).tolist() == [20 + 10 * index]
    expect(zoom.locator(".dl-legend > span")).to_have_text(["cup", "spoon"])
    editor.mouse.move(*centre(zoom.locator("rect").first))
    expect(zoom.locator("footer b")).to_have_text("cup")
    editor.press("Escape")

    editor.tab("Journey")
    expect(editor.find("li[data-name=mix_up]")).to_contain_text("6 in + 6 gained = 12 out")
    expect(editor.find("li[data-name=mix_up]")).to_contain_text(f"grey{index}.png")
    expect(editor.find("li[data-name=crop]")).to_contain_text("12 in = 2 out + 10 lost")


def test_a_closed_group_shows_all_that_it_does(start):
    moves = ["rotate", "shear_x", "shear_y", "translate_x", "translate_y"]
    editor = start(f"chain(left_half, T.TrivialAugment(excluded={moves}))")
    editor.select("crop", "trivial_augment")
    editor.menu("Group")
    editor.tab("Compare")
    cell = editor.cell(0)
    expect(cell.locator(".dl-lost")).to_contain_text("spoon left the frame at crop")
    assert editor.pixels(cell.locator(".dl-before")).shape == (100, 200, 3)
    steps = editor.column("argument trivial_augment.step")
    assert len(steps) == 8
    assert all(step.replace("_", "").isalpha() for step in steps)


def test_a_class_keeps_its_colour_and_an_error_goes_with_a_valid_entry(start):
    editor = start("chain(data=dl.from_records(map(pair, range(16))))")
    box = editor.find(".dl-cell g[data-object='0']").first
    colour = box.get_attribute("color")
    editor.type("Go to", "nowhere")
    expect(editor.find(".dl-notice")).to_contain_text("No sample has")
    editor.type("Go to", 8)
    expect(editor.find(".dl-notice")).to_have_count(0)
    assert (editor.indices()[0], box.get_attribute("color")) == (8, colour)
    editor.type("Go to", 0)


def test_a_clip_is_scrubbed_and_played_with_each_frames_boxes(start):
    editor = start("chain(T.Flip(horizontal=True), T.ToTensor(), data=clips())")
    cell, slider = editor.cell(0), editor.field("Frame")
    for frame, tags in ((2, ["1 #7", "3 #9"]), (1, ["1 #7"])):
        slider.fill(str(frame))
        editor.settle()
        assert sorted(cell.locator(".dl-tag").all_text_contents()) == tags
        left = 128 - 32 - 10 * (frame + 1)
        assert (editor.pixels(cell)[32, :, 0] > 128).argmax() == left
        expect(cell.locator("rect").first).to_have_attribute("x", str(left))
    editor.button("Play").click()
    for left in (56, 86):  # the last frame, and then the first again
        editor.page.wait_for_function(
            "([box, x]) => box.querySelector('rect').getAttribute('x') == x",
            arg=[cell.element_handle(), left],
        )
    editor.click("Pause")
    editor.tab("Audit")
    editor.click("Run audit")
    expect(editor.find(".dl-audit [data-name=kept] strong")).to_have_text("9")


@pytest.mark.slow
def test_a_and_b_each_keep_their_own_pictures_and_the_audit_outlasts_a_reload(notebook, start):
    editor = start("chain(left_half, data=data[4:])")
    editor.tab("A/B")
    editor.click("Pin as A")
    notebook.python("None", "lab.graph = chain(T.Crop(crop=(100, 140), crop_pos_x=0))")
    differences = editor.find(".dl-differences")
    expect(differences).to_contain_text("crop (100, 100) \N{RIGHTWARDS ARROW} (100, 140)")
    expect(differences).to_contain_text("paired by file name")
    editor.settle()
    expect(editor.cell(0)).to_contain_text("not in A's data")
    cell = editor.cell(5)
    np.testing.assert_allclose(editor.pixels(cell.locator(".dl-before")), 70, atol=2)
    expect(cell.locator("[data-side=A] .dl-counts")).to_have_text("A 1 kept 5 lost")
    expect(cell.locator("[data-side=B] .dl-counts")).to_have_text("B 3 kept 3 lost")
    cell.locator(".dl-before").dblclick()
    expect(editor.find(".dl-zoom header")).to_contain_text("grey5.png in A")
    editor.settle()
    assert editor.pixels(editor.find(".dl-zoom")).shape == (100, 100, 3)
    editor.press("Escape")

    editor.click("Audit both")
    lost = editor.find(".dl-audit [data-name=lost]")
    expect(lost).to_have_text("B: lost36A: 40 -4")
    notebook.command("docmanager:save")
    notebook.reload("test_answers.ipynb")
    editor.show()
    editor.tab("Audit")
    expect(lost).to_have_text("B: lost36A: 40 -4")
    editor.settle()
    losses_of_a = editor.find(".dl-audit .bk-Row .bk-Row .bk-Figure").first
    editor.mouse.click(*centre(losses_of_a))
    expect(editor.root.get_by_role("tab", name="A/B")).to_have_attribute("aria-selected", "true")
    editor.settle()
    assert editor.indices() == list(range(4, 12))
    editor.click("From the audit")
    editor.click("Unpin")
