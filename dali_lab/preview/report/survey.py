"""Runs a graph over many samples, and keeps only the numbers that describe each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from dali_lab.documents import edits
from dali_lab.preview.process.job import Runner
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.report.probe import Report, probe
from dali_lab.preview.report.scenes import pixel_boxes
from dali_lab.preview.report.tracking import identities, loss_reason, tracked
from dali_lab.runtime.catalog.analysis import Analysis, analyse
from dali_lab.runtime.catalog.types import TRACKED_COVER, SampleType
from dali_lab.runtime.compiler.lowering import CLASS_MAP, SUMMARY
from dali_lab.runtime.data.dataset import Dataset
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.graph.model import OUTPUT, Node, free_name
from dali_lab.runtime.graph.values import Ref

DEFAULT_COUNT = 500
BATCH_SIZE = 50
"""Small enough for a prompt Cancel, and for large photos to fit."""
_MOST_ELEMENTS = 4
"""A longer vector is a matrix or a table, whose elements say little one by one."""
_EDGE = 0.01


@dataclass(frozen=True)
class Objects:
    """One sample at one node."""

    size: tuple[int, int]
    boxes: np.ndarray
    names: list[str]
    ids: list[int] | None

    def on_edge(self) -> set[int]:
        margins = np.hstack([self.boxes[:, :2], self.size[::-1] - self.boxes[:, 2:]])
        return {i for i, row in zip(self.ids or (), margins, strict=False) if row.min() < _EDGE}


@dataclass
class Finding:
    """What happened to one sample. Events are (node, class name)."""

    index: int
    args: dict[tuple[str, str], float] = field(default_factory=dict)
    before: Objects | None = None
    after: Objects | None = None
    lost: list[tuple[str, str]] = field(default_factory=list)
    gained: list[tuple[str, str]] = field(default_factory=list)
    clipped: list[tuple[str, str]] = field(default_factory=list)
    fill: float | None = None
    pixels: dict[str, Counter[str]] = field(default_factory=dict)
    """For "before" and "after" the graph, how many pixels of `mask` each class has."""

    def lost_classes(self) -> list[str]:
        return [name for name in self.pixels.get("before", ()) if name not in self.pixels["after"]]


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
    reasons = {name: loss_reason(analysis, name) for name in samples}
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
        for place, index in enumerate(report.indices):
            seen = {name: _objects(analysis, report, name, place) for name in samples}
            finding = Finding(index, dict(_drawn(report, [n.name for n in nodes], place)))
            if last:
                finding.before, finding.after = seen[samples[0]], seen[last.node]
            finding.pixels = {side: _pixels(analysis, report, x, place) for side, x in ends.items()}
            for name in filter(reasons.get, samples):
                _compare(finding, name, seen[analysis.nodes[name].args["sample"].node], seen[name])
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
    mask, sample = (
        report.nodes[node][CLASS_MAP]["mask"].values[place],
        analysis.ports[node]["sample"],
    )
    found: Counter[str] = Counter()
    ids, counts = np.unique(np.asarray(mask), return_counts=True)
    for number, count in zip(ids.tolist(), counts.tolist(), strict=True):
        name = report.classes.get(
            number - report.mask_offset, str(number) if number else "background"
        )
        found["ignored" if number == getattr(sample, "ignore_index", None) else name] += count
    return found


def _is_random(node: Node) -> bool:
    return node.op == "draw" or node.op.startswith("fn.random.")


def _drawn(report: Report, nodes: list[str], place: int) -> Iterator[tuple[tuple[str, str], float]]:
    for node in nodes:
        for name, column in (report.nodes[node]["args"] | report.nodes[node]["outputs"]).items():
            value = column.values[place]
            if isinstance(value, np.ndarray) and value.size <= _MOST_ELEMENTS:
                for number, item in enumerate(value.ravel().tolist()):
                    yield (node, f"{name}[{number}]" if value.size > 1 else name), item


def _objects(analysis: Analysis, report: Report, node: str, place: int) -> Objects | None:
    values: Mapping[str, np.ndarray] = {
        name: value
        for name, column in report.nodes[node][SUMMARY].items()
        if (value := column.values[place]) is not None
    }
    sample = analysis.ports[node]["sample"]
    if "extent" not in values or not isinstance(sample, SampleType):
        return None
    if sample.finalized_by == "BoxEncoder":  # its rows are anchors: the objects are those before it
        source = next(ref for _, ref in analysis.nodes[node].wires() if ref.port == "sample")
        return _objects(analysis, report, source.node, place)
    width, height = np.rint(values["extent"]).astype(int).tolist()
    if "boxes" in values:
        boxes = pixel_boxes(values["boxes"], sample, (height, width))
    else:
        points = values.get("quads", np.zeros((0, 4, 2)))
        boxes = np.hstack([points.min(axis=1), points.max(axis=1)])
    boxes = boxes[: values.get("count")]
    labels = values["labels"].tolist() if "labels" in values else []
    names = [report.classes.get(label, str(label)) for label in labels] or ["object"] * len(boxes)
    return Objects((height, width), boxes, names, identities(values, len(boxes)))


def _compare(finding: Finding, node: str, before: Objects | None, after: Objects | None) -> None:
    if before and after and before.ids is not None and after.ids is not None:
        names, kept = dict(zip(before.ids, before.names, strict=False)), set(after.ids)
        finding.lost += [(node, name) for each, name in names.items() if each not in kept]
        now = dict(zip(after.ids, after.names, strict=False))
        finding.gained += [(node, name) for each, name in now.items() if each not in names]
        finding.clipped += [(node, now[each]) for each in after.on_edge() - before.on_edge()]


def pixel_shares(findings: Iterable[Finding], side: str) -> dict[str, float]:
    """The largest first."""
    counts: Counter[str] = Counter()
    for finding in findings:
        counts.update(finding.pixels.get(side, {}))
    return {name: count / counts.total() for name, count in counts.most_common()}
