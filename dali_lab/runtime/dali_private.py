"""Every use of DALI's private names. An export needs them only for a `dl.operator`.
`tests/core/test_dali_private.py` holds what each function here expects of DALI."""

import copy
from importlib import import_module
from typing import Any, NamedTuple

from nvidia import dali
from nvidia.dali import Pipeline, ops
from nvidia.dali.data_node import DataNode

from .errors import LabError

TESTED_VERSIONS = "2.4"


class UnsupportedDaliError(LabError):
    """The installed DALI lacks a private name that dali_lab uses."""


def _private(owner: Any, path: str) -> Any:
    """An attribute, or one of its attributes. Text as the owner names a module of DALI's."""
    try:
        found = import_module(f"nvidia.dali.{owner}") if isinstance(owner, str) else owner
        for name in path.split("."):
            found = getattr(found, name)
    except (AttributeError, ImportError) as error:
        raise UnsupportedDaliError(
            f"dali_lab supports DALI {TESTED_VERSIONS}, and DALI {dali.__version__} differs from "
            f"that inside ({error}). Install DALI {TESTED_VERSIONS}, or a newer dali_lab."
        ) from error
    return found


def set_tracing(*, enabled: bool) -> None:
    """Whether DALI notes where in the source each operator was made."""
    _private("_utils.dali_trace", "set_tracing")(enabled=enabled)


def end_conditionals(pipeline: Pipeline) -> None:
    """Lets further operators take the nodes of any branch as they are."""
    if _private(pipeline, "_conditionals_enabled"):
        pipeline._conditionals_enabled = False


def autograph_helpers() -> Any:
    """The module that rewritten functions call `ag__`."""
    return _private("_autograph.impl.api", "_TRANSPILER.get_extra_locals")()["ag__"]


def output_nodes(pipeline: Pipeline) -> list[DataNode]:
    """What the pipeline's function returned, or `set_outputs` was given."""
    return list(_private(pipeline, "_graph_out") or ())


def next_operator_id(pipeline: Pipeline) -> int:
    return int(_private(pipeline, "_next_op_id")())


def operator_of(instance: Any) -> Any:
    """The operator behind a node's `source`, which has its `schema` and its `device`."""
    return _private(instance, "_op")


def function_name(schema_name: str) -> str:
    """Its path below `fn`: "decoders.image" for "decoders__Image"."""
    return str(_private(ops, "_op_name")(schema_name, "fn"))


def empty_backend_pipeline() -> Any:
    parameters = _private(Pipeline(batch_size=1, num_threads=1, device_id=None), "_get_params")
    return dali.backend.Pipeline(parameters())


def is_deserialized(pipeline: Pipeline) -> bool:
    return bool(_private(pipeline, "_deserialized"))


def is_in_debug_mode(pipeline: Pipeline) -> bool:
    return isinstance(pipeline, _private("_debug_mode", "_PipelineDebug"))


class DefinedGraph(NamedTuple):
    instances: list[Any]
    """Each operator after its inputs."""
    outputs: list[DataNode]
    sinks: list[DataNode]
    """The nodes that run although they feed no output."""
    seed: int | None


def defined_graph(pipeline: Pipeline) -> DefinedGraph:
    """A pipeline that is not built yet is left as it is."""
    if not _private(pipeline, "_py_graph_built"):
        pipeline = copy.copy(pipeline)
        pipeline._sinks = list(_private(pipeline, "_sinks"))
        _private(pipeline, "_build_graph")()
    lists = (list(_private(pipeline, name)) for name in ("_ops", "_graph_outputs", "_sinks"))
    return DefinedGraph(next(lists), next(lists), next(lists), _private(pipeline, "_seed"))


def is_defined(pipeline: Pipeline) -> bool:
    return bool(_private(pipeline, "_py_graph_built") or output_nodes(pipeline))


def source_group(instance: Any) -> Any:
    """What the outputs of one `fn.external_source` share. None for any other operator."""
    is_source = operator_of(instance).schema.Name() == "ExternalSource"
    return _private(instance, "_group") if is_source else None


def output_index(node: DataNode) -> int:
    """DALI makes an operator for each output of an external source."""
    own = source_group(node.source) and _private(node.source, "_output_index")
    return int(own or node.index)


def instance_names(instance: Any) -> tuple[str, str | None, int]:
    """The operator as the user wrote it, the name that they gave it, and its serial number."""
    label = _private(operator_of(instance), "_operator_name")().removeprefix("nvidia.dali.")
    name = None if _private(instance, "_autoname") else instance.name
    return label, name, _private(instance, "_id") or 0


def tfrecord_features(instance: Any) -> Any:
    """None unless it is a TFRecord reader."""
    operator = operator_of(instance)
    return _private(operator, "_features") if "TFRecord" in operator.schema.Name() else None


def python_function_settings(instance: Any) -> tuple[dict[str, Any], Any]:
    """Its fixed arguments, and its `output_layouts`."""
    operator = operator_of(instance)
    given = {k: v for k, v in _private(operator, "_init_args").items() if not k.startswith("_")}
    return given, _private(operator, "_output_layouts")


def has_inverse_map(instance: Any) -> bool:
    """The argument `inverse_map` of a warp, which is true by default."""
    return bool(_private(operator_of(instance), "_init_args").get("inverse_map", True))
