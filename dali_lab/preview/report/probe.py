"""Runs a graph in a worker, and reports on its outputs or on any of its nodes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dali_lab.preview.process.feeds import as_fed
from dali_lab.preview.process.job import Column, Failure, Runner
from dali_lab.preview.process.job_builder import Selection, make_job
from dali_lab.preview.process.worker import shared_pool
from dali_lab.preview.report.blame import explained
from dali_lab.preview.report.input_checks import refuse_hazards
from dali_lab.preview.run.execute import execute
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.compiler.lower.context import SUMMARY
from dali_lab.runtime.compiler.lowering import CLASS_MAP, SECTIONS, Program, lower
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.data.texts import looked_up
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.runtime.graph.values import Array, FilePath, map_leaves


@dataclass(frozen=True)
class Report:
    program: Program
    indices: list[int]
    files: list[str]
    """Each sample's image name; empty text where the graph reads no data set."""
    classes: dict[int, str]
    nodes: dict[str, dict[str, dict[str, Column]]] = field(default_factory=dict)
    """By node, then section ("inputs", "args" or "outputs"), then name."""
    mask_offset: int = 0
    """What a class map adds to each label, so that 0 is left for the background."""


def probe(
    analysis: Analysis,
    selection: Selection,
    watch: Mapping[str, Collection[str]] | None = None,
    runner: Runner | None = None,
    *,
    thumbnail: int | None = None,
    reuse: bool = False,
) -> Report:
    """Runs only what the watched sections of the watched nodes need, so the rest of the graph may
    be half-built. Without `watch`, runs the export's own function, and reports on the output."""
    runner, written, analysis = runner or shared_pool(), analysis, as_fed(analysis)
    program = lower(analysis, watch)
    job = replace(make_job(written, program, selection), thumbnail=thumbnail, reuse=reuse)
    data = resolve(program.data) if program.data else None
    files = [data._table.file(index) if data else "" for index in job.indices]
    classes = data.classes if data else {}
    offset = bool(data and data._table.form.mask_ids == "objects" and 0 in classes)
    report = Report(program, list(job.indices), files, classes, mask_offset=int(offset))
    for name in watch or [OUTPUT]:
        report.nodes[name] = {section: {} for section in (*SECTIONS, SUMMARY, CLASS_MAP)}
    if watch is not None and not program.taps:
        return report

    refuse_hazards(analysis, program, job, files, runner)
    result = runner.run(execute, job)
    if isinstance(result, Failure):
        raise explained(analysis, program, job, result, files, runner)

    def shown(column: Column, *, is_text: bool) -> Column:
        return _as_text(column, data._table) if is_text and data else column

    for name, column in zip(program.outputs, result, strict=True) if watch is None else ():
        report.nodes[OUTPUT]["outputs"][name] = shown(column, is_text=name in program.texts)
    for tap, column in zip(program.taps, result, strict=False):
        fixed = [None if ran is None else _plain(tap.fixed) for ran in column.values]
        own = report.nodes[tap.node][tap.section]
        found = shown(column, is_text=tap.is_text)
        own[tap.name] = _joined(own.get(tap.name), found if tap.fixed is None else Column(fixed))
    return report


def _as_text(column: Column, records: Table) -> Column:
    texts = iter(
        looked_up(records, [np.int64(0), *(x for x in column.values if x is not None)])[1:]
    )
    return Column([x if x is None else np.array(next(texts), str) for x in column.values])


def _joined(earlier: Column | None, column: Column) -> Column:
    """A step of `KeepInFrame` is tapped once for each try, and each sample takes one of them."""
    if earlier is None:
        return column
    owners = [column if value is not None else earlier for value in column.values]
    values = [each.values[place] for place, each in enumerate(owners)]
    shapes = [each.shape(place) for place, each in enumerate(owners)]
    return Column(values, column.layout or earlier.layout, shapes)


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
