"""Nodes that the user defines, in Python or in C++."""

import __future__

import linecache
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from nvidia.dali import Pipeline, fn, pipeline_def
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from ... import dali_private
from ...errors import GraphError
from ...graph.values import Code
from ...ops import user_operators
from ..arguments import TypeOf, varies
from ..params import dali_dtype
from ..spec import Args, NodeSpec, type_of_value
from ..types import SampleType, TensorType, Type, sample_ports
from .dali_op import DaliOp
from .sample_ops import packed

FACTORY = "define"

LAZY_HINTS = {"annotations": __future__.annotations}
"""With this among a function's globals, DALI's rewritten copy of it leaves type hints alone. It
could not evaluate those that name what only the factory imported."""


class Captured(NamedTuple):
    """The source of `def define():`, which returns the operator and needs nothing from outside."""

    source: str
    problem: str = ""
    """What could only be pickled into the source, which does for a preview but for no file."""
    factory: Callable[[], Any] | None = None
    """That function itself, if it is part of an exported module."""

    def operator(self) -> Any:
        return self.factory() if self.factory else defined(self.source)


@lru_cache(maxsize=256)
def defined(source: str) -> Any:
    """Runs captured source. Its text stays on file, for DALI to convert and tracebacks to show."""
    file = f"<dali_lab operator {hash(source):x}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    module = {**vars(user_operators), "__name__": __name__, **LAZY_HINTS}
    try:
        exec(compile(source, file, "exec"), module)
        return module[FACTORY]()
    except Exception as error:  # the user's own code may raise anything
        raise GraphError(f"its definition raised {type(error).__name__}: {error}") from error


@dataclass(frozen=True, kw_only=True)
class PythonOp(NodeSpec):
    kind: str
    capture: Callable[[], Captured]
    """Afresh at each use, so that it has the present values of what the function refers to."""

    def code(self) -> Code:
        captured = self.capture()
        if captured.problem:
            raise GraphError(f"{self.op} cannot be written to a file: {captured.problem}")
        return Code(self.kind, captured.source)


@dataclass(frozen=True, kw_only=True)
class ArrayOp(PythonOp):
    takes_rng: bool

    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:  # noqa: ARG002
        operator = self.capture().operator()
        layouts = [*operator.layouts, *[""] * operator.outputs][: operator.outputs]
        return numbered([TensorType(None, len(each) or None, each) for each in layouts])


class Traced(NamedTuple):
    pipeline: Pipeline
    outputs: dict[str, DataNode]
    """By port. Of a sample, only the fields that the function changed."""
    base: str | None
    """The sample input that the other fields come from; "" for a new sample; None for tensors."""


@dataclass(frozen=True, kw_only=True)
class FunctionOp(PythonOp):
    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        traced = self.trace(args, type_of, {})
        found = dict.fromkeys(traced.outputs, TensorType())
        if traced.base is None:
            return dict(found)
        base = type_of(args[traced.base]) if traced.base else SampleType({})
        assert isinstance(base, SampleType)
        return sample_ports(packed(base, found))

    def trace(self, args: Args, type_of: TypeOf, devices: Mapping[str, str]) -> Traced:
        """Calls the function in a scratch pipeline. `devices` goes by input, or "input.field"."""
        function, given, results = self.capture().operator(), {}, []

        @do_not_convert
        def stand_ins() -> dict[str, Any]:
            for key, value in args.items():
                param = self.param(key)
                if not (param.is_input or varies(param, value)):
                    given[key] = value
                    continue
                found = type_of_value(value, type_of) if param.is_input else TensorType()
                if isinstance(found, TensorType):
                    given[key] = _stand_in(found, devices.get(key, "cpu"))
                    continue
                fields = {
                    n: _stand_in(t, devices.get(f"{key}.{n}", "cpu"))
                    for n, t in found.fields.items()
                }
                given[key] = user_operators.make_sample(**fields)
            return given

        @pipeline_def(enable_conditionals=True)  # type: ignore[untyped-decorator]
        def scratch() -> None:
            results.append(function(**stand_ins()))

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                pipeline = scratch(batch_size=1, num_threads=1, device_id=None)
        except Exception as error:  # the user's own code may raise anything
            raise GraphError(_at_the_users_line(error)) from error
        traced = Traced(pipeline, *_outputs(results[0], given))
        pipeline.set_outputs(*traced.outputs.values())
        return traced


@dataclass(frozen=True, kw_only=True)
class PluginOp(DaliOp):
    """Described by another process, since this one never loads a plugin."""

    library: str
    outputs: int
    input_devices: Mapping[tuple[int, str, str], str]

    def code(self) -> Code:
        return Code("plugin", path=self.library)

    def input_device(self, index: int, actual: str, device: str) -> str:
        last = max(key[0] for key in self.input_devices)
        return self.input_devices[min(index, last), actual, device]

    def _ask_dali(self, args: Args, inputs: list[TensorType]) -> list[TensorType]:  # noqa: ARG002
        return [TensorType()] * self.outputs


def numbered(outputs: list[Any]) -> dict[str, Any]:
    return (
        {"output": outputs[0]}
        if len(outputs) == 1
        else {f"output_{i}": each for i, each in enumerate(outputs)}
    )


def _stand_in(found: TensorType, device: str) -> DataNode:
    dtype = dali_dtype(found.dtype)
    return fn.external_source(
        lambda: None, dtype=dtype, ndim=found.ndim, layout=found.layout or None, device=device
    )


def _outputs(result: Any, given: Mapping[str, Any]) -> tuple[dict[str, DataNode], str | None]:
    base = None
    if hasattr(result, "replace") and isinstance(result, tuple):
        fields = result._asdict()  # type: ignore[attr-defined]
        samples = (key for key, each in given.items() if hasattr(each, "_fields"))
        base = next((key for key in samples if set(given[key]._fields) <= set(fields)), "")
        before = given[base]._asdict() if base else {}
        outputs = {
            name: node for name, node in fields.items() if _origin(node) is not before.get(name)
        }
    else:
        outputs = numbered(list(result) if isinstance(result, tuple | list) else [result])
    if not all(isinstance(node, DataNode) for node in outputs.values()):
        raise GraphError("the function has to return DALI nodes, or a sample of them.")
    return outputs, base


def _origin(node: Any) -> Any:
    """The node itself, unless it only went through an `if` untouched."""
    kind = dali_private.operator_of(node.source).schema.Name() if isinstance(node, DataNode) else ""
    if kind not in {"_conditional__Split", "_conditional__Merge"}:
        return node
    first, *others = map(_origin, node.source.inputs[: node.source.spec.NumRegularInput()])
    return first if all(other is first for other in others) else node


def _at_the_users_line(error: Exception) -> str:
    """DALI's message lists the frames, each as a line of place and a line of code."""
    text = str(error).strip()
    lines = re.findall(r'File "<dali_lab operator \S+>", line \d+, in (\w+).*\n\s*(.*)', text)
    place = " (in {}, at `{}`)".format(*lines[-1]) if lines else ""
    return f"{text.splitlines()[-1].strip() if text else type(error).__name__}{place}"
