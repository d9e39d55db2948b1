"""A pipeline's operators as plain records. Later steps do not look inside DALI."""

import inspect
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

from nvidia.dali import Pipeline, types

from dali_lab.importers.pipelines import autograph
from dali_lab.importers.pipelines.seeds import derived_seeds
from dali_lab.importers.pipelines.specs import Stored, is_python_function, stored_arguments
from dali_lab.runtime import dali_private
from dali_lab.runtime.dali_private import operator_of, source_group
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.values import Supplied

SOURCE = "ExternalSource"


@dataclass(frozen=True)
class Edge:
    """An operator's output, on the device that its consumer takes it on."""

    source: "Operator"
    index: int
    device: str


@dataclass(eq=False, repr=False)
class Operator:
    schema: str
    label: str
    """As the user wrote it: "fn.rotate", "ops.Rotate"."""
    name: str | None
    serial: int
    """Among operators without a name, the order in which they were made."""
    device: str
    args: dict[str, Any]
    inputs: list[Edge] = field(default_factory=list)
    keywords: dict[str, Edge] = field(default_factory=dict)
    """The arguments that are tensors."""

    @property
    def edges(self) -> list[Edge]:
        return [*self.inputs, *self.keywords.values()]


def list_outputs(pipeline: Any) -> list[Edge]:
    """The pipeline's outputs, from which all its operators are reached."""
    defined = _defined(pipeline)
    instances = defined.instances
    # Each output of an external source is an operator to DALI, and unused ones are left out.
    siblings = [
        each for group in filter(None, map(source_group, instances)) for each in group.instances
    ]
    stored = stored_arguments(list({id(each): each for each in siblings + instances}.values()))
    _add_seeds(instances, stored, defined.seed)
    operators: dict[int, Operator] = {}

    def key(instance: Any) -> int:
        return id(source_group(instance) or instance)

    def edge(node: Any) -> Edge:
        index = dali_private.output_index(node)
        return Edge(operators[key(node.source)], index, node.device)

    for instance in instances:
        operator = operators.setdefault(key(instance), _operator(instance, stored))
        edges, count = [edge(each) for each in instance.inputs], instance.spec.NumRegularInput()
        names = stored[instance.name].keywords if edges[count:] else []
        operator.inputs = edges[:count]
        operator.keywords = dict(zip(names, edges[count:], strict=True))
    outputs = [edge(node) for node in defined.outputs]
    used = upstream(outputs)
    for kept in dict.fromkeys(operators[key(sink.source)] for sink in defined.sinks):
        if kept not in used:
            message = f"{kept.label} feeds no output, so the graph leaves it out."
            warnings.warn(message, stacklevel=3)
    return outputs


def upstream(edges: Sequence[Edge]) -> set[Operator]:
    """The sources of these edges, and all that feeds them."""
    found, waiting = set(), [edge.source for edge in edges]
    while waiting:
        if (operator := waiting.pop()) not in found:
            found.add(operator)
            waiting += [edge.source for edge in operator.edges]
    return found


def _defined(pipeline: Any) -> dali_private.DefinedGraph:
    if callable(pipeline) and not isinstance(pipeline, Pipeline):
        name = getattr(pipeline, "__name__", "pipeline")
        raise GraphError(f"{name} is not a pipeline yet. Call it: dl.from_dali({name}(...)).")
    if not isinstance(pipeline, Pipeline):
        raise GraphError(f"from_dali needs a DALI Pipeline, not a {type(pipeline).__name__}.")
    if dali_private.is_deserialized(pipeline):
        raise GraphError("A deserialised pipeline hides its operators. Import the original.")
    if dali_private.is_in_debug_mode(pipeline):
        raise GraphError("A pipeline in debug mode has no graph. Make it without debug=True.")
    if (
        not dali_private.is_defined(pipeline)
        and type(pipeline).define_graph is Pipeline.define_graph
    ):
        raise GraphError("The pipeline has no outputs. Return some, or call set_outputs.")
    try:
        return dali_private.defined_graph(pipeline)
    except (RuntimeError, TypeError, ValueError) as error:
        raise GraphError(f"DALI refuses the pipeline: {error}") from error


def _add_seeds(instances: Sequence[Any], stored: dict[str, Stored], seed: int | None) -> None:
    """Writes out the seeds that follow from the pipeline's. Without that, only operators called
    on several sets of inputs get one, since their sets have to keep drawing alike."""
    sets = Counter(instance.relation_id for instance in instances)
    seeds = cycle(derived_seeds(seed or 0))
    given_seeds: dict[int, int] = {}
    for instance in instances:
        if not is_python_function(instance) and operator_of(instance).schema.HasRandomSeedArg():
            args = stored[instance.name].args
            if "seed" not in args and (seed is not None or sets[instance.relation_id] > 1):
                args["seed"] = given_seeds.setdefault(instance.relation_id, next(seeds))


def _operator(instance: Any, stored: dict[str, Stored]) -> Operator:
    op = operator_of(instance)
    schema = op.schema.Name()
    if is_python_function(instance):
        schema, args = op.schema_name, _function_arguments(instance)
    elif schema == SOURCE:
        args = _source_arguments(instance, stored)
    else:
        args = stored[instance.name].args
    if features := dali_private.tfrecord_features(instance):
        schema, args = "readers__TFRecord", {**args, "features": features}
    return Operator(schema, *dali_private.instance_names(instance), op.device, args)


def _function_arguments(instance: Any) -> dict[str, Any]:
    op = operator_of(instance)
    # DALI keeps only its own wrapper of the function.
    function = inspect.getclosurevars(op.function).nonlocals.get("function", op.function)
    args, layouts = dali_private.python_function_settings(instance)
    if op.schema_name == "PythonFunction":
        del args["synchronize_stream"]
    autograph.make_picklable()
    return {
        **args,
        "function": supplied(function),
        "num_outputs": op.num_outputs,
        "output_layouts": layouts,
    }


def _source_arguments(instance: Any, stored: dict[str, Stored]) -> dict[str, Any]:
    group = source_group(instance)
    description = group.source_desc
    outputs = [stored[each.name].args for each in group.instances]
    args = {
        "source": supplied(description and description.source),
        "cycle": (description and description.cycle) or None,
        "num_outputs": len(outputs) if group.is_multioutput else None,
        "batch": None if group.batch else False,
        "batch_info": group.batch_info or None,
        "parallel": group.parallel or None,
        "prefetch_queue_depth": group.prefetch_queue_depth,
        "no_copy": outputs[0].get("no_copy") or None,
    }
    for name, unset in (("layout", ""), ("dtype", int(types.NO_TYPE)), ("ndim", -1)):
        values = tuple(output.get(name, unset) for output in outputs)
        # A type and a rank only check the data, and a graph has them for all outputs or none.
        if any(values) if name == "layout" else unset not in values:
            args[name] = values if group.is_multioutput else values[0]
    return args


def supplied(content: Any) -> Supplied:
    return Supplied(getattr(content, "__name__", type(content).__name__), content)
