"""Writes gallery.md and its picture from the catalog: `python docs/images/make_gallery.py`."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.api.plotting import draw_grid
from dali_lab.preview.report.scenes import Scene, scenes_at
from dali_lab.runtime.catalog.operators.transform_op import TransformOp
from dali_lab.runtime.catalog.registry import specs

COLUMNS = 6
SEEDS = range(3, 9)
UNSEEN = {"Objects", "Format"}


def first_scene(graph: dl.Graph, seed: int = 0) -> Scene:
    batch = graph.run([0], seed=seed, device="cpu")
    return scenes_at(batch._analysis, batch._report, batch._node)[0]


def clearest(graph: dl.Graph, before: Scene) -> Scene:
    """Of a few draws, the one that changes the picture most. Some change nothing."""

    def change(scene: Scene) -> float:
        old, new = (np.asarray(each.picture, float) for each in (before, scene))
        return float(np.abs(new - old).mean()) if new.shape == old.shape else np.inf

    return max((first_scene(graph, seed) for seed in SEEDS), key=change)


def main() -> None:
    warnings.filterwarnings("ignore", "DALI draws the random numbers")
    sample = dl.read(dl.demo_dataset())
    before = first_scene(dl.Graph(sample))
    scenes = {"The input": before}
    rows = []
    for op, spec in sorted(specs().items(), key=lambda item: (item[1].group, item[0])):
        if not isinstance(spec, TransformOp):
            continue
        args = {param.name: param.suggested for param in spec.params if param.suggested is not None}
        summary = " ".join(spec.doc.split("\n\n")[0].split()).partition(". ")[0].rstrip(".")
        rows.append(f"| `{op}` | {spec.group} | {summary}. |")
        try:
            if spec.group not in UNSEEN:
                graph = dl.Graph(getattr(T, op[2:])(**args)(sample))
                if np.any((scene := clearest(graph, before)).picture):
                    scenes[op] = scene
        except dl.LabError:  # it needs a GPU, or arguments that only its user can give
            continue

    figure = draw_grid([replace(scene, tags=()) for scene in scenes.values()], COLUMNS)
    figure.set_figheight(2.4 * len(range(0, len(scenes), COLUMNS)))
    for axes, name in zip(figure.axes, scenes, strict=True):
        axes.set_title(name)
    folder = Path(__file__).parents[1]
    figure.savefig(folder / "images/gallery.jpg", dpi=80, pil_kwargs={"quality": 85})
    head = [
        "# Gallery",
        "",
        "Each transform as the canvas starts it, in the clearest of a few draws. "
        "`make images` remakes this page.",
        "",
        "![One street scene, before and after each transform](images/gallery.jpg)",
        "",
        "| Transform | Group | Does |",
        "|---|---|---|",
    ]
    (folder / "gallery.md").write_text("\n".join([*head, *rows, ""]))


if __name__ == "__main__":
    main()
