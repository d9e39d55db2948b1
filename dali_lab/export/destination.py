"""Where an export is written, which decides how it names its data and its runtime."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dali_lab.runtime.compiler.ir.expressions import PathLiteral
from dali_lab.runtime.compiler.ir.operations import Function
from dali_lab.runtime.contents import runtime_digest
from dali_lab.runtime.graph.values import is_url, plain_path


@dataclass(frozen=True)
class Destination:
    path: Path | None = None
    """Without one, the module names its data by absolute paths."""
    installed: bool = False
    """Whether it imports the runtime from dali_lab, and not from a copy beside it."""

    @property
    def package(self) -> str:
        """The copy's name. It changes with the content, so exports of two releases can share a
        folder or a process."""
        return f"dali_lab_runtime_{runtime_digest()}"

    @property
    def own_file(self) -> list[str]:
        """The argument that tells the runtime where the module is, if it has a place."""
        return ["__file__"] if self.path else []

    def portable(self, data: str) -> str:
        """Relative to the export if it lies in the export's Git repository, or below its folder."""
        if self.path is None or is_url(data):
            return data
        folder = Path(plain_path(self.path.parent))
        roots = (each for each in (folder, *folder.parents) if os.path.exists(each / ".git"))  # noqa: PTH110
        is_near = Path(data).is_relative_to(next(roots, folder))
        return os.path.relpath(data, folder) if is_near else data

    def runtime_import(self) -> str:
        """The module may be part of a package, a script's neighbour, or loaded by its path."""
        if self.installed:
            return "from dali_lab import runtime as dl\n"
        return (
            f"if __package__:\n    from . import {self.package} as dl\nelse:\n"
            "    sys.path.append(os.path.dirname(os.path.abspath(__file__)))\n"
            f"    import {self.package} as dl\n"
        )

    def requirements(self, packages: Sequence[str], subject: str = "It") -> str:
        if self.installed:
            return f"{subject} needs dali_lab."
        return (
            f"{subject} needs the folder {self.package} beside it, and these packages, but not "
            f"dali_lab: {', '.join(packages)}."
        )


def note_on_moving(constants: Sequence[str]) -> str:
    """Tells of the environment variables that replace these paths of the module."""
    variables = ", ".join(f"<NAME>_{each}" for each in constants)
    return f"If the data has moved, set {variables}, where <NAME> is this file's name in capitals."


def readers_folder(function: Function) -> str:
    """The folder that holds all the paths given to DALI's operators. Empty if there are none."""
    paths = [str(each.value) for each in function.expressions() if isinstance(each, PathLiteral)]
    if not paths:
        return ""
    common = Path(os.path.commonpath(paths))
    is_leaf = str(common) in paths and not os.path.isdir(common)  # noqa: PTH112
    return str(common.parent if is_leaf else common)
