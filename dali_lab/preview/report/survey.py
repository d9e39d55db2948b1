"""Runs a graph over many samples, and keeps only the numbers that describe each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np

from dali_lab.documents import edits
from dali_lab.preview.process.job import Runner
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.report.accounts import Objects, Span, account_of
from dali_lab.preview.report.choices import arguments_of
from dali_lab.preview.report.probe import Report, probe
from dali_lab.preview.report.scenes import BACKGROUND, IGNORED, mask_class
from dali_lab.preview.report.tracking import tracked
from dali_lab.runtime.catalog.analysis import Analysis, analyse
from dali_lab.runtime.catalog.types import TRACKED_COVER, SampleType
from dali_lab.runtime.compiler.lower.context import SUMMARY
from dali_lab.runtime.compiler.lowering import CLASS_MAP
from dali_lab.runtime.data.dataset import Dataset
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.graph.model import OUTPUT, Node, free_name
from dali_lab.runtime.graph.values import Ref

DEFAULT_COUNT = 500
BATCH_SIZE = 50
"""Small enough for a prompt Cancel, and for large photos to fit."""
_MOST_ELEMENTS = 4
"""A longer vector is a matrix or a table, whose elements say little one by one."""


@dataclass
class Finding:
    """What happened to one sample. Events are (node, class name)."""

    index: int
    args: dict[tuple[str, str], float] = field(default_factory=dict)
    steps: dict[tuple[str, str], str] = field(default_factory=dict)
    """The names of those `args` that are steps of a policy."""
    before: Objects | None = None
    after: Objects | None = None
    lost: list[tuple[str, str]] = field(default_factory=list)
    gained: list[tuple[str, str]] = field(default_factory=list)
    clipped: list[tuple[str, str]] = field(default_factory=list)
    fill: float | None = None
    pixels: dict[str, Counter[str]] = field(default_factory=dict)
    """For "before" and "after" the graph, how many pixels of `mask` each class has."""

    def lost_classes(self) -> list[str]:
        kept = {*self.pixels.get("after", ()), IGNORED, BACKGROUND}
        return [name for name in self.pixels.get("before", ()) if name not in kept]


def dataset_of(analysis: Analysis) -> Dataset | None:
    reads = (node for node in analysis.nodes.values() if node.op == "read")
    return next((resolve(node.args["data"]) for node in reads), None)


def spread(analysis: Analysis, count: int) -> list[int]:
    """`count` records from all over the data, which is often sorted by class or by place."""
    data = dataset_of(analysis)
    total = count if data is None else len(data)
    count = min(count, total)
    return [number * total // count for number in range(count)]


def survey(
    analysis: Analysis, selection: Selection, runner: Runner | None = None
) -> Iterator[Finding]:
    analysis.require([OUTPUT])
    nodes = analysis.model.upstream([OUTPUT])
    samples = [n.name for n in nodes if "sample" in analysis.ports[n.name]]
    last = analysis.nodes[OUTPUT].args.get("sample")
    # A transform that is limited to its targets would leave the cover behind.
    probed = tracked(analysis, cover=not any("targets" in node.args for node in nodes))
    probed, measures = _with_measures(probed)
    span = Span(last.node if last else samples[-1], samples[0], ()) if samples else None
    watch: dict[str, list[str]] = {node.name: ["args"] for node in nodes}
    for name in samples:
        watch[name].append(SUMMARY)
    for name in [*(node.name for node in nodes if _is_random(node)), *measures.values()]:
        watch[name] = ["args", "outputs"]

    ends = {"before": samples[0], "after": last.node} if last else {}
    ends = ends if all("mask" in analysis.ports[name] for name in ends.values()) else {}
    for name in ends.values():
        watch[name].append(CLASS_MAP)

    indices = list(selection.indices or ())
    for start in range(0, len(indices) or 1, BATCH_SIZE):
        part = replace(selection, indices=indices[start : start + BATCH_SIZE])
        report = probe(probed, part, watch, runner)
        drawn = dict(_drawn(analysis, report, [node.name for node in nodes]))
        for place, index in enumerate(report.indices):
            finding = Finding(index)
            _add_draws(finding, drawn, place)
            if span and (account := account_of(analysis, report, span, place)):
                finding.before, finding.after = account.first, account.last
                finding.lost, finding.gained, finding.clipped = (
                    [(each.node, each.name) for each in events]
                    for events in (account.lost, account.gained, account.clipped)
                )
            finding.pixels = {side: _pixels(analysis, report, x, place) for side, x in ends.items()}
            for key, name in measures.items():
                measured = np.asarray(report.nodes[name]["outputs"]["output"].values[place])
                if key == TRACKED_COVER:
                    finding.fill = 1 - float(measured)
                else:
                    sides = enumerate(measured.tolist())
                    finding.args |= {(OUTPUT, f"{key}.shape[{axis}]"): n for axis, n in sides}
            yield finding


def _with_measures(analysis: Analysis) -> tuple[Analysis, dict[str, str]]:
    """Adds outputs that are a few numbers in place of pixels: the mean of the cover, and the
    shape of each named output. Gives the node that measures each."""
    model, measures = analysis.model, {}
    for key, ref in analysis.nodes[OUTPUT].wires():
        op = "math.shape"
        if key == "sample":
            key, op, ref = TRACKED_COVER, "fn.reductions.mean", Ref(ref.node, TRACKED_COVER)  # noqa: PLW2901
        if ref.port in analysis.ports[ref.node]:
            name = measures[key] = free_name("measure", model.nodes)
            model = edits.add(model, Node(name, op, {"input": ref}))
            model = edits.set_arg(model, OUTPUT, f"lab_measure_{key}", Ref(name, "output"))
    return analyse(model), measures


def _pixels(analysis: Analysis, report: Report, node: str, place: int) -> Counter[str]:
    mask, sample = report.nodes[node][CLASS_MAP]["mask"], analysis.ports[node]["sample"]
    assert isinstance(sample, SampleType)
    found: Counter[str] = Counter()
    ids, counts = np.unique(np.asarray(mask.values[place]), return_counts=True)
    for number, count in zip(ids.tolist(), counts.tolist(), strict=True):
        found[mask_class(number, sample, report)] += count
    return found


def _is_random(node: Node) -> bool:
    return node.op == "draw" or node.op.startswith("fn.random.")


def _drawn(
    analysis: Analysis, report: Report, nodes: list[str]
) -> Iterator[tuple[tuple[str, str], list[Any]]]:
    for node in nodes:
        outputs = {name: column.values for name, column in report.nodes[node]["outputs"].items()}
        for name, values in (arguments_of(analysis, report, node) | outputs).items():
            yield (node, name), values


def _add_draws(finding: Finding, drawn: Mapping[tuple[str, str], list[Any]], place: int) -> None:
    for (node, name), values in drawn.items():
        value = values[place]
        if isinstance(value, IntEnum):
            finding.args[node, name], finding.steps[node, name] = value.value, value.name
        elif isinstance(value, np.ndarray) and value.size <= _MOST_ELEMENTS:
            for number, item in enumerate(value.ravel().tolist()):
                finding.args[node, f"{name}[{number}]" if value.size > 1 else name] = item


def pixel_shares(findings: Iterable[Finding], side: str) -> dict[str, float]:
    """The largest first."""
    counts: Counter[str] = Counter()
    for finding in findings:
        counts.update(finding.pixels.get(side, {}))
    return {name: count / counts.total() for name, count in counts.most_common()}
