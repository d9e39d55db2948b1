"""Runs one job. This is the only place where the preview's pixels go through DALI."""

import pickle
import re
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, _conditionals, fn
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.compiler.loading import FILE_PREFIX, loaded
from dali_lab.preview.decoded import with_decoded_images
from dali_lab.preview.job import Column, Failure, Job
from dali_lab.preview.thumbnails import shrunk
from dali_lab.runtime.schedule import Schedule, endless_stream
from dali_lab.runtime.source import Source

_FRAME = re.compile(r'File "(.*?)", line (\d+), in (\S+)')
_NOISE = re.compile(
    r'Assert on ".*?" failed:? ?|C\+\+ context: .*|Current pipeline object .*|\[/\S+\] ', re.S
)


def execute(job: Job) -> list[Column] | Failure:
    taps = _Taps(len(job.indices), job.taps, job.thumbnail)
    with (
        loaded(job.source, tap=taps.add) as module,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        try:
            return _run(job, module["pipeline"], taps)
        except Exception as error:  # the user's own functions may raise anything
            return _failure(error)


def _run(job: Job, define: Any, taps: "_Taps") -> list[Column]:
    size, indices = len(job.indices), np.array(job.indices, np.int64)
    device_id = 0 if job.device == "gpu" else None
    schedule: Schedule = endless_stream(size, job.epoch)
    places, records = indices, None
    if job.records is not None:
        places, records = np.arange(size), with_decoded_images(job.records, job.device)
        schedule = lambda *_: (indices, np.full(size, job.epoch))  # noqa: E731
    source = Source(schedule, records, job.seed, first_epoch=job.epoch)
    pipeline = define(
        source, job.device, *pickle.loads(job.supplied),
        batch_size=size, num_threads=4, device_id=device_id, seed=source.seed_of(""),
        prefetch_queue_depth=1,
    )  # fmt: skip
    if job.taps:
        pipeline.set_outputs(*taps.nodes.values())

    found: dict[int, list[Column]] = {}
    for number in range(places.max() // size + 1):
        outputs = pipeline.run()
        if number in places // size:
            found[number] = (
                taps.columns(outputs) if job.taps else [_column(each) for each in outputs]
            )
    count = len(next(iter(found.values())))
    return [
        Column(
            [found[place // size][i].values[place % size] for place in places],
            max(columns[i].layout for columns in found.values()),
            [found[place // size][i].shape(place % size) for place in places],
        )
        for i in range(count)
    ]


class _Taps:
    """Inside a branch a tensor has only the samples that took it. So each tap also outputs the
    samples' places in the batch, split by the same conditions."""

    def __init__(self, batch_size: int, count: int, thumbnail: int | None) -> None:
        self.batch_size, self.thumbnail = batch_size, thumbnail
        self.nodes: dict[tuple[str, str], DataNode] = {}
        self.keys: list[tuple[Any, Any]] = [(None, None)] * count
        self.places: DataNode | None = None

    @do_not_convert
    def add(self, number: int, value: DataNode | None) -> None:
        if self.places is None:
            self.places = fn.external_source(lambda: np.arange(self.batch_size))
        self.keys[number] = (
            self._output(self.places),
            None if value is None else self._output(value),
        )

    def _output(self, node: DataNode) -> tuple[str, str]:
        if Pipeline.current()._conditionals_enabled:
            node = _conditionals.apply_conditional_split(node)
        self.nodes[node.name, node.device] = node
        return node.name, node.device

    def columns(self, outputs: Sequence[Any]) -> list[Column]:
        made = (_column(output, self.thumbnail) for output in outputs)
        by_key = dict(zip(self.nodes, made, strict=True))
        columns = []
        for places, value in self.keys:
            tapped = by_key[value or places]
            rows = {int(np.asarray(at)): row for row, at in enumerate(by_key[places].values)}
            taken = [rows.get(place) for place in range(self.batch_size)]
            values = [None if row is None else tapped.values[row] for row in taken]
            shapes = [None if row is None else tapped.shape(row) for row in taken]
            columns.append(Column(values, tapped.layout, shapes))
        return columns


def _column(batch: Any, thumbnail: int | None = None) -> Column:
    layout = batch.layout() if len(batch) else ""
    if not (thumbnail and layout in {"HWC", "CHW"}):
        return Column([np.array(sample) for sample in batch.as_cpu()], layout)
    if "GPU" in type(batch).__name__:
        cupy = import_module("cupy")
        small = [shrunk(cupy, cupy.from_dlpack(each), layout, thumbnail).get() for each in batch]
    else:
        small = [shrunk(np, np.array(each), layout, thumbnail) for each in batch]
    return Column(small, layout, batch.shape())


def _failure(error: Exception) -> Failure:
    text = str(error)
    raised = [
        (f.filename, str(f.lineno), f.name) for f in traceback.extract_tb(error.__traceback__)
    ]
    frames = _FRAME.findall(text) or raised
    reason = _NOISE.sub("", text.rpartition("encountered:")[2]).strip()
    if isinstance(error, StopIteration):
        reason = "a source ran out of samples."
    elif "encountered:" not in text:
        reason = f"{type(error).__name__}: {reason.splitlines()[-1].strip() if reason else ''}"
    return Failure(
        " ".join(reason.split()),
        tuple(int(line) for name, line, _ in frames if name.startswith(FILE_PREFIX)),
        tuple(function for _, _, function in frames),
    )
