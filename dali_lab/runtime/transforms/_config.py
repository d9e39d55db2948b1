"""A Compose as a JSON or YAML file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..authoring.fragments import Fragment
from ..authoring.wires import Wire
from ..data.storage.yaml_text import load_yaml
from ..errors import GraphError, did_you_mean
from ..graph.encoding import decode, encode
from ..graph.textfile import read_text, write_atomically
from ..graph.values import Ref, Value, leaves
from ._base import Transform

FORMAT, VERSION = "dali-lab-compose", 1
MAX_BYTES = 16 * 2**20
_YAML = {".yaml", ".yml"}


def save_config(compose: Transform, path: Path) -> None:
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, **_written(compose)}, indent=2, ensure_ascii=False
    )
    if path.suffix.lower() in _YAML:
        import yaml

        text = yaml.safe_dump(
            json.loads(text), sort_keys=False, default_flow_style=None, allow_unicode=True
        )
    write_atomically(path, text.rstrip() + "\n")


def load_config(path: Path) -> Any:
    text = read_text(path, MAX_BYTES)
    try:
        data = json.loads(_as_json(text) if path.suffix.lower() in _YAML else text)
        if not isinstance(data, dict) or data.pop("format", None) != FORMAT:
            raise GraphError(f'it lacks "format": "{FORMAT}".')
        if (version := data.pop("version", None)) != VERSION:
            raise GraphError(f"it has version {version!r}, and this dali_lab reads {VERSION}.")
        return _read(data)
    except (GraphError, ValueError, RecursionError) as error:
        raise GraphError(f"{path}: {error}") from None


def _as_json(text: str) -> str:
    try:
        return json.dumps(load_yaml(text))
    except TypeError as error:
        raise GraphError(f"YAML's dates, sets and bytes need quotes ({error}).") from None


def _written(value: Value) -> Any:
    if isinstance(value, Transform):
        args = {**value._args, **({"name": value.name} if value.name else {})}
        return {
            "transform": type(value).__name__,
            "args": {k: _written(v) for k, v in args.items()},
        }
    if isinstance(value, tuple):
        return [_written(item) for item in value]
    if isinstance(value, Wire):
        raise GraphError(f"{value!r} belongs to one graph. Compute it in a `lambda sample: ...`.")
    if callable(value):
        return {"function": asdict(value if isinstance(value, Fragment) else Fragment.trace(value))}
    return encode(value)


def _read(data: Any) -> Value:
    match data:
        case list():
            return tuple(_read(item) for item in data)
        case {"function": {"nodes": list(nodes), "result": [str(), str()] as result}}:
            for node in nodes:
                if not (
                    isinstance(node, dict)
                    and isinstance(node.get("op"), str)
                    and isinstance(node.get("args"), dict)
                ):
                    raise GraphError(f"{node!r} is not a node: it needs op and args.")
                for value in node["args"].values():
                    decode(value)  # refuses damage now, while the file can be named
            return Fragment(nodes, result)
        case {"transform": str(name), **rest} if set(rest) <= {"args"}:
            if name not in (known := Transform._classes):
                raise GraphError(f"There is no transform {name!r}.{did_you_mean(name, known)}")
            try:
                args = {key: _read(item) for key, item in dict(data.get("args") or {}).items()}
                return known[name](**known[name]._as_written(args))  # a file's pairs are as stored
            except TypeError as error:
                raise GraphError(f"{name}: {error}") from None
    value = decode(data)
    if any(isinstance(leaf, Ref) for leaf in leaves(value)):
        raise GraphError(f"{data!r} has a wire, which can stand only within a function.")
    return value
