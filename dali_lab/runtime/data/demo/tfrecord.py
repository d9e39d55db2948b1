"""Some of the demo scenes as a TFRecord file, for trying DALI's own reader."""

from pathlib import Path
from typing import Any

from ...cache import cache_folder, write_cache_file
from ...errors import DataError
from ..formats.coco import CocoRecords
from ..formats.tfrecord import TFRECORD_FEATURES
from ..formats.tfrecord_io import encode_record
from .store import demo_file

_RECORDS = 32


def demo_tfrecord() -> Path:
    """The path of some demo scenes in the TensorFlow Object Detection layout, made on first use."""
    path = cache_folder() / "demo-1/streets.tfrecord"  # Stored graphs have this path.
    if not path.exists():
        records = CocoRecords(demo_file())
        content = b"".join(encode_record(_features(records, n)) for n in range(_RECORDS))
        try:
            write_cache_file(path, content)
        except OSError as error:
            raise DataError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _features(records: CocoRecords, index: int) -> dict[str, list[Any]]:
    record, _ = records.record_and_problems(index, ["boxes", "labels"])
    height, width = map(int, records.columns["sizes"][index])
    corners = (record["boxes"] / (width, height, width, height)).T.tolist()
    labels = record["labels"].tolist()
    values = {
        "image": [record["image"].read()],
        "filename": [records.file(index).encode()],
        "height": [height],
        "width": [width],
        "label": labels,
        "text": [records.classes[label].encode() for label in labels],
        **dict(zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)),
    }
    return {TFRECORD_FEATURES[role]: value for role, value in values.items()}
