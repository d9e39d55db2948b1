"""The commands that give code and write files."""

import json
import keyword
import os
import re
import site
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from dali_lab.api import files
from dali_lab.api.graph import Graph
from dali_lab.export.destination import Destination
from dali_lab.export.module import module_text
from dali_lab.export.python_code import loose_nodes
from dali_lab.runtime.cache import cache_file, write_cache_file
from dali_lab.runtime.compiler.lowering import lower
from dali_lab.runtime.data.storage.files import file_stamp
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.textfile import typed_path, write_atomically
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.inspector.previews import Previews
from dali_lab.ui.messages import command
from dali_lab.ui.readiness import check_ready
from dali_lab.ui.storage.locations import Location

_SUFFIXES = {"module": ".py", "graph": ".dalilab", "code": "_graph.py"}


class Exporting:
    def __init__(self, editing: Editing, location: Location, previews: Previews) -> None:
        self._history, self._location, self._previews = editing.history, location, previews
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
    def write_settings(self, kind: str) -> dict[str, Any]:
        """Those that this file or cell last used, in any kernel."""
        with suppress(OSError, ValueError):
            return dict(json.loads(self._settings_file(kind).read_bytes()))
        stem = self._location.path.stem if self._location.path else "train_pipeline"
        return {"path": _importable(stem) + _SUFFIXES[kind], "installed": False}

    def _settings_file(self, kind: str) -> Path:
        return cache_file(f"{kind} settings of {self._location.draft_keys()[0]}", ".json")

    @command
    def write(self, kind: str, path: str, installed: bool, accepted: list[str]) -> dict[str, Any]:
        """Gives a `note` on what it wrote. If that would replace other work, it writes nothing and
        gives the `losses`, which the user then has to have `accepted`."""
        target, is_module = typed_path(path := path.strip()), kind == "module"
        if os.path.isdir(target):  # noqa: PTH112 (never raises)
            raise LabError(f"{target} is a folder. Add a file name.")
        note = f"Wrote {path}."
        if is_module:
            _check_module_name(target)
            checked = check_ready(self._history.now.analysis, self._previews.sampling)
            note = _note_on_export(path, target, installed) + checked
        losses = self._losses(target, Destination(target, installed) if is_module else None)
        if not set(losses) <= set(accepted):
            return {"losses": losses}
        if is_module:
            self._graph.export(
                target, overwrite=bool(losses), runtime="installed" if installed else "separate"
            )
        elif kind == "graph":
            self._graph.save(target)
        else:
            write_atomically(target, self._graph.to_code())
        self._written[target] = file_stamp(target)
        with suppress(OSError):  # The next dialog then starts from the defaults.
            settings = json.dumps({"path": path, "installed": installed})
            write_cache_file(self._settings_file(kind), settings.encode())
        loose = [] if kind == "graph" else loose_nodes(self._history.now.model)
        return {"note": note + note_on_loose(loose)}

    def _losses(self, target: Path, export: Destination | None) -> list[str]:
        edited = files.edited_by_hand(export) if export else []
        losses = [
            f"{os.path.relpath(each, target.parent)} was written or edited by hand. "
            "Replacing it loses those edits."
            for each in edited
        ]
        is_taken = os.path.exists(target) and target not in edited  # noqa: PTH110
        if is_taken and self._written.get(target) != file_stamp(target):
            state = "has been edited since" if target in self._written else "exists already"
            losses.append(f"{target.name} {state}.")
        return losses


def note_on_loose(names: list[str]) -> str:
    return f" Left out, as they feed no output: {', '.join(names)}." if names else ""


def _note_on_export(path: str, target: Path, installed: bool) -> str:
    note = f"Wrote {path}, and beside it the runtime that it needs, {Destination().package}."
    if installed:
        note = f"Wrote {path}, which imports its runtime from dali_lab."
    if getattr(sys.modules.get(target.stem), "__file__", None) == str(target):
        note += f" This kernel has the old one until importlib.reload({target.stem})."
    return note


def _check_module_name(target: Path) -> None:
    name, other = target.stem, f"{_importable(target.stem)}.py"
    if _hides_library(name):
        raise LabError(f"{target.name} would hide the library {name}. Call it {other}.")
    if target.name != other:
        raise LabError(f"Python cannot import a module called {target.name}. Call it {other}.")


def _importable(stem: str) -> str:
    name = stem if stem.isidentifier() else re.sub(r"\W|^(?=\d)", "_", stem, flags=re.ASCII)
    return f"{name}_pipeline" if keyword.iskeyword(name) or _hides_library(name) else name


def _hides_library(name: str) -> bool:
    if name in {*sys.stdlib_module_names, "dali_lab"}:
        return True
    return name.isidentifier() and bool(PathFinder.find_spec(name, site.getsitepackages()))
