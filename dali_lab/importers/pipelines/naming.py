"""Names for a pipeline's outputs, which DALI only numbers."""

import keyword
import re
from collections.abc import Sequence
from typing import Any

from dali_lab.importers.pipelines.conditionals import MERGE
from dali_lab.importers.pipelines.listing import Edge, Operator
from dali_lab.runtime.authoring.wires import Wire
from dali_lab.runtime.errors import GraphError

_RESERVED = {"sample", "self"}

# What operators give, by output. Any other operator gives more of what its first input is.
_GIVES = {
    "readers__File": ("encoded", "labels"),
    "readers__MXNet": ("encoded", "labels"),
    "readers__Caffe": ("encoded", "labels"),
    "readers__Caffe2": ("encoded", "labels"),
    "RandomBBoxCrop": ("anchor", "shape", "relative_boxes", "labels"),
    "BoxEncoder": ("encoded_boxes", "encoded_labels"),
    "decoders__Audio": ("audio", "sample_rate"),
    "_Shape": ("shape",),
    "Shapes": ("shape",),
    "PeekImageShape": ("shape",),
}
_ONCE_CHANGED = {"boxes": "bboxes", "encoded": None}


def output_names(edges: Sequence[Edge], values: Sequence[Any], given: Any) -> list[str]:
    if given is not None:
        return _checked(given, len(edges))
    names: list[str] = []
    for number, (edge, value) in enumerate(zip(edges, values, strict=True)):
        stem = re.sub(r"\W", "_", _meaning(edge, value) or "")
        stem = stem if _is_usable(stem) else f"output_{number}"
        options = (stem, *(f"{stem}_{n}" for n in range(2, len(edges) + 2)))
        names.append(next(name for name in options if name not in names))
    return names


def _checked(given: Any, count: int) -> list[str]:
    if not isinstance(given, list | tuple) or len(given) != count:
        raise GraphError(f"outputs needs a list of {count} names, one for each, not {given!r}.")
    for name in given:
        if not _is_usable(name):
            raise GraphError(f"outputs: {name!r} cannot name an output. Use another identifier.")
        if given.count(name) > 1:
            raise GraphError(f"outputs has {name!r} twice.")
    return list(given)


def _is_usable(name: Any) -> bool:
    is_name = isinstance(name, str) and name.isidentifier()
    return is_name and not keyword.iskeyword(name) and name not in _RESERVED


def _meaning(edge: Edge, value: Any) -> str | None:
    found = value._draft.ports[value._port] if isinstance(value, Wire) else None
    if getattr(found, "layout", None) in {"HWC", "CHW"}:
        return "image"
    meaning = _traced(edge)
    return None if meaning == "image" and getattr(found, "ndim", 0) not in {3, None} else meaning


def _traced(edge: Edge) -> str | None:
    """Follows the output upstream. `boxes` are drawn as corners in pixels, so only boxes straight
    from a reader that gives those are called that."""
    changed = False
    while True:
        op, index = edge.source, edge.index
        if gives := _gives(op):
            name = gives[index] if index < len(gives) else None
            return _ONCE_CHANGED.get(name, name) if changed and name else name
        if not op.inputs or op.schema.startswith("reductions__"):
            return op.name
        changed |= op.schema not in {"Pad", "Copy", "Cast"}
        in_step = op.schema == "BBoxRotate" and index < len(op.inputs)
        if index and not in_step and "_conditional" not in op.schema:
            return None
        edge = op.inputs[index if in_step else -1 if op.schema == MERGE else 0]


def _gives(op: Operator) -> Sequence[str]:
    if "features" in op.args:
        return list(op.args["features"])
    if "COCO" in op.schema:
        plain = op.args.get("ltrb") and not op.args.get("ratio")
        return "encoded", "boxes" if plain else "bboxes", "labels"
    if "ImageDecoder" in op.schema or "decoders__Image" in op.schema:
        return ("image",)
    return _GIVES.get(op.schema, ())
