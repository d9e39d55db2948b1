"""Moves a choice node together with its branches."""

from dali_lab.documents import edits
from dali_lab.runtime.catalog.bypassing import fork_of
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import Model, redirect
from dali_lab.runtime.graph.values import Ref
from dali_lab.ui.canvas.groups import End


def with_branches(model: Model, choice: str) -> list[str]:
    """The node, and all that lie between it and the sample that its branches start from. Empty
    unless it chooses among samples that have such a start."""
    if not (fork := fork_of(model, choice)):
        return []
    after = edits.downstream(model, [fork.node]) - {fork.node}
    return [node.name for node in model.upstream([choice]) if node.name in after]


def moved_with_branches(model: Model, choice: str, targets: list[End]) -> tuple[Model, Ref]:
    """Takes them out of their chain, which heals, and feeds them from the wire to the first target.
    Gives that wire's source too."""
    inside, fork = with_branches(model, choice), fork_of(model, choice)
    assert fork
    others = model.nodes.keys() - set(inside)
    for name in others:
        for _, ref in model.nodes[name].wires():
            if ref.node in inside and ref.node != choice:
                raise GraphError(
                    f"it moves with its branches, and {ref.node} in one of them also feeds {name}. "
                    "Remove that wire first.",
                    node=choice,
                )
    model = redirect(model, lambda x: Ref(fork.node, x.port) if x.node == choice else x, others)
    source = model.node(targets[0][0]).args.get(targets[0][1])
    if not isinstance(source, Ref) or source.port != "sample":
        raise GraphError(f"{targets[0][1]} has no sample to insert it into.", node=targets[0][0])
    model = redirect(
        model, lambda x: Ref(source.node, x.port) if x.node == fork.node else x, inside
    )
    for name, key in targets:
        model = edits.set_arg(model, name, key, Ref(choice, "sample"))
    return (edits.without_places(model) if inside[1:] else model), source
