"""A pinned graph, A, to compare the one on the canvas, B, with."""

from dataclasses import replace

from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.report.survey import dataset_of
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.canvas.history import Canvas
from dali_lab.ui.inspector.background import BackgroundRunner, Superseded
from dali_lab.ui.inspector.batch_view import Inspected, inspect_node
from dali_lab.ui.inspector.previews import Previews, background_pool
from dali_lab.ui.inspector.versus import Versus, data_differs, differences, same_records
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
        """Sends both graphs' outputs for the samples in view."""
        first, second, previews = self._canvas().analysis, self._previews.analysis, self._previews
        selection = previews.sampling.selection(dataset_of(second))
        head = {
            "stamp": stamp,
            "number": self.number,
            "differences": list(differences(first, second)),
            "otherData": data_differs(first, second),
        }

        def output(name: str, analysis: Analysis, chosen: Selection) -> Inspected:
            try:
                return inspect_node(
                    analysis, OUTPUT, chosen, self._runner, compare=False, locate_losses=True
                )
            except LabError as error:
                raise LabError(f"{name}: {error}") from None

        def task() -> None:
            try:
                b = output("B", second, selection)
                pairs = same_records(b.report.indices, second, first)
                own = replace(selection, indices=selection.indices and [*pairs.values()])
                previews.versus = Versus(output("A", first, own) if pairs else None, b, pairs)
                pictures = previews.versus.pictures(previews.side)
            except Superseded:
                raise
            except Exception as error:
                self._send("versus", **head, error=explain(error), samples=[], legend=[])
                return
            self._send("versus", **head, **pictures, error=None)

        self._runner.submit(task)

    def _canvas(self) -> Canvas:
        if self.pinned is None:
            raise LabError("No graph is pinned as A.")
        return self.pinned
