"""Groups on the canvas. A closed one is a card, whose name is the group's path and a "/"."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from dali_lab.documents import edits, grouping
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import Model, check_name, free_name, group_paths
from dali_lab.runtime.graph.values import Ref
from dali_lab.ui.canvas import ports
from dali_lab.ui.canvas.control_flow import Section

PREFIX = "group."
"""The prefix of the operator name that the palette uses for a copy of a group."""

End = tuple[str, str]


def cards_of(model: Model) -> dict[str, str]:
    """For each node, the card that shows it: its own, or that of the outermost closed group."""

    def card(name: str, group: str) -> str:
        return next((f"{x}/" for x in group_paths(group) if f"{x}/" in model.layout), name)

    return {name: card(name, node.group) for name, node in model.nodes.items()}


def group_named(model: Model, card: str) -> str | None:
    """The group that a card, or the frame of an open group, stands for."""
    is_group = card.endswith("/") and card not in model.nodes
    return card[:-1] if is_group and card[:-1] in grouping.groups_of(model) else None


def expanded(model: Model, cards: Iterable[str]) -> list[str]:
    """The nodes of these cards."""
    found = ((card, group_named(model, card)) for card in cards)
    nodes = (grouping.members(model, x) if x else [model.node(card).name] for card, x in found)
    return list(dict.fromkeys(name for each in nodes for name in each))


def home_of(model: Model, cards: Iterable[str]) -> str:
    """The innermost group that all these cards lie in."""
    found = ((card, group_named(model, card)) for card in cards)
    homes = (grouping.parent_of(x) if x else model.node(card).group for card, x in found)
    return grouping.common_group(homes)


def inputs_of(model: Model, group: str) -> dict[str, list[End]]:
    """The ports of a group's card, each with the inputs inside that it stands for."""
    inside = grouping.members(model, group)
    by_source: dict[Ref | None, list[End]] = {}
    for node in map(model.node, inside):
        for key, ref in node.wires():
            if ref.node not in inside:
                by_source.setdefault(ref, []).append((node.name, key))
        for param in ports.inputs_of(node):
            if param.required and param.kind in {"sample", "wire"} and param.name not in node.args:
                by_source.setdefault(None, []).append((node.name, param.name))
    found: dict[str, list[End]] = {}
    for source, ends in by_source.items():
        is_first_sample = (source is None or source.port == "sample") and "sample" not in found
        found["sample" if is_first_sample else ".".join(ends[0])] = ends
    return dict(sorted(found.items(), key=lambda item: item[0] != "sample"))


def outputs_of(analysis: Analysis, group: str) -> dict[str, Ref]:
    """The ports of a group's card, each with the output inside that it stands for."""
    model = analysis.drawn
    inside = grouping.members(model, group)
    outside = (node for node in model.nodes.values() if node.name not in inside)
    used = [ref for node in outside for _, ref in node.wires() if ref.node in inside]
    samples = [name for name in inside if "sample" in ports.outputs_of(analysis, name)]
    exits = [name for name in samples if Ref(name, "sample") in used] or samples
    found = {"sample": Ref(exits[-1], "sample")} if exits else {}
    found |= {f"{ref.node}.{ref.port}": ref for ref in used if ref not in found.values()}
    return found or {"output": ports.main_output(analysis, inside[-1])}


def source_at(analysis: Analysis, end: End) -> Ref:
    """The output that a card's port stands for."""
    group = group_named(analysis.drawn, end[0])
    return _port(outputs_of(analysis, group), end) if group else Ref(*end)


def targets_at(model: Model, end: End) -> list[End]:
    """The inputs that a card's port stands for."""
    group = group_named(model, end[0])
    return _port(inputs_of(model, group), end) if group else [(end[0], end[1])]


def _port(offered: dict[str, Any], end: End) -> Any:
    if end[1] not in offered:
        raise GraphError(f"the group has no port {end[1]!r}.", node=end[0][:-1])
    return offered[end[1]]


def grouped(model: Model, cards: Collection[str]) -> tuple[Model, str]:
    """Puts the cards in a new closed group. Returns the new model and the group's card."""
    names, home = expanded(model, cards), home_of(model, cards)
    Section(model, names)
    group = grouping.free_group(model, grouping.joined(home, "group"))
    return toggled(grouping.moved_into(model, names, home, group), group), f"{group}/"


def ungrouped(model: Model, group: str) -> Model:
    """Its inner groups stay, under names that are free one level up."""
    home = grouping.parent_of(group)
    for inner in grouping.groups_of(model):
        if grouping.parent_of(inner) == group:
            wanted = grouping.joined(home, grouping.within(inner, group))
            model = with_path(model, inner, grouping.free_group(model, wanted))
    own = [name for name, node in model.nodes.items() if node.group == group]
    was_closed = f"{group}/" in model.layout
    model = grouping.assigned(model, dict.fromkeys(own, home))
    return edits.without_places(model) if was_closed else model


def toggled(model: Model, group: str) -> Model:
    """Opens or closes a group, and clears node positions so that the canvas is laid out again."""
    marks = edits.without_places(model).layout.keys() ^ {f"{group}/"}
    return Model(model.nodes.values(), dict.fromkeys(marks, (0.0, 0.0)))


def renamed(model: Model, group: str, name: str) -> tuple[Model, str]:
    """Renames a group. Returns the new model and the group's new card name."""
    check_name(name)
    path = grouping.joined(grouping.parent_of(group), name)
    if "/" in name:
        raise GraphError(f"A group's name has no slash, and {name!r} has.")
    if path != group and path in grouping.groups_of(model):
        raise GraphError("there is a group of this name already.", node=name)
    return with_path(model, group, path), f"{path}/"


def with_path(model: Model, group: str, path: str) -> Model:
    mark = {f"{path}/": at for key, at in model.layout.items() if key == f"{group}/"}
    return edits.move(grouping.moved_into(model, grouping.members(model, group), group, path), mark)


def copied(model: Model, cards: Collection[str]) -> Model:
    """Just these cards' nodes. Of the groups, only those stay that are copied whole."""
    names = {name for name in expanded(model, cards) if model.nodes[name].op != "output"}
    part = edits.subgraph(model, names)
    split = [
        x for x in grouping.groups_of(part) if not names.issuperset(grouping.members(model, x))
    ]
    for group in reversed(split):
        part = ungrouped(part, group)
    return part


def pasted(model: Model, part: Model, place: tuple[float, float]) -> tuple[Model, list[str]]:
    """With a copy of the part's nodes and groups, whose cards it also gives."""
    for group in [each for each in grouping.groups_of(part) if "/" not in each]:
        if group in (taken := grouping.groups_of(model)):
            others = grouping.groups_of(part)
            part = with_path(part, group, free_name(group, [*taken, *others]))
    model, names = edits.merge(model, [node for node in part.nodes.values() if node.op != "output"])
    cards = {card: names.get(card, card) for name, card in cards_of(part).items() if name in names}
    old = {card: part.layout.get(card, (0, 0)) for card in cards}
    left, top = (min((each[axis] for each in old.values()), default=0) for axis in (0, 1))
    places = {cards[n]: (x - left + place[0], y - top + place[1]) for n, (x, y) in old.items()}
    marks = {key: at for key, at in part.layout.items() if key not in part.nodes}
    return edits.move(model, marks | places), list(cards.values())


def closed_copy(model: Model, group: str) -> Model:
    if group not in grouping.groups_of(model):
        raise GraphError(f"There is no group {group!r}.")
    part = edits.subgraph(model, grouping.members(model, group))
    name = group.rpartition("/")[2]
    return edits.move(with_path(part, group, name), {f"{name}/": (0, 0)})


def bypassed(analysis: Analysis, group: str, *, on: bool) -> Model:
    """Bypasses or restores the group's nodes that output a sample. Restoring keeps individually
    bypassed nodes bypassed, unless none was bypassed with the group."""
    model = analysis.drawn
    nodes = [model.nodes[name] for name in _carriers(analysis, group)]
    was = "" if on else "with group" if any(n.bypassed == "with group" for n in nodes) else "alone"
    now = "with group" if on else ""
    changed = {n.name: replace(n, bypassed=now) for n in nodes if n.bypassed == was}
    return Model({**model.nodes, **changed}.values(), model.layout)


def is_bypassed(analysis: Analysis, group: str) -> bool:
    flags = [analysis.drawn.nodes[name].bypassed for name in _carriers(analysis, group)]
    return bool(flags) and all(flags)


def _carriers(analysis: Analysis, group: str) -> list[str]:
    inside = grouping.members(analysis.drawn, group)
    return [name for name in inside if "sample" in ports.outputs_of(analysis, name)]


def entries(model: Model) -> list[dict[str, Any]]:
    """For the palette."""
    common = {"group": "Your groups", "family": "transform", "gpuOnly": False, "aliases": []}
    ends = {"takes": ["sample"], "gives": ["sample"]}
    return [
        {"op": PREFIX + group, "summary": summary(model, group), **common, **ends}
        for group in grouping.groups_of(model)
    ]


def summary(model: Model, group: str) -> str:
    nodes = map(model.node, grouping.members(model, group))
    return ", ".join(node.name + (" (bypassed)" if node.bypassed else "") for node in nodes)
