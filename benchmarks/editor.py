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
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from benchmarks import contenders
from benchmarks.contenders import Setting
from benchmarks.recipes import MEAN, STD, Recipe
from benchmarks.timing import ratio

ROUNDS = 9
PAUSE_MILLISECONDS = 5000

# Milliseconds from the next key or click until the frame in which the new batch is painted.
_STOPWATCH = """(root) => {
    const frame = () => new Promise(requestAnimationFrame);
    const shown = () => root.daliLab.get().batch;
    const painted = () => root.querySelector(".dl-batch[data-status=fresh]")
        && root.querySelector(".dl-batch").dataset.node === shown().node
        && !root.querySelector(".dl-batch [aria-busy=true]");
    const old = shown();
    window.lap = new Promise((done) => {
        const watch = async ({ timeStamp }) => {
            controller.abort();
            do await frame(); while (shown() === old || !painted());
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
    images, boxes, _ = next(contenders.by_hand(setting)())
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
    laps: dict[str, list[float]] = defaultdict(list)
    loop: list[float] = []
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

        def slide(node: str, field: str) -> float:
            editor.select(node)
            editor.field(f"{field} high slider").focus()
            return timed(editor, lambda: editor.keyboard.press("ArrowRight"))

        def select(node: str) -> float:
            return timed(editor, editor.node(node).locator("header").click)

        for _ in range(ROUNDS + 1):
            laps["Moving the slider of a rotation"].append(slide("rotate", "angle"))
            laps["Selecting another node right after that edit"].append(select("flip"))
            laps["Moving the slider of a colour"].append(slide("color_twist", "hue"))
            editor.page.wait_for_timeout(PAUSE_MILLISECONDS)
            laps["Selecting another node after a pause"].append(select("random_resized_crop"))
            loop.append(rebuild_and_plot(setting))
    print(f"Rebuilding and plotting: {statistics.median(loop[1:]):.0f} ms")
    for name, (_, *each) in laps.items():
        print(f"{name}: {statistics.median(each):.0f} ms, faster by {ratio(loop[1:], each)}")


if __name__ == "__main__":
    main()
