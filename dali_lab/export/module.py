"""Writes an exported module: the graph's steps as a function, then `build` and `loader`."""

import inspect
import os
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from nvidia.dali import Pipeline

from dali_lab.export import plain
from dali_lab.export.data_code import DataCode
from dali_lab.export.destination import Destination, note_on_moving, readers_folder
from dali_lab.export.formatting import WIDTH, with_imports
from dali_lab.export.python_code import CodeWriter
from dali_lab.runtime import ops
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.operators.custom_op import FACTORY, PythonOp
from dali_lab.runtime.catalog.params import Param
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.catalog.types import SampleType
from dali_lab.runtime.compiler.ir.names import PYTHON_NAMES, Namer, stem_of
from dali_lab.runtime.compiler.ir.printer import call_text
from dali_lab.runtime.compiler.lowering import Program
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.data.requirements import packages_for
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.model import OUTPUT, Node
from dali_lab.runtime.graph.values import FilePath, Supplied, Value
from dali_lab.runtime.loader.epochs import Loader

_MODULE_NAMES = {
    "annotations", "Any", "ArrayFunction", "Pipeline", "build", "data", "dl", "lab_names", "loader",
    "np", "open_data", "os", "pipeline", "sys", "tfrecord", "to_source", "types",
}  # fmt: skip
_OWN_KEYWORDS = {"batch_size", "images", "masks", "options", "split"}


def module_text(analysis: Analysis, program: Program, destination: Destination) -> str:
    keywords = object_keywords(program)
    if plain.is_plain(program):
        return plain.module_text(program, destination, keywords)
    writer = _PipelineWriter(analysis, program, destination, keywords)
    data = DataCode(program.data, destination) if program.data else None
    arguments = {"data": "dl.Dataset"} if data else {}
    arguments |= dict.fromkeys(keywords.values(), "object")
    helpers = ["to_source"] if "matrix" in program.outputs else []
    public = [*(["CLASSES"] if data else []), "OUTPUTS", "build", "loader", *helpers]
    steps = writer.statements()
    parts = [
        _docstring(program, data, destination, has_files=bool(writer.files)),
        destination.runtime_import(),
        "T = dl.transforms" if any("T." in each for each in steps + writer.functions) else "",
        *(f"{name} = dl.{name}" for name in [*helpers, *writer.operator_names()]),
        f"\n__all__ = {public!r}\nOUTPUTS = {program.outputs!r}",
        *(data.constants() if data else ()),
        f"FILES = {destination.portable(writer.files)!r}" if writer.files else "",
        f"def pipeline({', '.join(f'{k}: {v}' for k, v in arguments.items())}) -> dl.Graph:",
        *(textwrap.indent(each, "    ") for each in steps),
        *writer.functions,
        *_entry_points(data, list(keywords.values())),
        *(data.open_data() if data else ()),
        *writer.factories,
    ]
    return with_imports("\n".join(filter(None, parts)))


def object_keywords(program: Program) -> dict[str, str]:
    """The keyword of `build` and `loader` for each node that holds an object of the user's."""
    options = {*inspect.signature(Loader).parameters, *inspect.signature(Pipeline).parameters}
    namer = Namer({*PYTHON_NAMES, *_MODULE_NAMES, *plain.MODULE_NAMES, *_OWN_KEYWORDS, *options})
    return {node: namer.take(stem_of(node)) for node, _ in program.supplied.values()}


def _entry_points(data: DataCode | None, keywords: list[str]) -> Iterator[str]:
    own = (data.parameters() if data else {}) | dict.fromkeys(keywords, "object")
    listed = ["*", *(f"{name}: {rest}" for name, rest in own.items())] if own else []
    parameters = ", ".join(["batch_size: int", *listed, "**options: Any"])
    opened = [call_text("open_data", *data.parameters())] if data else []
    for name, result, doc in (
        ("build", "Pipeline", "The pipeline, which runs without end. See `PipelineSpec.build`."),
        ("loader", "dl.Loader", "Iterates dicts of tensors, one epoch a pass. See `dl.Loader`."),
    ):
        yield f'def {name}({parameters}) -> {result}:\n    """{doc}"""'
        yield f"    graph = {call_text('dl.compiled', 'pipeline', *opened, *keywords)}"
        yield f"    return graph.{name}(batch_size, **options)"


class _PipelineWriter(CodeWriter):
    """The body of `pipeline`, which gets its data and the user's objects as arguments."""

    def __init__(
        self,
        analysis: Analysis,
        program: Program,
        destination: Destination,
        keywords: dict[str, str],
    ) -> None:
        nodes = [analysis.nodes[node.name] for node in analysis.model.upstream([OUTPUT])]
        nodes = [with_listed_fields(analysis, replace(node, group="")) for node in nodes]
        super().__init__(analysis, nodes, {*_MODULE_NAMES, *keywords.values()})
        self._destination, self._keywords = destination, keywords
        self._module_namer = self.namer
        self._operators: dict[str, tuple[str, ...]] = {}
        """The names of each operator of the user's, and of the function that defines it."""
        self.files = readers_folder(program.function)
        self.factories: list[str] = []
        """The source of a function for each operator of the user's, which defines it."""

    def assignment(self, node: Node, expression: str) -> str:
        return f"return {expression}" if node.op == OUTPUT else super().assignment(node, expression)

    def operator(self, node: Node) -> str:
        spec = spec_of(node.op)
        assert isinstance(spec, PythonOp)
        if node.op not in self._operators:
            if (captured := spec.capture()).problem:
                raise GraphError(f"it cannot be exported: {captured.problem}", node=node.name)
            stems = f"{spec.default_name}_operator", f"define_{spec.default_name}"
            self._operators[node.op] = names = tuple(map(self._module_namer.take, stems))
            for taken in (self.globals, self.namer.taken):
                taken.update(names)
            self.factories.append(captured.source.replace(FACTORY, names[1], 1))
        name, factory = self._operators[node.op]
        self.notes.append(f"{name} = dl.own_operator({factory})")
        return name

    def operator_names(self) -> list[str]:
        """The runtime's names that the source of the user's operators has."""
        return [x for x in ("ArrayFunction", "lab_names") if any(x in y for y in self.factories)]

    def plugin(self, path: str) -> str:
        near = self._destination.portable(path)
        return repr(path) if near == path else f"dl.beside_module({near!r}, __file__)"

    def keyword(self, node: Node, key: str) -> str:
        is_supplied = isinstance(node.args[key], Supplied)
        return self._keywords[node.name] if is_supplied else super().keyword(node, key)

    def value(self, value: Value, param: Param | None = None) -> str:
        if isinstance(value, DataRef):
            return "data"
        if isinstance(value, FilePath):
            name = repr(os.path.relpath(value.path, self.files))
            return call_text("dl.reader_path", "FILES", name, *self._destination.own_file)
        return super().value(value, param)


def with_listed_fields(analysis: Analysis, node: Node) -> Node:
    """Other data may have more fields, and the outputs must stay the same."""
    if node.op != "read":
        return node
    sample = analysis.ports[node.name]["sample"]
    assert isinstance(sample, SampleType)
    return replace(node, args={**node.args, "fields": tuple(sample.fields)})


def _may_call_opencv(program: Program) -> bool:
    modules = {getattr(name.value, "__module__", "") for name in program.function.names()}
    ours = (sys.modules[each] for each in modules if each and each.startswith(ops.__name__))
    has_tiles = program.data and resolve(program.data)._table.form.cut_into == "tiles"
    return bool(has_tiles) or any("import cv2" in inspect.getsource(each) for each in ours)


def _docstring(
    program: Program, data: DataCode | None, destination: Destination, *, has_files: bool
) -> str:
    packages = [*packages_for(program.data)]
    if _may_call_opencv(program):
        packages.append("OpenCV")
    notes = [destination.requirements(packages)]
    if program.partners:
        notes.append("On a GPU, a mosaic is fastest with CuPy.")
    notes.append("A run sets DALI_MALLOC_POOL_THRESHOLD=64k unless that is set.")
    if data:
        notes.append("The data's index goes to DALI_LAB_CACHE, or else to ~/.cache/dali_lab.")
    if paths := (data.variables() if data else []) + (["FILES"] if has_files else []):
        notes.append(note_on_moving(paths))
    return f'"""{plain.PURPOSE}\n\n{textwrap.fill(" ".join(notes), WIDTH)}\n"""'
