"""Saves every edit, and keeps data paths valid when the graph's file moves."""

import threading
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from dali_lab.api import relocation
from dali_lab.documents import edits
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import Model
from dali_lab.ui.canvas.detaching import outline, reattached
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.messages import Send, command
from dali_lab.ui.storage.drafts import Drafts
from dali_lab.ui.storage.locations import DocumentLocation, FileLocation, Location

_WATCH_SECONDS = 1.0


class Autosave:
    def __init__(
        self, location: Location, editing: Editing, send: Send, lock: AbstractContextManager[Any]
    ) -> None:
        self.location, self._editing, self._send = location, editing, send
        self._drafts = Drafts(location)
        self._offers = self._drafts.earlier(self._model)
        self._conflict, self._fault = False, ""
        self._closed = threading.Event()
        if isinstance(location, FileLocation):
            threading.Thread(target=self._watch, args=(location, lock), daemon=True).start()

    @property
    def _model(self) -> Model:
        return self._editing.history.now.model

    def greet(self) -> None:
        location = self.location
        if isinstance(location, DocumentLocation) and location.is_copy:
            location.is_copy = False
            self._send("document", text=location.text(self._model), save=True)
        self.report()

    def save(self) -> None:
        """Never raises: the edit stands, and the editor says why it is not saved."""
        faults, safe = [], False
        try:
            self._follow_file()
            safe = self.location.save(self._model)
            if isinstance(self.location, DocumentLocation):
                self._send("document", text=self.location.text(self._model), save=False)
        except LabError as error:
            faults.append(str(error))
        try:
            self._drafts.clear() if safe else self._drafts.write(self._model)
        except LabError as error:
            faults.append(str(error))
        self._fault = " ".join(dict.fromkeys(faults))
        self.report()

    def note_insertion(self) -> None:
        """A cell now builds the graph. Without its places the draft equals what that cell gives, so
        it is offered only if the cell is lost."""
        if self._drafts.own.exists():
            self._drafts.write(edits.without_places(self._model))

    def note_assignment(self) -> None:
        """Drafts of the graph that code has just assigned have nothing to offer."""
        now = outline(self._model)
        with suppress(LabError):  # Another editor has removed the draft.
            for path in [x for x in self._offers if outline(self._drafts.load(x)) == now]:
                del self._offers[path]
        self.report()

    def report(self) -> None:
        location = self.location
        with suppress(LabError):  # saving reports it
            self._conflict = isinstance(location, FileLocation) and location.changed()
        if location.path:
            relocation.remember(self._model, location.path.parent)
        self._send(
            "home",
            file=location.path and location.path.name,
            document=isinstance(location, DocumentLocation),
            conflict=self._conflict,
            gone=bool(location.path and self._conflict and not location.path.exists()),
            fault=self._fault,
            draft=self._drafts.own.name,
            drafts=[{"id": path.name, "time": time} for path, time in self._offers.items()],
            lastSeen=list(self._last_seen()),
        )

    def _last_seen(self) -> dict[str, Model]:
        path = self.location.path
        return relocation.last_seen(self._model, path.parent) if path else {}

    def close(self) -> None:
        self._closed.set()
        if isinstance(self.location, FileLocation):
            self.location.close()

    def _watch(self, location: FileLocation, lock: AbstractContextManager[Any]) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            with lock, suppress(LabError):  # saving reports it
                if self._follow_file():
                    self.save()
                elif location.changed() != self._conflict:
                    self.report()

    def _follow_file(self) -> bool:
        location, old = self.location, self.location.owner
        if not (isinstance(location, FileLocation) and location.follow_move()):
            return False
        self._rebase(old)
        self._drafts.relabel(self._offers)
        self._offers = self._drafts.earlier(self._model) if self._offers else {}
        text = f"{old.name} is now {location.path}, and edits go there. Update your call of dl.Lab."
        self._send("notice", text=text, bad=False)
        return True

    def _rebase(self, old: Path) -> None:
        """Data that has moved along with the file is read at its new place."""
        new = self.location.owner
        self._editing.change_all_steps(lambda x: relocation.rebased(x, old.parent, new.parent))

    @command
    def use_data_at(self, path: str) -> None:
        if path not in (offers := self._last_seen()):
            raise LabError(f"The data is no longer at {path}.")
        self._editing.replace_graph(offers[path])

    @command
    def restore_draft(self, draft: str) -> None:
        for path in [path for path in self._offers if path.name == draft]:
            self._editing.replace_graph(reattached(self._drafts.load(path), self._model))
            if not self._fault:  # this editor holds the work now
                self._drafts.discard(path)
        self._offers = {}
        self.report()

    @command
    def discard_draft(self, draft: str) -> None:
        for path in [path for path in self._offers if path.name == draft]:
            self._drafts.discard(path)
            del self._offers[path]
        self.report()

    @command
    def resolve_conflict(self, load: bool) -> None:
        assert isinstance(self.location, FileLocation)
        if load:
            self._editing.replace_graph(reattached(self.location.load(), self._model), work=False)
        else:
            self.location.overwrite(self._model)
        self._drafts.clear()
        self._fault = ""
        self.report()

    @command
    def load_document(self, text: str, copied_from: str | None = None) -> None:
        assert isinstance(self.location, DocumentLocation)
        self._editing.replace_graph(self.location.parse(text, copied_from), work=False)
        self._drafts.clear()
        self.location.is_copy = bool(copied_from)
        self.greet()

    @command
    def document_saved(self) -> None:
        assert isinstance(self.location, DocumentLocation)
        self._drafts.relabel(self._offers)
        if self.location.save(self._model):
            self._drafts.clear()
        self._offers = self._drafts.earlier(self._model) if self._offers else {}
        self.report()

    @command
    def move_document(self, path: str) -> None:
        """The text has to name data that stays where it is by other paths."""
        location = self.location
        assert isinstance(location, DocumentLocation)
        before, old = location.text(self._model), location.path
        location.move(path)
        self._rebase(old)
        self.report() if location.text(self._model) == before else self.save()
        self.document_saved()
