"""Accounts for a sample's objects: those that enter and those that it gains are those that leave
and those that it loses."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dali_lab.preview.report.choices import taken
from dali_lab.preview.report.probe import Report
from dali_lab.preview.report.scenes import pixel_boxes
from dali_lab.preview.report.tracking import identities, loss_reason
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.operators.control_ops import ChoiceOp
from dali_lab.runtime.catalog.operators.transform_op import TransformOp
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.catalog.types import TRACKED_ROWS, SampleType
from dali_lab.runtime.compiler.lower.context import SUMMARY
from dali_lab.runtime.graph.model import OUTPUT, Model, Node
from dali_lab.runtime.transforms._mixing import MIXING

_EDGE = 0.01


@dataclass(frozen=True)
class Span:
    """The part of a graph that one card stands for."""

    end: str
    start: str | None
    """The node whose sample the end's is compared with."""
    members: tuple[str, ...]
    """The end, after the other nodes of its closed group."""

    def nodes(self, model: Model) -> list[str]:
        """The nodes after the start, up to the end."""
        earlier = {node.name for node in model.upstream([self.start])} if self.start else set()
        return [node.name for node in model.upstream([self.end]) if node.name not in earlier]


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


class Event(NamedTuple):
    node: str
    name: str
    """The object's class."""
    id: int | None = None
    """Its tracked row at the start or in a partner, if it could be followed from there."""
    is_partners: bool = False
    """Whether it came with a partner of this very node."""


@dataclass
class Account:
    first: Objects
    last: Objects
    gained: list[Event] = field(default_factory=list)
    """All that partners bring, and the copies that a node makes."""
    lost: list[Event] = field(default_factory=list)
    clipped: list[Event] = field(default_factory=list)


def span_of(analysis: Analysis, end: str, group: Collection[str] = ()) -> Span:
    """The output is compared with the data. Any other card is compared with the last node before
    it that every sample passes, which for a choice is where its branches part."""
    passed: dict[str, list[str]] = {}
    for node in analysis.model.upstream([end]):
        paths = [[*passed[x.node], x.node] for _, x in node.wires() if x.port == "sample"]
        first, *others = paths or [[]]
        passed[node.name] = [x for x in first if all(x in p for p in others)] if others else first
    members = (*(name for name in passed if name in group and name != end), end)
    starts = passed[end][:1] + [name for name in passed[end] if name not in members]
    if starts and end == OUTPUT:
        starts = [name for name in passed if "sample" in analysis.ports.get(name, ())][:1]
    return Span(end, starts[-1] if starts else None, members)


def watch_for_account(
    analysis: Analysis, span: Span, *, totals_only: bool = False
) -> Iterator[tuple[str, str]]:
    """The nodes and sections that `account_of` reads. Fitting the boxes at each node takes time.
    With `totals_only` that is left out, and a loss counts for the next node that is watched."""
    yield span.start or span.end, SUMMARY
    names = span.nodes(analysis.model) if span.start else []
    samples = {name: x for name in names if (x := analysis.ports[name].get("sample"))}
    if totals_only and not any(getattr(each, "finalized_by", None) for each in samples.values()):
        source = analysis.nodes[span.end].args.get("sample")
        yield source.node if source and span.end == OUTPUT else span.end, SUMMARY
        samples = {name: x for name, x in samples.items() if _may_gain(analysis.nodes[name])}
    for name in names:
        if isinstance(spec_of(analysis.nodes[name].op), ChoiceOp):
            yield name, "args"
        elif name in samples and loss_reason(analysis, name):
            yield name, SUMMARY


def _may_gain(node: Node) -> bool:
    spec = spec_of(node.op)
    return not isinstance(spec, TransformOp) or spec.group == MIXING or "border" in node.args


def account_of(analysis: Analysis, report: Report, span: Span, place: int) -> Account | None:
    """Along the path that the sample at this place took. None if it has no image there."""
    path = _path(analysis, report, span, place)
    seen = [(name, x) for name in path if (x := _objects(analysis, report, name, place))]
    if not seen:
        return None
    account, is_followed = Account(seen[0][1], seen[-1][1]), True
    for (_, before), (node, after) in pairwise(seen):
        if before.ids is None or after.ids is None or _renumbers(analysis, node, before, after):
            _add_by_class(account, node, before, after)
            is_followed = False
            continue
        own, now = (Counter(zip(x.ids or (), x.names, strict=True)) for x in (before, after))
        brought = _partners_objects(report, node, place)
        entered, left = (Counter(row for row, _ in x.elements()) for x in (own + brought, now))
        names, foreign = dict([*now, *own, *brought]), dict(list(brought))
        for row in [*(row for row, _ in brought.elements()), *(left - entered).elements()]:
            account.gained.append(Event(node, names[row]))
        for row in (entered - left).elements():
            known = row if is_followed else None
            account.lost.append(Event(node, names[row], known, row in foreign))
        account.clipped += [Event(node, names[row]) for row in after.on_edge() - before.on_edge()]
    return account


def _path(analysis: Analysis, report: Report, span: Span, place: int) -> list[str]:
    """Empty for a sample that does not reach the end."""
    if any(x.values[place] is None for x in report.nodes[span.end]["outputs"].values()):
        return []
    path = [span.end]
    while span.start and path[-1] != span.start:
        node = analysis.nodes[path[-1]]
        sources = {key: ref.node for key, ref in node.wires() if ref.port == "sample"}
        if not sources:
            break
        options = taken(analysis, report, node.name)
        if (key := options[place] if options else next(iter(sources))) is None:
            return []
        path.append(sources[key])
    return path[::-1]


def _summary(report: Report, node: str, place: int) -> dict[str, np.ndarray]:
    columns = report.nodes.get(node, {}).get(SUMMARY, {})
    return {name: value for name, x in columns.items() if (value := x.values[place]) is not None}


def _objects(analysis: Analysis, report: Report, node: str, place: int) -> Objects | None:
    values, sample = _summary(report, node, place), analysis.ports[node].get("sample")
    if "extent" not in values or not isinstance(sample, SampleType):
        return None
    if sample.finalized_by == "BoxEncoder":  # its rows are anchors: the objects are those before it
        return None
    width, height = np.rint(values["extent"]).astype(int).tolist()
    if "boxes" in values:
        boxes = pixel_boxes(values["boxes"], sample, (height, width))
    else:
        points = values.get("quads", np.zeros((0, 4, 2)))
        boxes = np.hstack([points.min(axis=1), points.max(axis=1)])
    rows = next((values[x] for x in ("boxes", "quads", TRACKED_ROWS) if x in values), boxes)
    count = len(rows[: values.get("count")])
    names = _names(values.get("labels"), count, report.classes)
    return Objects((height, width), boxes[:count], names, identities(values, count))


def _names(labels: np.ndarray | None, count: int, classes: Mapping[int, str]) -> list[str]:
    if labels is None or labels.ndim != 1 or len(labels) < count:
        return ["object"] * count
    return [classes.get(label, str(label)) for label in labels[:count].tolist()]


def _partners_objects(report: Report, node: str, place: int) -> Counter[tuple[int, str]]:
    """By tracked row and class, as they reach a mixing node."""
    values, found = _summary(report, node, place), Counter[tuple[int, str]]()
    for key, rows in values.items():
        partner, _, name = key.partition(".")
        if name == TRACKED_ROWS:
            names = _names(values.get(f"{partner}.labels"), len(rows), report.classes)
            found.update(zip(rows.tolist(), names, strict=True))
    return found


def _renumbers(analysis: Analysis, node: str, before: Objects, after: Objects) -> bool:
    """Objects that come from wires are numbered anew."""
    return analysis.nodes[node].op == "sample" and before.ids != after.ids


def _add_by_class(account: Account, node: str, before: Objects, after: Objects) -> None:
    """For a node whose objects cannot be followed. If it keeps their number, it only renames."""
    if len(before.names) != len(after.names):
        old, new = Counter(before.names), Counter(after.names)
        account.lost += [Event(node, name) for name in (old - new).elements()]
        account.gained += [Event(node, name) for name in (new - old).elements()]
