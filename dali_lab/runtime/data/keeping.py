"""Keeps the data sets that were last opened, for as long as their files are unchanged."""

import json
import threading
from collections.abc import Sequence
from typing import Any

from cachetools import LRUCache

from ..graph.data_ref import DataRef, digest_of
from .readers.reader import Reader
from .storage.watching import stamp_of, status_of

# A notebook works with a few sets at a time, and one of COCO's size takes about 100 MB.
_MOST_KEPT = 8
# Looking at this many files takes a few milliseconds. Readers list their folders first.
_MOST_WATCHED = 2000

_kept: LRUCache[str, Any] = LRUCache(_MOST_KEPT)
_lock = threading.Lock()


def key_of(ref: DataRef) -> str:
    """Text that two references share if they open the same data."""
    paths = [item["image"] for item in ref.records if isinstance(item.get("image"), str)]
    digest = ref.digest or digest_of(ref.records)
    parts = [ref.format, ref.path, ref.images, ref.split, ref.options, digest, paths]
    parts += [ref.masks, *(json.loads(key_of(part)) for part in ref.parts)]
    return json.dumps(parts, sort_keys=True, default=str)


def stamps_of(readers: Sequence[Reader]) -> list[int]:
    most = _MOST_WATCHED // len(readers) + 1
    return [stamp_of(status_of(path)) for reader in readers for path in reader.sources[:most]]


def keep(ref: DataRef, data: Any) -> None:
    key = key_of(ref)
    with _lock:
        _kept[key] = data


def kept(ref: DataRef) -> Any:
    """The data set that was last made for this reference, or None."""
    key = key_of(ref)
    with _lock:
        return _kept.get(key)
