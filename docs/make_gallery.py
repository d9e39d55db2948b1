"""Writes gallery.md and its picture from the catalog: `python docs/make_gallery.py`."""

from dataclasses import replace
from pathlib import Path

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.api.plotting import draw_grid
from dali_lab.catalog.registry import specs
from dali_lab.catalog.transform_op import TransformOp
from dali_lab.preview.scenes import scenes_at

COLUMNS = 6
SEED = 3
UNSEEN = {"Objects", "Format"}


def main() -> None:
    sample = dl.read(dl.demo_dataset())
    batches = {"The input": dl.Graph(sample).run()}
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
                batches[op] = graph.run(seed=SEED, device="cpu")
        except dl.LabError:  # it needs a GPU, or arguments that only its user can give
            continue

    scenes = [scenes_at(b._analysis, b._report, b._node)[0] for b in batches.values()]
    figure = draw_grid([replace(scene, names=()) for scene in scenes], COLUMNS)
    figure.set_figheight(2.4 * len(range(0, len(scenes), COLUMNS)))
    for axes, name in zip(figure.axes, batches, strict=True):
        axes.set_title(name)
    folder = Path(__file__).parent
    figure.savefig(folder / "images/gallery.jpg", dpi=80, pil_kwargs={"quality": 85})
    head = [
        "# Gallery",
        "",
        "Each transform as the canvas starts it. `make images` remakes this page.",
        "",
        "![One street scene, before and after each transform](images/gallery.jpg)",
        "",
        "| Transform | Group | Does |",
        "|---|---|---|",
    ]
    (folder / "gallery.md").write_text("\n".join([*head, *rows, ""]))


if __name__ == "__main__":
    main()
