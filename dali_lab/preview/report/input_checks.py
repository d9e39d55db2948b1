"""Two raw operators read past the end of an empty input. That crashes DALI only when the whole
batch is empty, and otherwise yields another sample's memory. So previews look at the inputs first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dali_lab.preview.process.job import Failure, Job, Runner
from dali_lab.preview.process.job_builder import sample_name, with_program
from dali_lab.preview.run.execute import execute
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.compiler.lowering import Program, lower
from dali_lab.runtime.errors import RunError


def refuse_hazards(
    analysis: Analysis, program: Program, job: Job, files: Sequence[str], runner: Runner
) -> None:
    for name in program.devices:
        node = analysis.nodes[name]
        clamps = node.op == "fn.warp_affine" and "fill_value" not in node.args
        if not (clamps or node.op == "fn.box_encoder"):
            continue
        part = lower(analysis, {name: ["inputs"]})
        inputs = runner.run(execute, with_program(replace(job, thumbnail=1), part))
        if isinstance(inputs, Failure):  # the real run will hit this failure and explain it
            return
        for place, index in enumerate(job.indices):
            shapes = [each.shape(place) for each in inputs if each.values[place] is not None]
            for fault in _faults(shapes, clamps):
                raise RunError(f"{sample_name(index, files[place])}: {fault}", node=name)


def _faults(shapes: list[tuple[int, ...]], clamps: bool) -> Iterator[str]:
    if clamps and shapes and 0 in shapes[0]:
        yield "the image is empty, so it has no edge to repeat. Give a fill_value."
    if not clamps and len(shapes) == 2 and all(shapes) and shapes[0][0] != shapes[1][0]:
        yield f"it has {shapes[0][0]} boxes and {shapes[1][0]} labels. Each box needs one."
