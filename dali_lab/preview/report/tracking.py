"""Follows each object through a graph, by giving samples further fields that only previews see.

The fields move by the rules that their names give them, so no transform has to know of them.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from dali_lab.preview.report.wording import describe
from dali_lab.runtime.catalog import stages
from dali_lab.runtime.catalog.analysis import Analysis, analyse
from dali_lab.runtime.catalog.operators.transform_op import TransformOp, flattened
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.catalog.types import TRACKED_COVER, TRACKED_ROWS, SampleType
from dali_lab.runtime.data.schema import PER_OBJECT
from dali_lab.runtime.graph.model import Model, Node, free_name, redirect
from dali_lab.runtime.graph.values import Array, Ref, Value

_DIGITS = np.arange(16, dtype=np.int32)
"""DALI has no arange. Four base-16 digits cover 65,536 objects; a big constant compiles slowly."""

_REASONS = {
    stages.Mosaic: ("left the frame", "left the frame"),
    stages.Blend: ("was dropped", "was dropped"),
    stages.PasteWindow: ("was covered by the partner", "lay outside the window"),
    stages.PasteObjects: ("was covered by the partner", "was not pasted"),
    stages.Cover: ("was hidden by a hole", ""),
}
"""Why a stage loses an object of the sample, and why one of a partner."""

_Make = Callable[..., Ref]


def tracked(analysis: Analysis, *, cover: bool = False) -> Analysis:
    """The graph with `TRACKED_ROWS`, and with `TRACKED_COVER` if asked, if it can carry them."""
    model = analysis.model
    added: dict[str, Node] = {}

    def make(op: str, **args: Value) -> Ref:
        name = free_name("tracking", {*model.nodes, *added})
        added[name] = Node(name, op, args)
        return Ref(name, "output")

    packs: dict[str, str] = {}
    for node in analysis.nodes.values():
        if node.op not in {"read", "sample"}:
            continue
        sample = analysis.ports[node.name]["sample"]
        assert isinstance(sample, SampleType)
        read = node.op == "read"
        own = {n: Ref(node.name, n) for n in sample.fields} if read else node.args
        fields = {}
        lead = next((name for name in sample.named(*PER_OBJECT) if name in own), None)
        if lead and read:  # whose rows the plan numbers, without DALI's operators
            wanted = tuple(name for name in (*sample.fields, TRACKED_ROWS) if name != "index")
            added[node.name] = replace(node, args={**node.args, "fields": wanted})
        elif lead:
            fields[TRACKED_ROWS] = _row_numbers(make, own[lead])
        if cover and "image" in own and "sample" not in own:
            at = "0, " * bool(sample.frames) + ":, :, 0"
            plane = make("math.index", input_0=own["image"], at=at)
            plane = make("fn.reshape", **{_first_input("fn.reshape"): plane}, layout="")
            # Arithmetic stays on the image's device, which `fn.ones_like` does not.
            fields[TRACKED_COVER] = make(
                "math.mul", left=make("math.eq", left=plane, right=plane), right=1.0
            )
        if fields and read:
            packs[node.name] = make("sample", sample=Ref(node.name, "sample"), **fields).node
        elif fields:
            added[node.name] = replace(node, args={**node.args, **fields})

    def repacked(ref: Ref) -> Ref:
        return Ref(packs.get(ref.node, ref.node), ref.port) if ref.port == "sample" else ref

    whole = Model({**model.nodes, **added}.values())
    result = analyse(redirect(whole, repacked, whole.nodes.keys() - packs.values()))
    return result if result.nodes.keys() >= analysis.nodes.keys() else analysis


def _first_input(op: str) -> str:
    return spec_of(op).params[0].name


def _row_numbers(make: _Make, rows: Value) -> Ref:
    def shaped(tensor: Ref, *shape: int) -> Ref:
        return make("fn.reshape", **{_first_input("fn.reshape"): tensor}, shape=shape)

    low = make("math.add", left=Array.of(_DIGITS[:, None] * 16), right=Array.of(_DIGITS))
    high = make("math.mul", left=shaped(low, -1, 1, 1), right=256)
    numbers = shaped(make("math.add", left=high, right=low), -1)
    count = make("math.index", input_0=make("math.shape", input=rows), at="0")
    return make("math.index", input_0=numbers, input_1=count, at=":input_1")


def identities(values: Mapping[str, np.ndarray], count: int) -> list[int] | None:
    """Returns each object's original row index, or None if rows no longer match objects."""
    if TRACKED_ROWS not in values:
        return list(range(count))
    rows = values[TRACKED_ROWS][: values.get("count")]
    return rows.tolist() if len(rows) == count else None


def loss_reason(analysis: Analysis, name: str, *, of_partner: bool = False) -> str | None:
    """Why an object is gone after this node. None for a transform that changes only pixels."""
    node = analysis.nodes[name]
    spec = spec_of(node.op)
    if not isinstance(spec, TransformOp):
        return "was removed"
    plan = list(flattened(spec.plan(spec.use(node.args, analysis.type_of))))
    kinds = {type(stage) for stage in plan}
    if reasons := next((_REASONS[kind] for kind in _REASONS if kind in kinds), None):
        return reasons[of_partner]
    if any(isinstance(stage, stages.Warp) for stage in plan):
        return "left the frame" + (", or lay too far outside it" if stages.Keep in kinds else "")
    if all(isinstance(stage, stages.PixelOp | stages.Let) for stage in plan):
        return None
    limits = [f"{key}={describe(value)}" for key, value in node.args.items() if key != "sample"]
    return f"failed {', '.join(limits)}" if limits else "was dropped"
