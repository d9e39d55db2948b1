"""A pinned graph, A, to compare the one on the canvas, B, with."""

from typing import Any

from dali_lab.preview.report.probe import probe
from dali_lab.preview.report.scenes import colours_for, scenes_at
from dali_lab.preview.report.survey import dataset_of
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.canvas.history import Canvas
from dali_lab.ui.inspector.background import BackgroundRunner, Superseded
from dali_lab.ui.inspector.pictures import legend_of, scene_view
from dali_lab.ui.inspector.previews import Previews, background_pool
from dali_lab.ui.messages import Send, command, explain


class Baseline:
    def __init__(self, editing: Editing, previews: Previews, send: Send) -> None:
        self._editing, self._previews, self._send = editing, previews, send
        self._runner = BackgroundRunner(background_pool())
        self.pinned: Canvas | None = None
        self.number = 0
        """Counts the pins, so that an audit can tell which A it was made with."""

    def report(self) -> None:
        self._send("baseline", number=self.number if self.pinned else None)

    @command
    def pin_baseline(self, on: bool) -> None:
        now = self._editing.history.now
        if on:
            now.analysis.require([OUTPUT])
        self.pinned, self.number = now if on else None, self.number + 1
        self.report()

    @command
    def restore_baseline(self) -> None:
        self._editing.replace_graph(self._canvas().model)

    @command
    def compare_baseline(self, stamp: int) -> None:
        """Sends both graphs' outputs for the samples in view, with A's in the place of "before"."""
        graphs, previews = (self._canvas().analysis, self._previews.analysis), self._previews
        selection = previews.sampling.selection(dataset_of(graphs[1]))
        head = {"stamp": stamp, "number": self.number}

        def outputs(name: str, analysis: Analysis) -> Any:
            try:
                report = probe(analysis, selection, {OUTPUT: ["outputs"]}, self._runner, reuse=True)
            except LabError as error:
                raise LabError(f"{name}: {error}") from None
            return scenes_at(analysis, report, OUTPUT)

        def task() -> None:
            try:
                first, second = map(outputs, "AB", graphs)
            except Superseded:
                raise
            except Exception as error:
                self._send("versus", **head, error=explain(error), samples=[], legend=[])
                return
            colours = colours_for([*first, *second])
            samples = [
                {"index": b.index, "file": b.file, "caption": b.caption, "partners": [], "lost": []}
                | {"before": scene_view(a, previews.side, colours)}
                | {"after": scene_view(b, previews.side, colours)}
                for a, b in zip(first, second, strict=False)
            ]
            legend = legend_of([*first, *second], colours)
            self._send("versus", **head, error=None, samples=samples, legend=legend)

        self._runner.submit(task)

    def _canvas(self) -> Canvas:
        if self.pinned is None:
            raise LabError("No graph is pinned as A.")
        return self.pinned
