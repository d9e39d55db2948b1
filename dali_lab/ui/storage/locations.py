"""Where an editor's graph lives: in a notebook's cell, in a file, or in a JupyterLab document."""

import os
import re
from contextlib import suppress
from pathlib import Path

from dali_lab.documents import file, saving
from dali_lab.runtime.errors import GraphError, LabError
from dali_lab.runtime.graph.model import Model
from dali_lab.runtime.graph.textfile import reason, typed_path
from dali_lab.runtime.graph.values import plain_path
from dali_lab.ui.canvas.detaching import outline
from dali_lab.ui.storage.cells import Cell


class Location:
    path: Path | None = None

    def __init__(self, model: Model) -> None:
        self.first = model

    @property
    def owner(self) -> Path:
        """The file that this editor's drafts belong to."""
        assert self.path
        return self.path

    def owns(self, owner: Path) -> bool:  # noqa: ARG002
        """Whether a draft that has one of the keys, and was written for this owner, is its own."""
        return True

    def draft_keys(self) -> list[str]:
        """Returns keys that identify this location. A file uses its path, and its inode with mtime,
        so that one key survives an edit or a move."""
        with suppress(OSError):
            status = self.owner.stat()
            return [str(self.owner), f"{status.st_ino} {status.st_mtime_ns}"]
        return [str(self.owner)]

    def save(self, model: Model) -> bool:  # noqa: ARG002
        """Whether the model is now safe on disk."""
        return False


class CellLocation(Location):
    """A notebook cell. Edits cannot be saved to it, so they are kept only in drafts."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.cell = Cell.running()

    @property
    def owner(self) -> Path:
        return self.cell.notebook

    def owns(self, owner: Path) -> bool:
        return self.cell.was_in(owner)

    def draft_keys(self) -> list[str]:
        """A cell without an id is known by its folder and its graph. Drafts of release 0.1 have the
        folder before the id too."""
        if self.cell.has_lasting_id:
            return [self.cell.id, f"{Path.cwd()} {self.cell.id}"]
        return [f"{Path.cwd()} {outline(self.first)}"]


class FileLocation(Location):
    """Saves every edit, unless that would write over what something else has written, or would
    bring back a file that has been removed."""

    path: Path

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = typed_path(path)
        self._handle: int | None = None
        """It stays on the file wherever that is moved."""
        super().__init__(self.load())

    def load(self) -> Model:
        stamp = self._stamp()
        model = file.load(self.path) if self.path.exists() and self.path.stat().st_size else Model()
        self._hold(stamp)
        return model

    def changed(self) -> bool:
        """Whether something else has modified or removed the file."""
        return self._stamp() != self._known

    def follow_move(self) -> bool:
        """Takes the new path of a file that has been moved, though not to the trash."""
        if self._handle is None or self._stamp():
            return False
        now = Path(f"/proc/self/fd/{self._handle}").readlink()
        is_trashed = any(re.fullmatch(r"\.?Trash(-\d+)?", part) for part in now.parts)
        if is_trashed or now.suffix not in {self.path.suffix, ".dalilab"} or not now.exists():
            return False
        self.path = now
        return True

    def save(self, model: Model) -> bool:
        if not self.changed():
            self.overwrite(model)
        return not self.changed()

    def overwrite(self, model: Model) -> None:
        saving.save(model, self.path)
        self._hold(self._stamp())

    def close(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
        self._handle = None

    def _hold(self, stamp: str | None) -> None:
        self.close()
        self._known = stamp
        with suppress(OSError):  # There is no file yet.
            self._handle = os.open(self.path, os.O_PATH)

    def _stamp(self) -> str | None:
        """It leaves out the file's name, so a move does not change it."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise LabError(f"Cannot read {self.path}: {reason(error)}.") from None
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


class DocumentLocation(Location):
    """JupyterLab holds the text and saves it. The editor only reads and rewrites that text.

    The kernel serves this document alone, so it works in the document's folder.
    """

    path: Path

    def __init__(self, path: str, text: str, root: str, copied_from: str | None = None) -> None:
        """Paths are from the server's folder, `root`."""
        self._root = typed_path(root)
        if not (self._root / path).exists():  # The kernel sees the files under other paths.
            self._root = Path(plain_path(Path.cwd().joinpath(*[".."] * path.count("/"))))
        self.move(path)
        super().__init__(self.parse(text, copied_from))
        self.is_copy = bool(copied_from)

    def move(self, path: str) -> None:
        self.path = Path(plain_path(self._root / path))
        with suppress(OSError):
            os.chdir(self.path.parent)

    def parse(self, text: str, copied_from: str | None = None) -> Model:
        """A copy's text is still relative to the file that it was `copied_from`."""
        base = Path(plain_path(self._root / copied_from)) if copied_from else self.path
        try:
            return file.loads(text, base.parent) if text.strip() else Model()
        except GraphError as error:
            raise GraphError(f"{self.path.name}: {error}") from None

    def text(self, model: Model) -> str:
        return saving.dumps(model, self.path.parent)

    def save(self, model: Model) -> bool:
        with suppress(OSError, ValueError):
            return self.path.read_text(encoding="utf-8") == self.text(model)
        return False
