"""The `.dalilab` file: versioned JSON, one argument a line."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError

from dali_lab.documents import grouping
from dali_lab.runtime.catalog.foreign_urls import note_urls
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.encoding import decode, encode
from dali_lab.runtime.graph.model import SURROGATE, Model, Node, check_name, check_size
from dali_lab.runtime.graph.textfile import read_text, write_atomically
from dali_lab.runtime.graph.values import CODE, Code, FilePath
from dali_lab.runtime.validation import complaint

VERSION = 2
MAX_BYTES = 256 * 2**20


class _NodeEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    op: str
    args: dict[str, Any] = {}
    bypassed: Literal["", "alone", "with group"] = ""
    group: str = ""


class _CodeEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["operator", "array", "plugin"]
    source: list[str] = []
    path: str = ""


class _Document(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["dali-lab"]
    version: Literal[1, 2]
    nodes: list[_NodeEntry]
    operators: dict[str, _CodeEntry] = {}
    layout: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}


def dumps(model: Model, base: Path | None = None) -> str:
    """The text of a graph file that lies in the folder `base`."""
    entries, operators = [], {}
    for node in model.upstream(model.nodes):
        args = {key: _line(encode(v, base)) for key, v in node.args.items() if key != CODE}
        head = {"name": node.name, "op": node.op, "bypassed": node.bypassed, "group": node.group}
        entry = {key: _line(text) for key, text in head.items() if text or key == "op"}
        entry["args"] = _block(args, depth=3)
        entries.append(_block(entry, depth=2))
        if code := node.args.get(CODE):
            operators[node.op] = _code_text(code, base)
    # Places come last and apart, so that dragging a node never touches the lines that matter.
    layout = {name: _line([round(x), round(y)]) for name, (x, y) in sorted(model.layout.items())}
    document = {
        "format": _line("dali-lab"),
        "version": _line(VERSION),
        "nodes": _list(entries, depth=1),
        **({"operators": _block(operators, depth=1)} if operators else {}),
        "layout": _block(layout, depth=1),
    }
    return _block(document, depth=0) + "\n"


def loads(text: str, base: Path | None = None) -> Model:
    try:
        data = json.loads(text, object_pairs_hook=_without_repeated_keys)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise GraphError(f"{place}: not valid JSON ({error.msg}).") from None
    except ValueError:
        raise GraphError("it holds a number with thousands of digits.") from None
    except RecursionError:
        raise GraphError("its values are nested too deeply.") from None
    if not isinstance(data, dict) or data.get("format") != "dali-lab":
        raise GraphError('not a dali_lab graph: it lacks "format": "dali-lab".')
    if isinstance(data.get("version"), int) and data["version"] > VERSION:
        raise GraphError(
            f"it has format version {data['version']}, and this dali_lab reads up to {VERSION}. "
            "Upgrade dali_lab."
        )
    if isinstance(data.get("nodes"), list):
        check_size(len(data["nodes"]))
    try:
        document = _Document.model_validate(data)
    except ValidationError as error:
        raise GraphError(complaint(error)) from None
    nodes = [_node(number, document, base) for number in range(len(document.nodes))]
    for node in nodes:
        note_urls(node)
    if document.version == 1:
        return grouping.from_version_1(nodes, document.layout)
    return Model(nodes, document.layout)


def save(model: Model, path: Path) -> None:
    text = dumps(model, path.absolute().parent)
    if len(text.encode()) > MAX_BYTES:
        raise GraphError(
            f"The graph would take more than {MAX_BYTES // 2**20} MiB, since it holds its records. "
            "Write their images to files, and give dl.from_records the paths."
        )
    write_atomically(path, text)


def load(path: Path) -> Model:
    text = read_text(path, MAX_BYTES)
    try:
        return loads(text, path.absolute().parent)
    except GraphError as error:
        raise GraphError(f"{path}: {error}") from None


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge or a hand can leave a key twice, and JSON would silently take the last."""
    if len(data := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        first, second, *_ = (_line(value)[:60] for each, value in pairs if each == key)
        raise GraphError(f"{_line(key)} is given twice, as {first} and as {second}.")
    return data


def _node(number: int, document: _Document, base: Path | None) -> Node:
    entry, args = document.nodes[number], {}
    try:
        check_name(entry.name)
    except GraphError as error:
        raise GraphError(f"nodes.{number}.name: {error}") from None
    for key, data in entry.args.items():
        try:
            if key == CODE:
                raise GraphError("no argument has this name.")
            args[key] = decode(data, base)
        except GraphError as error:
            raise GraphError(f"{key}: {error}", node=entry.name) from None
    if code := document.operators.get(entry.op):
        path = code.path and decode({"path": code.path}, base).path
        args[CODE] = Code(code.kind, "\n".join(code.source), path)
    return Node(entry.name, entry.op, args, entry.bypassed, entry.group)


def _code_text(code: Code, base: Path | None) -> str:
    if code.path:
        body = {"path": _line(encode(FilePath(code.path), base)["path"])}
    else:
        body = {"source": _list([_line(line) for line in code.source.split("\n")], depth=3)}
    return _block({"kind": _line(code.kind), **body}, depth=2)


def _list(items: list[str], depth: int) -> str:
    indent = "\n" + "  " * depth
    return "[" + ",".join(f"{indent}  {item}" for item in items) + indent + "]"


def _line(data: Any) -> str:
    """A path that is not UTF-8 holds surrogates, which have to be escaped."""
    text = json.dumps(data, ensure_ascii=False)
    return SURROGATE.sub(lambda match: f"\\u{ord(match[0]):x}", text)


def _block(lines: dict[str, str], depth: int) -> str:
    if not lines:
        return "{}"
    indent = "\n" + "  " * depth
    body = ",".join(f"{indent}  {_line(key)}: {text}" for key, text in lines.items())
    return "{" + body + indent + "}"
