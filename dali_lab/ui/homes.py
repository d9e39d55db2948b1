"""Where an editor's graph lives: in a notebook's cell, in a file, or in a JupyterLab document."""

import os
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython

from dali_lab.errors import GraphError, LabError
from dali_lab.graph import file
from dali_lab.graph.model import Model
from dali_lab.graph.textfile import reason
from dali_lab.runtime.readers.files import file_stamp
from dali_lab.ui.drafts import outline


def typed_path(path: str | os.PathLike[str]) -> Path:
    """`Path.expanduser` would raise on a name such as "~draft"."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


class Home:
    """A cell. It cannot keep edits, so drafts are all that do."""

    path: Path | None = None

    def __init__(self, model: Model) -> None:
        self.first = model

    def marks(self) -> list[str]:
        """A cell keeps its id when its code changes, and a graph its text when it moves cell."""
        if self.path:
            return [str(self.path)]
        parent: dict[str, Any] = getattr(get_ipython(), "get_parent", dict)()
        cell = parent.get("metadata", {}).get("cellId")
        marks = [outline(self.first), *filter(None, [cell])]
        return [f"{Path.cwd()} {mark}" for mark in marks]

    def saved_at(self) -> float:
        return self.path.stat().st_mtime if self.path and self.path.exists() else 0

    def keep(self, model: Model) -> bool:  # noqa: ARG002
        """Whether the model is now safe on disk."""
        return False


class FileHome(Home):
    """Saves every edit, unless that would write over what something else has written."""

    path: Path

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = typed_path(path)
        super().__init__(self.load())

    def load(self) -> Model:
        stamp = self._stamp()
        model = file.load(self.path) if self.path.exists() and self.path.stat().st_size else Model()
        self._known = stamp
        return model

    def changed(self) -> bool:
        """A file that is gone holds nothing to lose."""
        return self._stamp() not in {self._known, None}

    def keep(self, model: Model) -> bool:
        if not self.changed():
            self.overwrite(model)
        return not self.changed()

    def overwrite(self, model: Model) -> None:
        file.save(model, self.path)
        self._known = self._stamp()

    def _stamp(self) -> str | None:
        try:
            return file_stamp(self.path)
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise LabError(f"Cannot read {self.path}: {reason(error)}.") from None


class DocumentHome(Home):
    """JupyterLab holds the text and saves it. The editor only reads and rewrites that text."""

    path: Path

    def __init__(self, name: str, text: str) -> None:
        self._started_in = Path.cwd()
        self.move(name)
        super().__init__(self.parse(text))

    def move(self, path: str) -> None:
        """`path` is relative to the folder that the document was opened in."""
        self.path = Path(os.path.normpath(self._started_in / path))

    def parse(self, text: str) -> Model:
        try:
            return file.loads(text, self.path.parent) if text.strip() else Model()
        except GraphError as error:
            raise GraphError(f"{self.path.name}: {error}") from None

    def text(self, model: Model) -> str:
        return file.dumps(model, self.path.parent)
