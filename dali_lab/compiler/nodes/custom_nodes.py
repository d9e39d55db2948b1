"""Lowers the operators that the user wrote in Python."""

from collections.abc import Callable
from contextlib import suppress

from dali_lab.catalog.arguments import varies
from dali_lab.catalog.operators.custom_op import FACTORY, ArrayOp, FunctionOp, PythonOp
from dali_lab.catalog.operators.sample_ops import sample_type
from dali_lab.catalog.params import Param
from dali_lab.catalog.spec import NodeSpec
from dali_lab.catalog.types import TensorType
from dali_lab.compiler.check.backends import verify
from dali_lab.compiler.ir.expressions import Attribute, Expression, Items, Name, call
from dali_lab.compiler.ir.operations import Definition
from dali_lab.compiler.lower.arguments import argument, drawn, input_tensor, tap_argument
from dali_lab.compiler.lower.context import Context, Tensor
from dali_lab.compiler.lower.fields import field_of, with_fields
from dali_lab.compiler.lower.samples import SampleState
from dali_lab.errors import GraphError
from dali_lab.graph.distributions import Uniform
from dali_lab.graph.model import Node
from dali_lab.graph.values import Ref
from dali_lab.runtime.ops.user_operators import make_sample, run_on_arrays


def lower_custom(
    ctx: Context, node: Node, spec: NodeSpec, sample: Callable[[Ref], SampleState]
) -> SampleState | dict[str, Tensor]:
    assert isinstance(spec, PythonOp)
    function = _define(ctx, node, spec)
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


def _define(ctx: Context, node: Node, spec: PythonOp) -> Name:
    """A factory keeps the operator's names apart from those of the module."""
    if spec.op not in ctx.definitions:
        name = ctx.code.variable(f"{spec.default_name}_operator").name
        source, problem = spec.capture()
        factory = ctx.code.variable(f"define_{spec.default_name}").name
        refusal = (
            GraphError(f"it cannot be exported: {problem}", node=node.name) if problem else None
        )
        source = source.replace(FACTORY, factory, 1)
        ctx.definitions[spec.op] = Definition(
            source, f"{name} = {factory}()", (name, factory), refusal
        )
    return Name(ctx.definitions[spec.op].names[0])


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
    code = call(function, **given, **arguments)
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
