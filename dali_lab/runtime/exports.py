"""What an exported module calls to turn its `pipeline` function into a pipeline or a loader."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from nvidia.dali import Pipeline

from .authoring.pending_nodes import collect
from .authoring.signatures import spec_for
from .authoring.wires import Sample, make_draft
from .catalog.analysis import analyse
from .catalog.operators.custom_op import LAZY_HINTS, Captured
from .catalog.operators.schemas import dali_operators
from .catalog.registry import own_catalog, register, specs
from .compiler.loading import PipelineFactory
from .compiler.lowering import Program, lower
from .data.opening import resolve
from .data.table import Table
from .data.texts import looked_up
from .graph.model import OUTPUT
from .loader.epochs import Loader
from .loader.spec import PipelineSpec
from .ops.plugins import load_plugin_once
from .ops.user_operators import ArrayFunction
from .plan.branching import call_with_branches, new_pipeline
from .transforms._operators import caller_of


class Graph:
    """A graph whose outputs are the sample's fields and the named wires."""

    def __init__(self, sample: Sample | None = None, **outputs: Any) -> None:
        self.model = collect(make_draft(OUTPUT, {"sample": sample, **outputs}))


class Compiled(NamedTuple):
    spec: PipelineSpec
    table: Table | None

    @classmethod
    def of(cls, program: Program) -> "Compiled":
        objects = [supplied.content for _, supplied in program.supplied.values()]
        facts = facts_of(program)
        spec = PipelineSpec(PipelineFactory(program.function), program.outputs, objects, **facts)
        if program.data is None:
            return cls(spec, None)
        table = resolve(program.data)._table
        table.version()  # which drops any index that this process holds of files that have changed
        if any(store.has_changed for store in table.stores):
            table = resolve(program.data)._table
        table.check_choices()
        table = table.indexed()
        return cls(spec._replace(texts=program.texts, look_up=partial(looked_up, table)), table)

    def build(self, batch_size: int, **options: Any) -> Pipeline:
        return self.spec.build(self.table, batch_size, **options)

    def loader(self, batch_size: int, **options: Any) -> Loader:
        return Loader(self.spec, self.table, batch_size, **options)


def facts_of(program: Program) -> dict[str, Any]:
    """The fields of the program's `PipelineSpec` that differ from their defaults."""
    facts = {
        "ragged": program.ragged,
        "gpu_only": program.gpu_only,
        "stateful": bool(program.stateful or program.has_sources),
        "has_sources": program.has_sources,
        "encodes_labels": program.encodes_labels,
        "box_format": program.box_format,
    }
    return {name: x for name, x in facts.items() if x != PipelineSpec._field_defaults[name]}


def compiled(pipeline: Callable[..., Graph], *arguments: Any) -> Compiled:
    """Compiles the graph that the function makes of these arguments."""
    with own_catalog():
        return Compiled.of(lower(analyse(pipeline(*arguments).model)))


def own_operator(factory: Callable[[], Any]) -> Callable[..., Any]:
    """The node for the operator that `factory` defines, as `dl.operator` or `dl.array_operator`
    gave it before the export."""
    factory.__globals__.update(LAZY_HINTS)
    made, captured = factory(), Captured(inspect.getsource(factory), factory=factory)
    if isinstance(made, ArrayFunction):
        spec = spec_for("array", made.function, lambda: captured)
    else:
        spec = spec_for("operator", made, lambda: captured)
    register(spec)
    return caller_of(spec)


def load_plugin(path: str) -> None:
    """Adds the operators of a DALI plugin to `fn`."""
    load_plugin_once(path)
    for spec in dali_operators():
        if spec.op not in specs():
            register(spec)


@dataclass(frozen=True)
class _PlainFactory:
    """Gives a plain DALI pipeline function the source of a loader."""

    pipeline: Callable[..., Pipeline]
    outputs: Sequence[str]
    conditionals: bool

    def __call__(self, source: Any, *arguments: Any, **options: Any) -> Pipeline:
        def outputs() -> Any:
            function = inspect.unwrap(self.pipeline)
            nodes = call_with_branches(function, source, *arguments)
            for name, node in zip(self.outputs, nodes, strict=True):
                source.compare(name, node)
            return source.outputs(*nodes)

        return new_pipeline(outputs, conditionals=self.conditionals, **options)

    @property
    def code(self) -> str:
        return Path(inspect.getfile(inspect.unwrap(self.pipeline))).read_text(encoding="utf-8")


def plain_loader(
    pipeline: Callable[..., Pipeline],
    outputs: Sequence[str],
    *objects: Any,
    conditionals: bool = False,
    **facts: Any,
) -> Callable[..., Loader]:
    """The `loader` of an export that is plain DALI. `facts` are those of a `PipelineSpec`."""
    factory = _PlainFactory(pipeline, outputs, conditionals)
    return Compiled(PipelineSpec(factory, outputs, objects, **facts), None).loader
