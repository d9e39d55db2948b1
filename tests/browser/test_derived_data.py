"""Objects, tiles, clips and remote data from the data picker, with no code."""

from playwright.sync_api import expect

from tests.browser.driver import eventually
from tests.datasets.sets import write_yolo
from tests.derived.videos import write_video
from tests.remote.servers import Web

SETUP = "data = dl.demo_dataset()"
VIEWPORT = (1366, 768)


def reads(notebook, data):
    eventually(lambda: notebook.python(f"lab.graph == dl.Graph(dl.read({data}))"))


def picker(editor):
    editor.select("read")
    editor.click("Choose data")


def test_objects_and_then_tiles_of_the_demo(start, notebook):
    editor = start("dl.Graph(dl.read(dl.demo_dataset()))")
    picker(editor)
    editor.choose("records", "objects")
    editor.field("only_classes").fill("plate")
    editor.click("Open")
    reads(notebook, "dl.demo_dataset().filter(classes=['plate']).objects()")

    picker(editor)
    expect(editor.field("records")).to_have_value("objects")
    editor.choose("records", "tiles")
    editor.field("size").fill("0")
    editor.click("Open")
    expect(editor.find(".dl-dialog .dl-error")).to_contain_text("size")
    editor.field("size").fill("300")
    editor.click("Open")
    reads(notebook, "dl.demo_dataset().filter(classes=['plate']).tiles(300)")


def test_clips_of_videos(start, notebook):
    write_video(notebook.root / "films/a.mp4")
    editor = start("dl.Graph(dl.read(dl.demo_dataset()))")
    picker(editor)
    editor.click("films")
    editor.choose("records", "clips")
    editor.field("length").fill("8")
    expect(editor.find(".dl-findings")).to_contain_text("5 clips in 1 video")
    editor.click("Open")
    reads(notebook, "dl.open_dataset('films').clips(8)")
    expect(editor.cell(4)).to_contain_text("a.mp4")


def test_data_at_a_url_is_chosen_and_previewed(start, notebook, tmp_path):
    (tmp_path / "served").mkdir()
    write_yolo(tmp_path / "pets")
    url = Web(tmp_path / "served").serve(tmp_path / "pets")
    editor = start("dl.Graph(dl.read(dl.demo_dataset()))")
    picker(editor)
    editor.field("Path").fill(f"{url}/data.yaml")
    editor.click("Open")
    reads(notebook, f"dl.open_dataset('{url}/data.yaml')")
    expect(editor.cell(0)).to_contain_text("a.png")
    editor.settle()
    assert sorted(editor.cell(0).locator(".dl-tag").all_text_contents()) == ["cat", "dog"]
