"""How a graph names its data set."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .values import is_url, plain_path

_DEFAULT_OPTIONS = {
    "classes": None,
    "on_error": "raise",
    "contiguous_labels": False,
    "crowds": False,
    "difficult": True,
    "frame": "upright",
    "features": None,
    "columns": None,
    "box_format": None,
    "label_map": None,
    "ignore_index": None,
    "flip_pairs": None,
    "encoding": None,
    "pixels": "rgb",
    "storage_options": None,
    "index": None,
}
"""The defaults of `dl.open_dataset`, which this layer may not import. A test compares the two."""


@dataclass(frozen=True)
class DataRef:
    """Enough to open a data set again, here or in an exported module.

    `format` is "demo", "records", "items", a file format, or the way in which the data set is made
    of its `parts`, such as "slice". Paths are absolute, or are URLs without their secrets.
    `options` holds the reader's further keyword arguments as JSON values.
    `records` holds the dicts of `dl.from_records`, whose values
    are arrays (of `str` objects for text), bytes, numbers or (for `image`) an absolute path.
    """

    format: str
    path: str | None = None
    images: str | None = None
    split: str | None = None
    options: dict[str, Any] = field(default_factory=dict, hash=False)
    records: tuple[dict[str, Any], ...] = field(default=(), compare=False, repr=False)
    digest: str = ""
    """A hash of the content of `records`, which stands for them in comparisons."""
    masks: str | None = None
    parts: tuple["DataRef", ...] = ()
    items: Any = field(default=None, compare=False, repr=False)
    """The items and the `to_record` of `dl.from_dataset`, which no file holds. `digest` is then
    a random name."""
    layout: dict[str, str] | None = field(default=None, compare=False)
    """The paths that opening the data had to guess, so that they are not guessed again."""

    def __post_init__(self) -> None:
        """Drops options that are at their defaults, so that the same data has one reference."""
        changed = {
            name: value
            for name, value in self.options.items()
            if name not in _DEFAULT_OPTIONS or value != _DEFAULT_OPTIONS[name]
        }
        object.__setattr__(self, "options", changed)

    def with_paths(self, change: Callable[[str], str]) -> "DataRef":
        """URLs stay as they are."""
        own = {
            x: getattr(self, x) for x in ("path", "images", "masks") if not is_url(getattr(self, x))
        }
        paths: dict[str, Any] = {name: change(path) for name, path in own.items() if path}
        return replace(self, **paths, parts=tuple(part.with_paths(change) for part in self.parts))

    def urls(self) -> list[str]:
        paths = (x for leaf in self.leaves() for x in (leaf.path, leaf.images, leaf.masks))
        return list(dict.fromkeys(path for path in paths if path and is_url(path)))

    def leaves(self) -> list["DataRef"]:
        """The data sets of one format that it is made of."""
        return [leaf for part in self.parts for leaf in part.leaves()] or [self]

    @property
    def is_in_memory(self) -> bool:
        """Whether any of its records are Python objects, which an export has to be given."""
        return any(leaf.format in {"records", "items"} for leaf in self.leaves())

    @property
    def lacks_content(self) -> bool:
        return any(x.is_in_memory and not x.records and x.items is None for x in self.leaves())

    def detached(self) -> "DataRef":
        """Without the Python objects."""
        parts = tuple(part.detached() for part in self.parts)
        return replace(self, records=(), items=None, parts=parts)


def digest_of(records: Iterable[Mapping[str, Any]]) -> str:
    digest = hashlib.sha256()
    for place, record in enumerate(records):
        for name, value in sorted(record.items()):
            plain = plain_path(value) if isinstance(value, str) else value
            array = (
                np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(plain)
            )
            digest.update(f"{place} {name} {array.dtype} {array.shape}".encode())
            is_text = array.dtype == object
            digest.update(json.dumps(array.tolist()).encode() if is_text else array.tobytes())
    return digest.hexdigest()[:32]
