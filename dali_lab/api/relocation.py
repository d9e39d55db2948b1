"""Finds a graph's data again after its file, or a folder around it, has moved."""

import json
import os
from contextlib import suppress
from pathlib import Path

from dali_lab.documents.paths import paths_in, with_paths
from dali_lab.runtime.cache import cache_file, write_cache_file
from dali_lab.runtime.graph.model import Model
from dali_lab.runtime.graph.values import plain_path

_MOST_REMEMBERED = 5


def missing_paths(model: Model) -> list[str]:
    return [path for path in paths_in(model) if not os.path.exists(path)]  # noqa: PTH110


def rebased(model: Model, old: Path, new: Path) -> Model:
    """Re-roots each missing path from the folder `old` to `new`, if it exists there."""

    def found(path: str) -> str:
        there = plain_path(new / os.path.relpath(path, old))
        return there if os.path.exists(there) and not os.path.exists(path) else path  # noqa: PTH110

    return with_paths(model, found)


def remember(model: Model, folder: Path) -> None:
    """Notes in the cache that a graph file in this folder found its data. The file itself holds
    only relative paths, so that it can be shared."""
    for path in paths_in(model)[:_MOST_REMEMBERED]:
        with suppress(OSError, ValueError):
            known = _folders(path, folder)
            if os.path.exists(path) and known[:1] != [str(folder)]:  # noqa: PTH110
                latest = list(dict.fromkeys([str(folder), *known]))[:_MOST_REMEMBERED]
                write_cache_file(_note(path, folder), json.dumps(latest).encode())


def last_seen(model: Model, folder: Path) -> dict[str, Model]:
    """Maps each earlier location of the missing data to a graph that reads from there."""
    offers = {}
    for path in missing_paths(model)[:1]:
        with suppress(OSError, ValueError):
            for old in map(Path, _folders(path, folder)):
                if not missing_paths(found := rebased(model, folder, old)):
                    offers[plain_path(old / os.path.relpath(path, folder))] = found
    return offers


def _note(path: str, folder: Path) -> Path:
    return cache_file(f"folders that had {os.path.relpath(path, folder)}", ".json")


def _folders(path: str, folder: Path) -> list[str]:
    note = _note(path, folder)
    return list(json.loads(note.read_text())) if note.exists() else []
