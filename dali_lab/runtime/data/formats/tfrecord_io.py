"""The TFRecord container and the tf.train.Example message, without TensorFlow."""

import struct
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ...cache import cache_file, write_cache_file
from ...errors import DataError
from ..rows import Span
from ..storage.caching import cached
from ..storage.files import PathName, bad_data, file_stamp, text_of
from ..storage.parallel import with_progress
from ..storage.watching import watch
from .protos import message_classes

# A record is its length, a checksum of that, the data, and a checksum of the data.
TFRECORD_HEAD = 12
TFRECORD_TAIL = 4
_LONG_RECORD = 2**24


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


def framed_records(path: Path) -> Iterator[tuple[tuple[int, int], bytes]]:
    """Each record's offset and size, and its bytes. What follows any damage is one last record,
    which has none."""
    at, end = 0, path.stat().st_size
    with path.open("rb") as file:
        while at < end:
            length = tfrecord_length(head := file.read(TFRECORD_HEAD))
            if length is None and not at:
                packed = head[:1] in (b"\x1f", b"\x78")
                fault = "is compressed; unpack it" if packed else "is not a TFRecord file"
                raise bad_data(path, fault)
            size = TFRECORD_HEAD + (end if length is None else length) + TFRECORD_TAIL
            is_whole = at + size <= end
            yield (at, min(size, end - at)), head + file.read(size - len(head)) if is_whole else b""
            at += size


def content_of(framed: bytes, path: PathName, place: int) -> bytes:
    data, checksum = framed[TFRECORD_HEAD:-TFRECORD_TAIL], framed[-TFRECORD_TAIL:]
    if tfrecord_length(framed) != len(framed) - TFRECORD_HEAD - TFRECORD_TAIL:
        raise bad_data(path, "the file is cut short or damaged here", f"record {place}")
    if tfrecord_checksum(data) != int.from_bytes(checksum, "little"):
        message = "its checksum does not match, so it is damaged"
        raise bad_data(path, message, f"record {place}")
    return data


def read_record(span: Span, place: int) -> bytes:
    """The rest of a damaged file may be huge, so a long record's head is read first."""
    is_long = span.size > _LONG_RECORD
    length = tfrecord_length(span._replace(size=TFRECORD_HEAD).read()) if is_long else None
    is_damaged = is_long and length != span.size - TFRECORD_HEAD - TFRECORD_TAIL
    return content_of(b"" if is_damaged else span.read(), span.path, place)


def tfrecord_index(path: PathName) -> str:
    """An index for DALI's own reader, kept in the cache folder and never stale."""
    file = Path(path).absolute()
    index = cache_file(f"checked index {file} {file_stamp(file)}", ".idx")
    if not index.exists():
        lines, records = [], with_progress(framed_records(file), f"Checking {file.name}")
        for place, ((offset, size), framed) in enumerate(records):
            content_of(framed, file, place)  # DALI's reader notices no damage.
            lines.append(f"{offset} {size}\n")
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
    version = Span(str(path), 0, 0).pinned().version
    spans, names, seen, classes = [], [], set[str](), {}
    ids = []
    roles = ("filename", "source_id", "label", "text", "image_label", "image_text")
    wanted = {features[role] for role in roles}
    records = with_progress(framed_records(path), f"Indexing {path.name}")
    for place, (span, framed) in enumerate(records):
        spans.append(span)
        example = {}
        with suppress(DataError):
            example = parse_example(path, place, content_of(framed, path, place), wanted)
        seen.update(example)
        name, own_id, *lists = (
            [feature_text(path, v) for v in example.get(features[r], ())] for r in roles
        )
        names.append(name[0] if name and name[0] else f"{path.name}[{place}]")
        ids.append(own_id[0] if own_id else names[-1])
        for scope, (labels, texts) in enumerate((lists[:2], lists[2:])):
            classes.update(dict.fromkeys((scope, *p) for p in zip_longest(labels, texts)))
    return {
        "version": version,
        "spans": spans,
        "names": names,
        "ids": ids,
        "classes": [*classes],
        "features": sorted(seen),
    }
