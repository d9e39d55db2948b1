"""A function of a sample as data: the nodes that it makes when it is traced."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..catalog.types import SampleType, TensorType, sample_ports
from ..errors import GraphError, did_you_mean
from ..graph.encoding import decode, encode
from ..graph.model import Node
from ..graph.values import Ref, Supplied, leaves
from .pending_nodes import Draft, new_draft, placeholder, reachable
from .wires import Sample, Wire, results_of

_ARGUMENT = "sample"
_ANY_SAMPLE = SampleType({
    "image": TensorType(None, 3),
    "boxes": TensorType("float32", 2, ""),
    "labels": TensorType("int32"),
    "quads": TensorType("float32", 3, ""),
    "keypoints": TensorType("float32", 3, ""),
    "mask": TensorType(None, 2),
    "masks": TensorType("uint8", 3),
    "depth": TensorType(None, 2),
    "matrix": TensorType("float32", 2, ""),
    "index": TensorType("int64", 0, ""),
}, flip_pairs_known=True)  # fmt: skip


@dataclass(frozen=True)
class Fragment:
    """A traced function. Wires name a node by its index in `nodes`, or the argument by "sample"."""

    nodes: list[dict[str, Any]]
    result: list[str]

    @classmethod
    def trace(cls, function: Callable[[Sample], Any]) -> "Fragment":
        argument = placeholder(_ARGUMENT, sample_ports(_ANY_SAMPLE))
        result = function(results_of(argument))
        if not isinstance(result, Wire | Sample):
            raise GraphError(f"{function!r} gives {result!r}, which is not a wire.")
        drafts = [draft for draft in reachable(result._draft) if draft is not argument]
        keys = {argument.key: _ARGUMENT} | {d.key: str(place) for place, d in enumerate(drafts)}
        nodes = []
        for draft in drafts:
            values = [leaf for value in draft.node.args.values() for leaf in leaves(value)]
            if draft.node.op == "read" or any(isinstance(leaf, Supplied) for leaf in values):
                raise GraphError(
                    "a function that reads data cannot be saved.", node=draft.node.name
                )
            if draft.node.bypassed:
                raise GraphError(
                    "a bypassed node cannot be saved in a Compose.", node=draft.node.name
                )
            args = {k: encode(v) for k, v in draft.node.with_sources(keys).args.items()}
            naming = {"name" if draft.named else "stem": draft.node.name}
            nodes.append({"op": draft.node.op, **naming, "args": args})
        return cls(nodes, [keys[result._draft.key], getattr(result, "_port", "sample")])

    def __call__(self, sample: Sample) -> Any:
        drafts: dict[str, Draft] = {_ARGUMENT: sample._draft}
        for place, entry in enumerate(self.nodes):
            node = Node(entry["op"], entry["op"], {k: decode(v) for k, v in entry["args"].items()})
            sources = {ref.node: _source(drafts, ref) for _, ref in node.wires()}
            args = node.with_sources({key: draft.key for key, draft in sources.items()}).args
            drafts[str(place)] = new_draft(
                node.op,
                args,
                {draft.key: draft for draft in sources.values()},
                name=entry.get("name"),
                stem=entry.get("stem"),
                shared=node.op == "draw" and "name" in entry,
            )
        result = Ref(*self.result)
        draft = _source(drafts, result)
        return results_of(draft) if result.port == "sample" else Wire(draft, result.port)

    def __repr__(self) -> str:
        return f"<function of {', '.join(node['op'] for node in self.nodes) or self.result[1]}>"


def _source(drafts: dict[str, Draft], ref: Ref) -> Draft:
    ports = drafts[ref.node].ports if ref.node in drafts else {}
    if ref.port not in ports:
        raise GraphError(f"a saved function needs {ref.port!r}.{did_you_mean(ref.port, ports)}")
    return drafts[ref.node]
