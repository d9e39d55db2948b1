"""How a graph names its data set."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dali_lab.graph.values import plain_path

_DEFAULT_OPTIONS = {
    "classes": None,
    "on_error": "raise",
    "contiguous_labels": False,
    "crowds": False,
    "difficult": True,
    "frame": "upright",
    "features": None,
}
"""The defaults of `dl.open_dataset`, which this layer may not import. A test compares the two."""


@dataclass(frozen=True)
class DataRef:
    """Enough to open a data set again, here or in an exported module.

    `format` is "demo", "records" or a file format. Paths are absolute. `options` holds the
    reader's further keyword arguments as JSON values. `records` holds the dicts of
    `dl.from_records`, whose values are arrays, bytes, numbers or (for `image`) an absolute path.
    """

    format: str
    path: str | None = None
    images: str | None = None
    split: str | None = None
    options: dict[str, Any] = field(default_factory=dict, hash=False)
    records: tuple[dict[str, Any], ...] = field(default=(), compare=False, repr=False)
    digest: str = ""
    """A hash of the content of `records`, which stands for them in comparisons."""

    def __post_init__(self) -> None:
        """Drops options that are at their defaults, so that the same data has one reference."""
        changed = {
            name: value
            for name, value in self.options.items()
            if name not in _DEFAULT_OPTIONS or value != _DEFAULT_OPTIONS[name]
        }
        object.__setattr__(self, "options", changed)


def digest_of(records: Iterable[Mapping[str, Any]]) -> str:
    digest = hashlib.sha256()
    for place, record in enumerate(records):
        for name, value in sorted(record.items()):
            plain = plain_path(value) if isinstance(value, str) else value
            array = (
                np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(plain)
            )
            digest.update(f"{place} {name} {array.dtype} {array.shape}".encode())
            digest.update(array.tobytes())
    return digest.hexdigest()[:32]
