"""Values as JSON. Numbers, text and lists stand for themselves; all else is `{tag: body}`."""

import base64
import math
import os
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from dali_lab.errors import GraphError, did_you_mean
from dali_lab.graph.data_ref import DataRef
from dali_lab.graph.distributions import (
    Bernoulli,
    Choice,
    Distribution,
    Expression,
    Normal,
    Subset,
    Uniform,
)
from dali_lab.graph.operators import SYMBOLS, UNARY
from dali_lab.graph.values import Array, Feature, FilePath, Ref, Supplied, Value

_DISTRIBUTIONS = {
    kind.__name__.lower(): kind for kind in (Uniform, Normal, Bernoulli, Choice, Subset)
}
_TAGS = (*_DISTRIBUTIONS, "wire", "math", "array", "path", "feature", "supplied", "data", "float")

_LISTED_ITEMS = 4096
"""Arrays of a record up to this size are written as numbers, which diff; larger ones packed."""


def encode(value: Value, base: Path | None = None) -> Any:
    """`value` as JSON data, with paths relative to the folder `base` if that is given."""
    match value:
        case float() if not math.isfinite(value):
            return {"float": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case tuple() | list():
            return [encode(item, base) for item in value]
        case Ref():
            return {"wire": [value.node, value.port]}
        case Expression():
            return {"math": [value.operator, *encode(value.operands)]}
        case Distribution():
            body = {key: encode(item) for key, item in vars(value).items() if item is not None}
            return {type(value).__name__.lower(): body}
        case Array():
            return {"array": {key: encode(item) for key, item in vars(value).items()}}
        case FilePath():
            return {"path": os.path.relpath(value.path, base) if base else value.path}
        case Feature():
            return {"feature": asdict(value)}
        case Supplied():
            return {"supplied": value.label}
        case DataRef():
            return {"data": _encode_data(value, base)}
    raise GraphError(f"A {type(value).__name__} cannot be saved.")


def decode(data: Any, base: Path | None = None) -> Value:
    """The reverse of `encode`. Raises GraphError on anything that it could not have written."""
    if isinstance(data, list):
        return tuple(decode(item, base) for item in data)
    if not isinstance(data, dict):
        return data
    tag = str(next(iter(data), ""))
    if len(data) != 1 or tag not in _TAGS:
        raise GraphError(f"{_brief(data)} is no known kind of value.{did_you_mean(tag, _TAGS)}")
    try:
        return _decode_tagged(tag, data[tag], base)
    except (TypeError, ValueError, KeyError, AttributeError, OverflowError, zlib.error) as error:
        raise GraphError(f"{_brief(data)} is not a valid {tag} value.") from error


def _decode_tagged(tag: str, body: Any, base: Path | None) -> Value:
    match tag, body:
        case "float", "inf" | "-inf" | "nan":
            return float(body)
        case "wire", [str(node), str(port)]:
            return Ref(node, port)
        case "math", [str(operator), *operands] if operator in SYMBOLS:
            if len(operands) != (1 if operator in UNARY else 2):
                raise ValueError(operator)
            return Expression(operator, decode(operands))
        case "array", {"dtype": str(dtype), "shape": list(shape), "items": list(items)}:
            return Array.of(np.array(decode(items), _numeric(dtype)).reshape(shape))
        case "path", str():
            return FilePath(os.path.abspath(Path(base or "", body)))  # noqa: PTH100 (keeps links)
        case "feature", {"key": str(), "dtype": "int64" | "float32" | "string"}:
            return Feature(**{key: decode(item) for key, item in body.items()})
        case "supplied", str():
            return Supplied(body)
        case "data", {"format": str()}:
            return _decode_data(body, base)
    return _DISTRIBUTIONS[tag](**{key: decode(item) for key, item in body.items()})


def _encode_data(ref: DataRef, base: Path | None) -> dict[str, Any]:
    body: dict[str, Any] = {"format": ref.format}
    for key, path in (("path", ref.path), ("images", ref.images)):
        if path is not None:
            body[key] = encode(FilePath(path), base)["path"]
    body |= {"split": ref.split, "options": ref.options, "digest": ref.digest}
    body["records"] = [
        {key: _encode_field(item, base) for key, item in record.items()} for record in ref.records
    ]
    return {key: item for key, item in body.items() if item}


def _decode_data(body: dict[str, Any], base: Path | None) -> DataRef:
    paths: dict[str, Any] = {
        key: decode({"path": body[key]}, base).path for key in ("path", "images") if key in body
    }
    records = tuple(
        {key: _decode_field(item, base) for key, item in record.items()}
        for record in body.get("records", ())
    )
    options = dict(body.get("options", {}))
    paths.update(records=records, options=options)
    return DataRef(**(body | paths))


def _encode_field(item: Any, base: Path | None) -> Any:
    if isinstance(item, str):
        return encode(FilePath(item), base)
    if isinstance(item, bytes):
        return {"bytes": base64.b64encode(item).decode()}
    array = np.asarray(item)
    if array.size <= _LISTED_ITEMS:
        return encode(Array.of(array))
    packed = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return {"packed": {"dtype": array.dtype.name, "shape": array.shape, "zlib": packed}}


def _decode_field(data: Any, base: Path | None) -> Any:
    match data:
        case {"bytes": text}:
            return base64.b64decode(text)
        case {"packed": {"dtype": dtype, "shape": shape, "zlib": text}}:
            size = math.prod(shape) * _numeric(dtype).itemsize
            content = zlib.decompressobj().decompress(base64.b64decode(text), size)
            return np.frombuffer(content, dtype).reshape(shape)
    value = decode(data, base)
    return value.path if isinstance(value, FilePath) else value.numpy()


def _numeric(name: str) -> np.dtype[Any]:
    if np.dtype(name).kind not in "biuf":
        raise ValueError(name)
    return np.dtype(name)


def _brief(data: Any) -> str:
    text = repr(data)
    return text if len(text) <= 80 else text[:77] + "..."
