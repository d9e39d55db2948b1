"""Runs a graph in a worker, and reports on its outputs or on any of its nodes."""

import inspect
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from dali_lab import datasets
from dali_lab.catalog.analysis import Analysis
from dali_lab.compiler import library
from dali_lab.compiler.lowering import SECTIONS, SUMMARY, Program, lower
from dali_lab.errors import RunError
from dali_lab.graph.model import OUTPUT
from dali_lab.graph.values import Array, FilePath, map_leaves
from dali_lab.preview.feeds import as_fed
from dali_lab.preview.job import Column, Failure, Job
from dali_lab.preview.jobs import Selection, make_job
from dali_lab.preview.worker import Worker, shared_worker

_MAX_RETRIES = 64
"""The most samples that are run again one by one, to find the one at fault."""


@dataclass(frozen=True)
class Report:
    indices: list[int]
    files: list[str]
    """Each sample's image name; empty text where the graph reads no data set."""
    classes: dict[int, str]
    nodes: dict[str, dict[str, dict[str, Column]]] = field(default_factory=dict)
    """By node, then section ("inputs", "args" or "outputs"), then name."""


def probe(
    analysis: Analysis,
    selection: Selection,
    watch: Mapping[str, Collection[str]] | None = None,
    worker: Worker | None = None,
    thumbnail: int | None = None,
) -> Report:
    """Runs only what the watched sections of the watched nodes need, so the rest of the graph may
    be half-built. Without `watch`, runs the export's own function, and reports on the output."""
    worker = worker or shared_worker()
    program = lower(as_fed(analysis), watch)
    job = replace(make_job(analysis, program, selection), thumbnail=thumbnail)
    data = datasets.resolve(program.data) if program.data else None
    files = [data._records.file(index) if data else "" for index in job.indices]
    report = Report(list(job.indices), files, data.classes if data else {})
    for name in watch or [OUTPUT]:
        report.nodes[name] = {section: {} for section in (*SECTIONS, SUMMARY)}
    if watch is not None and not program.taps:
        return report

    result = worker.run(job)
    if isinstance(result, Failure):
        raise _explained(analysis, program, job, result, report, worker)
    if watch is None:
        report.nodes[OUTPUT]["outputs"].update(zip(program.outputs, result, strict=True))
    for tap, column in zip(program.taps, result, strict=False):
        fixed = [None if ran is None else _plain(tap.fixed) for ran in column.values]
        report.nodes[tap.node][tap.section][tap.name] = (
            column if tap.fixed is None else Column(fixed)
        )
    return report


def _plain(value: Any) -> Any:
    def unwrapped(leaf: Any) -> Any:
        return (
            leaf.numpy()
            if isinstance(leaf, Array)
            else leaf.path
            if isinstance(leaf, FilePath)
            else leaf
        )

    return map_leaves(value, unwrapped)


def _explained(
    analysis: Analysis, program: Program, job: Job, failure: Failure, report: Report, worker: Worker
) -> RunError:
    """DALI names neither the sample nor the file, but any sample can be replayed alone."""
    culprit = ""
    if job.records is not None and not failure.crashed and not program.supplied:
        for index, file in list(zip(report.indices, report.files, strict=True))[:_MAX_RETRIES]:
            rows = {index: job.records.rows[index]}
            alone = worker.run(
                replace(job, indices=[index], records=replace(job.records, rows=rows))
            )
            if isinstance(alone, Failure):
                failure = alone
                shape = _input_shape(
                    analysis, _node_at(program, alone), replace(job, indices=[index]), worker
                )
                culprit = f"sample {index} ({file}){shape}: "
                break
    return RunError(culprit + _reason(failure), node=_node_at(program, failure))


def _node_at(program: Program, failure: Failure) -> str | None:
    if "_decode" in failure.functions or "with_decoded_images" in failure.functions:
        return next(node for text, node in program.lines if "source.read(" in text)
    nodes = [
        program.lines[line - 2][1] for line in failure.lines if 0 <= line - 2 < len(program.lines)
    ]
    return next(filter(None, reversed(nodes)), None)


def _input_shape(analysis: Analysis, node: str | None, job: Job, worker: Worker) -> str:
    """How large the image was that reached the node, if that much runs."""
    if node is None:
        return ""
    program = lower(analysis, {node: ["inputs"]})
    result = (
        worker.run(replace(job, source=program.importing_runtime(), taps=len(program.taps)))
        if program.taps
        else []
    )
    for column in [] if isinstance(result, Failure) else result:
        if column.layout == "HWC" and column.values[0] is not None:
            return " is {}x{}".format(*column.values[0].shape)
    return ""


def _reason(failure: Failure) -> str:
    """A failed check of the runtime's is explained by its docstring."""
    for name in reversed(failure.functions):
        if (
            name.startswith("check_")
            and "checked" in failure.functions
            and name in library.definitions()
        ):
            check = getattr(import_module(library.definitions()[name].module), name)
            return re.sub(r"\s+", " ", inspect.getdoc(check) or name)
    if "nvImageCodec failure" in failure.reason:
        return f"the image cannot be decoded ({failure.reason.rstrip('.')})."
    return failure.reason
