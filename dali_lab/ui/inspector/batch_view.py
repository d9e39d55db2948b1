"""The batch at one node: its pictures before and after, and its table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dali_lab.preview.process.job import Column, Runner
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.report.probe import Report, probe
from dali_lab.preview.report.scenes import Colours, Scene, colours_for, partner_scenes, scenes_at
from dali_lab.preview.report.survey import dataset_of
from dali_lab.preview.report.tracking import loss_reason, tracked
from dali_lab.preview.report.wording import describe, is_listed
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.operators.control_ops import ChoiceOp
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.catalog.types import TRACKED_ROWS
from dali_lab.runtime.compiler.lowering import SECTIONS, SUMMARY
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.runtime.graph.values import Ref
from dali_lab.ui.inspector.losses import losses, object_ids, watch_for_losses
from dali_lab.ui.inspector.pictures import legend_of, objects_of, partner_views, scene_view

_ENCODING_THREADS = 4


@dataclass(frozen=True)
class Inspected:
    analysis: Analysis
    report: Report
    node: str
    after: list[Scene]
    before: list[Scene] | None
    start: str | None
    """The node whose sample this one's is compared with."""

    @cached_property
    def colours(self) -> Colours:
        return colours_for([*self.after, *(self.before or ())])

    def view(self, side: int, compare: bool) -> dict[str, Any]:
        """With pictures no larger than `side`; to `compare`, also those from before the node."""
        data, before = dataset_of(self.analysis), (self.before or []) if compare else []
        sample = partial(self._sample, side=side, compare=compare)
        with ThreadPoolExecutor(_ENCODING_THREADS) as threads:  # Pillow releases the GIL
            samples = list(threads.map(sample, range(len(self.after))))
        return {
            "compared": compare,
            "skeleton": data._table.skeleton if data else [],
            "samples": samples,
            "legend": legend_of([*self.after, *before], self.colours),
            "columns": list(_columns(self.analysis, self.report, self.node)),
        }

    def _sample(self, place: int, side: int, compare: bool) -> dict[str, Any]:
        after, before = self.after[place], self.before[place] if self.before else None
        view, colours = scene_view(after, side, self.colours), self.colours
        partners = partner_scenes(self.analysis, self.report, self.node, place) if compare else []
        return {
            "index": after.index,
            "file": after.file,
            "caption": after.caption,
            "partners": partner_views(partners, side, colours),
            "after": view,
            "before": scene_view(before, side, colours) if compare and before and view else None,
            "lost": self._lost(place, view["objects"]) if view and "objects" in view else [],
        }

    def _lost(self, place: int, objects: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Without the pictures from before, the lost objects are counted and not named."""
        kept, own = {each["id"] for each in objects}, loss_reason(self.analysis, self.node)
        if None in kept or not self.start or self.analysis.nodes[self.node].op == "sample":
            return []
        if self.before:
            names = {x["id"]: x["name"] for x in objects_of(self.before[place], self.colours)}
        else:
            names = dict.fromkeys(object_ids(self.report, self.start, place) or (), "")
        reasons = losses(self.analysis, self.report, place)
        usual = f"{own} at {self.node}" if own else "was lost earlier"
        return [
            {"id": row, "name": name, "reason": reasons.get(row, usual)}
            for row, name in names.items()
            if row is not None and row not in kept
        ]

    def scene(self, index: int, before: bool) -> Scene:
        for scene in (self.before or ()) if before else self.after:
            if scene.index == index and scene.picture is not None:
                return scene
        raise LabError(f"Sample {index} has no picture at {self.node}.")

    def pixel(self, index: int, before: bool, x: int, y: int) -> list[str]:
        """The tensor's own values, which for a normalised image are not those of its picture."""
        scene = self.scene(index, before)
        tensor = scene.values[scene.pictured]
        tensor = tensor.transpose(1, 2, 0) if scene.layout == "CHW" else tensor
        return [describe(value) for value in tensor[y : y + 1, x : x + 1].ravel()]


def inspect_node(
    analysis: Analysis, node: str, selection: Selection, runner: Runner, compare: bool = True
) -> Inspected:
    """Only to `compare` does it compute the node's input pixels, which can cost as much as its
    output, and find which earlier node lost each object."""
    analysis.require([node])
    origin, probed = _origin(analysis, node), tracked(analysis)
    source = probed.nodes[node].args.get("sample")
    start = origin or (source.node if isinstance(source, Ref) else None)
    watch: dict[str, list[str]] = defaultdict(list)
    watch[node] = ["outputs"] if node == OUTPUT else [*SECTIONS] if compare else ["args", "outputs"]
    if compare and origin:
        for name in watch_for_losses(probed, node):
            watch[name].append(SUMMARY)
        watch[origin].append("outputs")
    elif start:
        watch[start].append(SUMMARY)
    report = probe(probed, selection, watch, runner, reuse=True)
    before = None
    if compare and origin:
        before = scenes_at(probed, report, origin)
    elif report.nodes[node]["inputs"]:
        before = scenes_at(probed, report, node, "inputs")
    return Inspected(probed, report, node, scenes_at(probed, report, node), before, start)


def _origin(analysis: Analysis, name: str) -> str | None:
    """What to compare with, where that is not the node's input: for the output the first sample,
    and for a choice the last one that all its options share."""
    node, model = analysis.nodes[name], analysis.model
    if name != OUTPUT and not isinstance(spec_of(node.op), ChoiceOp):
        return None
    paths = [
        [each.name for each in model.upstream([ref.node]) if "sample" in analysis.ports[each.name]]
        for _, ref in node.wires()
        if ref.port == "sample"
    ]
    shared = [each for each in paths[0] if all(each in path for path in paths)] if paths else []
    return shared[0 if name == OUTPUT else -1] if shared else None


def taken(analysis: Analysis, report: Report, name: str) -> list[str | None] | None:
    """For a choice, the input that each sample took."""
    node = analysis.nodes[name]
    spec = spec_of(node.op)
    if not isinstance(spec, ChoiceOp):
        return None
    options = dict(enumerate(spec.options(node.args)))
    chosen = report.nodes[name]["args"][spec.chooser].values
    return [None if number is None else options.get(int(number)) for number in chosen]


def _columns(analysis: Analysis, report: Report, node: str) -> Iterator[dict[str, Any]]:
    sections = report.nodes[node]
    outputs = _own(sections["outputs"])
    for name, column in list(outputs.items())[:1]:
        yield _column("shape", [_shape(value) for value in column.values], name)
        yield _column("dtype", [None if v is None else v.dtype.name for v in column.values], name)
        yield _column("layout", [None if v is None else column.layout for v in column.values], name)
    if (branches := taken(analysis, report, node)) is not None:
        yield _column("branch", branches, "argument")
    for name, column in sections["args"].items():
        yield _column(name, column.values, "argument")
    for name, column in outputs.items():
        if name != next(iter(outputs)) or all(v is None or v.ndim < 2 for v in column.values):
            yield _column(name, _comparable(name, column.values, report), "output")
    for name, column in _own(sections["inputs"]).items():
        if "." not in name:
            yield _column(name, _comparable(name, column.values, report), "input")


def _comparable(name: str, values: list[Any], report: Report) -> list[Any]:
    """Labels as their classes. Other values are all listed, or all given by their shapes."""
    arrays = [each for each in values if each is not None]
    if name == "labels" and all(x.dtype.kind in "iu" and x.ndim < 2 for x in arrays):
        return [None if x is None else _counted(x.ravel().tolist(), report.classes) for x in values]
    if all(map(is_listed, arrays)):
        return values
    return [None if x is None else f"{_shape(x)} {x.dtype}" for x in values]


def _counted(labels: list[int], classes: Mapping[int, str]) -> str:
    counts = Counter(classes.get(label, str(label)) for label in labels).most_common()
    return ", ".join(f"{count} {name}" if count > 1 else name for name, count in counts) or "none"


def _own(columns: Mapping[str, Column]) -> dict[str, Column]:
    return {name: column for name, column in columns.items() if name not in {TRACKED_ROWS, "index"}}


def _shape(value: np.ndarray | None) -> str | None:
    return None if value is None else "x".join(map(str, value.shape)) or "scalar"


def _column(name: str, values: list[Any], role: str) -> dict[str, Any]:
    drawn = role == "argument" and any(isinstance(value, np.ndarray) for value in values)
    return {"name": name, "role": role, "drawn": drawn, "cells": list(map(describe, values))}
