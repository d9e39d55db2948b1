"""Describes the catalog to the browser, afresh each time, so that new operators show up."""

import re
from typing import Any

from dali_lab.runtime.catalog.operators.control_ops import ChoiceOp
from dali_lab.runtime.catalog.operators.dali_op import DaliOp
from dali_lab.runtime.catalog.operators.keep_op import KeepOp
from dali_lab.runtime.catalog.operators.tensor_ops import GROUP as ARITHMETIC
from dali_lab.runtime.catalog.operators.transform_op import TransformOp
from dali_lab.runtime.catalog.params import Param
from dali_lab.runtime.catalog.registry import spec_of, specs
from dali_lab.runtime.catalog.spec import NodeSpec
from dali_lab.runtime.graph.encoding import encode
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.ui.canvas.ports import accepts, gives_sample
from dali_lab.ui.canvas.wording import MAIN_ARGUMENTS, aliases_of

FAMILIES = ("transform", "control", "data", "tensor")


def family_of(spec: NodeSpec) -> str:
    if isinstance(spec, TransformOp):
        return "transform"
    if isinstance(spec, ChoiceOp | KeepOp):
        return "control"
    return "data" if gives_sample(spec) else "tensor"


def entries() -> list[dict[str, Any]]:
    """Every operator that can be added, by group, with transforms first."""
    listed = [spec for spec in specs().values() if spec.op != OUTPUT]
    ranks: dict[str, tuple[object, ...]] = {}
    for spec in listed:
        rank = (FAMILIES.index(family_of(spec)), isinstance(spec, DaliOp), spec.group == ARITHMETIC)
        ranks.setdefault(spec.group, (*rank, len(ranks)))
    return [_entry(spec) for spec in sorted(listed, key=lambda spec: ranks[spec.group])]


def _entry(spec: NodeSpec) -> dict[str, Any]:
    params = [*spec.params, *filter(None, [spec.extra])]
    either = any(param.kind == "wire" for param in params)
    inputs = [param for param in params if param.is_input]
    return {
        "op": spec.op,
        "group": spec.group,
        "family": family_of(spec),
        "summary": _plain(spec.doc).partition("\n\n")[0],
        "aliases": aliases_of(spec.op),
        "gpuOnly": spec.gpu_only,
        "takes": [
            kind
            for kind in ("sample", "tensor")
            if any(accepts(param, sample=kind == "sample") for param in inputs)
        ],
        "gives": ["sample", "tensor"] if either else ["sample" if gives_sample(spec) else "tensor"],
    }


def schema(op: str) -> dict[str, Any]:
    spec = spec_of(op)
    main = MAIN_ARGUMENTS.get(op.replace(".experimental", ""), ())
    ordered = sorted(spec.params, key=lambda param: [*main, param.name].index(param.name))
    shown = [param for param in ordered if param.kind not in {"sample", "wire"}]
    params = [_param(param) | {"main": param.name in main} for param in shown]
    named = spec.extra is not None and spec.extra.name == "*"
    return {"op": op, "doc": _plain(spec.doc), "params": params, "namedInputs": named}


def _param(param: Param) -> dict[str, Any]:
    suggested = param.suggested
    if isinstance(suggested, tuple) and not param.vector:
        suggested = {"uniform": {"low": suggested[0], "high": suggested[1]}}
    return {
        "name": param.name,
        "kind": param.kind,
        "doc": _plain(param.doc),
        "default": encode(param.default),
        "suggested": suggested if isinstance(suggested, dict) else encode(suggested),
        "required": param.required,
        "perSample": param.per_sample or param.kind == "tensor",
        "vector": param.vector,
        "low": param.low,
        "high": param.high,
        "choices": param.choices,
    }


def _plain(doc: str) -> str:
    """Without the markup and the line breaks of DALI's reStructuredText."""
    text = re.sub(r"\.\. (\w[\w-]*)::\s*", lambda match: f"{match[1].capitalize()}: ", doc)
    text = re.sub(r":\w+:(?=`)|`", "", text)
    return re.sub(r"(?<=\S)\n *(?=[^\s*|-])", " ", text).strip()
