"""Remakes the pictures in docs/images from the demo data: `make images`."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from tests.browser.driver import Jupyter, centre
from tests.browser.jupyter import chromium, serving

IMAGES = Path(__file__).parents[2] / "docs/images"
FILM_WIDTH = 960

# A screenshot shows no mouse, so this dot stands in for it.
_POINTER = """() => {
    const dot = document.body.appendChild(document.createElement("div"));
    dot.style = `position: fixed; z-index: 9999; width: 18px; height: 18px; margin: -9px;
        border: 2px solid #fff; border-radius: 50%; background: #111a; pointer-events: none`;
    for (const type of ["pointermove", "dragover"]) {
        const follow = (e) => Object.assign(dot.style, { left: `${e.x}px`, top: `${e.y}px` });
        addEventListener(type, follow, true);
    }
}"""


def graph_with(*first):
    steps = [
        *first,
        T.RandomResizedCrop(size=(384, 512), scale=(0.5, 1.0), name="crop"),
        T.Flip(horizontal=True, p=0.5),
        T.ColorTwist(brightness=(0.8, 1.2), saturation=(0.8, 1.2)),
        T.Normalize(mean=[123.7, 116.3, 103.5], std=[58.4, 57.1, 57.4]),
    ]
    return dl.Graph(T.Compose(steps)(dl.read(dl.demo_dataset())))


def opened(jupyter, name, graph):
    graph.save(jupyter.root / name)
    jupyter.visit().open(name)
    jupyter.editor.show()
    return jupyter.editor


def still(jupyter):
    turn = T.Rotate(angle=(-15, 15), keep_size=True)
    editor = opened(jupyter, "still.dalilab", graph_with(turn))
    editor.select("rotate")
    editor.root.screenshot(path=IMAGES / "editor.png")


def film(jupyter):
    editor, frames, times = opened(jupyter, "film.dalilab", graph_with()), [], []
    mouse = editor.mouse
    jupyter.page.evaluate(_POINTER)

    def frame(milliseconds):
        editor.settle()
        picture = Image.open(io.BytesIO(editor.root.screenshot())).convert("RGB")
        picture.thumbnail((FILM_WIDTH, FILM_WIDTH), Image.Resampling.LANCZOS)
        frames.append(picture)
        times.append(milliseconds)

    editor.select("read")
    frame(1200)
    editor.click("Add node")
    option = editor.offered("T.Rotate")
    editor.root.get_by_placeholder("Search nodes").fill("rot")
    option.hover()
    frame(1300)
    option.click()
    frame(1500)

    x, y = centre(editor.field("angle high slider"))
    x += editor.field("angle high slider").bounding_box()["width"] / 6 - 2
    mouse.move(x, y)
    mouse.down()
    for step in (12, 24, 36):
        mouse.move(x + step, y)
        frame(550)
    mouse.up()

    editor.select("crop")
    editor.tab("Compare")
    frame(1800)
    editor.tab("Journey")
    frame(1800)
    editor.tab("Audit")
    editor.click("Run audit")
    editor.find(".dl-audit canvas").first.wait_for()
    frame(2000)
    editor.tab("Code")
    editor.click("Exported module")
    start = editor.find(".dl-code").get_by_text("pipeline", exact=True)
    start.first.evaluate("line => line.scrollIntoView()")
    frame(2000)

    frames = [each.quantize(255, dither=Image.Dither.NONE) for each in frames]
    frames[0].save(IMAGES / "editor.gif", append_images=frames[1:], duration=times, loop=0)


def main():
    with TemporaryDirectory() as folder, serving(Path(folder)) as server, chromium() as browser:
        jupyter = Jupyter(browser, server, width=1360, height=900)
        still(jupyter)
        film(jupyter)


if __name__ == "__main__":
    main()
