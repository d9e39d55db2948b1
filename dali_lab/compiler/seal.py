"""The comment that ends an export: its graph, and a digest that shows whether it was edited."""

import hashlib
import json
from dataclasses import replace

from dali_lab.errors import GraphError
from dali_lab.graph import file
from dali_lab.graph.data_ref import DataRef
from dali_lab.graph.model import OUTPUT, Model

_START = "# The graph that this module was exported from, for dali_lab.load:"
_DIGEST = "# sha256 of all the above: "


def sealed(module: str, model: Model) -> str:
    """Records in memory stay out of it, like everything else that `build` takes as an argument."""
    nodes = [
        replace(node, args={k: _without_records(v) for k, v in node.args.items()})
        for node in model.upstream([OUTPUT])
    ]
    document = json.loads(file.dumps(Model(nodes)))
    entries = ",\n".join(json.dumps(node) for node in document.pop("nodes"))
    graph = f'{json.dumps(document)[:-1]}, "nodes": [\n{entries}\n]}}'
    text = module + "\n\n" + "\n# ".join([_START, *graph.split("\n")]) + "\n"
    return f"{text}{_DIGEST}{_digest(text)}\n"


def is_intact(module: str) -> bool:
    text, _, digest = module.rpartition(_DIGEST)
    return digest.strip() == _digest(text)


def graph_in(module: str) -> Model:
    _, found, comment = module.rpartition(f"\n{_START}")
    if not found:
        raise GraphError("it is no export of dali_lab's, or has lost the comment at its end.")
    lines = comment.partition(f"\n{_DIGEST}")[0].split("\n")
    return file.loads("\n".join(line.removeprefix("#") for line in lines))


def _without_records(value: object) -> object:
    return value.detached() if isinstance(value, DataRef) else value


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
