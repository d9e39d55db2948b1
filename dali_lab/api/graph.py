"""`dl.Graph` and `dl.load`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from dali_lab.api import files, relocation
from dali_lab.api.audit import Audit
from dali_lab.api.profiling import Profile, profile
from dali_lab.api.results import Batch, Inspection
from dali_lab.api.training import make_loader, warn_of_replay
from dali_lab.documents import edits, grouping, saving
from dali_lab.export.python_code import python_code
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.report.probe import probe
from dali_lab.runtime.authoring.pending_nodes import collect
from dali_lab.runtime.authoring.wires import Sample, make_draft
from dali_lab.runtime.catalog.analysis import Analysis, analyse
from dali_lab.runtime.catalog.bypassing import running
from dali_lab.runtime.compiler.lowering import SECTIONS
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import OUTPUT, Model
from dali_lab.runtime.loader.epochs import Loader

PathLike = str | os.PathLike[str]


class Graph:
    """A pipeline, as an immutable graph. Its outputs are the sample's fields and the named wires.

    Graphs are equal when the same nodes, by name and arguments, feed the same outputs.
    Bypassed nodes and groups do not count.
    """

    def __init__(self, sample: Sample | None = None, **outputs: Any) -> None:
        if sample is not None and not isinstance(sample, Sample):
            raise GraphError(
                f"dl.Graph needs a sample, not a {type(sample).__name__}. Write "
                "dl.Graph(transform(dl.read(data))), or name a tensor wire: dl.Graph(image=wire)."
            )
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
        step: int | None = None,
        device: str = "auto",
    ) -> Batch:
        """The outputs for these records, by default the first eight, as the export gives them.

        `step` is the batch's number in its epoch, on which draws with per="batch" depend.
        """
        analysis = self._analyse()
        report = probe(analysis, Selection(indices, seed, epoch, device, step or 0))
        if indices is not None:
            warn_of_replay(report.program, step)
        return Batch(analysis, report, OUTPUT)

    def inspect(
        self,
        name: str,
        indices: Iterable[int] | None = None,
        *,
        seed: int = 0,
        epoch: int = 0,
        step: int = 0,
        device: str = "auto",
    ) -> Inspection:
        """One node's inputs, arguments and outputs for each of these records."""
        self._model.node(name)
        analysis, selection = self._analyse(), Selection(indices, seed, epoch, device, step)
        return Inspection(probe(analysis, selection, {name: SECTIONS}), name, analysis)

    def audit(
        self,
        indices: Iterable[int] | None = None,
        *,
        seed: int = 0,
        epoch: int = 0,
        device: str = "auto",
    ) -> Audit:
        """What the graph does to these records, by default 500 spread evenly over the data."""
        return Audit._run(self._analyse(), Selection(indices, seed, epoch, device))

    def profile(
        self, batch_size: int = 16, *, num_threads: int = 4, device: str = "auto"
    ) -> Profile:
        """Samples a second, each node's share of the time, and advice on the usual mistakes."""
        return profile(self._analyse(), batch_size, num_threads, device)

    def export(
        self,
        path: PathLike,
        *,
        overwrite: bool = False,
        runtime: Literal["separate", "installed"] = "separate",
    ) -> None:
        """Writes a Python module that trains without dali_lab, after verifying its GPU form.

        A copy of the runtime package goes beside it, which the exports of a folder share. With
        `runtime="installed"` the module imports the runtime from dali_lab instead. A file that was
        written or edited by hand is replaced only with `overwrite`.
        """
        if (target := _path(path)).suffix != ".py":
            raise GraphError(f"An export is a Python module, so {target} has to end in .py.")
        files.export(self._analyse(), target, runtime=runtime, overwrite=overwrite)

    def loader(self, batch_size: int, **options: Any) -> Loader:
        """The `loader` of this graph's export, with the same arguments. It runs in this process."""
        return make_loader(self._analyse(), batch_size, options)

    def save(self, path: PathLike) -> None:
        """Writes a `.dalilab` file, with the paths of its data relative to itself."""
        if (target := _path(path)).suffix == ".py":
            raise GraphError(
                f"A saved graph is no Python module. End {target} in .dalilab, or use export."
            )
        saving.save(self._model, target)
        relocation.remember(self._model, target.absolute().parent)

    def grouped(self, groups: Mapping[str, Iterable[str]]) -> "Graph":
        """The same graph, with these nodes in these closed groups on the canvas. A group's name
        can be a path, as in {"colour": ["hue"], "colour/noise": ["shot", "salt"]}."""
        homes = {name: group for group, names in groups.items() for name in names}
        model = grouping.without_loops(grouping.assigned(self._model, homes))
        return Graph._of(edits.move(model, {f"{group}/": (0, 0) for group in groups}))

    def to_code(self) -> str:
        """The dali_lab code that builds this graph as the variable `graph`."""
        return python_code(self._analyse())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        return running(self._model) == running(other._model)

    def __hash__(self) -> int:
        return hash(running(self._model))

    def __repr__(self) -> str:
        names = [node.name for node in running(self._model).upstream([OUTPUT])[:-1]]
        return f"<Graph: {', '.join(names) or 'empty'}>"


def load(path: PathLike, *, objects: Mapping[str, Any] | None = None, trust: bool = False) -> Graph:
    """The graph in a `.dalilab` file, or in an exported module, which is not run.

    `objects` gives, by node name, what no file holds: the Python source or function of a node,
    or a data set for `read`. Only with `trust` do the file's custom operators run, and is data
    at its URLs read.
    """
    if os.path.isdir(source := _path(path)):  # noqa: PTH112 (Path.is_dir can raise)
        raise GraphError(
            f"{source} is a folder, not a graph. For a graph of the data in it, write "
            "dl.Graph(dl.read(dl.open_dataset(folder)))."
        )
    return Graph._of(files.read_model(source, objects or {}, trust=trust))


def _path(given: PathLike) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise GraphError(f"Expected a path, not a {type(given).__name__}.")
    return Path(os.path.expanduser(given))  # noqa: PTH111 (keeps a "~name" that is no user's)
