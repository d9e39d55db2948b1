"""What each node shows of the batch, on the canvas and in a sample's journey."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from dali_lab.documents import edits
from dali_lab.preview.process.job import Column, Runner
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.report.accounts import Span
from dali_lab.preview.report.choices import taken
from dali_lab.preview.report.probe import Report, probe
from dali_lab.preview.report.scenes import partner_scenes, scenes_at
from dali_lab.preview.report.tracking import tracked
from dali_lab.preview.report.wording import describe, dtype_name
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.ui.inspector.batch_view import mixers_among, watch_for
from dali_lab.ui.inspector.losses import account_view
from dali_lab.ui.inspector.pictures import partner_views, scene_view
from dali_lab.ui.inspector.table import arguments_in

Card = dict[str, Any]

_SIDE = 320
_MOST_NODES = 8
_MOST_BYTES = 256 * 2**20
"""A run holds a whole batch for each watched node, so large images allow fewer nodes per run."""


def make_cards(
    analysis: Analysis, spans: Mapping[str, Span], selection: Selection, focus: int, runner: Runner
) -> Iterator[dict[str, Card]]:
    """A few nodes at a time. One that fails gets a card that says so, and the rest go on."""
    order = {name: place for place, name in enumerate(analysis.nodes)}
    waiting = sorted(spans, key=lambda card: order.get(spans[card].end, 0))
    analysis = tracked(analysis)
    # Nodes that do not feed the output run separately, or their inputs would leave their branches.
    feeding = {node.name for node in analysis.model.upstream([OUTPUT])}
    feeds = {card: span.end in feeding for card, span in spans.items()}
    count = 1
    while waiting := [card for card in waiting if spans[card].end in analysis.nodes]:
        part = {x: spans[x] for x in [x for x in waiting if feeds[x] == feeds[waiting[0]]][:count]}
        watch = watch_for(part.values(), analysis)
        for name in mixers_among(analysis, (x for span in part.values() for x in span.members)):
            watch[name].add("inputs")
        try:
            report = probe(analysis, selection, watch, runner, thumbnail=_SIDE, reuse=True)
        except LabError as error:
            if error.node not in analysis.nodes and len(part) > 1:
                count = 1
                continue
            culprit = str(error.node) if error.node in analysis.nodes else spans[waiting[0]].end
            failed = [card for card, span in spans.items() if span.end == culprit]
            yield {card: {"error": error.message} for card in (culprit, *failed)}
            analysis = _without(analysis, culprit)
            continue
        yield {card: _card(analysis, report, span, focus) for card, span in part.items()}
        waiting = [card for card in waiting if card not in part]
        outputs = [report.nodes[span.end]["outputs"].values() for span in part.values()]
        size = max(sum(column.nbytes for column in columns) for columns in outputs)
        count = max(1, min(_MOST_NODES, _MOST_BYTES // (size + 1)))


def _without(analysis: Analysis, name: str) -> Analysis:
    stopped = edits.downstream(analysis.model, [name])
    return replace(analysis, nodes={k: v for k, v in analysis.nodes.items() if k not in stopped})


def _card(analysis: Analysis, report: Report, span: Span, focus: int) -> Card:
    """The picture is of the sample `focus`, or else of the first that came by."""
    place = report.indices.index(focus) if focus in report.indices else 0
    main = next(iter(report.nodes[span.end]["outputs"].values()), Column([]))
    came = [number for number, value in enumerate(main.values) if value is not None]
    shown = place if place in came else next(iter(came), place)
    values = [value for value in main.values if value is not None]
    branches = taken(analysis, report, span.end)
    (scene,) = scenes_at(analysis, report, span.end, places=[shown])
    partners = [x for name in span.members for x in partner_scenes(analysis, report, name, place)]
    return {
        "scene": scene_view(scene, _SIDE),
        "caption": scene.caption,
        "account": account_view(analysis, report, span, place),
        "partners": partner_views(partners, _SIDE // 2),
        "onPath": place in came,
        "came": len(came),
        "of": len(report.indices),
        "shape": _shape_range([main.shape(number) for number in came]),
        "dtype": dtype_name(values[0]) if values else "",
        "taken": branches and Counter(filter(None, branches)),
        "drawn": {
            name: describe(own[place])
            for name, own, is_drawn in arguments_in(analysis, report, span)
            if is_drawn and own[place] is not None
        },
    }


def _shape_range(shapes: list[tuple[int, ...]]) -> str:
    sides = [(min(side), max(side)) for side in zip(*shapes, strict=False)]
    ranges = [str(low) if low == high else f"{low}\N{EN DASH}{high}" for low, high in sides]
    return "\N{MULTIPLICATION SIGN}".join(ranges) or ("scalar" if shapes else "")
