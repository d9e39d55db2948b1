"""Times a pipeline, and the part of it up to each node. DALI has no clock for single operators."""

import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from nvidia.dali import Pipeline

from dali_lab.preview.process.job import Job
from dali_lab.preview.process.limits import ended_after
from dali_lab.runtime import dali_private
from dali_lab.runtime.compiler.backends import operators_of
from dali_lab.runtime.compiler.loading import BEFORE_NODE, PipelineFactory
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.feeding.source import Source
from dali_lab.runtime.plan.schedule import samples_in

_LEAST_ROUNDS, _MOST_ROUNDS = 3, 8
_ENOUGH_SECONDS = 4.0
_FEEDS = {"ExternalSource", "Constant"}


def time_job(threads: int, job: Job) -> tuple[float, dict[str, float]]:
    """Seconds for a sample: of the whole pipeline, and of each node on one thread."""
    marks: list[tuple[int, str]] = []

    def mark(node: str) -> None:
        marks.append((dali_private.next_operator_id(Pipeline.current()), node))

    dali_private.set_tracing(enabled=False)
    define = PipelineFactory(job.function, given={BEFORE_NODE: mark})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        whole = _made(define, job, threads, depth=2)
        stops = [(next(run)[0], node) for node, run in groupby(marks, key=lambda each: each[1])]
        stages = list(_stages(whole, stops, job))
        parts = [_up_to(_made(define, job, 1, depth=1), stop) for _, stop in stages]
        costs = _costs(parts, job)
        _, *rounds = (_seconds(whole, job, 3, time.perf_counter) for _ in _rounds())
    shares: dict[str, float] = {}
    for (node, _), added in zip(stages, np.diff(costs, prepend=0.0).tolist(), strict=True):
        shares[node] = shares.get(node, 0.0) + added
    return statistics.median(rounds), shares


def _stages(whole: Pipeline, starts: list[tuple[int, str]], job: Job) -> Iterator[tuple[str, int]]:
    """Each node, and the id at which its operators end. One that only feeds draws or constants
    in is left out, since all that its part would measure is noise."""
    used = operators_of(whole)
    working = {
        each.id for each in used if dali_private.operator_of(each).schema.Name() not in _FEEDS
    }
    feeding = {each.id for each in used}
    for (start, node), (stop, _) in pairwise(starts):
        is_source = node == starts[0][1] or node in job.parameters
        if not (feeding if is_source else working).isdisjoint(range(start, stop)):
            yield node, stop


def _made(define: Any, job: Job, threads: int, depth: int) -> Pipeline:
    indices = np.array(job.indices)
    source = Source(
        lambda *_: samples_in(indices), Table.of(job.records) if job.records else None, job.seed
    )
    # A source gives its few batches over and over.
    objects = [each * 100 if isinstance(each, list) else each for each in job.objects()]
    options = {"num_threads": threads, "device_id": 0 if job.device == "gpu" else None}
    return define(
        source, job.device, *objects, batch_size=len(indices), prefetch_queue_depth=depth, **options
    )


def _up_to(pipeline: Pipeline, stop: int) -> Pipeline:
    """Keeps the operators made before `stop`. Outputting shapes runs them, but copies nothing."""
    edges = dali_private.output_nodes(pipeline)
    edges += [edge for each in operators_of(pipeline) if each.id >= stop for edge in each.inputs]
    crossing = {edge.name: edge for edge in edges if edge.source.id < stop}
    with pipeline:
        dali_private.end_conditionals(pipeline)
        pipeline.set_outputs(*(edge.shape() for edge in crossing.values()))
    return pipeline


def _rounds() -> Iterator[int]:
    """Fewer for a slow pipeline. The first one warms it up."""
    deadline = time.monotonic() + _ENOUGH_SECONDS
    for number in range(_MOST_ROUNDS):
        if number < _LEAST_ROUNDS or time.monotonic() < deadline:
            yield number


def _costs(parts: Sequence[Pipeline], job: Job) -> list[float]:
    """What a batch costs each. They take turns, and the best round counts: other work on the
    machine only ever adds time. For that reason too, none costs more than a longer one."""
    clock = time.perf_counter if job.device == "gpu" else time.process_time
    rounds = [[_seconds(part, job, 1, clock) for part in parts] for _ in _rounds()]
    best = [min(each) for each in zip(*rounds, strict=True)]
    return [min(best[place:]) for place in range(len(best))]


def _seconds(pipeline: Pipeline, job: Job, batches: int, clock: Callable[[], float]) -> float:
    """For one sample."""
    pipeline.build()
    start = clock()
    with ended_after(batches * job.seconds):
        for _ in range(batches):
            outputs = pipeline.run()
        outputs[0].as_cpu()
    return (clock() - start) / batches / len(job.indices)
