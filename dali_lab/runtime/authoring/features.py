"""Looks inside DALI's TFRecord features, which show Python nothing of themselves."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nvidia.dali import Pipeline, fn, tfrecord

from ..data.formats.protos import message_classes
from ..data.formats.tfrecord_io import framed
from ..errors import GraphError
from ..graph.values import Feature

_DTYPES = {tfrecord.int64: "int64", tfrecord.string: "string", tfrecord.float32: "float32"}


def read_features(features: Mapping[Any, Any]) -> tuple[Feature, ...]:
    for key, feature in features.items():
        if not isinstance(key, str) or not isinstance(feature, tfrecord.Feature):
            raise GraphError(
                f"features[{key!r}] needs one of DALI's FixedLenFeature and VarLenFeature."
            )
    return tuple(_read(key, feature) for key, feature in features.items())


def _read(key: str, feature: Any) -> Feature:
    """A serialised reader holds all of a feature but the shape of a variable-length one."""
    serialized = _reader(feature, Path("unread")).serialize()
    reader = message_classes()["DaliPipeline"].FromString(serialized).operators[0]
    (element,) = next(each for each in reader.arguments if each.name == "features").children
    parts = {each.name: each for each in element.children}
    dtype, stored = _DTYPES[parts["type"].ints[0]], parts["default_value"]
    numbers = stored.ints if dtype == "int64" else stored.floats
    default = stored.strings[0].decode() if dtype == "string" else numbers[0]
    if parts["has_shape"].bools[0]:
        return Feature(key, dtype, True, tuple(parts["shape"].ints), default)
    return Feature(key, dtype, False, _row_shape(feature, dtype), default)


def _row_shape(feature: Any, dtype: str) -> tuple[int, ...] | None:
    """Has DALI read a record in which the feature is empty: that gives the shape (0, *row)."""
    if dtype == "string":
        return None
    example = message_classes()["Example"]()
    example.features.feature.add(key=b"f", value={"ints" if dtype == "int64" else "floats": {}})
    record = framed(example.SerializeToString())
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
