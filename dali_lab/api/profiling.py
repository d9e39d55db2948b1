"""`graph.profile`: where the time goes, and the usual reasons."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from dali_lab.preview.process.feeds import as_fed
from dali_lab.preview.process.job import Failure, Runner
from dali_lab.preview.process.job_builder import Selection, make_job
from dali_lab.preview.process.worker import shared_pool
from dali_lab.preview.report.probe import probe
from dali_lab.preview.run.timing import DECODING, time_job
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.operators.transform_op import TransformOp
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.catalog.stages import Mosaic, Move
from dali_lab.runtime.compiler.ir.expressions import Attribute, walk
from dali_lab.runtime.compiler.ir.operations import operations_in
from dali_lab.runtime.compiler.lowering import Program, lower
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.errors import RunError
from dali_lab.runtime.graph.model import OUTPUT, free_name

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
    """The share of the time that "decoding" takes, and each node. Nodes that run as one have one
    share, under a name such as "crop + flip"."""
    advice: list[str]

    def __repr__(self) -> str:
        rows = [f"{x:4.0%}  {'█' * round(x * 20):20}  {name}" for name, x in self.shares.items()]
        head = f"{self.samples_per_second:,.0f} samples a second on the {self.device.upper()}"
        return "\n".join([head, *rows, *self.advice])


def profile(analysis: Analysis, batch_size: int, num_threads: int, device: str) -> Profile:
    return profile_with_nodes(analysis, batch_size, num_threads, device, shared_pool())[0]


def profile_with_nodes(
    analysis: Analysis, batch_size: int, num_threads: int, device: str, runner: Runner
) -> tuple[Profile, dict[str, list[str]]]:
    """Also gives the nodes behind each share."""
    if batch_size < 1 or num_threads < 1:
        raise RunError("batch_size and num_threads must be at least 1.")
    program = lower(as_fed(analysis))
    count = len(resolve(program.data)) if program.data else batch_size
    selection = Selection(
        [place * count // batch_size for place in range(batch_size)], device=device
    )
    probe(analysis, selection, None, runner)  # which explains a failure
    job = make_job(analysis, program, selection)
    is_pooled = bool(program.recent and program.data and resolve(program.data)._table.form.indexed)
    result = runner.run(partial(time_job, num_threads, is_pooled), job)
    if isinstance(result, Failure):
        raise RunError(result.reason)
    seconds, costs = result
    bars = {" + ".join(run): run for run in _fused_runs(analysis, program)}
    times = {bar: sum(costs.get(name, 0.0) for name in run) for bar, run in bars.items()}
    if DECODING in costs:
        bar = free_name("decoding", bars)
        bars[bar] = [name for name in program.devices if analysis.nodes[name].op == "read"][:1]
        times = {bar: costs[DECODING], **times}
    total = sum(times.values()) or 1.0
    shares = {bar: time / total for bar, time in times.items()}
    return Profile(1 / seconds, job.device, shares, list(_advice(analysis, program))), bars


def _fused_runs(analysis: Analysis, program: Program) -> list[list[str]]:
    """Groups the nodes whose pixels are made together. Geometry only waits, and so do the nodes
    after it, until one of them has operations on the pixels."""
    working = {x.node for x in operations_in(program.function.body) if x.device == "gpu"}
    nodes = analysis.model.upstream([OUTPUT])[:-1]
    runs: dict[str, set[str]] = {}
    waiting: set[str] = set()
    for node in nodes:
        joined = {ref.node for _, ref in node.wires() if ref.port == "sample"} & waiting
        run = {node.name}.union(*(runs[name] for name in joined))
        runs |= dict.fromkeys(run, run)
        if node.name not in working and (joined or _moves(analysis, node.name)):
            waiting.add(node.name)
    ordered: dict[str, list[str]] = {}
    for node in nodes:
        ordered.setdefault(min(runs[node.name]), []).append(node.name)
    return list(ordered.values())


def _moves(analysis: Analysis, name: str) -> bool:
    node = analysis.nodes[name]
    if not isinstance(spec := spec_of(node.op), TransformOp):
        return False
    plan = spec.plan(spec.use(node.args, analysis.type_of))
    return any(isinstance(stage, Move | Mosaic) for stage in plan)


def _advice(analysis: Analysis, program: Program) -> Iterator[str]:
    copying = {
        operation.node
        for operation in operations_in(program.function.body)
        if any(isinstance(each, Attribute) and each.name == "cpu" for each in walk(operation.value))
    }
    for node in analysis.model.upstream([OUTPUT])[:-1]:
        name, op = node.name, node.op
        if spec_of(op).runs_python:
            yield f"{name} runs Python, which holds up every thread. DALI's own operators do not."
        if name in copying:
            yield f"{name} copies from the GPU to the CPU, and has to wait for the GPU."
        if "crop" in op.lower() and "Normalize" not in op and "normalize" not in op:
            for earlier in analysis.model.upstream([name])[:-1]:
                if earlier.op in _COSTLY:
                    yield f"{earlier.name} works on pixels that {name} throws away. Crop first."
