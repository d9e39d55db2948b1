"""Times a pipeline, and the part of it up to each node. DALI has no clock for single operators."""

import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from nvidia.dali import Pipeline

from dali_lab.preview.process.job import Job
from dali_lab.preview.process.limits import ended_after
from dali_lab.runtime import dali_private
from dali_lab.runtime.compiler.backends import operators_of
from dali_lab.runtime.compiler.loading import BEFORE_NODE, PipelineFactory
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.feeding.decoding import RECENT_BYTES
from dali_lab.runtime.feeding.pool import Pool
from dali_lab.runtime.feeding.source import Source
from dali_lab.runtime.plan.schedule import samples_in

DECODING = ""
"""Stands among the nodes for reading and decoding the images. No node can have this name."""

_LEAST_ROUNDS, _MOST_ROUNDS = 3, 8
_ENOUGH_SECONDS = 4.0
_FEEDS = {"ExternalSource", "Constant"}


class _Mark(NamedTuple):
    """How many of DALI's operators, and of the source's background tasks, come before a node."""

    node: str
    operators: int
    tasks: int


class _Run(NamedTuple):
    pipeline: Pipeline
    source: Source
    marks: list[_Mark]


class _SteadyPool(Pool):
    """The timed batches repeat their samples. This pool still has each of them decoded, and each
    partner at hand, as in a long epoch."""

    def add(self, images: dict[int, Any], steps: int, as_partners: bool) -> None:  # noqa: ARG002
        super().add(images, 2**31 if as_partners else 0, as_partners)


def time_job(threads: int, is_pooled: bool, job: Job) -> tuple[float, dict[str, float]]:
    """Seconds for a sample: of the whole pipeline, and of each node on one thread.
    `is_pooled` says whether training would take the images through the pool."""
    dali_private.set_tracing(enabled=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        whole = _made(job, threads, 2, is_pooled)
        stages = list(_stages(whole, job))
        parts = [_up_to(_made(job, 1, 1, is_pooled), stop, job) for _, stop in stages]
        costs = _costs(parts, job)
        _, *rounds = (_seconds(whole, job, 3, time.perf_counter) for _ in _rounds())
    shares: dict[str, float] = {}
    for (node, _), added in zip(stages, np.diff(costs, prepend=0.0).tolist(), strict=True):
        shares[node] = shares.get(node, 0.0) + added
    return statistics.median(rounds), shares


def _stages(whole: _Run, job: Job) -> Iterator[tuple[str, _Mark | None]]:
    """Each node, and the mark at which its work ends. One that only feeds draws or constants in is
    left out, since all that its part would measure is noise. Where a data set is decoded, the first
    part has no mark and only plans, and the second decodes."""
    used = operators_of(whole.pipeline)
    working = {x.id for x in used if _schema_of(x) not in _FEEDS and not _decodes(x, job)}
    feeding = {each.id for each in used}
    starts = [next(run) for _, run in groupby(whole.marks, key=lambda mark: mark.node)]
    decodes = bool(whole.source.images) or any(_decodes(each, job) for each in used)
    for start, stop in pairwise(starts):
        is_source = start is starts[0] or start.node in job.parameters
        own = range(start.operators, stop.operators)
        if start is starts[0] and (decodes or stop.tasks):  # videos and tiles load in a task
            yield from [(start.node, None), (DECODING, stop)]
        elif stop.tasks > start.tasks or not (feeding if is_source else working).isdisjoint(own):
            yield start.node, stop


def _schema_of(operator: Any) -> str:
    return str(dali_private.operator_of(operator).schema.Name())


def _decodes(operator: Any, job: Job) -> bool:
    """Whether it decodes for a data set. Without one, a decoder is a node of its own."""
    return job.records is not None and "decoders__" in _schema_of(operator)


def _made(job: Job, threads: int, depth: int, is_pooled: bool) -> _Run:
    indices = np.array(job.indices)
    source = Source(
        lambda *_: samples_in(indices), Table.of(job.records) if job.records else None, job.seed
    )
    source.is_pooled = is_pooled
    marks: list[_Mark] = []

    def mark(node: str) -> None:
        # DALI runs a Python operator, and all before it, even where no output needs it.
        Pipeline.current().add_sink = lambda _: None
        operators = dali_private.next_operator_id(Pipeline.current())
        marks.append(_Mark(node, operators, len(source.background.tasks)))

    # A source gives its few batches over and over.
    objects = [each * 100 if isinstance(each, list) else each for each in job.objects()]
    options = {"num_threads": threads, "device_id": 0 if job.device == "gpu" else None}
    pipeline = PipelineFactory(job.function, given={BEFORE_NODE: mark})(
        source, job.device, *objects, batch_size=len(indices), prefetch_queue_depth=depth, **options
    )
    for images in source.images.values():
        images.pool = _SteadyPool(RECENT_BYTES)
    return _Run(pipeline, source, marks)


def _up_to(run: _Run, stop: _Mark | None, job: Job) -> _Run:
    """Keeps the work from before the mark, and all decoding, wherever the pixels are first used.
    Outputting shapes runs the operators, but copies nothing."""
    pipeline, source, _ = run
    operators, tasks = operators_of(pipeline), source.background.tasks
    kept = {x.id for x in operators if stop and (x.id < stop.operators or _decodes(x, job))}
    edges = dali_private.output_nodes(pipeline)
    edges += [edge for each in operators if each.id not in kept for edge in each.inputs]
    crossing = {edge.name: edge for edge in edges if edge.source.id in kept}
    pools = [images.fetch for images in source.images.values()]
    tasks[:] = [x for n, x in enumerate(tasks) if stop and (n < stop.tasks or x[0] in pools)]
    with pipeline:
        dali_private.end_conditionals(pipeline)
        planned = source.plan.feed(lambda batch: np.zeros(batch.stop - batch.start))
        pipeline.set_outputs(planned, *(edge.shape() for edge in crossing.values()))
    return run


def _rounds() -> Iterator[int]:
    """Fewer for a slow pipeline. The first one warms it up."""
    deadline = time.monotonic() + _ENOUGH_SECONDS
    for number in range(_MOST_ROUNDS):
        if number < _LEAST_ROUNDS or time.monotonic() < deadline:
            yield number


def _costs(parts: Sequence[_Run], job: Job) -> list[float]:
    """What a batch costs each. They take turns, and the best round counts: other work on the
    machine only ever adds time. For that reason too, none costs more than a longer one."""
    clock = time.perf_counter if job.device == "gpu" else time.process_time
    rounds = [[_seconds(part, job, 1, clock) for part in parts] for _ in _rounds()]
    best = [min(each) for each in zip(*rounds, strict=True)]
    return [min(best[place:]) for place in range(len(best))]


def _seconds(run: _Run, job: Job, batches: int, clock: Callable[[], float]) -> float:
    """For one sample. It waits for the background threads and the GPU, whose work would otherwise
    count for the next part."""
    run.pipeline.build()
    start = clock()
    with ended_after(batches * job.seconds):
        for _ in range(batches):
            run.pipeline.run()
        for thread in run.source.background.threads.values():
            thread.submit(int).result()
        if job.device == "gpu":
            import_module("cupy").cuda.Device(0).synchronize()
    return (clock() - start) / batches / len(job.indices)
