"""Runs one job, in a worker. This is the only place where the preview's pixels go through DALI."""

import inspect
import re
import traceback
import warnings
from dataclasses import replace

import numpy as np

from dali_lab.preview.process.job import Column, Failure, Job
from dali_lab.preview.process.limits import ended_after
from dali_lab.preview.run.decoded import replay_decoding, with_decoded_images
from dali_lab.preview.run.reuse import Reuse
from dali_lab.preview.run.taps import Taps, column_of, key_of
from dali_lab.runtime import dali_private
from dali_lab.runtime.compiler.backends import check_chains
from dali_lab.runtime.compiler.loading import PipelineFactory, execute_statements, node_of_file
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.errors import DataError, GraphError
from dali_lab.runtime.feeding.source import Source
from dali_lab.runtime.plan.checks import CHECKS
from dali_lab.runtime.plan.schedule import Schedule, endless_stream, samples_in

BUILD_SECONDS = 60.0
"""What building a pipeline may take beyond the time limit of running it."""

_FRAME = re.compile(r'File "(.*?)", line \d+, in (\S+)')
_CUDA_ERROR = re.compile(r"CUDA (runtime|driver) API error")
"""After one of these, a process may be unable to use the GPU again."""
_NOISE = re.compile(
    r'Assert on ".*?" failed:? ?|C\+\+ context: .*|Current pipeline object .*|\[/\S+\] ', re.S
)


def execute(job: Job) -> list[Column] | Failure:
    # Noting where each operator was made is a third of the work, and only a failure needs it.
    with warnings.catch_warnings(), ended_after(job.seconds + BUILD_SECONDS):
        warnings.simplefilter("ignore")
        try:
            dali_private.set_tracing(enabled=not job.reuse)
            return _run(job)
        except dali_private.UnsupportedDaliError as error:
            return Failure(str(error), fatal="refused")
        except Exception as error:  # the user's own functions may raise anything
            failure = _failure(error)
    return execute(replace(job, reuse=False)) if job.reuse and not failure.fatal else failure


def _run(job: Job) -> list[Column] | Failure:
    size = len(job.indices)
    places = range(size) if job.records is not None else job.indices
    reuse = Reuse(job, job.records) if job.reuse and job.taps and job.records else None
    source = _source(job)
    taps = Taps(size, job.taps, job.thumbnail, source if reuse else None)
    run_statements = reuse.execute if reuse else execute_statements
    pipeline = PipelineFactory(job.function, run_statements, {"tap": taps.add})(
        source, job.device, *job.objects(),
        batch_size=size, num_threads=4, device_id=0 if job.device == "gpu" else None,
        seed=source.seed_of(""), prefetch_queue_depth=1,
    )  # fmt: skip
    nodes = taps.nodes | {key_of(node): node for node in (reuse.wanted() if reuse else ())}
    if job.taps and not nodes:
        return taps.columns({})
    if job.taps:
        pipeline.set_outputs(*nodes.values())
    try:
        check_chains(dali_private.output_nodes(pipeline))
    except GraphError as error:
        return Failure(str(error), fatal="refused")
    pipeline.build()

    found: dict[int, list[Column]] = {}
    with ended_after(job.seconds):
        for number in range(max(places) // size + 1):
            outputs = pipeline.run()
            if any(place // size == number for place in places):
                batches = dict(zip(nodes, outputs, strict=False))
                made = {key: column_of(batches[key], job.thumbnail) for key in taps.nodes}
                found[number] = taps.columns(made) or list(map(column_of, outputs))
    if reuse:
        whole = {} if job.thumbnail else made
        reuse.keep(lambda node: whole.get(key_of(node)) or column_of(batches[key_of(node)]))
    return [
        Column(
            [found[place // size][i].values[place % size] for place in places],
            max(columns[i].layout for columns in found.values()),
            [found[place // size][i].shape(place % size) for place in places],
        )
        for i in range(len(next(iter(found.values()))))
    ]


def _source(job: Job) -> Source:
    indices = np.array(job.indices, np.int64)
    schedule: Schedule = endless_stream(len(indices), job.epoch)
    records = None
    if job.records is not None:
        records = Table.of(with_decoded_images(job.records, job.device, job.indices))
        schedule = lambda *_: samples_in(indices, job.epoch, job.step)  # noqa: E731
    decoding = replay_decoding(job.device)
    return Source(schedule, records, job.seed, first_epoch=job.epoch, decoding=decoding)


def _failure(error: Exception) -> Failure:
    text = str(error)
    raised = [(each.filename, each.name) for each in traceback.extract_tb(error.__traceback__)]
    frames = _FRAME.findall(text) or raised
    reason = _NOISE.sub("", text.rpartition("encountered:")[2]).strip()
    functions = [function for _, function in frames]
    if "required" in functions and (failed := [x for x in functions if x in CHECKS]):
        reason = inspect.getdoc(CHECKS[failed[-1]]) or reason
    elif isinstance(error, StopIteration):
        reason = "a source ran out of samples."
    elif "encountered:" not in text and not isinstance(error, DataError):
        reason = f"{type(error).__name__}: {reason.splitlines()[-1].strip() if reason else ''}"
    return Failure(
        " ".join(reason.split()),
        next(filter(None, (node_of_file(file) for file, _ in reversed(frames))), None),
        tuple(functions),
        "crash" if _CUDA_ERROR.search(text) else None,
    )
