"""Some of the demo scenes as a TFRecord file, for trying DALI's own reader."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...cache import write_cache_file
from ...errors import DataError
from ..formats.coco import CocoRecords
from ..formats.tfrecord import TFRECORD_FEATURES
from ..formats.tfrecord_io import tfrecord_checksum
from .store import demo_file

# Checksums are slow in Python, and a few batches are enough.
_RECORDS = 32


def demo_tfrecord() -> Path:
    """The path of some demo scenes in the TensorFlow Object Detection layout, made on first use."""
    path = demo_file().with_name("streets.tfrecord")
    if not path.exists():
        records = CocoRecords(demo_file())
        content = b"".join(encode_record(_features(records, n)) for n in range(_RECORDS))
        try:
            write_cache_file(path, content)
        except OSError as error:
            raise DataError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def encode_record(features: Mapping[str, Sequence[Any]]) -> bytes:
    """A framed tf.train.Example. Each feature is a list of bytes, floats or integers."""
    pairs = [_field(1, name.encode()) + _field(2, _feature(v)) for name, v in features.items()]
    example = _field(1, b"".join(_field(1, pair) for pair in pairs))
    parts = struct.pack("<Q", len(example)), example
    return b"".join(part + struct.pack("<I", tfrecord_checksum(part)) for part in parts)


def _features(records: CocoRecords, index: int) -> dict[str, list[Any]]:
    record = records.record(index, ["boxes", "labels"])
    height, width = map(int, records.columns["sizes"][index])
    corners = (record["boxes"] / (width, height, width, height)).T.tolist()
    labels = record["labels"].tolist()
    values = {
        "image": [Path(record["image"]).read_bytes()],
        "filename": [records.file(index).encode()],
        "height": [height],
        "width": [width],
        "label": labels,
        "text": [records.classes[label].encode() for label in labels],
        **dict(zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)),
    }
    return {TFRECORD_FEATURES[role]: value for role, value in values.items()}


def _feature(values: Sequence[Any]) -> bytes:
    if all(isinstance(value, float) for value in values):
        return _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    if isinstance(values[0], bytes):
        return _field(1, b"".join(_field(1, value) for value in values))
    return _field(3, _field(1, b"".join(_varint(value % 2**64) for value in values)))


def _field(number: int, data: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
