"""The batch at one node: its pictures before and after, and its table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dali_lab.catalog.analysis import Analysis
from dali_lab.catalog.control_ops import ChoiceOp
from dali_lab.catalog.registry import spec_of
from dali_lab.catalog.types import TRACKED_ROWS
from dali_lab.compiler.lowering import SECTIONS
from dali_lab.errors import LabError
from dali_lab.graph.model import OUTPUT
from dali_lab.preview.job import Column, Runner
from dali_lab.preview.jobs import Selection
from dali_lab.preview.probe import Report, probe
from dali_lab.preview.scenes import Scene, partner_scenes, scenes_at
from dali_lab.preview.survey import dataset_of
from dali_lab.preview.tracking import loss_reason, tracked
from dali_lab.preview.wording import describe
from dali_lab.ui.pictures import objects_of, partner_views, scene_view


@dataclass(frozen=True)
class Inspected:
    analysis: Analysis
    report: Report
    node: str
    after: list[Scene]
    before: list[Scene] | None

    def view(self, side: int, compare: bool) -> dict[str, Any]:
        """With pictures no larger than `side`; to `compare`, also those from before the node."""
        data = dataset_of(self.analysis)
        reason = loss_reason(self.analysis, self.node)
        if self.node == OUTPUT or isinstance(spec_of(self.analysis.nodes[self.node].op), ChoiceOp):
            reason = "was lost at an earlier node"
        return {
            "node": self.node,
            "compared": compare,
            "skeleton": data._skeleton if data else [],
            "samples": [
                self._sample(place, reason, side, compare) for place in range(len(self.after))
            ],
            "columns": list(_columns(self.analysis, self.report, self.node)),
        }

    def _sample(self, place: int, reason: str | None, side: int, compare: bool) -> dict[str, Any]:
        after, before = self.after[place], self.before[place] if self.before else None
        view = scene_view(after, side)
        kept = {each["id"] for each in objects_of(after)}
        lost = []
        if before and reason and after.picture is not None and None not in kept:
            lost = [each for each in objects_of(before) if each["id"] not in {*kept, None}]
        partners = partner_scenes(self.analysis, self.report, self.node, place) if compare else []
        return {
            "index": after.index,
            "file": after.file,
            "caption": after.caption,
            "partners": partner_views(partners, side),
            "after": view,
            "before": scene_view(before, side) if compare and before and view else None,
            "lost": [{"id": each["id"], "name": each["name"], "reason": reason} for each in lost],
        }

    def scene(self, index: int) -> Scene:
        for scene in self.after:
            if scene.index == index and scene.picture is not None:
                return scene
        raise LabError(f"Sample {index} has no picture at {self.node}.")

    def pixel(self, index: int, x: int, y: int) -> list[str]:
        """The tensor's own values, which for a normalised image are not those of its picture."""
        scene = self.scene(index)
        tensor = scene.values[scene.pictured]
        if self.report.nodes[self.node]["outputs"][scene.pictured].layout == "CHW":
            tensor = tensor.transpose(1, 2, 0)
        return [describe(value) for value in tensor[y : y + 1, x : x + 1].ravel()]


def inspect_node(analysis: Analysis, node: str, selection: Selection, runner: Runner) -> Inspected:
    analysis.require([node])
    origin, probed = _origin(analysis, node), tracked(analysis)
    watch = {node: SECTIONS, **({origin: ("outputs",)} if origin else {})}
    if node == OUTPUT:
        watch[node] = ("outputs",)
    report = probe(probed, selection, watch, runner, reuse=True)
    before = None
    if origin:
        before = scenes_at(probed, report, origin)
    elif report.nodes[node]["inputs"]:
        before = scenes_at(probed, report, node, "inputs")
    return Inspected(analysis, report, node, scenes_at(probed, report, node), before)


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
            yield _column(name, column.values, "output")
    for name, column in _own(sections["inputs"]).items():
        if "." not in name:
            yield _column(name, column.values, "input")


def _own(columns: Mapping[str, Column]) -> dict[str, Column]:
    return {name: column for name, column in columns.items() if name not in {TRACKED_ROWS, "index"}}


def _shape(value: np.ndarray | None) -> str | None:
    return None if value is None else "x".join(map(str, value.shape)) or "scalar"


def _column(name: str, values: list[Any], role: str) -> dict[str, Any]:
    drawn = role == "argument" and any(isinstance(value, np.ndarray) for value in values)
    return {"name": name, "role": role, "drawn": drawn, "cells": list(map(describe, values))}
