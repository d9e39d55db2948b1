"""What a format is, and which formats there are.

A format is a module of this package that has a `FORMAT`. Nothing else has to list it.
"""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import DataError, did_you_mean
from ..readers.reader import Reader

SAMPLED_FILES = 50
"""How many files of a kind a format looks into, to tell whether a folder is its own."""


class Listing(NamedTuple):
    """All the files below a folder."""

    root: Path
    images: list[Path]
    others: list[Path]
    image_folder: str | None
    """What the user gave as `images=`."""


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    reader: Callable[..., Reader]
    """Its keyword arguments are those of `dl.open_dataset` that apply to the format."""
    formats_in: Callable[[Listing], Sequence[str]]
    """Its own name if the folder has its data, and then any other that the data may equally be."""
    precedence: int = 0
    """A folder has the formats of the lowest precedence that finds any. For example, a table beside
    a COCO file is a by-product of converting."""
    owns: Callable[[Path, bytes], bool] = lambda *_: False
    """Whether a file that starts with these bytes is its own. A pattern of files has no bytes."""
    suffixes: Sequence[str] = ()
    """Those of its files, if no format owns them by their content."""
    variant_of: Callable[[Path], str] | None = None
    """The name of the format that reads the path, if that may be a related one."""
    aliases: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Further names for `format=`, each with the options that it stands for."""
    packages: Sequence[str] = ()
    """What an export needs in order to read it."""
    has_masks: bool = False
    has_keypoints: bool = False

    def for_path(self, path: Path) -> "Format":
        return formats()[self.variant_of(path)] if self.variant_of else self

    def options(self) -> list[str]:
        return [*inspect.signature(self.reader).parameters, *inspect.signature(Reader).parameters]


@cache
def formats() -> dict[str, Format]:
    names = (each.name for each in pkgutil.iter_modules(sys.modules[str(__package__)].__path__))
    modules = (import_module(f".{name}", __package__) for name in names)
    found = [each.FORMAT for each in modules if hasattr(each, "FORMAT")]
    return {each.name: each for each in sorted(found, key=lambda x: (x.precedence, x.name))}


def format_named(name: str) -> tuple[Format, Mapping[str, Any]]:
    """The format, and the options that the name stands for."""
    known: dict[str, tuple[Format, Mapping[str, Any]]]
    known = {each.name: (each, {}) for each in formats().values()}
    known |= {x: (each, y) for each in formats().values() for x, y in each.aliases.items()}
    if name not in known:
        hint = did_you_mean(name, known)
        raise DataError(f"Unknown format {name!r}.{hint} Formats: {', '.join(known)}.")
    return known[name]
