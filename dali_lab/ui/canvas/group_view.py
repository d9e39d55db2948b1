"""Draws each closed group as one card, and each open one as a frame."""

from collections.abc import Iterable, Mapping
from typing import Any

from dali_lab.documents import grouping
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.graph.model import group_paths
from dali_lab.runtime.graph.values import Ref
from dali_lab.ui.canvas import groups

View = dict[str, Any]


def with_groups(view: View, analysis: Analysis) -> View:
    """`view` has a card for every node."""
    model, cards = analysis.drawn, groups.cards_of(analysis.drawn)
    by_name = {node["name"]: node for node in view["nodes"]}
    closed = {card: card[:-1] for name, card in cards.items() if card != name}

    def cards_for(names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(cards[name] for name in names))

    return view | {
        "nodes": [
            _card(analysis, closed[card], by_name) if card in closed else by_name[card]
            for card in reversed(cards_for(reversed(by_name)))
        ],
        "wires": _outer_wires(view["wires"], analysis, cards, closed),
        "branches": [
            {**branch, "nodes": cards_for(branch["nodes"])}
            for branch in view["branches"]
            if cards[branch["choice"]] not in closed
        ],
        "frames": [
            {"group": group, "nodes": cards_for(grouping.members(model, group))}
            for group in grouping.groups_of(model)
            if not any(f"{path}/" in closed for path in group_paths(group))
        ],
    }


def _outer_wires(
    wires: list[View], analysis: Analysis, cards: Mapping[str, str], closed: Mapping[str, str]
) -> list[View]:
    """Without the wires inside closed groups. Those that cross into one end at its card's ports."""
    entries: dict[groups.End, str] = {}
    exits: dict[Ref, str] = {}
    for group in closed.values():
        for key, ends in groups.inputs_of(analysis.drawn, group).items():
            entries |= dict.fromkeys(ends, key)
        exits |= {ref: key for key, ref in groups.outputs_of(analysis, group).items()}
    found: dict[tuple[str, ...], View] = {}
    for wire in wires:
        source, target = cards[wire["source"]], cards[wire["target"]]
        outer = wire | {"source": source, "target": target}
        if source in closed:
            outer["port"] = exits.get(Ref(wire["source"], wire["port"]), "sample")
        if target in closed:
            outer |= {"key": entries.get((wire["target"], wire["key"]), "sample"), "skips": False}
        if source != target:
            merged = found.setdefault((source, outer["port"], target, outer["key"]), outer)
            merged["live"] |= wire["live"]
    return list(found.values())


def _card(analysis: Analysis, group: str, by_name: dict[str, View]) -> View:
    """It shows any problem and any bypass inside."""
    model = analysis.drawn
    inside = [by_name[name] for name in grouping.members(model, group)]
    outputs = groups.outputs_of(analysis, group)
    last = by_name[next(iter(outputs.values())).node]
    faulty = next((node for node in inside if node["problem"]), None)
    bypassed = groups.is_bypassed(analysis, group)

    def port(key: str) -> View:
        return {"key": key, "label": key, "kind": "sample" if key == "sample" else "tensor"}

    return last | {
        "name": f"{group}/",
        "op": "group",
        "family": "transform",
        "place": model.layout[f"{group}/"],
        "args": {},
        "former": {},
        "formulas": {},
        "inputs": [port(key) for key in groups.inputs_of(model, group)],
        "outputs": [{**port(key), "type": "", "tucked": False} for key in outputs],
        "problem": faulty and f"{faulty['name']}: {faulty['problem']}",
        "remedy": faulty and faulty["remedy"],
        "device": max(node["device"] or "" for node in inside) or None,
        "python": any(node["python"] for node in inside),
        "live": any(node["live"] for node in inside),
        "bypassed": bypassed,
        "home": grouping.parent_of(group),
        "group": {
            "name": group.rpartition("/")[2],
            "summary": groups.summary(model, group),
            "members": [node["name"] for node in inside],
            "bypassed": 0 if bypassed else sum(node["bypassed"] for node in inside),
        },
    }
