"""The usual mistakes with DALI's own operators, in terms of the canvas and with their remedies."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from dali_lab.documents import edits
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.operators.dali_op import DaliOp
from dali_lab.runtime.catalog.registry import specs
from dali_lab.runtime.data.storage.files import IMAGE_SUFFIXES
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import Node
from dali_lab.runtime.graph.values import FilePath, Ref
from dali_lab.ui.canvas import ports
from dali_lab.ui.canvas.wording import ENCODED, input_label, output_label

_MOST_LISTED = 5000


class MistakeError(GraphError):
    """Its `remedy`, if it has one, is a button's text with the command that it runs."""

    remedy: dict[str, Any] | None = None

    def mended_by(self, text: str, command: str, **args: Any) -> "MistakeError":
        self.remedy = {"text": text, "command": command, "args": args}
        return self


def with_mistakes(analysis: Analysis) -> Analysis:
    """A node with a mistake gets that as its problem, so neither it nor what it feeds runs."""
    found = {
        node.name: mistake
        for node in analysis.model.nodes.values()
        if node.op in specs() and not node.bypassed
        for mistake in islice(_mistakes(analysis, node), 1)
    }
    if not found:
        return analysis
    stopped = edits.downstream(analysis.model, found)
    nodes = {name: node for name, node in analysis.nodes.items() if name not in stopped}
    return replace(analysis, nodes=nodes, problems=analysis.problems | found)


def _mistakes(analysis: Analysis, node: Node) -> Iterator[MistakeError]:
    spec = specs()[node.op]
    for param in ports.inputs_of(node):
        if param.required and param.name not in node.args:
            yield _unwired(analysis, node, param.name, param.kind)
    if not isinstance(spec, DaliOp):
        return
    key = spec.params[0].name
    if spec.params[0].is_input and isinstance(source := node.args.get(key), Ref):
        label = output_label(analysis.model.nodes[source.node].op, source.port)
        if label == ENCODED and "HWC" in spec.layouts and "" not in spec.layouts:
            text = f"it takes images, and {source.node} gives files that are not decoded yet."
            yield MistakeError(text, node=node.name).mended_by(
                "Insert a decoder", "add", op="fn.decoders.image", place=None,
                source=(source.node, source.port), target=(node.name, key),
            )  # fmt: skip
        is_reader = ".readers." in analysis.model.nodes[source.node].op
        if "decoders.image" in node.op and is_reader and label in {"labels", "boxes"}:
            text = f"it decodes image files, and is wired to the {label} of {source.node}."
            yield MistakeError(text, node=node.name).mended_by(
                f"Wire the {ENCODED}",
                "connect",
                source=(source.node, "output_0"),
                target=(node.name, key),
            )
    if node.op == "fn.readers.file" and node.args.keys().isdisjoint({"files", "file_list"}):
        yield from _without_class_folders(node)


def _unwired(analysis: Analysis, node: Node, key: str, kind: str) -> MistakeError:
    """If just one free output suits the port, the remedy is to wire that."""
    label = input_label(node.op, key)
    mistake = MistakeError(f"nothing is wired to its port {label!r}.", node=node.name)
    used = {ref.node for each in analysis.model.nodes.values() for _, ref in each.wires()}
    ends = analysis.ports.keys() - used - edits.downstream(analysis.model, [node.name])
    free = [ports.main_output(analysis, name) for name in ends if analysis.ports[name]]
    match [ref for ref in free if (ref.port == "sample") == (kind == "sample")]:
        case [ref]:
            wire = {"source": (ref.node, ref.port), "target": (node.name, key)}
            return mistake.mended_by(f"Wire it from {ref.node}", "connect", **wire)
    return mistake


def _without_class_folders(node: Node) -> Iterator[MistakeError]:
    root = node.args.get("file_root")
    if root is None:
        yield MistakeError(
            "set file_root to a folder with a folder for each class.", node=node.name
        )
    if not isinstance(root, FilePath):
        return
    try:
        with os.scandir(root.path) as listing:
            entries = list(islice(listing, _MOST_LISTED + 1))
    except OSError as error:
        yield MistakeError(f"file_root cannot be listed: {error.strerror}.", node=node.name)
        return
    images = sorted(x.name for x in entries if x.name.lower().endswith(tuple(IMAGE_SUFFIXES)))
    if images and not any(each.is_dir() for each in entries):
        text = "file_root needs a folder for each class, and this one holds the images itself."
        mistake = MistakeError(text, node=node.name)
        listed = {"node": node.name, "key": "files", "value": images}
        is_whole = len(entries) <= _MOST_LISTED
        yield mistake.mended_by("Read these images", "set_value", **listed) if is_whole else mistake


def check_kinds(analysis: Analysis, source: Ref, name: str, key: str) -> None:
    """Refuses a wire between a sample's round port and a tensor's square one."""
    params = {param.name: param for param in ports.inputs_of(analysis.model.node(name))}
    wanted = params[key].kind if key in params else "tensor"
    offered, wire = ports.outputs_of(analysis, source.node), {"target": (name, key)}
    if wanted == "sample" and source.port in offered and not ports.is_sample(analysis, source):
        text = "this round port takes a whole sample, and the wire carries one tensor."
        raise MistakeError(text, node=name).mended_by(
            "Pack it as a sample's image", "pack", source=(source.node, source.port), **wire
        )
    if wanted not in {"sample", "wire"} and ports.is_sample(analysis, source):
        text = "this square port takes one tensor, and the wire carries a whole sample."
        mistake = MistakeError(f"{text} The arrow on {source.node} shows its fields.", node=name)
        if "image" in offered and key in params:
            mistake.mended_by("Wire its image", "connect", source=(source.node, "image"), **wire)
        raise mistake
