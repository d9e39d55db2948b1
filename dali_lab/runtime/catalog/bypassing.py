"""What a graph runs when some of its nodes are bypassed."""

from collections.abc import Container

from ..graph.model import Model, Node, redirect
from ..graph.values import Ref
from .operators.control_ops import ChoiceOp
from .registry import specs


def running(model: Model) -> Model:
    """Returns the graph rewired around its bypassed nodes, which are left with no consumers."""
    bypassed = {name for name, node in model.nodes.items() if node.bypassed}
    return without(model, bypassed) if bypassed else model


def without(model: Model, names: Container[str]) -> Model:
    """Rewires the consumers of these nodes to the nodes' own inputs, where there is one."""

    def around(ref: Ref) -> Ref:
        while ref.node in names and (source := passed_through(model, ref)):
            ref = source
        return ref

    return redirect(model, around)


def passed_through(model: Model, ref: Ref) -> Ref | None:
    """Returns the wire that replaces this output of a bypassed or deleted node. A bypassed choice
    passes on the sample from before its branches, and a deleted one its first branch."""
    node = model.nodes[ref.node]
    inputs = _inputs(node)
    if node.bypassed and isinstance(specs().get(node.op), ChoiceOp):
        inputs = _fork(model, inputs)
    if not inputs:
        return None
    is_tensor_port = ref.port == "output" or ref.port.removeprefix("output_").isdecimal()
    if inputs[0].port == "sample":
        return None if is_tensor_port else Ref(inputs[0].node, ref.port)
    place = int(ref.port.partition("_")[2] or 0) if is_tensor_port else len(inputs)
    return inputs[place] if place < len(inputs) else None


def fork_of(model: Model, name: str) -> Ref | None:
    """The sample that a node's branches start from, if it has several and they share one."""
    inputs = _inputs(model.node(name))
    return next(iter(_fork(model, inputs)), None) if inputs[1:] else None


def _inputs(node: Node) -> list[Ref]:
    keys = ["sample"]
    if spec := specs().get(node.op):
        keys = [param.name for param in spec.params if param.is_input]
        keys += spec.numbered_inputs(node.args)
    return [ref for key in dict.fromkeys(keys) if isinstance(ref := node.args.get(key), Ref)]


def _fork(model: Model, options: list[Ref]) -> list[Ref]:
    """The last sample that all the options come from, if there is one."""
    if not options or any(ref.port != "sample" for ref in options):
        return []
    shared = set.intersection(*(_samples_behind(model, ref.node) for ref in options))
    last = [node.name for node in model.upstream(sorted(shared)) if node.name in shared][-1:]
    return [Ref(name, "sample") for name in last]


def _samples_behind(model: Model, name: str) -> set[str]:
    found = {name}
    for node in reversed(model.upstream([name])):
        if node.name in found:
            found.update(ref.node for _, ref in node.wires() if ref.port == "sample")
    return found
