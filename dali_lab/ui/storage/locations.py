"""Where an editor's graph lives: in a notebook's cell, in a file, or in a JupyterLab document."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython

from dali_lab.documents import file, saving
from dali_lab.runtime.data.storage.files import file_stamp
from dali_lab.runtime.errors import GraphError, LabError
from dali_lab.runtime.graph.model import Model
from dali_lab.runtime.graph.textfile import reason, typed_path
from dali_lab.runtime.graph.values import plain_path
from dali_lab.ui.canvas.detaching import outline


class Location:
    """A notebook cell. Edits cannot be saved to it, so they are kept only in drafts."""

    path: Path | None = None

    def __init__(self, model: Model) -> None:
        self.first = model

    def draft_keys(self) -> list[str]:
        """Returns keys that identify this location. A cell uses its id and its graph, and a file
        its path and its inode with mtime, so that one key survives an edit or a move."""
        if self.path:
            with suppress(OSError):
                status = self.path.stat()
                return [str(self.path), f"{status.st_ino} {status.st_mtime_ns}"]
            return [str(self.path)]
        parent: dict[str, Any] = getattr(get_ipython(), "get_parent", dict)()
        cell = parent.get("metadata", {}).get("cellId")
        draft_keys = [outline(self.first), *filter(None, [cell])]
        return [f"{Path.cwd()} {mark}" for mark in draft_keys]

    def save(self, model: Model) -> bool:  # noqa: ARG002
        """Whether the model is now safe on disk."""
        return False


class FileLocation(Location):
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
        """Whether something else has modified the file. A deleted file counts as unchanged."""
        return self._stamp() not in {self._known, None}

    def save(self, model: Model) -> bool:
        if not self.changed():
            self.overwrite(model)
        return not self.changed()

    def overwrite(self, model: Model) -> None:
        saving.save(model, self.path)
        self._known = self._stamp()

    def _stamp(self) -> str | None:
        try:
            return file_stamp(self.path)
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise LabError(f"Cannot read {self.path}: {reason(error)}.") from None


class DocumentLocation(Location):
    """JupyterLab holds the text and saves it. The editor only reads and rewrites that text.

    The kernel serves this document alone, so it works in the document's folder.
    """

    path: Path

    def __init__(self, path: str, text: str, root: str, copied_from: str | None = None) -> None:
        """Paths are from the server's folder, `root`. A copy's text is still relative to the
        file that it was `copied_from`."""
        self._root = typed_path(root)
        if not (self._root / path).exists():  # The kernel sees the files under other paths.
            self._root = Path(plain_path(Path.cwd().joinpath(*[".."] * path.count("/"))))
        self.move(copied_from or path)
        super().__init__(self.parse(text))
        self.move(path)
        self.is_copy = bool(copied_from)

    def move(self, path: str) -> None:
        self.path = Path(plain_path(self._root / path))
        with suppress(OSError):
            os.chdir(self.path.parent)

    def parse(self, text: str) -> Model:
        try:
            return file.loads(text, self.path.parent) if text.strip() else Model()
        except GraphError as error:
            raise GraphError(f"{self.path.name}: {error}") from None

    def text(self, model: Model) -> str:
        return saving.dumps(model, self.path.parent)

    def save(self, model: Model) -> bool:
        with suppress(OSError, ValueError):
            return self.path.read_text(encoding="utf-8") == self.text(model)
        return False
