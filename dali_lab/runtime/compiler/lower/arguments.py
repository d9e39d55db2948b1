"""Expressions for arguments and inputs: literals, draws, and wires cast as DALI needs them."""

from collections.abc import Sequence
from dataclasses import replace

from nvidia.dali import types

from ...catalog.arguments import varies
from ...catalog.params import DALI_DTYPES, Param
from ...catalog.spec import tensor_type, type_of_draw
from ...catalog.types import TensorType
from ...feeding import draws
from ...graph import distributions
from ...graph.distributions import (
    Bernoulli,
    Choice,
    Distribution,
    Epoch,
    Normal,
    Random,
    Subset,
    Uniform,
)
from ...graph.operators import SYMBOLS
from ...graph.values import Array, Ref, Value, leaves
from ...plan import array_ops, checks
from ..ir.expressions import SOURCE, Expression, Literal, Name, Operator, Variable, call
from ..ir.literals import literal
from .context import Context, Tensor

_PLANNED_OPERATORS = {"+", "-", "*", "/", "==", "!=", "<", "<=", ">", ">=", "&", "|"}
_ANY = Param("", "tensor")


def input_tensor(ctx: Context, key: str, value: Value) -> Tensor:
    """An input as a DALI node. `key` is the name that a draw here goes by."""
    if isinstance(value, Ref):
        return ctx.tensor(value)
    if isinstance(value, Distribution):
        return drawn(ctx, key, value, _ANY)
    found = tensor_type(value, ctx.analysis.type_of)
    dtype = (
        {"dtype": Name(f"types.{DALI_DTYPES[found.dtype or '']}")}
        if isinstance(value, Array)
        else {}
    )
    return Tensor(call("types.Constant", literal(value), **dtype, device=Literal("cpu")), found)


def argument(
    ctx: Context,
    key: str,
    param: Param,
    value: Value,
    *,
    scalar: bool = False,
    checked: bool = False,
) -> Expression:
    """A literal, or the variable of a CPU tensor. With `scalar`, that tensor has rank 0. If it is
    `checked`, a computed value outside the argument's bounds stops the pipeline."""
    if isinstance(value, Array):
        return ctx.code.let(key, input_tensor(ctx, key, value).code)
    if not varies(param, value):
        return literal(value, param)
    code = _per_sample(ctx, key, param, value, scalar=scalar, checked=checked)
    return code if isinstance(code, Variable) else ctx.code.let(key, code)


def tap_argument(ctx: Context, node: str, param: Param, value: Value, code: Expression) -> None:
    if not varies(param, value):
        ctx.tap(node, "args", param.name, None, value)
    elif param.kind == "enum":  # which has no NumPy type
        ctx.tap(node, "args", param.name, call("fn.cast", code, dtype=Name("types.INT32")))
    else:
        ctx.tap(node, "args", param.name, code)


def is_bounded(ctx: Context, value: Value) -> bool:
    """Whether every sample's value was checked against the argument's bounds up front."""
    given = [_as_draw(ctx, leaf) for leaf in leaves(value)]
    computed = isinstance(value, distributions.Expression) or (
        isinstance(value, tuple)
        and any(isinstance(item, distributions.Expression) for item in value)
    )
    return not computed and not any(isinstance(each, Ref | Normal | Epoch) for each in given)


def drawn(
    ctx: Context, key: str, draw: Distribution, param: Param, shape: tuple[int, ...] = ()
) -> Tensor:
    """The source hands each draw over in the argument's own type, where it can."""
    natural = type_of_draw(draw) if param.kind != "enum" else TensorType("int32", 0, "")
    dtype = param.tensor_dtype if param.tensor_dtype in DALI_DTYPES else natural.dtype
    head: tuple[Expression, Expression] = (SOURCE, ctx.own_key(key))
    if isinstance(draw, Random) and draw.per:
        head = (replace(call("source.batches"), stays_planned=True), Literal(ctx.attempt + key))
        ctx.batch_draws.append(ctx.code.node)
    shaped = {"shape": literal(shape)} if shape else {}

    def typed(default: str) -> dict[str, Expression]:
        return {} if dtype == default else {"dtype": literal(dtype)}

    code: Expression
    match draw:
        case distributions.Expression():
            operands = [
                input_tensor(ctx, f"{key}.{i}", each).on("cpu").code
                if isinstance(each, Ref | Distribution)
                else literal(each)
                for i, each in enumerate(draw.operands)
            ]
            wires = [each for each in draw.operands if isinstance(each, Ref)]
            scalar = all(ctx.tensor(each).type.ndim == 0 for each in wires)
            code, dtype = arithmetic(draw.operator, operands, scalar=scalar), None
        case Epoch():
            code = call(draws.current_epoch, SOURCE, **typed("int32"))
        case Uniform() if param.kind in {"int", "bool"}:
            code = call(
                draws.draw_integer, *head, literal(draw.low), literal(draw.high), **typed("int32")
            )
        case Uniform():
            code = call(draws.draw_uniform, *head, literal(draw.low), literal(draw.high), **shaped)
        case Normal():
            ends = _bounds(param, margin=1e-3)
            code = call(
                draws.draw_normal, *head, literal(draw.mean), literal(draw.std), **ends, **shaped
            )
            dtype = "float32"
        case Bernoulli():
            code = call(draws.draw_flag, *head, literal(draw.p), **typed("bool"))
        case Choice():
            enum = param.kind == "enum"
            values = [int(getattr(types, name)) for name in draw.values] if enum else draw.values
            weights = [literal(draw.weights)] if draw.weights else []
            code = call(
                draws.draw_choice, *head, literal(values), *weights, **typed("float32"), **shaped
            )
        case Subset():
            weights = [literal(draw.weights)] if draw.weights else []
            code = call(draws.draw_subset, *head, literal(draw.size), literal(draw.count), *weights)
            dtype = "bool"
        case _:
            raise TypeError(draw)
    let = ctx.code.let if isinstance(draw, distributions.Expression) else ctx.code.let_in_place
    return Tensor(let(key, code), replace(natural, dtype=dtype, draw=None))


def taken_flag(ctx: Context, node: str, chance: Value) -> Expression:
    """Whether each sample goes through a node that has this `p`."""
    key = f"{node}.p"
    if isinstance(chance, float):
        return drawn(ctx, key, Bernoulli(chance), Param("p", "bool")).code
    own = argument(ctx, f"{node}.chance", Param("p", "float"), chance, scalar=True, checked=True)
    ctx.tap(node, "args", "p", own)
    return ctx.code.let(key, call(draws.draw_with_chance, SOURCE, ctx.own_key(key), own))


def arithmetic(operator: str, operands: Sequence[Expression], *, scalar: bool) -> Expression:
    """Only DALI finds out whether tensors that are not `scalar` fit each other."""
    symbol = SYMBOLS[operator]
    return Operator(symbol, tuple(operands), scalar and symbol in _PLANNED_OPERATORS)


def _per_sample(
    ctx: Context, key: str, param: Param, value: Value, *, scalar: bool, checked: bool
) -> Expression:
    if isinstance(value, tuple):
        items = [
            _per_sample(ctx, f"{key}.{i}", param, item, scalar=True, checked=checked)
            for i, item in enumerate(value)
        ]
        return call(array_ops.stack if ctx.code.is_planned(*items) else "fn.stack", *items)
    if not isinstance(value, Ref | Distribution):
        return replace(call(f"np.{param.tensor_dtype}", literal(value)), stays_planned=True)
    key, value = value.node if isinstance(value, Ref) else key, _as_draw(ctx, value)
    tensor = ctx.tensor(value) if isinstance(value, Ref) else drawn(ctx, key, value, param)
    tensor = tensor.on("cpu")
    exact = isinstance(value, Uniform | Choice | Bernoulli)
    if (
        checked
        and isinstance(value, Ref | distributions.Expression | Epoch)
        and param.kind not in {"bool", "enum"}
    ):
        tensor = tensor.cast("float32")
        bounds = _bounds(param, margin=1e-9)
        tensor = replace(tensor, code=call(checks.check_argument, tensor.code, **bounds))
    if param.kind == "int" and not exact and (tensor.type.dtype or "float").startswith("float"):
        tensor = tensor.cast("int32")
    if param.kind == "bool" and not exact and tensor.type.dtype != "bool":  # a cast would round
        tensor = Tensor(
            Operator("!=", (tensor.code, Literal(0))), replace(tensor.type, dtype="bool")
        )
    code = tensor.cast(param.tensor_dtype).code
    return call(array_ops.reshape, code, literal(())) if scalar and tensor.type.ndim != 0 else code


def _bounds(param: Param, margin: float) -> dict[str, Expression]:
    """`margin` is how far to stay above a low end that is itself excluded."""
    low = param.low + margin if param.low is not None and param.above_low else param.low
    return {k: literal(v) for k, v in (("low", low), ("high", param.high)) if v is not None}


def _as_draw(ctx: Context, value: Value) -> Value:
    """A named distribution is converted anew for each use, from the same uniform numbers."""
    found = ctx.analysis.type_of(value) if isinstance(value, Ref) else None
    return found.draw if isinstance(found, TensorType) and found.draw is not None else value
