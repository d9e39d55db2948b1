"""The commands that turn the canvas into cells of a notebook."""

from typing import Any

from dali_lab.api.graph import Graph
from dali_lab.custom.sources import definition
from dali_lab.export.python_code import loose_nodes
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.ui.canvas.editing import Editing
from dali_lab.ui.exporting import note_on_loose
from dali_lab.ui.messages import command
from dali_lab.ui.storage.autosave import Autosave
from dali_lab.ui.storage.cells import variables
from dali_lab.ui.storage.locations import CellLocation


class Inserting:
    def __init__(self, lab: object, editing: Editing, autosave: Autosave) -> None:
        self._lab, self._history, self._autosave = lab, editing.history, autosave

    @command
    def notebook_cells(self) -> list[str]:
        """For a new notebook."""
        return [*self._sources(), "lab = dl.Lab(graph)\nlab"]

    @command
    def cell(self) -> dict[str, Any]:
        """A cell after which Run All gives the graph that is on the canvas now. It goes above the
        editor's own cell if that reads a variable, and otherwise below, to assign `lab.graph`."""
        location, sources = self._autosave.location, self._sources()
        cell, given, names = None, None, []
        if isinstance(location, CellLocation):
            cell, given = location.cell.id, location.cell.leading_argument()
            names = [given] if given else self._names_of(location)
            self._autosave.note_insertion()
        assignments = [f"{name} = graph" for name in names if name != "graph"]
        note = f"The cell {'above' if given else 'below'} builds this graph."
        return {
            "text": "\n".join(["\n\n".join(sources), *assignments]),
            "editor": cell,
            "above": bool(given),
            "note": note + note_on_loose(loose_nodes(self._history.now.model)),
        }

    def _names_of(self, location: CellLocation) -> list[str]:
        """All that later cells may know the graph by."""
        found = variables().items()
        return [
            *(k for k, x in found if isinstance(x, Graph) and x._model is location.first),
            *(f"{name}.graph" for name, value in found if value is self._lab),
        ]

    def _sources(self) -> list[str]:
        """The definitions of the operators that are no variables here, and the graph's code."""
        model = self._history.now.model
        code = Graph._of(model).to_code().rstrip()
        ops = dict.fromkeys(node.op for node in model.upstream([OUTPUT]))
        names = [op.removeprefix("custom.") for op in ops if op.startswith("custom.")]
        definitions = [
            definition(name, source)
            for name in names
            if name not in variables() and (source := spec_of(f"custom.{name}").code())
        ]
        if not definitions:
            return [code]
        return ["\n\n\n".join(["import dali_lab as dl", *definitions]), code]
