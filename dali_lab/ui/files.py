"""The commands that give code, write files and list folders."""

import os
from itertools import islice
from pathlib import Path
from typing import Any

from dali_lab.api.graph import Graph
from dali_lab.compiler.export import module_text
from dali_lab.compiler.lowering import lower
from dali_lab.errors import LabError
from dali_lab.graph.textfile import write_atomically
from dali_lab.runtime.readers.files import file_stamp
from dali_lab.runtime.readers.locate import IMAGE_SUFFIXES
from dali_lab.ui.editing import Editing
from dali_lab.ui.homes import typed_path
from dali_lab.ui.messages import command

_MOST_LISTED = 500
_MOST_SCANNED = 20_000


class Files:
    def __init__(self, editing: Editing) -> None:
        self._history = editing.history
        self._written: dict[Path, str] = {}

    @property
    def _graph(self) -> Graph:
        return Graph._of(self._history.now.model)

    @command
    def code(self, kind: str) -> str:
        if kind == "module":
            return module_text(lower(self._graph._analyse()))
        return self._graph.to_code()

    @command
    def write(self, kind: str, path: str, overwrite: bool = False) -> bool:
        """False, with nothing written, if that would replace a file that is not this editor's."""
        target = typed_path(path.strip())
        if os.path.isdir(target):  # noqa: PTH112 (never raises)
            raise LabError(f"{target} is a folder. Add a file name.")
        taken = os.path.exists(target)  # noqa: PTH110
        if taken and not overwrite and self._written.get(target) != file_stamp(target):
            return False
        if kind == "module":
            self._graph.export(target, overwrite=True)
        elif kind == "graph":
            self._graph.save(target)
        else:
            write_atomically(target, self._graph.to_code())
        self._written[target] = file_stamp(target)
        return True

    @command
    def browse(self, path: str) -> dict[str, Any]:
        """A folder as the kernel sees it, which may be on another machine than the browser."""
        folder = typed_path(path)
        try:
            while not folder.is_dir():
                folder = folder.parent
            found = [p for p in islice(folder.iterdir(), _MOST_SCANNED) if p.name[0] != "."]
            others = [each for each in found if each.suffix.lower() not in IMAGE_SUFFIXES]
            listed = sorted((not each.is_dir(), each.name) for each in others)
        except OSError as error:
            raise LabError(f"Cannot list {folder}: {error.strerror}.") from None
        return {
            "folder": str(folder),
            "parent": str(folder.parent),
            "images": len(found) - len(others),
            "unlisted": max(len(listed) - _MOST_LISTED, 0),
            "entries": [
                {"name": name, "path": str(folder / name), "folder": not is_file}
                for is_file, name in listed[:_MOST_LISTED]
            ],
        }
