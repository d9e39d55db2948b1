"""Lists the ports of nodes, even invalid ones, and decides which ports can be connected."""

import re

from dali_lab.runtime.catalog.analysis import Analysis, analyse
from dali_lab.runtime.catalog.bypassing import passed_through
from dali_lab.runtime.catalog.params import Param
from dali_lab.runtime.catalog.registry import spec_of, specs
from dali_lab.runtime.catalog.spec import NodeSpec
from dali_lab.runtime.catalog.types import SampleType, TensorType, Type
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import OUTPUT, Model, Node
from dali_lab.runtime.graph.values import Ref, Value
from dali_lab.ui.canvas.wording import DECODED, output_label

NEW_FIELD = "*"
"""The port that gives a node one more named input."""


def inputs_of(node: Node) -> list[Param]:
    """The declared inputs, the further ones in use, and a free one if it takes more."""
    if node.op not in specs():
        return []
    spec = spec_of(node.op)
    found = [param for param in spec.params if param.is_input]
    declared = {param.name for param in spec.params}
    if spec.extra is None:
        return found
    if spec.extra.name == NEW_FIELD:
        named = [key for key in node.args if key not in declared and key.isidentifier()]
        return [*found, *map(spec.param, named), spec.extra]
    numbered = spec.numbered_inputs(dict.fromkeys([*declared, *node.args]))
    count = max(len(numbered), 1) + bool(numbered and numbered[-1] in node.args)
    names = dict.fromkeys([*(f"input_{number}" for number in range(count)), *numbered])
    return [*found, *(spec.param(name) for name in names if name not in declared)]


def gives_sample(spec: NodeSpec) -> bool:
    return spec.op == "read" or any(param.kind == "sample" for param in spec.params)


def outputs_of(analysis: Analysis, name: str) -> dict[str, Type]:
    """For a node that cannot run yet, a guess at its main output."""
    node = analysis.model.node(name)
    if name in analysis.ports or name == OUTPUT:
        return analysis.ports.get(name, {})
    sample = node.bypassed and passed_through(analysis.model, Ref(name, "sample"))
    if sample:
        return outputs_of(analysis, sample.node)
    if name in analysis.bypassed:
        return analysis.bypassed[name][1]
    takes_sample = any(ref.port == "sample" for _, ref in node.wires())
    if takes_sample or (node.op in specs() and gives_sample(spec_of(node.op))):
        return {"sample": SampleType({})}
    return {"output": TensorType()}


def main_output(analysis: Analysis, name: str) -> Ref:
    for port in outputs_of(analysis, name):
        return Ref(name, port)
    raise GraphError("it has no output.", node=name)


def is_sample(analysis: Analysis, ref: Ref) -> bool:
    return isinstance(outputs_of(analysis, ref.node).get(ref.port), SampleType)


def accepts(param: Param, *, sample: bool) -> bool:
    if param.kind in {"sample", "wire"}:
        return sample or param.kind == "wire"
    return not sample and (param.is_input or param.per_sample)


def checked(analysis: Analysis, name: str, key: str, value: Value) -> Value:
    """The value in its stored form, as far as it can be checked in a half-built graph."""

    def type_of(ref: Ref) -> Type:
        return outputs_of(analysis, ref.node).get(ref.port, TensorType())

    try:
        return spec_of(analysis.model.node(name).op).check_arg(key, value, type_of)
    except GraphError as error:
        raise GraphError(error.message, node=name) from None


def field_name(model: Model, node: Node, source: Ref) -> str:
    """A name for a new named input, after the field or the node that feeds it. In a sample the name
    decides how transforms treat the field, so there it says what the wire carries."""
    word = source.port
    if node.op == "sample":
        word = output_label(model.node(source.node).op, word)
        found = outputs_of(analyse(model), source.node).get(source.port)
        is_picture = isinstance(found, TensorType) and found.layout == "HWC"
        lacks_image = node.args.keys().isdisjoint({"sample", "image"})
        word = "image" if word == DECODED or (is_picture and lacks_image) else word
    word = source.node if word.startswith("output") else word
    stem = name = re.sub(r"\W|^(?=\d)", "_", word)
    number = 1
    while name in node.args or name == "sample":
        number += 1
        name = f"{stem}_{number}"
    return name
