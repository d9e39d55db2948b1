"""The comment that ends an export: its graph, and a checksum that shows whether it was edited."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

from dali_lab.documents import file, saving
from dali_lab.documents.paths import with_paths
from dali_lab.export.checksum import code_digest
from dali_lab.export.destination import Destination
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.model import OUTPUT, Model

_START = "# The graph that this module was exported from, for dali_lab.load:"
_CHECKSUM = "# Code checksum: "
_TEXT_CHECKSUM = "# sha256 of all the above: "
"""The checksum of exports that carry a graph of version 1. It covers their very text."""


def with_footer(module: str, model: Model, path: Path) -> str:
    """Appends the graph and a checksum to the module. In-memory records are left out."""

    def stored(value: object) -> object:
        return value.detached() if isinstance(value, DataRef) else value

    nodes = [
        replace(node, args={key: stored(value) for key, value in node.args.items()})
        for node in model.upstream([OUTPUT])
    ]
    portable = Destination(path).portable
    document = json.loads(saving.dumps(with_paths(Model(nodes), portable)))
    for operator in document.get("operators", {}).values():
        if "path" in operator:
            operator["path"] = portable(operator["path"])
    entries = ",\n".join(json.dumps(node) for node in document.pop("nodes"))
    graph = f'{json.dumps(document)[:-1]}, "nodes": [\n{entries}]}}'
    text = module + "\n\n" + "\n# ".join([_START, *graph.split("\n")]) + "\n"
    return f"{text}{_CHECKSUM}{code_digest(text)}\n"


def is_intact(module: str) -> bool:
    text, found, digest = module.rpartition(f"\n{_CHECKSUM}")
    if not found:
        text, _, digest = module.rpartition(_TEXT_CHECKSUM)
        return digest.strip() == hashlib.sha256(text.encode()).hexdigest()
    try:
        return code_digest(text) == digest.strip()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def graph_in(module: str, folder: Path) -> Model:
    _, found, comment = module.rpartition(f"\n{_START}")
    if not found:
        raise GraphError("it is no export of dali_lab's, or has lost the comment at its end.")
    lines = comment.partition(f"\n{_CHECKSUM}")[0].partition(f"\n{_TEXT_CHECKSUM}")[0].split("\n")
    return file.loads("\n".join(line.removeprefix("#") for line in lines), folder)
