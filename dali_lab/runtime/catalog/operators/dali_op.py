"""A node that is one of DALI's own operators."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from nvidia.dali import Pipeline, types
from nvidia.dali.data_node import DataNode

from ...errors import GraphError
from ...graph.values import Array, FilePath, Value, map_leaves
from ..arguments import TypeOf, check_value, varies
from ..params import NUMPY_DTYPES, Param, dali_dtype
from ..spec import Args, NodeSpec, tensor_type
from ..types import TensorType, Type
from ..whites import after_operator

_KEEPS_SHAPE = {"cast_like", "cat", "copy", "coord_flip", "bb_flip", "filter"}
_KEEPS_DTYPE = {
    "cat", "copy", "coord_flip", "bb_flip", "expand_dims", "filter", "reductions.max",
    "reductions.min", "sequence_rearrange", "squeeze", "stack", "transpose",
}  # fmt: skip
_GIVES_FLOAT = {
    "laplacian", "reductions.mean", "reductions.mean_square", "reductions.rms",
    "reductions.std_dev", "reductions.variance",
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class DaliOp(NodeSpec):
    function: Callable[..., Any]
    schema: Any
    backends: tuple[str, ...]
    layouts: tuple[str, ...]
    """The layouts that the first input may have; empty if any."""
    on_images: bool

    @property
    def path(self) -> str:
        return self.op.removeprefix("fn.")

    @property
    def default_name(self) -> str:
        return self.path.removeprefix("experimental.").replace(".", "_")

    @property
    def is_reader(self) -> bool:
        return any(param.name == "num_shards" for param in self.params)

    @property
    def is_seeded(self) -> bool:
        return any(param.name == "seed" for param in self.params)

    def input_device(self, index: int, actual: str, device: str) -> str:
        """Where an input that is on `actual` has to be, for the operator to run on `device`."""
        if device != "gpu":
            anywhere = self.schema.GetInputDevice(index, actual, "cpu") == "gpu"
            return actual if anywhere else "cpu"
        return str(self.schema.GetInputDevice(index, actual, "gpu") or actual)

    def check_args(self, args: Args, type_of: TypeOf) -> dict[str, Value]:
        checked = super().check_args(args, type_of)
        given = self.inputs(checked)
        skipped = [p.name for p in self.params if p.is_input][: len(given)]
        if gap := next((name for name in skipped if name not in given), None):
            raise GraphError(f"input {gap} is missing, and later inputs cannot do without it.")
        if "files" in checked and "file_root" not in checked:
            files = Param("files", "path", vector=True)
            checked["files"] = check_value(files, checked["files"], type_of)
        elif "files" in checked:
            checked["files"] = map_leaves(checked["files"], lambda f: getattr(f, "path", f))
        return checked

    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        inputs = [tensor_type(args[name], type_of) for name in self.inputs(args)]
        if inputs and inputs[0].layout and self.layouts and inputs[0].layout not in self.layouts:
            raise GraphError(
                f"{self.op} takes the layouts {', '.join(self.layouts)}, not {inputs[0].layout}. "
                'Move it before the step that changes the layout, or give that output_layout="HWC".'
            )
        if self.path == "readers.tfrecord":
            dtypes = {"string": "uint8"}
            return {f.key: TensorType(dtypes.get(f.dtype, f.dtype)) for f in args["features"]}
        if self.path == "external_source":
            found = _source_types(args)
        elif "function" in args:
            found = [TensorType()] * args.get("num_outputs", 1)
        else:
            found = self._ask_dali(args, inputs)
        if found and inputs:
            found[0] = self._complete(found[0], inputs[0], args)
        if len(found) == 1 and not (self.path == "external_source" and "num_outputs" in args):
            return {"output": found[0]}
        return {f"output_{i}": each for i, each in enumerate(found)}

    def _ask_dali(self, args: Args, inputs: list[TensorType]) -> list[TensorType]:
        """Makes the operator in a scratch pipeline, which is never built."""
        device = "cpu" if "cpu" in self.backends else self.backends[0]
        nodes = [
            _stand_in(found, self.input_device(i, "cpu", device)) for i, found in enumerate(inputs)
        ]
        keywords = {
            name: _stand_in(TensorType(), "cpu") if varies(param, value) else _live(param, value)
            for name, value in args.items()
            if not (param := self.param(name)).is_input
        }
        try:
            with Pipeline(batch_size=1, num_threads=1, device_id=None), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                result = self.function(*nodes, **{**keywords, "device": device})
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            raise GraphError(f"DALI refuses it: {str(error).splitlines()[0]}") from None
        outputs = result if isinstance(result, list | tuple) else [result]
        try:
            outputs[0].source.spec.InferOutputMetadata()
        except (RuntimeError, ValueError, IndexError):
            return [TensorType() for _ in outputs]  # running it gives the fuller message
        return [described(output) for output in outputs]

    def _complete(self, found: TensorType, first: TensorType, args: Args) -> TensorType:
        """Adds what DALI's own inference leaves open."""
        path = self.path
        keeps_shape = path in _KEEPS_SHAPE or (
            self.on_images and path not in {"reshape", "debayer"}
        )
        dtype = NUMPY_DTYPES.get(args.get("dtype", "")) or found.dtype
        if path in _GIVES_FLOAT or path.startswith("transforms."):
            dtype = dtype or "float32"
        elif self.on_images or path in _KEEPS_DTYPE:
            dtype = dtype or NUMPY_DTYPES.get(self._default("dtype")) or first.dtype
        ndim, layout = found.ndim, found.layout
        if keeps_shape:
            ndim = first.ndim if ndim is None else ndim
            layout = first.layout if layout is None else layout
        elif path.startswith("reductions.") and not {"axes", "axis_names", "keep_dims"} & set(args):
            ndim, layout = 0, ""
        elif path == "stack" and first.ndim is not None:
            ndim = first.ndim + 1
        elif path == "reshape" and "layout" in args:
            ndim, layout = len(args["layout"]) or ndim, args["layout"]
        elif path == "transpose" and first.layout and len(args.get("perm", ())) == first.ndim:
            moved = "".join(first.layout[axis % len(first.layout)] for axis in args["perm"])
            kept = moved if args.get("transpose_layout", True) else first.layout
            layout = args.get("output_layout") or kept
        few = "decoders.image" in path or (keeps_shape and path != "cat" and first.few_channels)
        found = replace(found, dtype=dtype, ndim=ndim, layout=layout, few_channels=few)
        return after_operator(path, found, first)

    def _default(self, name: str) -> Any:
        return next((param.default for param in self.params if param.name == name), None)


def described(node: DataNode) -> TensorType:
    """What DALI knows of an operator's output."""
    _, _, ndim, dtype, layout = node.source.spec.OutputDesc(node.index)
    name = None if dtype is None else NUMPY_DTYPES.get(dtype.name)
    return TensorType(name, ndim, None if layout is None else str(layout))


def _source_types(args: Args) -> list[TensorType]:
    count = args.get("num_outputs", 1)

    def each(name: str) -> list[Any]:
        value = args.get(name)
        if isinstance(value, tuple) and len(value) != count:
            raise GraphError(f"{name} needs {count} values, one for each output.")
        return list(value) if isinstance(value, tuple) else [value] * count

    return [
        TensorType(NUMPY_DTYPES.get(dtype), len(layout) if layout else ndim, layout or "")
        for dtype, ndim, layout in zip(each("dtype"), each("ndim"), each("layout"), strict=True)
    ]


def _stand_in(found: TensorType, device: str) -> DataNode:
    dtype = dali_dtype(found.dtype)
    return DataNode("stand_in", device, ndim=found.ndim, dtype=dtype, layout=found.layout)


def _live(param: Param, value: Value) -> Any:
    if isinstance(value, tuple):
        return [_live(param, item) for item in value]
    if isinstance(value, Array):
        return value.numpy()
    if isinstance(value, FilePath):
        return value.path
    return getattr(types, value) if param.kind == "enum" else value
