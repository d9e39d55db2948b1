"""The commands that give code and write files."""

import os
from pathlib import Path

from dali_lab.api.graph import Graph
from dali_lab.export.destination import Destination
from dali_lab.export.module import module_text
from dali_lab.runtime.compiler.lowering import lower
from dali_lab.runtime.data.storage.files import file_stamp
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.textfile import typed_path, write_atomically
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.messages import command


class Exporting:
    def __init__(self, editing: Editing) -> None:
        self._history = editing.history
        self._written: dict[Path, str] = {}

    @property
    def _graph(self) -> Graph:
        return Graph._of(self._history.now.model)

    @command
    def code(self, kind: str) -> str:
        if kind == "module":
            analysis = self._graph._analyse()
            return module_text(analysis, lower(analysis), Destination())
        return self._graph.to_code()

    @command
    def write(self, kind: str, path: str, overwrite: bool = False, installed: bool = False) -> bool:
        """False, with nothing written, if that would replace a file that is not this editor's."""
        target = typed_path(path.strip())
        if os.path.isdir(target):  # noqa: PTH112 (never raises)
            raise LabError(f"{target} is a folder. Add a file name.")
        taken = os.path.exists(target)  # noqa: PTH110
        if taken and not overwrite and self._written.get(target) != file_stamp(target):
            return False
        if kind == "module":
            self._graph.export(
                target, overwrite=overwrite, runtime="installed" if installed else "separate"
            )
        elif kind == "graph":
            self._graph.save(target)
        else:
            write_atomically(target, self._graph.to_code())
        self._written[target] = file_stamp(target)
        return True
