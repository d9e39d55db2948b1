"""The TFRecord container and the tf.train.Example message, without TensorFlow."""

import os
import struct
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ...cache import cache_file, write_cache_file
from ...errors import DataError
from ..storage.caching import cached
from ..storage.files import PathName, bad_data, file_stamp, text_of
from ..storage.parallel import with_progress
from ..storage.watching import watch
from .protos import message_classes

# A record is its length, a checksum of that, the data, and a checksum of the data.
TFRECORD_HEAD = 12
TFRECORD_TAIL = 4


def tfrecord_checksum(data: bytes) -> int:
    import google_crc32c

    crc = int(google_crc32c.value(data))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def tfrecord_length(head: bytes) -> int | None:
    """The length that a record's first bytes give, if their checksum confirms it."""
    if len(head) < TFRECORD_HEAD:
        return None
    length, checksum = struct.unpack_from("<QI", head)
    return int(length) if tfrecord_checksum(head[:8]) == checksum else None


def tfrecord_spans(path: Path) -> list[tuple[int, int]]:
    """Each record's offset and size. What follows any damage is one last span."""
    spans, at, end = [], 0, path.stat().st_size
    with path.open("rb", buffering=0) as file:
        while at < end:
            head = os.pread(file.fileno(), TFRECORD_HEAD, at)
            length = tfrecord_length(head)
            if length is None and not at:
                packed = head[:1] in (b"\x1f", b"\x78")
                fault = "is compressed; unpack it" if packed else "is not a TFRecord file"
                raise bad_data(path, fault)
            size = end if length is None else TFRECORD_HEAD + length + TFRECORD_TAIL
            spans.append((at, min(size, end - at)))
            at += size
    return spans


def read_record(path: Path, place: int, span: tuple[int, int]) -> bytes:
    with path.open("rb") as file:
        file.seek(span[0])
        head = file.read(TFRECORD_HEAD)
        length = span[1] - TFRECORD_HEAD - TFRECORD_TAIL
        data = file.read(length) if tfrecord_length(head) == length else None
        checksum = int.from_bytes(file.read(TFRECORD_TAIL), "little")
    if data is None or len(data) != length:
        raise bad_data(path, "the file is cut short or damaged here", f"record {place}")
    if tfrecord_checksum(data) != checksum:
        message = "its checksum does not match, so it is damaged"
        raise bad_data(path, message, f"record {place}")
    return data


def tfrecord_index(path: PathName) -> str:
    """An index for DALI's own reader, kept in the cache folder and never stale."""
    file = Path(path).absolute()
    index = cache_file(f"checked index {file} {file_stamp(file)}", ".idx")
    if not index.exists():
        spans = tfrecord_spans(file)
        # DALI's reader notices no damage.
        for place, span in enumerate(with_progress(spans, f"Checking {file.name}")):
            read_record(file, place, span)
        lines = [f"{offset} {size}\n" for offset, size in spans]
        try:
            write_cache_file(index, "".join(lines).encode())
        except OSError as error:
            fault = f"its index {index} cannot be written ({error.strerror})"
            raise bad_data(file, fault) from None
    return str(index)


def tfrecord_indexes(paths: str | list[str], given: str | list[str] | None = None) -> list[str]:
    """An index for each file. One that is given is used only if it fits the file."""
    paths = [paths] if isinstance(paths, str) else paths
    indexes = []
    for path, index in zip_longest(paths, [given] if isinstance(given, str) else given or []):
        if path is None or (index and "://" in path):  # for DALI to judge
            indexes.append(index)
            continue
        if not Path(path).is_file():
            raise bad_data(path, "there is no such file")
        indexes.append(tfrecord_index(path))
        if index and not is_index_of(index, path):
            message = f"{index} is not the index of {path}, so a new one is used."
            warnings.warn(message, stacklevel=2)
    return indexes


def is_index_of(index: str, path: str) -> bool:
    if not (Path(index).is_file() and Path(path).is_file()):
        return False
    return Path(index).read_bytes().split() == Path(tfrecord_index(path)).read_bytes().split()


def parse_example(path: Path, place: int, data: bytes, wanted: set[str]) -> dict[str, list[Any]]:
    """A record's features, each a list of bytes, floats or integers. Those not wanted are empty."""
    from google.protobuf.message import DecodeError

    example: dict[str, list[Any]] = {}
    try:
        for each in message_classes()["Example"].FromString(data).features.feature:
            lists = each.value.ListFields() if (name := each.key.decode()) in wanted else ()
            example[name] = [value for _, own in lists for value in own.value]
    except (DecodeError, ValueError):
        raise bad_data(path, "is not a tf.train.Example", f"record {place}") from None
    return example


def encode_record(features: Mapping[str, Sequence[Any]]) -> bytes:
    """A framed tf.train.Example. Each feature is a list of bytes, floats or integers."""
    example = message_classes()["Example"]()
    for name, values in features.items():
        kinds = {type(each) for each in values}
        kind = "floats" if kinds <= {float} else "bytes" if bytes in kinds else "ints"
        example.features.feature.add(key=name.encode(), value={kind: {"value": values}})
    return framed(example.SerializeToString())


def framed(data: bytes) -> bytes:
    parts = struct.pack("<Q", len(data)), data
    return b"".join(part + struct.pack("<I", tfrecord_checksum(part)) for part in parts)


def feature_text(path: Path, value: Any) -> str:
    return text_of(path, value) if isinstance(value, bytes) else str(value)


def survey_tfrecord(path: Path, features: dict[str, str]) -> Any:
    """A file's spans, image names, classes and features, cached until it changes."""
    return cached(f"survey {path} {features}", lambda: (_survey(path, features), {})).facts


def _survey(path: Path, features: dict[str, str]) -> dict[str, Any]:
    watch(path)
    spans, names, seen, classes = tfrecord_spans(path), [], set[str](), {}
    ids = []
    roles = ("filename", "source_id", "label", "text", "image_label", "image_text")
    wanted = {features[role] for role in roles}
    for place, span in enumerate(with_progress(spans, f"Indexing {path.name}")):
        example = {}
        with suppress(DataError):
            example = parse_example(path, place, read_record(path, place, span), wanted)
        seen.update(example)
        name, own_id, *lists = (
            [feature_text(path, v) for v in example.get(features[r], ())] for r in roles
        )
        names.append(name[0] if name and name[0] else f"{path.name}[{place}]")
        ids.append(own_id[0] if own_id else names[-1])
        for scope, (labels, texts) in enumerate((lists[:2], lists[2:])):
            classes.update(dict.fromkeys((scope, *p) for p in zip_longest(labels, texts)))
    return {
        "spans": spans,
        "names": names,
        "ids": ids,
        "classes": [*classes],
        "features": sorted(seen),
    }
