"""`dl.Lab`: the widget, which joins the editor's parts to the browser."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import traitlets
from anywidget import AnyWidget
from IPython.display import display

from dali_lab.api.graph import Graph, load
from dali_lab.runtime.catalog import registry
from dali_lab.runtime.errors import GraphError, LabError
from dali_lab.ui.canvas import palette
from dali_lab.ui.canvas.data_picker import DataPicker
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.canvas.graph_view import graph_view
from dali_lab.ui.exporting import Exporting
from dali_lab.ui.inserting import Inserting
from dali_lab.ui.inspector.auditing import Auditing
from dali_lab.ui.inspector.baseline import Baseline
from dali_lab.ui.inspector.previews import Previews
from dali_lab.ui.inspector.profiling import Profiling
from dali_lab.ui.inspector.sampling import Sampling
from dali_lab.ui.inspector.snapshot import Snapshot
from dali_lab.ui.messages import Outbox, commands_of, explain
from dali_lab.ui.storage.autosave import Autosave
from dali_lab.ui.storage.drafts import discard_drafts
from dali_lab.ui.storage.locations import CellLocation, DocumentLocation, FileLocation, Location

_STATIC = Path(__file__).with_name("static")


@dataclass(eq=False)
class _CatalogWatcher:
    on_change: Callable[[str], None]

    def catalog_changed(self, op: str) -> None:
        self.on_change(op)


class Lab(AnyWidget):
    """The editor and its live inspector.

    Args:
        graph: The graph to start from, or the path of a `.dalilab` file to open or create.
            Every edit is saved to that file. An exported module gives its graph, and is left as
            it is. With none of these, the editor offers templates.
        indices, seed, epoch: The records to show, and their draws, as for `graph.run`.

    Attributes:
        graph: The graph as it is on the canvas. Assigning one redraws the canvas.
    """

    graph: Graph = traitlets.Any()  # type: ignore[assignment]
    _build = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        graph: Graph | str | os.PathLike[str] | None = None,
        *,
        indices: Iterable[int] = (),
        seed: int = 0,
        epoch: int = 0,
    ) -> None:
        location = _location_of(graph)
        sampling = Sampling().changed(
            picked=[int(index) for index in indices], seed=seed, epoch=epoch
        )
        # The widget's state is only a loader, which asks for the editor: a notebook that is saved
        # with its widgets stays small.
        self._esm = _static("loader.js").decode()
        build = hashlib.sha256(_static("editor.js") + _static("editor.css")).hexdigest()
        super().__init__(_build=build[:16])
        self._lock = threading.RLock()  # commands arrive on a thread, also while a cell runs
        self._outbox = Outbox(self.send)
        self._tell = self._outbox.tell
        self._snapshot = None if isinstance(location, DocumentLocation) else Snapshot()
        self._editing = editing = Editing(location.first, self._changed, self._notify)
        self._previews = Previews(editing.history.now, self._tell, self._settled)
        self._previews.sampling = sampling
        self._autosave = Autosave(location, editing, self._tell, self._lock)
        exporting = Exporting(editing, location, self._previews)
        inserting = Inserting(self, editing, self._autosave)
        parts = (editing, self._previews, self._autosave, exporting, inserting, DataPicker())
        self._baseline = baseline = Baseline(editing, self._previews, self._tell)
        audits = Auditing(self._previews, baseline, self._tell)
        measures = (baseline, audits, Profiling(self._previews, self._tell))
        self._commands: dict[str, Callable[..., Any]] = {
            **commands_of(*parts, *measures),
            "bundle": lambda: {"script": _static("editor.js"), "style": _static("editor.css")},
            "hello": self._greet,
            "schema": palette.schema,
        }
        self._publish()
        self.observe(self._assigned, "graph")
        self.on_msg(self._receive)
        self._watcher = _CatalogWatcher(self._redefined)
        registry.watchers.add(self._watcher)

    def close(self) -> None:
        """Removes the editor from the page, and ends its background work."""
        if hasattr(self, "_watcher"):
            registry.watchers.discard(self._watcher)
            self._autosave.close()
            self._previews.close()
            if self._snapshot:
                self._snapshot.cancel()
        if hasattr(self, "_lock"):
            super().close()

    def _receive(self, _: object, message: dict[str, Any], __: object) -> None:
        with self._lock, self._outbox.held():
            try:
                reply = {"result": self._commands[message["command"]](**message["args"])}
            except Exception as error:  # whatever it is, the browser is waiting to hear of it
                reply = {"error": explain(error), "remedy": getattr(error, "remedy", None)}
            self._tell("reply", id=message["id"], **reply)

    def _greet(self) -> None:
        self._draw()
        self._autosave.greet()
        self._baseline.report()
        self._previews.greet()

    def _draw(self) -> None:
        history = self._editing.history
        steps = {"canUndo": bool(history.past), "canRedo": bool(history.future)}
        self._tell("graph", **graph_view(history.now), **steps)

    def _changed(self, work: bool) -> None:
        try:
            self._previews.follow(self._editing.history.now)
        finally:
            if work:
                self._autosave.save()
        self._draw()
        self._publish()

    def _notify(self, text: str) -> None:
        self._tell("notice", text=text, bad=False)

    def _redefined(self, op: str) -> None:
        with self._lock:
            if any(node.op == op for node in self._editing.history.now.model.nodes.values()):
                self._editing.reanalyse()
                self._previews.follow(self._editing.history.now, force=True)
                self._tell("catalog")
                self._changed(work=False)

    def _settled(self) -> None:
        if self._snapshot:
            self._snapshot.follow(self._editing.history.now.model)

    def _publish(self) -> None:
        self._published = self.graph = Graph._of(self._editing.history.now.model)

    @traitlets.validate("graph")
    def _check_graph(self, proposal: dict[str, Any]) -> Graph:
        if not isinstance(graph := proposal["value"], Graph):
            raise GraphError(f"lab.graph needs a dl.Graph, not {graph!r}.")
        return graph

    def _assigned(self, change: dict[str, Any]) -> None:
        if change["new"] is not self._published:
            with self._lock:
                self._editing.replace_graph(change["new"]._model)
                self._autosave.note_assignment()

    def _ipython_display_(self) -> None:
        view, _ = self._repr_mimebundle_() or ({}, {})
        display(view, raw=True)  # type: ignore[no-untyped-call]
        if self._snapshot:
            self._snapshot.display(self._editing.history.now.model)

    def __repr__(self) -> str:
        return f"<Lab on {self.graph!r}>"


def open_document(text: str, settings: str) -> Lab:
    """The editor for a document's tab. The JupyterLab extension calls this, with JSON settings."""
    given = json.loads(settings)
    discard_drafts(given["discarded"])
    location = DocumentLocation(given["path"], text, given["root"], given.get("copiedFrom"))
    lab = Lab(location)  # type: ignore[arg-type]
    if given["unsaved"]:
        lab._autosave.save()
    return lab


def _location_of(given: object) -> Location:
    if isinstance(given, Location):
        return given
    if isinstance(given, str | os.PathLike):
        is_export = Path(given).suffix == ".py"
        return CellLocation(load(given)._model) if is_export else FileLocation(given)
    if given is None or isinstance(given, Graph):
        return CellLocation((given or Graph())._model)
    raise GraphError(
        f"dl.Lab needs a dl.Graph or the path of a .dalilab file, not {given!r}. "
        "For a sample wire, write dl.Lab(dl.Graph(sample))."
    )


def _static(name: str) -> bytes:
    try:
        return (_STATIC / name).read_bytes()
    except FileNotFoundError:
        raise LabError("The editor's bundle is not built. Run `pip install -e .` again.") from None
