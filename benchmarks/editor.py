"""From a slider to eight painted samples in a real browser, against the loop that it replaces:
building the hand-written pipeline again, and drawing its batch with matplotlib.

    python -m benchmarks.editor FOLDER

FOLDER holds coco_train50.
"""

import io
import statistics
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from benchmarks import contenders
from benchmarks.contenders import Setting
from benchmarks.recipes import MEAN, STD, Recipe
from benchmarks.speed import ratio

ROUNDS = 9

# Milliseconds from the next key or click until the batch is fresh again, and its pixels are drawn.
_STOPWATCH = """(root) => {
    const frame = () => new Promise(requestAnimationFrame);
    const fresh = () => root.querySelector(".dl-batch").dataset.status === "fresh";
    window.lap = new Promise((done) => {
        const watch = async ({ timeStamp }) => {
            controller.abort();
            while (fresh()) await frame();
            while (!fresh() || root.querySelector(".dl-batch [aria-busy=true]")) await frame();
            done(performance.now() - timeStamp);
        };
        const controller = new AbortController();
        for (const kind of ["keydown", "click"]) {
            root.addEventListener(kind, watch, { capture: true, signal: controller.signal });
        }
    });
}"""


def rebuild_and_plot(setting: Setting) -> float:
    start = time.perf_counter()
    images, boxes, _ = contenders.by_hand(setting)()
    figure = Figure(figsize=(12, 6))
    for place, axes in enumerate(figure.subplots(2, 4).flat):
        pixels = np.array(images[place]).transpose(1, 2, 0) * STD + MEAN
        axes.imshow(pixels.clip(0, 255).astype(np.uint8))
        axes.set_axis_off()
        for left, top, right, bottom in np.array(boxes[place]):
            axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False))
    figure.savefig(io.BytesIO(), format="png")
    return 1000 * (time.perf_counter() - start)


def timed(editor: Any, action: Any) -> float:
    editor.root.evaluate(_STOPWATCH)
    action()
    lap: float = editor.page.evaluate("lap")
    editor.settle()
    return lap


def main() -> None:
    folder = Path(sys.argv[1]).absolute() / "coco_train50"
    annotations = folder / "annotations/instances_train2017.json"
    setting = Setting(Recipe(), annotations, folder / "train2017", batch_size=8, threads=2)
    harness, driver = (import_module(f"tests.browser.{name}") for name in ("jupyter", "driver"))
    laps: dict[str, list[float]] = {"loop": [], "slider": [], "node": []}
    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.serving(Path(scratch)) as server,
        harness.chromium() as browser,
    ):
        jupyter = driver.Jupyter(browser, server)
        jupyter.write_notebook("speed.ipynb", setting.graph().to_code(), "dl.Lab(graph)")
        jupyter.visit().open("speed.ipynb")
        jupyter.run_all()
        editor = jupyter.editor
        for _ in range(ROUNDS + 1):
            editor.select("color_twist")
            editor.field("hue high slider").focus()
            laps["slider"].append(timed(editor, lambda: editor.keyboard.press("ArrowRight")))
            laps["node"].append(timed(editor, editor.node("flip").locator("header").click))
            laps["loop"].append(rebuild_and_plot(setting))
    loop, slider, node = (each[1:] for each in laps.values())
    print(f"Rebuilding and plotting: {statistics.median(loop):.0f} ms")
    for name, each in (("Moving a slider", slider), ("Selecting another node", node)):
        print(f"{name}: {statistics.median(each):.0f} ms, faster by {ratio(loop, each)}")


if __name__ == "__main__":
    main()
