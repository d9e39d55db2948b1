"""The picture of the batch that a saved notebook keeps, for readers with no kernel."""

import threading
from typing import Any

from IPython.display import DisplayHandle

from dali_lab.api.graph import Graph
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import Model

_QUIET_SECONDS = 3.0
"""Drawing it holds up the kernel for a moment, so it waits for a pause in the editing."""


class Snapshot:
    """An output of its own after the editor's, since updating an output redraws all of it.
    The editor's style sheet hides it."""

    def __init__(self) -> None:
        self._handles: list[DisplayHandle] = []
        self._shown: Model | None = None
        self._timer: threading.Timer | None = None

    def display(self, model: Model) -> None:
        handle = DisplayHandle()  # type: ignore[no-untyped-call]
        handle.display(_picture(model), raw=True)  # type: ignore[no-untyped-call]
        self._handles.append(handle)
        self._shown = model

    def follow(self, model: Model) -> None:
        self.cancel()
        if self._handles and model != self._shown:
            self._timer = threading.Timer(_QUIET_SECONDS, self._update, [model])
            self._timer.daemon = True
            self._timer.start()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _update(self, model: Model) -> None:
        picture = _picture(model)
        if threading.current_thread() is self._timer:
            self._shown = model
            for handle in self._handles:
                handle.update(picture, raw=True)  # type: ignore[no-untyped-call]


def _picture(model: Model) -> dict[str, Any]:
    graph = Graph._of(model)
    try:
        return {"image/jpeg": graph.run()._repr_jpeg_(), "text/plain": repr(graph)}
    except LabError as error:
        return {"text/plain": f"{graph!r} does not run yet. {error}"}
