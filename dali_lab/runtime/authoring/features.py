"""Looks inside DALI's TFRecord features, which show Python nothing of themselves."""

import struct
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nvidia.dali import Pipeline, fn, tfrecord

from ..data.formats.tfrecord_io import proto_fields
from ..errors import GraphError
from ..graph.values import Feature

_DTYPES = {tfrecord.int64: "int64", tfrecord.string: "string", tfrecord.float32: "float32"}

# Field numbers of DALI's protobuf messages.
_OPERATOR, _ARGUMENT = 5, 4
_NAME, _FLOATS, _INTS, _STRINGS, _BOOLS, _CHILDREN = 1, 3, 4, 5, 6, 7


def read_features(features: Mapping[Any, Any]) -> tuple[Feature, ...]:
    for key, feature in features.items():
        if not isinstance(key, str) or not isinstance(feature, tfrecord.Feature):
            raise GraphError(
                f"features[{key!r}] needs one of DALI's FixedLenFeature and VarLenFeature."
            )
    return tuple(_read(key, feature) for key, feature in features.items())


def _read(key: str, feature: Any) -> Feature:
    """A serialised reader holds all of a feature but the shape of a variable-length one."""
    reader = _fields(_fields(_reader(feature, Path("unread")).serialize())[_OPERATOR][0])
    element = _fields(_by_name(reader[_ARGUMENT])[b"features"][_CHILDREN][0])
    parts = _by_name(element[_CHILDREN])
    dtype = _DTYPES[parts[b"type"][_INTS][0]]
    stored = parts[b"default_value"]
    default: float | str
    if dtype == "string":
        default = stored[_STRINGS][0].decode()
    else:
        default = (
            stored[_INTS][0] if dtype == "int64" else struct.unpack("<f", stored[_FLOATS][0])[0]
        )
    if parts[b"has_shape"][_BOOLS][0]:
        return Feature(key, dtype, True, tuple(parts[b"shape"].get(_INTS, ())), default)
    return Feature(key, dtype, False, _row_shape(feature, dtype), default)


def _row_shape(feature: Any, dtype: str) -> tuple[int, ...] | None:
    """Has DALI read a record in which the feature is empty: that gives the shape (0, *row)."""
    if dtype == "string":
        return None
    example = bytes([{"float32": 0x12, "int64": 0x1A}[dtype], 0])
    for head in (b"\x0a\x01f\x12", b"\x0a", b"\x0a"):  # map entry, Features, Example
        example = head + bytes([len(example)]) + example
    record = struct.pack("<QI", len(example), 0) + example + bytes(4)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "empty")
        path.write_bytes(record)
        path.with_suffix(".idx").write_text(f"0 {len(record)}\n")
        return tuple(_reader(feature, path).run()[0].shape()[0][1:]) or None


def _reader(feature: Any, path: Path) -> Pipeline:
    pipeline = Pipeline(batch_size=1, num_threads=1, device_id=None)
    with pipeline:
        read = fn.readers.tfrecord(
            path=str(path), index_path=f"{path}.idx", features={"f": feature}
        )
        pipeline.set_outputs(read["f"])
    return pipeline


def _by_name(messages: list[bytes]) -> dict[bytes, dict[int, list[Any]]]:
    return {fields[_NAME][0]: fields for fields in map(_fields, messages)}


def _fields(message: bytes) -> dict[int, list[Any]]:
    """The values in a protobuf message by field number: signed ints, or else bytes."""
    found: dict[int, list[Any]] = {}
    for number, value in proto_fields(memoryview(message)):
        found.setdefault(number, []).append(value if isinstance(value, int) else bytes(value))
    return found
