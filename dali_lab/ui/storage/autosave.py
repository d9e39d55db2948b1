"""Saves every edit, and keeps data paths valid when the graph's file moves."""

import threading
from contextlib import AbstractContextManager, suppress
from typing import Any

from dali_lab.api import relocation
from dali_lab.documents import file
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import Model
from dali_lab.ui.canvas.detaching import reattached
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.messages import Send, command
from dali_lab.ui.storage.drafts import Drafts
from dali_lab.ui.storage.locations import DocumentLocation, FileLocation, Location

_WATCH_SECONDS = 1.0


class Autosave:
    def __init__(
        self, location: Location, editing: Editing, send: Send, lock: AbstractContextManager[Any]
    ) -> None:
        self._location, self._editing, self._send = location, editing, send
        self._drafts = Drafts(location.draft_keys())
        self._offers = self._drafts.earlier(self._model)
        self._conflict, self._fault = False, ""
        self._closed = threading.Event()
        if isinstance(location, FileLocation):
            threading.Thread(target=self._watch, args=(location, lock), daemon=True).start()

    @property
    def _model(self) -> Model:
        return self._editing.history.now.model

    def greet(self) -> None:
        location = self._location
        if isinstance(location, DocumentLocation) and location.is_copy:
            location.is_copy = False
            self._send("document", text=location.text(self._model), save=True)
        self.report()

    def save(self) -> None:
        """Never raises: the edit stands, and the editor says why it is not saved."""
        faults, safe = [], False
        try:
            safe = self._location.save(self._model)
            if isinstance(self._location, DocumentLocation):
                self._send("document", text=self._location.text(self._model), save=False)
        except LabError as error:
            faults.append(str(error))
        try:
            self._drafts.clear() if safe else self._drafts.write(self._model)
        except LabError as error:
            faults.append(str(error))
        self._fault = " ".join(dict.fromkeys(faults))
        self.report()

    def report(self) -> None:
        location = self._location
        with suppress(LabError):  # saving reports it
            self._conflict = isinstance(location, FileLocation) and location.changed()
        if location.path:
            relocation.remember(self._model, location.path.parent)
        self._send(
            "home",
            file=location.path and location.path.name,
            document=isinstance(location, DocumentLocation),
            conflict=self._conflict,
            fault=self._fault,
            draft=self._drafts.own.name,
            drafts=[{"id": path.name, "time": time} for path, time in self._offers.items()],
            lastSeen=list(self._last_seen()),
        )

    def _last_seen(self) -> dict[str, Model]:
        path = self._location.path
        return relocation.last_seen(self._model, path.parent) if path else {}

    def close(self) -> None:
        self._closed.set()

    def _watch(self, location: FileLocation, lock: AbstractContextManager[Any]) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            with lock, suppress(LabError):  # saving reports it
                if location.changed() != self._conflict:
                    self.report()

    @command
    def use_data_at(self, path: str) -> None:
        if path not in (offers := self._last_seen()):
            raise LabError(f"The data is no longer at {path}.")
        self._editing.replace_graph(offers[path])

    @command
    def restore_draft(self, draft: str) -> None:
        for path in [path for path in self._offers if path.name == draft]:
            self._editing.replace_graph(reattached(file.load(path), self._model))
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
        assert isinstance(self._location, FileLocation)
        if load:
            self._editing.replace_graph(reattached(self._location.load(), self._model), work=False)
        else:
            self._location.overwrite(self._model)
        self._drafts.clear()
        self._fault = ""
        self.report()

    @command
    def load_document(self, text: str) -> None:
        assert isinstance(self._location, DocumentLocation)
        self._editing.replace_graph(self._location.parse(text), work=False)
        self._drafts.clear()
        self.report()

    @command
    def document_saved(self) -> None:
        assert isinstance(self._location, DocumentLocation)
        self._drafts.relabel(self._location.draft_keys(), self._offers)
        if self._location.save(self._model):
            self._drafts.clear()
        self._offers = self._drafts.earlier(self._model) if self._offers else {}
        self.report()

    @command
    def move_document(self, path: str) -> None:
        """Data that has moved along with the file is read at its new place. Other data stays where
        it is, so the text has to name it by other paths."""
        location = self._location
        assert isinstance(location, DocumentLocation)
        before, old = location.text(self._model), location.path.parent
        location.move(path)
        self._editing.change_all_steps(lambda x: relocation.rebased(x, old, location.path.parent))
        self.report() if location.text(self._model) == before else self.save()
        self.document_saved()
