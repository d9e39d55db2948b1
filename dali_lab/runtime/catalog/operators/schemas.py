"""Reads the installed DALI's operators from their schemas."""

import ast
import inspect
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from nvidia.dali import backend, fn, types

from ..params import ENUMS, Kind, Param, enum_param
from .dali_op import DaliOp
from .hints import KEEPS_GEOMETRY, RESHAPES_IMAGES, with_hints

_KINDS: dict[str, Kind] = {
    "FLOAT": "float", "BOOL": "bool", "STRING": "str", "TENSOR_LAYOUT": "str",
    "PYTHON_OBJECT": "object", "FEATURE_DICT": "features",
}  # fmt: skip
_ENUM_CLASSES = {
    "DATA_TYPE": types.DALIDataType,
    "IMAGE_TYPE": types.DALIImageType,
    "INTERP_TYPE": types.DALIInterpType,
}
_GROUPS = {
    "readers": "Readers", "decoders": "Decoders", "random": "Random", "noise": "Images",
    "reductions": "Reductions", "transforms": "Matrices", "segmentation": "Annotations",
}  # fmt: skip

# `external_source` is written in Python, and its schema knows only the C++ half of it.
_SOURCE_PARAMS = (
    Param("source", "object", required=True, doc="A callable, a generator or an iterable."),
    Param("num_outputs", "int", low=1, doc="How many tensors the source gives at a time."),
    Param("batch", "bool", default=True, doc="Whether it gives whole batches, or single samples."),
    Param("batch_info", "bool", doc="Pass a callable a BatchInfo in place of the iteration."),
    Param("cycle", "str", choices=("no", "quiet", "raise"), doc="What follows an iterable's end."),
    Param("layout", "str", vector=True, doc="The layout of each output."),
    enum_param("dtype", "DATA_TYPE", vector=True, doc="The type of each output."),
    Param("ndim", "int", vector=True, low=0, doc="The rank of each output."),
    Param("parallel", "bool", doc="Run the source in worker processes. The preview does not."),
    Param("prefetch_queue_depth", "int", low=1, doc="Batches that parallel workers keep ready."),
    Param("no_copy", "bool", doc="Use the source's memory without copying it."),
)


def dali_operators() -> Iterator[DaliOp]:
    for path, function in _functions(fn, ""):
        schema = backend.TryGetSchema(getattr(function, "_schema_name", ""))
        if schema and not (schema.IsDeprecated() or schema.IsDocHidden() or schema.IsInternal()):
            yield _operator(path, function, schema)


def _functions(module: ModuleType, prefix: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    for name, member in sorted(vars(module).items()):
        if name.startswith("_") or name == "hidden":
            continue
        if not isinstance(member, ModuleType):
            yield prefix + name, member
        elif member.__name__.startswith(f"{module.__name__}."):
            yield from _functions(member, f"{prefix}{name}.")


def _operator(path: str, function: Callable[..., Any], schema: Any) -> DaliOp:
    # The wrappers written in Python report no back ends.
    backends = tuple(schema.GetSupportedBackends())
    backends = backends or (("cpu", "gpu") if schema.MaxNumInput() else ("cpu",))
    signature = inspect.signature(function).parameters.values()
    variadic = any(each.kind is each.VAR_POSITIONAL for each in signature)
    inputs = [
        Param(each.name, "tensor", required=each.default is each.empty, doc=_input_doc(schema, i))
        for i, each in enumerate(signature)
        if each.kind is each.POSITIONAL_ONLY
    ]
    arguments = [
        with_hints(path, _argument(schema, name))
        for name in schema.GetArgumentNames()
        if not schema.IsDeprecatedArg(name)
    ]
    if path == "external_source":
        arguments = list(_SOURCE_PARAMS)
    device = Param("device", "str", choices=backends, doc="Pins the node, in the GPU pipeline.")
    layouts = tuple(map(str, schema.GetSupportedLayouts(0))) if schema.MaxNumInput() else ()
    on_images = "HWC" in layouts or path in KEEPS_GEOMETRY | RESHAPES_IMAGES
    module = path.removeprefix("experimental.").split(".")[0]
    annotates = any(word in path for word in ("box", "bb_", "coord_"))
    group = _GROUPS.get(module, "Images" if on_images else "Annotations" if annotates else "Other")
    return DaliOp(
        op=f"fn.{path}",
        group=f"DALI: {group}",
        doc=schema.Dox().strip(),
        params=(*inputs, *arguments, device),
        extra=Param("input_#", "tensor") if variadic else None,
        gpu_only="cpu" not in backends,
        runs_python="python_function" in path,
        function=function,
        schema=schema,
        backends=backends,
        layouts=layouts,
        on_images=on_images,
    )


def _input_doc(schema: Any, index: int) -> str:
    return str(schema.GetInputDox(index)).strip() if schema.HasInputDox() else ""


def _argument(schema: Any, name: str) -> Param:
    full = schema.GetArgumentType(name).name
    element = full.removeprefix("_").removesuffix("_VEC")
    default = None
    if schema.HasArgumentDefaultValue(name):
        default = _literal(schema.GetArgumentDefaultValueString(name))
    details = {
        "doc": schema.GetArgumentDox(name).strip(),
        "required": not schema.IsArgumentOptional(name),
        "per_sample": schema.IsTensorArgument(name),
        "any_rank": schema.IsTensorArgument(name),
        "vector": full.endswith("_VEC"),
    }
    if element in ENUMS:
        default = _ENUM_CLASSES[element](default).name if isinstance(default, int) else None
        return enum_param(name, element, default=default, **details)
    return Param(name, _KINDS.get(element, "int"), default=default, **details)


def _literal(text: str) -> Any:
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return None
    return tuple(value) or None if isinstance(value, list) else value
