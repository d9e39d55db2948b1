"""Lowers the operators that the user wrote in Python."""

from collections.abc import Callable
from contextlib import suppress

from ...catalog.arguments import varies
from ...catalog.operators.custom_op import ArrayOp, FunctionOp, PythonOp
from ...catalog.operators.sample_ops import sample_type
from ...catalog.params import Param
from ...catalog.spec import NodeSpec
from ...catalog.types import TensorType
from ...errors import GraphError
from ...graph.distributions import Uniform
from ...graph.model import Node
from ...graph.values import Ref
from ...ops.user_operators import make_sample, run_on_arrays
from ...plan.branching import call_with_branches
from ..backends import verify
from ..ir.expressions import SOURCE, Attribute, Expression, Items, Name, RecordField, call
from ..lower.arguments import argument, drawn, input_tensor, tap_argument
from ..lower.context import Context, Tensor
from ..lower.fields import field_of, with_fields
from ..lower.samples import SampleState


def lower_custom(
    ctx: Context, node: Node, spec: NodeSpec, sample: Callable[[Ref], SampleState]
) -> SampleState | dict[str, Tensor]:
    assert isinstance(spec, PythonOp)
    function = _define(ctx, spec)
    inputs: dict[str, Tensor] = {}
    arguments: dict[str, Expression] = {}
    for key, value in node.args.items():
        param = spec.param(key)
        if param.kind == "sample":
            state = sample(value)
            inputs |= {f"{key}.{name}": field_of(ctx, state, name) for name in state.type.fields}
        elif param.is_input:
            inputs[key] = input_tensor(ctx, f"{node.name}.{key}", value)
        elif key != "device":
            arguments[key] = argument(
                ctx, f"{node.name}.{key}", param, value, scalar=not param.vector
            )
            tap_argument(ctx, node.name, param, value, arguments[key])
    for name, tensor in inputs.items():
        ctx.tap(node.name, "inputs", name.removeprefix("sample."), tensor.code)
    if isinstance(spec, ArrayOp):
        return _array_node(ctx, node, spec, function, inputs, arguments)
    assert isinstance(spec, FunctionOp)
    return _function_node(ctx, node, spec, function, inputs, arguments, sample)


def _define(ctx: Context, spec: PythonOp) -> Name:
    if spec.op not in ctx.operators:
        name = ctx.code.variable(f"{spec.default_name}_operator").name
        ctx.operators[spec.op] = Name(name, spec.capture())
    return ctx.operators[spec.op]


def _array_node(
    ctx: Context,
    node: Node,
    spec: ArrayOp,
    function: Name,
    inputs: dict[str, Tensor],
    arguments: dict[str, Expression],
) -> dict[str, Tensor]:
    device = node.args.get("device") or max(each.device for each in inputs.values())
    numbers = {k: arguments.pop(k) for k in list(arguments) if varies(spec.param(k), node.args[k])}
    if spec.takes_rng:
        seeds = drawn(ctx, f"{node.name}.rng", Uniform(0, 2**31 - 1), Param("rng", "int"))
        numbers["rng"] = seeds.code
    tensors = {name: tensor.on(device).code for name, tensor in inputs.items()}
    tables = [Items(tuple(each.values()), tuple(each)) for each in (tensors, numbers)]
    if ctx.record and ctx.watch is None:  # A preview finds the sample by replaying.
        tables.append(Items((SOURCE, RecordField(ctx.record, "index", in_plan=True))))
    code = call(run_on_arrays, function, *tables, **arguments)
    return _results(ctx, node, code, dict.fromkeys(ctx.analysis.ports[node.name], device))


def _function_node(
    ctx: Context,
    node: Node,
    spec: FunctionOp,
    function: Name,
    inputs: dict[str, Tensor],
    arguments: dict[str, Expression],
    sample: Callable[[Ref], SampleState],
) -> SampleState | dict[str, Tensor]:
    """It runs where its inputs are. If its operators cannot, it gets them on the CPU."""
    type_of, traced = ctx.analysis.type_of, None
    with suppress(GraphError):
        on_gpu = spec.trace(
            node.args, type_of, {name: each.device for name, each in inputs.items()}
        )
        verify(on_gpu.pipeline)
        traced = on_gpu
    if traced is None:
        inputs = {name: tensor.on("cpu") for name, tensor in inputs.items()}
        traced = spec.trace(node.args, type_of, {})
    ctx.conditionals = True
    if any(each.is_random for each in verify(traced.pipeline)):
        ctx.stateful.append(node.name)

    given: dict[str, Expression] = {}
    for key in spec.inputs(node.args):
        fields = {n.partition(".")[2]: t.code for n, t in inputs.items() if n.startswith(f"{key}.")}
        given[key] = call(make_sample, **fields) if fields else inputs[key].code
    code = call(call_with_branches, function, **given, **arguments)
    devices = {port: each.device for port, each in traced.outputs.items()}
    if traced.base is None:
        return _results(ctx, node, code, devices)
    (result,) = ctx.code.make([node.name], code, max(devices.values(), default="cpu"), pure=False)
    changed = {
        name: Tensor(Attribute(result, name), TensorType(), device)
        for name, device in devices.items()
    }
    base = sample(node.args[traced.base]) if traced.base else None
    return with_fields(
        ctx, node.name, base, changed, sample_type(Ref(node.name, "sample"), type_of)
    )


def _results(
    ctx: Context, node: Node, code: Expression, devices: dict[str, str]
) -> dict[str, Tensor]:
    hints = [node.name + port.removeprefix("output") for port in devices]
    names = ctx.code.make(hints, code, max(devices.values(), default="cpu"), pure=False)
    found = {k: v for k, v in ctx.analysis.ports[node.name].items() if isinstance(v, TensorType)}
    return {
        port: Tensor(name, found[port], devices[port])
        for port, name in zip(devices, names, strict=True)
    }
