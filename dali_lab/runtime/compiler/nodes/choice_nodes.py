"""Lowers `When`, `OneOf` and `select`."""

from collections.abc import Callable
from dataclasses import replace

from ...catalog.arguments import varies
from ...catalog.operators.control_ops import ChoiceOp
from ...catalog.params import Param
from ...catalog.types import SampleType, TensorType
from ...graph.distributions import Choice
from ...graph.model import Node
from ...graph.values import Array
from ...plan import checks, tensors
from ..ir.expressions import Literal, call
from ..lower.arguments import argument, input_tensor
from ..lower.branches import Branches
from ..lower.conditionals import index_conditions
from ..lower.context import Context, Tensor
from ..lower.samples import SampleState
from ..lower.scopes import is_typed

_LOWEST_INDEX = -(2**31) + 1


def lower_choice(
    ctx: Context, node: Node, spec: ChoiceOp, option: Callable[[str], Tensor | SampleState]
) -> Tensor | SampleState:
    """`option` lowers the nodes of one branch, and gives the input that it ends in."""
    names, value = spec.options(node.args), spec.index(node.args)
    ports = ctx.analysis.ports[node.name]
    merged = ports.get("output") or ports["sample"]
    param = Param(spec.chooser, "bool" if spec.chooser == "condition" else "int")
    key = f"{node.name}.{spec.chooser}"
    if varies(param, value):
        index = argument(ctx, key, param, value, scalar=True)
    else:
        index = ctx.code.let(key, input_tensor(ctx, key, value).code)
    ctx.tap(node.name, "args", spec.chooser, index)

    in_range = isinstance(value, Choice) and set(value.values) <= set(range(len(names)))
    may_be_empty = isinstance(merged, TensorType) and merged.ndim != 0 and not in_range
    if param.kind == "bool":
        names, conditions = names[::-1], [index]
    else:
        if not in_range:
            low = _LOWEST_INDEX if may_be_empty else 0
            index = ctx.code.let(
                key, call(checks.check_index, index, Literal(low), Literal(len(names)))
            )
        conditions = index_conditions(index, len(names) + may_be_empty)

    computed = []
    if not is_typed(ctx.analysis, node, spec):
        computed = [input_tensor(ctx, f"{node.name}.{name}", node.args[name]) for name in names]
        device = max(each.device for each in computed)
        same = call(checks.check_same_type, index, *(each.on(device).code for each in computed))
        conditions = index_conditions(ctx.code.let(key, same), len(names) + may_be_empty)
    if not conditions:
        return option(names[0])

    def body(number: int) -> Tensor | SampleState:
        if number < len(names):
            return option(names[number])
        if computed:
            emptied = call(tensors.emptied, computed[0].code)
            return replace(computed[0], code=emptied, type=replace(computed[0].type, layout=""))
        assert isinstance(merged, TensorType)
        return input_tensor(ctx, key, Array(merged.dtype or "", (0,) * (merged.ndim or 0), ()))

    branches = Branches(ctx, node.name, conditions)
    results = branches.each(body)
    if isinstance(merged, SampleType):
        return branches.merge_samples([r for r in results if isinstance(r, SampleState)], merged)
    return branches.merge_tensors(node.name, [r for r in results if isinstance(r, Tensor)], merged)
