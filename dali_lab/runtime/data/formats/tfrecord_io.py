"""The TFRecord container and the tf.train.Example message, without TensorFlow."""

import json
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ...cache import cache_file, write_cache_file
from ...errors import DataError
from ..storage.files import TEXT_ENCODING, PathName, bad_data, file_stamp, text_of, with_progress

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


def read_varint(data: memoryview, at: int) -> tuple[int, int]:
    """A signed number, and where it ends."""
    value = shift = 0
    while data[at] > 127 and shift < 63:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return ((value | data[at] << shift) + 2**63) % 2**64 - 2**63, at + 1


def proto_fields(data: memoryview) -> Iterator[tuple[int, Any]]:
    """The number of each field of a protocol buffer, and its int or its bytes."""
    at = 0
    while at < len(data):
        tag, at = read_varint(data, at)
        number, wire = divmod(tag, 8)
        size = 8 if wire == 1 else 4
        if wire in (0, 2):
            size, at = read_varint(data, at)
        if wire == 0:
            yield number, size
        elif wire in (1, 2, 5) and 0 <= size <= len(data) - at:
            yield number, data[at : at + size]
            at += size
        else:
            raise ValueError


def packed_varints(data: memoryview) -> Iterator[int]:
    at = 0
    while at < len(data):
        number, at = read_varint(data, at)
        yield number


def feature_values(feature: memoryview) -> list[Any]:
    """A list of bytes, floats or integers."""
    for kind, values in proto_fields(feature):
        parts = [part for _, part in proto_fields(values)]
        if kind == 1:
            return [bytes(memoryview(part)) for part in parts]
        if kind == 2:
            return list(memoryview(b"".join(parts)).cast("f"))
        lists = ([p] if isinstance(p, int) else packed_varints(p) for p in parts)
        return [number for numbers in lists for number in numbers]
    return []


def parse_example(path: Path, place: int, data: bytes, wanted: set[str]) -> dict[str, list[Any]]:
    """A record's features; those not wanted are empty."""
    example = {}
    try:
        message = dict(proto_fields(memoryview(data)))
        for _, pair in proto_fields(message.get(1, memoryview(b""))):
            parts = dict(proto_fields(pair))
            name = str(parts[1], "utf-8")
            example[name] = feature_values(parts[2]) if name in wanted and 2 in parts else []
    except (LookupError, TypeError, ValueError):
        raise bad_data(path, "is not a tf.train.Example", f"record {place}") from None
    return example


def feature_text(path: Path, value: Any) -> str:
    return text_of(path, value) if isinstance(value, bytes) else str(value)


def survey_tfrecord(path: Path, features: dict[str, str]) -> Any:
    """A file's spans, image names, classes and features, cached until it changes."""
    kept = cache_file(f"survey 3 {path} {features} {TEXT_ENCODING.get()}", ".json")
    stamp = file_stamp(path)
    with suppress(OSError, ValueError, KeyError):
        if (survey := json.loads(kept.read_bytes()))["stamp"] == stamp:
            return survey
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
    survey = {"stamp": stamp, "spans": spans, "names": names, "ids": ids}
    survey |= {"classes": list(classes), "features": sorted(seen)}
    with suppress(OSError):
        write_cache_file(kept, json.dumps(survey).encode())
    return survey
