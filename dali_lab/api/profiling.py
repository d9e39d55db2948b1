"""`graph.profile`: where the time goes, and the usual reasons."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from dali_lab.preview.process.feeds import as_fed
from dali_lab.preview.process.job import Failure, Runner
from dali_lab.preview.process.job_builder import Selection, make_job
from dali_lab.preview.process.worker import shared_pool
from dali_lab.preview.report.probe import probe
from dali_lab.preview.run.timing import time_job
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.compiler.ir.expressions import Attribute, walk
from dali_lab.runtime.compiler.ir.operations import operations_in
from dali_lab.runtime.compiler.lowering import Program, lower
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.errors import RunError
from dali_lab.runtime.graph.model import OUTPUT

_COSTLY = {
    *("T.GaussianBlur", "T.ColorTwist", "T.Hsv", "T.Hue", "T.Saturation", "T.Clahe", "T.Jitter"),
    *("T.GaussianNoise", "T.ShotNoise", "T.JpegCompressionDistortion", "T.MedianBlur"),
    *("fn.gaussian_blur", "fn.color_twist", "fn.hsv", "fn.hue", "fn.saturation", "fn.clahe"),
    *("fn.noise.gaussian", "fn.noise.shot", "fn.jpeg_compression_distortion", "fn.rotate"),
}
"""Each costs several times what decoding does."""


@dataclass(frozen=True)
class Profile:
    samples_per_second: float
    device: str
    shares: dict[str, float]
    """Each node's share of the time. A run of geometry counts under its last node."""
    advice: list[str]

    def __repr__(self) -> str:
        width = max(map(len, self.shares), default=0)
        rows = [
            f"{name:{width}}  {share:4.0%}  {'█' * round(share * 30)}".rstrip()
            for name, share in self.shares.items()
        ]
        head = f"{self.samples_per_second:,.0f} samples a second on the {self.device.upper()}"
        return "\n".join([head, *rows, *self.advice])


def profile(
    analysis: Analysis, batch_size: int, num_threads: int, device: str, runner: Runner | None = None
) -> Profile:
    if batch_size < 1 or num_threads < 1:
        raise RunError("batch_size and num_threads must be at least 1.")
    program = lower(as_fed(analysis))
    count = len(resolve(program.data)) if program.data else batch_size
    selection = Selection(
        [place * count // batch_size for place in range(batch_size)], device=device
    )
    probe(analysis, selection, None, runner)  # which explains a failure
    job = make_job(analysis, program, selection)
    result = (runner or shared_pool()).run(partial(time_job, num_threads), job)
    if isinstance(result, Failure):
        raise RunError(result.reason)
    seconds, costs = result
    nodes = [node.name for node in analysis.model.upstream([OUTPUT])[:-1]]
    total = sum(costs.get(name, 0.0) for name in nodes) or 1.0
    shares = {name: costs.get(name, 0.0) / total for name in nodes}
    return Profile(1 / seconds, job.device, shares, list(_advice(analysis, program, shares)))


def _advice(analysis: Analysis, program: Program, shares: dict[str, float]) -> Iterator[str]:
    copying = {
        operation.node
        for operation in operations_in(program.function.body)
        if any(isinstance(each, Attribute) and each.name == "cpu" for each in walk(operation.value))
    }
    for name in shares:
        op = analysis.nodes[name].op
        if spec_of(op).runs_python:
            yield f"{name} runs Python, which holds up every thread. DALI's own operators do not."
        if name in copying:
            yield f"{name} copies from the GPU to the CPU, and has to wait for the GPU."
        if "crop" in op.lower() and "Normalize" not in op and "normalize" not in op:
            for earlier in analysis.model.upstream([name])[:-1]:
                if earlier.op in _COSTLY:
                    yield f"{earlier.name} works on pixels that {name} throws away. Crop first."
