"""Wires a card, which is a node or a closed group, into the graph."""

from dali_lab.documents import grouping
from dali_lab.runtime.catalog import bypassing
from dali_lab.runtime.catalog.analysis import analyse
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import Model, redirect
from dali_lab.runtime.graph.values import Ref
from dali_lab.ui.canvas import branching, groups, ports, wiring
from dali_lab.ui.canvas.groups import End
from dali_lab.ui.canvas.mistakes import check_kinds


def connected(model: Model, source: End, target: End) -> Model:
    analysis = analyse(model)
    ref = groups.source_at(analysis, source)
    for name, key in groups.targets_at(model, target):
        check_kinds(analysis, ref, name, key)
        model = wiring.connect(model, ref, name, key)
    return model


def spliced(
    model: Model, card: str, source: End | None, target: End | None, *, after: bool = False
) -> Model:
    """Wires the card between `source` and `target`. With `after`, it also feeds everything that
    `source` fed."""
    ref = source and groups.source_at(analyse(model), source)
    return _between(
        model, card, ref or None, groups.targets_at(model, target) if target else [], after
    )


def _between(model: Model, card: str, source: Ref | None, targets: list[End], after: bool) -> Model:
    inside = groups.expanded(model, [card])
    if source and groups.group_named(model, card):
        model = connected(model, (source.node, source.port), (card, "sample"))
    elif source:
        model = wiring.feed(model, source, card)
    if targets or after:
        made = _main_output(model, card)
        for name, key in targets:
            model = wiring.connect(model, made, name, key)
        if after and source and (made.port == "sample") == (source.port == "sample"):
            others = model.nodes.keys() - set(inside)
            model = redirect(model, lambda ref: made if ref == source else ref, others)
    return model


def _main_output(model: Model, card: str) -> Ref:
    analysis = analyse(model)
    if group := groups.group_named(model, card):
        return next(iter(groups.outputs_of(analysis, group).values()))
    return ports.main_output(analysis, card)


def moved(model: Model, card: str, target: End) -> Model:
    """With the card taken out of its chain, and put into the wire to `target`. A choice takes its
    branches along."""
    inside, targets = groups.expanded(model, [card]), groups.targets_at(model, target)
    branched = [] if groups.group_named(model, card) else branching.with_branches(model, card)
    if targets[0][0] in (branched or inside):
        raise GraphError("it cannot go into its own wire.", node=card)
    if branched:
        model, start = branching.moved_with_branches(model, card, targets)
        home = groups.home_of(model, [groups.cards_of(model)[start.node]])
        return grouping.moved_into(model, branched, groups.home_of(model, branched), home)
    healed = bypassing.without(model, inside)
    model = Model({**healed.nodes, **{n: model.nodes[n] for n in inside}}.values(), model.layout)
    source = model.node(targets[0][0]).args.get(targets[0][1])
    if not isinstance(source, Ref):
        raise GraphError(f"{target[1]} has no wire to insert a node into.", node=target[0])
    model = _between(model, card, source, targets, after=False)
    beside = groups.cards_of(model)[source.node], source.port
    return moved_into_group(model, card, beside, "")[0]


def moved_into_group(model: Model, card: str, source: End | None, home: str) -> tuple[Model, str]:
    """Moves the card into the group of the card that feeds it, or else into `home`. Returns the
    model and the card's name, which changes when a group moves."""
    home = groups.home_of(model, [source[0]]) if source else home
    home = home if home in grouping.groups_of(model) else ""
    if not (group := groups.group_named(model, card)):
        return grouping.assigned(model, {card: home}), card
    if home == grouping.parent_of(group):
        return model, card
    path = grouping.free_group(model, grouping.joined(home, group.rpartition("/")[2]))
    return groups.with_path(model, group, path), f"{path}/"
