"""Values as JSON. Numbers, text and lists stand for themselves; all else is `{tag: body}`."""

import base64
import math
import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import GraphError, did_you_mean
from .data_ref import DataRef, digest_of
from .distributions import (
    Bernoulli,
    Choice,
    Distribution,
    Epoch,
    Expression,
    Normal,
    Subset,
    Uniform,
    comparable,
)
from .model import SURROGATE
from .operators import SYMBOLS, UNARY
from .values import Array, Feature, FilePath, Ref, Supplied, Value, has_secret, is_url, plain_path

_DISTRIBUTIONS = {
    kind.__name__.lower(): kind for kind in (Uniform, Normal, Bernoulli, Choice, Subset, Epoch)
}
_TAGS = (*_DISTRIBUTIONS, "wire", "math", "array", "path", "feature", "supplied", "data", "float")

_DTYPES = {np.dtype(code).name for code in "?bBhHiIqQefd"}

MAX_NESTING = 100
"""Levels of JSON in one value. The longest arithmetic on distributions stays within it."""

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
            return {"feature": {key: encode(item) for key, item in vars(value).items()}}
        case Supplied():
            return {"supplied": value.label}
        case DataRef():
            return {"data": _encode_data(value, base)}
    raise GraphError(f"A {type(value).__name__} cannot be saved.")


def decode(data: Any, base: Path | None = None) -> Value:
    """The reverse of `encode`. Raises GraphError on anything that it could not have written."""
    level = [data]
    for _ in range(MAX_NESTING):
        holders = (each for each in level if isinstance(each, list | dict))
        level = [v for each in holders for v in (each.values() if isinstance(each, dict) else each)]
        if not level:
            return _decode(data, base)
    raise GraphError(f"it is nested too deeply: the limit is {MAX_NESTING} levels.")


def _decode(data: Any, base: Path | None = None) -> Value:
    if isinstance(data, list):
        return tuple(_decode(item, base) for item in data)
    if isinstance(data, int | float | str | None):
        return comparable(data)
    tag = str(next(iter(data), "")) if isinstance(data, dict) else ""
    if tag not in _TAGS or len(data) != 1:
        raise GraphError(f"{_brief(data)} is no known kind of value.{did_you_mean(tag, _TAGS)}")
    try:
        return _decode_tagged(tag, data[tag], base)
    except (TypeError, ValueError, KeyError, AttributeError, ArithmeticError, zlib.error) as error:
        raise GraphError(f"{_brief(data)} is not a valid {tag} value.") from error


def _decode_tagged(tag: str, body: Any, base: Path | None) -> Value:
    match tag, body:
        case "float", "inf" | "-inf" | "nan":
            return comparable(float(body))
        case "wire", [str(node), str(port)]:
            return Ref(node, port)
        case "math", [str(operator), *operands] if operator in SYMBOLS:
            return _decode_math(operator, _decode(operands))
        case "array", {"dtype": str(dtype), "shape": list(shape), "items": list(items)}:
            with np.errstate(all="raise", under="ignore"):
                array = np.array(_decode(items), _numeric(dtype)).reshape(shape)
            if array.size != len(items) or not all(
                isinstance(i, int | float | dict) for i in items
            ):
                raise ValueError(items)
            return Array.of(array)
        case "path", str() if "\0" not in body:
            os.fsencode(body)  # fails on what no file can be called
            return FilePath(plain_path(Path(base or "", body)))
        case "feature", {"key": str(), "dtype": "int64" | "float32" | "string", "fixed": bool()}:
            return _sound(Feature(**{key: _decode(item) for key, item in body.items()}))
        case "supplied", str():
            return Supplied(body)
        case "data", {"format": str(kind)} if kind:
            return _decode_data(body, base)
    return _DISTRIBUTIONS[tag](**{key: _decode(item) for key, item in body.items()})


def _decode_math(operator: str, operands: tuple[Value, ...]) -> Expression:
    drawn = [each for each in operands if not isinstance(each, int | float)]
    fits = drawn and all(isinstance(each, Distribution | Ref) for each in drawn)
    if not fits or len(operands) != (1 if operator in UNARY else 2):
        raise ValueError(operator)
    return Expression(operator, operands)


def _sound(feature: Feature) -> Feature:
    """DALI's constructors crash the process on a default that they cannot convert."""
    match feature.dtype, feature.default:
        case "string", str(text):
            fits = not SURROGATE.search(text)
        case "int64" | "float32", int(number):
            fits = -(2**63) <= number < 2**63
        case dtype, default:
            fits = dtype == "float32" and isinstance(default, float)
    shape = () if feature.shape is None and not feature.fixed else feature.shape
    sizes = isinstance(shape, tuple) and all(type(n) is int and abs(n) < 2**31 for n in shape)
    if not (fits and sizes):
        raise ValueError(feature)
    if feature.dtype == "float32":  # for which DALI refuses a whole number, and keeps 32 bits
        with np.errstate(over="ignore"):
            feature = replace(feature, default=float(np.float32(feature.default)))
    return feature if feature.fixed or shape else replace(feature, shape=None)


def _encode_data(ref: DataRef, base: Path | None) -> dict[str, Any]:
    body: dict[str, Any] = {"format": ref.format}
    for key, path in (("path", ref.path), ("images", ref.images), ("masks", ref.masks)):
        if path is not None:
            body[key] = path if is_url(path) else encode(FilePath(path), base)["path"]
    body |= {"split": ref.split, "options": ref.options, "digest": ref.digest}
    body["layout"] = ref.layout
    body["parts"] = [_encode_data(part, base) for part in ref.parts]
    body["records"] = [
        {key: _encode_field(item, base) for key, item in record.items()} for record in ref.records
    ]
    return {key: item for key, item in body.items() if item}


def _decode_data(body: dict[str, Any], base: Path | None) -> DataRef:
    paths: dict[str, Any] = {
        key: _decode_place(body[key], base) for key in ("path", "images", "masks") if key in body
    }
    records = tuple(
        {key: _decode_field(item, base) for key, item in record.items()}
        for record in body.get("records", ())
    )
    options = dict(body.get("options", {}))
    if (
        not all(isinstance(body.get(key, ""), str) for key in ("format", "split", "digest"))
        or "items" in body
        or not all(isinstance(x, str) and "\0" not in x for x in body.get("layout", {}).values())
    ):
        raise ValueError(body)
    parts = tuple(_decode_data(part, base) for part in body.get("parts", ()))
    paths.update(records=records, options=options, parts=parts)
    if records:  # which may have been edited, or have moved
        paths["digest"] = digest_of(records)
    return DataRef(**(body | paths))


def _decode_place(text: Any, base: Path | None) -> str:
    if not (isinstance(text, str) and is_url(text)):
        return str(_decode({"path": text}, base).path)
    if has_secret(text) or "\0" in text:
        raise GraphError("the data's URL has a query or a password, which no file may hold.")
    return text


def _encode_field(item: Any, base: Path | None) -> Any:
    if isinstance(item, str):
        return encode(FilePath(item), base)
    if isinstance(item, bytes):
        return {"bytes": base64.b64encode(item).decode()}
    array = np.asarray(item)
    if array.dtype == object:
        return {"text": array.tolist()}
    if array.size <= _LISTED_ITEMS:
        return encode(Array.of(array))
    packed = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return {"packed": {"dtype": array.dtype.name, "shape": array.shape, "zlib": packed}}


def _decode_field(data: Any, base: Path | None) -> Any:
    match data:
        case {"bytes": text}:
            return base64.b64decode(text)
        case {"text": str() as text}:
            return np.array(text, object)
        case {"text": list(texts)} if all(isinstance(each, str) for each in texts):
            return np.array(texts, object)
        case {"packed": {"dtype": dtype, "shape": shape, "zlib": text}}:
            size = math.prod(shape) * _numeric(dtype).itemsize
            content = zlib.decompressobj().decompress(base64.b64decode(text), size + 1)
            return np.frombuffer(content, dtype).reshape(shape)
    value = _decode(data, base)
    return value.path if isinstance(value, FilePath) else value.numpy()


def _numeric(name: str) -> np.dtype[Any]:
    if name not in _DTYPES:
        raise ValueError(name)
    return np.dtype(name)


def _brief(data: Any) -> str:
    text = repr(data)
    return text if len(text) <= 80 else text[:77] + "..."
