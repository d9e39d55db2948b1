"""Lowers `T.KeepInFrame`. The plan tries the geometry on the objects, which takes no pixels, and
each sample then takes the branch of its first try that keeps them in frame."""

from collections.abc import Callable, Sequence

from ...catalog import stages
from ...catalog.operators.control_ops import ChoiceOp
from ...catalog.operators.keep_op import KEEP_IN_FRAME, KeepOp
from ...catalog.operators.sample_ops import sample_type
from ...catalog.operators.transform_op import TransformOp, flattened
from ...catalog.registry import spec_of
from ...errors import GraphError
from ...geometry import framing
from ...graph.model import Node
from ...plan import choices
from ..ir.expressions import Expression, Items, Literal, Operator, call
from ..lower import fields
from ..lower.branches import Branches
from ..lower.context import Context
from ..lower.samples import SampleState, views_until

_GEOMETRY = stages.Move | stages.Let | stages.Keep | stages.Fit


def lower_keep(
    ctx: Context,
    node: Node,
    inner: Sequence[str],
    before: SampleState,
    lower_step: Callable[[], SampleState],
) -> SampleState:
    """`inner` names the nodes that only its `step` uses, and `lower_step` lowers them."""
    _check_step(ctx, node, inner)
    tries, outer = node.args.get("tries", KEEP_IN_FRAME.param("tries").default), ctx.attempt

    def attempt(number: int) -> SampleState:
        """The first try draws what the step alone would."""
        ctx.attempt = f"{outer}{node.name}({number}) " if number else outer
        state = lower_step()
        ctx.attempt = outer
        return state

    watch, ctx.watch = ctx.watch, ctx.watch and {}
    flags = [_keeps_objects(ctx, node.name, before, attempt(number)) for number in range(tries)]
    ctx.watch = watch
    taken = call(choices.branch_taken, *flags)
    ctx.tap(node.name, "args", "failed_tries", taken)
    branches = Branches(ctx, node.name, flags)
    states = branches.each(lambda number: attempt(number) if number < tries else before)
    return branches.merge_samples(states, sample_type(node.args["step"], ctx.analysis.type_of))


def _keeps_objects(ctx: Context, name: str, before: SampleState, after: SampleState) -> Expression:
    lead = fields.leading_field(before) or "keypoints"
    steps = after.tracks[lead].steps[len(before.tracks[lead].steps) :]
    cuts = [place + 1 for place, step in enumerate(steps) if step.traits.cuts]
    views = Items(tuple(views_until(ctx, name, steps, cuts)))
    flag: Expression = (
        call(framing.stays_in_frame, fields.moved_outlines(ctx, before), before.extent, views)
        if lead != "keypoints"
        else Literal(True)
    )
    if "keypoints" in before.tracks:
        points = fields.field_of(ctx, before, "keypoints").code
        flag = Operator("&", (call(framing.keypoints_stay, points, views), flag))
    if after.tracks[lead].base != before.tracks[lead].base:  # A step has filtered the objects.
        rows = (fields.field_of(ctx, each, lead).code for each in (before, after))
        flag = Operator("&", (flag, call(framing.has_all_rows, *rows)))
    return ctx.code.let(f"{name}_fits", flag)


def _check_step(ctx: Context, node: Node, inner: Sequence[str]) -> None:
    """Follows the samples back from `step` to `sample`."""
    waiting, start = [node.args["step"]], node.args["sample"]
    for ref in (each for each in waiting if each != start):
        own = ctx.analysis.nodes[ref.node]
        if not (sources := [x for _, x in own.wires() if x.port == "sample"]):
            raise GraphError("its step has to come from its sample.", node=node.name)
        if not _is_geometry(ctx, own):
            fault = "it draws only geometry again, without a mirrored border or a smooth warp"
            raise GraphError(f"{fault}. Move {own.name} before it or after it.", node=node.name)
        if not _lies_within(ctx, own.name, {*inner}):
            fault = f"it draws {own.name} again, so nothing else can use that node's result."
            raise GraphError(fault, node=node.name)
        waiting += [each for each in sources if each not in waiting]


def _lies_within(ctx: Context, name: str, inner: set[str]) -> bool:
    """A node in a branch of an inner choice is used only by nodes that lie within."""
    users = [x.name for x in ctx.analysis.nodes.values() if name in {y.node for _, y in x.wires()}]
    return name in inner or (bool(users) and all(_lies_within(ctx, x, inner) for x in users))


def _is_geometry(ctx: Context, node: Node) -> bool:
    if not isinstance(spec := spec_of(node.op), TransformOp):
        return isinstance(spec, ChoiceOp | KeepOp)
    plan = flattened(spec.plan(spec.use(node.args, ctx.analysis.type_of)))
    return all(
        (isinstance(x, _GEOMETRY) and getattr(x, "border", "") in ("", "replicate"))
        or (isinstance(x, stages.PixelOp) and x.is_check)
        for x in plan
    )
