"""`dl.Graph` and `dl.load`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dali_lab.api.results import Batch, Inspection
from dali_lab.authoring.drafts import collect
from dali_lab.authoring.wires import Sample, make_draft
from dali_lab.catalog.analysis import Analysis, analyse
from dali_lab.compiler.export import module_text
from dali_lab.compiler.lowering import SECTIONS, lower
from dali_lab.compiler.python_code import python_code
from dali_lab.compiler.verify import verify_program
from dali_lab.errors import GraphError
from dali_lab.graph import edits, file
from dali_lab.graph.model import OUTPUT, Model
from dali_lab.graph.textfile import write_atomically
from dali_lab.graph.values import Supplied
from dali_lab.preview.jobs import Selection
from dali_lab.preview.probe import probe

PathLike = str | os.PathLike[str]


class Graph:
    """A pipeline, as an immutable graph. Its outputs are the sample's fields and the named wires.

    Graphs are equal when the same nodes, by name and arguments, feed the same outputs.
    """

    def __init__(self, sample: Sample | None = None, **outputs: Any) -> None:
        given = {"sample": sample, **outputs}
        empty = all(value is None for value in given.values())
        self._model = Model() if empty else collect(make_draft(OUTPUT, given))
        reads = [node for node in self._model.nodes.values() if node.op == "read"]
        if other := next(
            (node for node in reads if node.args["data"] != reads[0].args["data"]), None
        ):
            raise GraphError("a graph reads one data set, and this is a second.", node=other.name)

    @classmethod
    def _of(cls, model: Model) -> "Graph":
        graph = cls()
        graph._model = model
        return graph

    def _analyse(self) -> Analysis:
        """Afresh each time, since the data on disk may have come or gone."""
        return analyse(self._model)

    def run(
        self,
        indices: Iterable[int] | None = None,
        *,
        seed: int = 0,
        epoch: int = 0,
        device: str = "auto",
    ) -> Batch:
        """The outputs for these records, by default the first eight, just as the export gives them."""
        analysis = self._analyse()
        report = probe(analysis, Selection(indices, seed, epoch, device))
        return Batch(analysis, report, OUTPUT)

    def inspect(
        self,
        name: str,
        indices: Iterable[int] | None = None,
        *,
        seed: int = 0,
        epoch: int = 0,
        device: str = "auto",
    ) -> Inspection:
        """One node's inputs, arguments and outputs for each of these records."""
        self._model.node(name)
        report = probe(self._analyse(), Selection(indices, seed, epoch, device), {name: SECTIONS})
        return Inspection(report, name)

    def export(self, path: PathLike) -> None:
        """Writes a Python module that needs only DALI and NumPy, after verifying its GPU form."""
        program = lower(self._analyse())
        verify_program(program)
        write_atomically(Path(path), module_text(program))

    def save(self, path: PathLike) -> None:
        """Writes a `.dalilab` file, with the paths of its data relative to itself."""
        file.save(self._model, Path(path))

    def to_code(self) -> str:
        """The dali_lab code that builds this graph as the variable `graph`."""
        return python_code(self._analyse())

    def __eq__(self, other: object) -> bool:
        return self._model == other._model if isinstance(other, Graph) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._model)

    def __repr__(self) -> str:
        names = [node.name for node in self._model.upstream([OUTPUT])[:-1]]
        return f"<Graph: {', '.join(names) or 'empty'}>"


def load(path: PathLike, *, objects: Mapping[str, Any] | None = None) -> Graph:
    """The graph in a `.dalilab` file.

    No file holds the Python source or function of a node: `objects` gives them, by node name.
    """
    model = file.load(Path(path))
    for name, content in (objects or {}).items():
        held = {k: v for k, v in model.node(name).args.items() if isinstance(v, Supplied)}
        if not held:
            raise GraphError("it takes no Python object.", node=name)
        for key, value in held.items():
            model = edits.set_arg(model, name, key, replace(value, content=content))
    return Graph._of(analyse(model).normalized())
