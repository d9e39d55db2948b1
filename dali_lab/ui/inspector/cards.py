"""What each node shows of the batch, on the canvas and in a sample's journey."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dali_lab.documents import edits
from dali_lab.preview.process.job import Column, Runner
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.report.probe import Report, probe
from dali_lab.preview.report.scenes import partner_scenes, scenes_at
from dali_lab.preview.report.wording import describe
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.compiler.lowering import SECTIONS
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.runtime.transforms._mixing import MIXING
from dali_lab.ui.inspector.batch_view import taken
from dali_lab.ui.inspector.pictures import partner_views, scene_view

Card = dict[str, Any]

_SIDE = 320
_MOST_NODES = 8
_MOST_BYTES = 256 * 2**20
"""A run holds a whole batch for each watched node, so large images allow fewer nodes per run."""


def make_cards(
    analysis: Analysis, names: Iterable[str], selection: Selection, focus: int, runner: Runner
) -> Iterator[dict[str, Card]]:
    """A few nodes at a time. One that fails gets a card that says so, and the rest go on."""
    wanted = set(names)
    waiting = [name for name in analysis.nodes if name in wanted]
    # Nodes that do not feed the output run separately, or their inputs would leave their branches.
    feeding = {node.name for node in analysis.model.upstream([OUTPUT])}
    count = 1
    while waiting := [name for name in waiting if name in analysis.nodes]:
        part = [name for name in waiting if (name in feeding) == (waiting[0] in feeding)][:count]
        try:
            watch = {n: SECTIONS if _mixes(analysis, n) else ("args", "outputs") for n in part}
            report = probe(analysis, selection, watch, runner, thumbnail=_SIDE, reuse=True)
        except LabError as error:
            if error.node not in analysis.nodes and len(part) > 1:
                count = 1
                continue
            culprit = error.node if error.node in analysis.nodes else part[0]
            yield {str(culprit): {"error": error.message}}
            analysis = _without(analysis, str(culprit))
            continue
        yield {name: _card(analysis, report, name, focus) for name in part}
        waiting = [name for name in waiting if name not in part]
        size = max(sum(c.nbytes for c in report.nodes[name]["outputs"].values()) for name in part)
        count = max(1, min(_MOST_NODES, _MOST_BYTES // (size + 1)))


def _mixes(analysis: Analysis, name: str) -> bool:
    return spec_of(analysis.nodes[name].op).group == MIXING


def _without(analysis: Analysis, name: str) -> Analysis:
    stopped = edits.downstream(analysis.model, [name])
    return replace(analysis, nodes={k: v for k, v in analysis.nodes.items() if k not in stopped})


def _card(analysis: Analysis, report: Report, name: str, focus: int) -> Card:
    """The picture is of the sample `focus`, or else of the first that came by."""
    place = report.indices.index(focus) if focus in report.indices else 0
    sections = report.nodes[name]
    main = next(iter(sections["outputs"].values()), Column([]))
    came = [number for number, value in enumerate(main.values) if value is not None]
    shown = place if place in came else next(iter(came), place)
    values = [value for value in main.values if value is not None]
    branches = taken(analysis, report, name)
    drawn = {
        key: describe(value)
        for key, column in sections["args"].items()
        if isinstance(value := column.values[place], np.ndarray)
    }
    return {
        "scene": scene_view(scenes_at(analysis, report, name, places=[shown])[0], _SIDE),
        "partners": partner_views(partner_scenes(analysis, report, name, place), _SIDE // 2),
        "onPath": place in came,
        "came": len(came),
        "of": len(report.indices),
        "shape": _shape_range([main.shape(number) for number in came]),
        "dtype": values[0].dtype.name if values else "",
        "taken": branches and Counter(filter(None, branches)),
        "drawn": drawn | ({"branch": branches[place]} if branches else {}),
    }


def _shape_range(shapes: list[tuple[int, ...]]) -> str:
    sides = [(min(side), max(side)) for side in zip(*shapes, strict=False)]
    ranges = [str(low) if low == high else f"{low}\N{EN DASH}{high}" for low, high in sides]
    return "\N{MULTIPLICATION SIGN}".join(ranges) or ("scalar" if shapes else "")
