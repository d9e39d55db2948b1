"""Loads C++ plugins."""

import hashlib
from pathlib import Path

from nvidia.dali import plugin_manager


def file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def load_plugin_once(path: str) -> None:
    """DALI aborts the process on a second library with the same operator."""
    loaded = vars(plugin_manager).setdefault("_loaded_by_path", {})
    digest = file_digest(path)
    if loaded.get(path, digest) != digest:
        raise RuntimeError(f"{path} was rebuilt after loading. Restart Python.")
    if digest not in loaded.values():
        plugin_manager.load_library(path)
    loaded[path] = digest
