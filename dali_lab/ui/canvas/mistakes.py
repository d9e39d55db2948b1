"""The usual mistakes with DALI's own operators, in terms of the canvas and with their remedies."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from dali_lab.documents import edits
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.operators.dali_op import DaliOp
from dali_lab.runtime.catalog.registry import specs
from dali_lab.runtime.catalog.types import TensorType
from dali_lab.runtime.data.storage.files import IMAGE_SUFFIXES
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.distributions import Epoch
from dali_lab.runtime.graph.model import Model, Node
from dali_lab.runtime.graph.values import FilePath, Ref, leaves
from dali_lab.ui.canvas import formulas, ports
from dali_lab.ui.canvas.wording import ENCODED, input_label, output_label

_MOST_LISTED = 5000
_ANNOTATIONS = {"labels", "boxes", "quads", "keypoints", "index", "anchor", "shape"}


class MistakeError(GraphError):
    """Its `remedy`, if it has one, is a button's text with the command that it runs."""

    remedy: dict[str, Any] | None = None

    def mended_by(self, text: str, command: str, /, **args: Any) -> "MistakeError":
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
    if node.op == "sample":
        yield from _misread_boxes(analysis, node)
    if not isinstance(spec, DaliOp):
        return
    if spec.params[0].is_input and isinstance(source := node.args.get(spec.params[0].name), Ref):
        check = _wrong_for_decoder if "decoders.image" in node.op else _wrong_for_images
        yield from check(analysis, node, spec, source)
    if node.op == "fn.readers.file" and "file_list" not in node.args:
        yield from (_missing_files if "files" in node.args else _without_class_folders)(node)


def _label(analysis: Analysis, source: Ref) -> str:
    return output_label(analysis.model.nodes[source.node].op, source.port)


def _wrong_for_decoder(
    analysis: Analysis, node: Node, spec: DaliOp, source: Ref
) -> Iterator[MistakeError]:
    label, found = _label(analysis, source), analysis.ports.get(source.node, {}).get(source.port)
    if isinstance(found, TensorType) and found.layout in {"HWC", "CHW"}:
        text = f"it decodes image files, and {source.node} gives images that are decoded already."
        yield MistakeError(text, node=node.name).mended_by(
            "Remove this decoder", "delete", nodes=[node.name], wires=[]
        )
    elif label in _ANNOTATIONS:
        text = f"it decodes image files, and is wired to the {label} of {source.node}."
        mistake, files = MistakeError(text, node=node.name), Ref(source.node, "output_0")
        if _label(analysis, files) == ENCODED:
            _rewired(mistake, f"Wire the {ENCODED}", files, (node.name, spec.params[0].name))
        yield mistake


def _wrong_for_images(
    analysis: Analysis, node: Node, spec: DaliOp, source: Ref
) -> Iterator[MistakeError]:
    label, target = _label(analysis, source), (node.name, spec.params[0].name)
    if "HWC" not in spec.layouts or "" in spec.layouts or label not in {ENCODED, *_ANNOTATIONS}:
        return
    given = "files that are not decoded yet" if label == ENCODED else f"{label} on this wire"
    mistake = MistakeError(f"it takes images, and {source.node} gives {given}.", node=node.name)
    files = source if label == ENCODED else Ref(source.node, "output_0")
    decoders = [
        Ref(each.name, "output")
        for each in analysis.nodes.values()
        if "decoders.image" in each.op and files in each.args.values()
    ]
    if "image" in analysis.ports.get(source.node, {}):
        _rewired(mistake, "Wire the image", Ref(source.node, "image"), target)
    elif decoders:
        _rewired(mistake, "Wire the decoded images", decoders[0], target)
    elif _label(analysis, files) == ENCODED:
        mistake.mended_by(
            "Insert a decoder", "add", op="fn.decoders.image", place=None,
            source=(files.node, files.port), target=target,
        )  # fmt: skip
    yield mistake


def _rewired(mistake: MistakeError, text: str, source: Ref, target: tuple[str, str]) -> None:
    mistake.mended_by(text, "connect", source=(source.node, source.port), target=target)


def _misread_boxes(analysis: Analysis, node: Node) -> Iterator[MistakeError]:
    """DALI's boxes come in several forms, and transforms take corners in pixels."""
    model, wire = analysis.model, node.args.get("boxes")
    users = edits.downstream(model, [node.name]) if isinstance(wire, Ref) else ()
    if not isinstance(wire, Ref) or not any(model.nodes[x].op.startswith("T.") for x in users):
        return
    maker = model.nodes[wire.node]
    is_coco = maker.op == "fn.readers.coco"
    text = f"transforms take boxes as corners in pixels, and {maker.name} gives"
    if is_coco and not maker.args.get("ltrb"):
        yield MistakeError(f"{text} a corner and a size.", node=node.name).mended_by(
            "Read them as corners", "set_value", node=maker.name, key="ltrb", value=True
        )
    elif is_coco and maker.args.get("ratio"):
        yield MistakeError(f"{text} shares of the image.", node=node.name).mended_by(
            "Read them in pixels", "set_value", node=maker.name, key="ratio", value=False
        )
    elif maker.op in {"fn.bb_flip", "fn.bbox_paste"}:
        yield MistakeError(f"{text} shares of the image. Multiply by its size.", node=node.name)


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
        images, has_folders = _listing(root)
    except OSError as error:
        yield MistakeError(f"file_root cannot be listed: {error.strerror}.", node=node.name)
        return
    if images and not has_folders:
        text = "file_root needs a folder for each class, and this one holds the images itself."
        mistake = MistakeError(text, node=node.name)
        listed = {"node": node.name, "key": "files", "value": images}
        is_whole = len(images) <= _MOST_LISTED
        yield mistake.mended_by("Read these images", "set_value", **listed) if is_whole else mistake


def _listing(root: FilePath) -> tuple[list[str], bool]:
    """The names of a folder's images, up to one past the limit, and whether it has folders."""
    with os.scandir(root.path) as listing:
        kept = (x for x in listing if x.is_dir() or x.name.lower().endswith(tuple(IMAGE_SUFFIXES)))
        entries = list(islice(kept, _MOST_LISTED + 1))
    return sorted(x.name for x in entries if not x.is_dir()), any(x.is_dir() for x in entries)


def _missing_files(node: Node) -> Iterator[MistakeError]:
    root, first = node.args.get("file_root"), next(leaves(node.args["files"]), None)
    if not (isinstance(root, FilePath) and isinstance(first, str)):
        return
    if not os.path.exists(Path(root.path, first)):  # noqa: PTH110 (never raises)
        yield MistakeError(
            f"files lists {first}, which file_root lacks.", node=node.name
        ).mended_by("Clear the list", "set_value", node=node.name, key="files", value=None)


def without_listing(before: Model, after: Model, name: str) -> Model:
    """A reader whose `files` are just the images of its `file_root` drops them with that folder."""
    old = before.node(name).args
    root = old.get("file_root")
    if (
        "files" in old
        and isinstance(root, FilePath)
        and after.node(name).args.get("file_root") != root
    ):
        with suppress(OSError):
            if old["files"] == tuple(_listing(root)[0]):
                return edits.set_arg(after, name, "files", None)
    return after


def check_kinds(analysis: Analysis, source: Ref, name: str, key: str) -> None:
    """Refuses a wire between a sample's round port and a tensor's square one, and one that would
    take the epoch for a flag."""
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
    node = analysis.model.node(name)
    is_flag = node.op in specs() and any(
        (param.name, param.kind) == (key, "bool") for param in specs()[node.op].params
    )
    if is_flag and isinstance(getattr(offered.get(source.port), "draw", None), Epoch):
        formula = f"{formulas.written(source)} < 10"
        text = f"{key} would hold in every epoch but the first. Compare the epoch with a number."
        raise MistakeError(text, node=name).mended_by(
            f"Use {formula}", "set_formula", node=name, key=key, text=formula
        )
