"""Keeps the data sets that were last opened, for as long as their files are unchanged."""

import json
import threading
from typing import Any

from cachetools import LRUCache

from ..graph.data_ref import DataRef, digest_of

# A notebook works with a few sets at a time, and one of COCO's size takes about 100 MB.
_MOST_KEPT = 8

_kept: LRUCache[str, Any] = LRUCache(_MOST_KEPT)
_lock = threading.Lock()


def key_of(ref: DataRef) -> str:
    """Text that two references share if they open the same data."""
    paths = [item["image"] for item in ref.records if isinstance(item.get("image"), str)]
    digest = ref.digest or digest_of(ref.records)
    parts = [ref.format, ref.path, ref.images, ref.split, ref.options, digest, paths]
    parts += [ref.masks, *(json.loads(key_of(part)) for part in ref.parts)]
    return json.dumps(parts, sort_keys=True, default=str)


def keep(ref: DataRef, data: Any) -> None:
    key = key_of(ref)
    with _lock:
        _kept[key] = data


def kept(ref: DataRef) -> Any:
    """The data set that was last made for this reference, or None."""
    key = key_of(ref)
    with _lock:
        return _kept.get(key)
