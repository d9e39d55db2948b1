"""Groups: a stretch of nodes under one scope, drawn as one node while it is closed.

The graph stays flat, so files, code and exports know nothing of groups. The group `g` is the
nodes named `g/...`, between the two that only pass its sample on: `g/input` and `g/output`. It is
closed while the layout has the key `g/`, and is then drawn as its `g/output`.
"""

from collections.abc import Collection, Iterable
from typing import Any

from dali_lab.errors import GraphError
from dali_lab.graph import edits
from dali_lab.graph.model import Model, Node, free_name
from dali_lab.graph.values import Ref
from dali_lab.ui.structures import Section

PREFIX = "group."
"""Starts the operator under which the palette offers a copy of a group."""

End = tuple[str, str]


def scopes(model: Model) -> list[str]:
    ends = (name.removesuffix("/output") for name in model.nodes if name.endswith("/output"))
    return [scope for scope in ends if f"{scope}/input" in model.nodes]


def members(model: Model, scope: str) -> list[str]:
    return [name for name in model.nodes if name.startswith(f"{scope}/")]


def closed(model: Model) -> dict[str, str]:
    """The outermost closed groups, by the node that stands for each."""
    shut = [scope for scope in scopes(model) if f"{scope}/" in model.layout]
    outer = [s for s in shut if not any(s.startswith(f"{other}/") for other in shut)]
    return {f"{scope}/output": scope for scope in outer}


def expanded(model: Model, names: Iterable[str]) -> list[str]:
    """With the nodes of each closed group in place of the one that stands for it."""
    shut = closed(model)
    return [n for name in names for n in (members(model, shut[name]) if name in shut else [name])]


def inner(model: Model, end: End) -> End:
    """Where a wire that is drawn to this input really goes."""
    shut = closed(model)
    return (f"{shut[end[0]]}/input", "sample") if end[0] in shut else (end[0], end[1])


def group(model: Model, names: Collection[str]) -> Model:
    part = Section(model, names)
    if stray := [
        r.node for n in part.nodes for _, r in n.wires() if r.node in part.others - {part.entry}
    ]:
        raise GraphError(f"Select {stray[0]} too: a group has one wire in and one out.")
    scope = _free_scope(model, "group")
    entry = part.make(f"{scope}/input", "sample", sample=Ref(part.entry, "sample"))
    part.rewire(names, part.entry, entry)
    last = part.make(f"{scope}/output", "sample", sample=Ref(part.exit, "sample"))
    model = part.ending_in(last)
    for name in names:
        model = edits.rename(model, name, free_name(f"{scope}/{name}", model.nodes))
    return toggled(model, last)


def toggled(model: Model, name: str) -> Model:
    """Opens the group that this node stands for, or else closes the one that it is in. The other
    places are dropped, for the canvas to make room or close the gap."""
    shut, around = closed(model), [s for s in scopes(model) if name.startswith(f"{s}/")]
    if not around:
        raise GraphError("it is in no group.", node=name)
    marks = {key for key in model.layout if key.endswith("/")}
    marks ^= {f"{shut.get(name) or max(around, key=len)}/"}
    return Model(model.nodes.values(), dict.fromkeys(marks, (0.0, 0.0)))


def renamed(model: Model, scope: str, name: str) -> Model:
    if name != scope and members(model, name):
        raise GraphError("there is a group of this name already.", node=name)
    marks = {
        name + key.removeprefix(scope): at
        for key, at in model.layout.items()
        if key.startswith(f"{scope}/")
    }
    for old in members(model, scope):
        model = edits.rename(model, old, name + old.removeprefix(scope))
    return edits.move(model, marks)


def copied(model: Model, scope: str, place: tuple[float, float]) -> tuple[Model, str]:
    """Adds a closed copy of a group, with nothing wired to it, and names the node for it."""
    copy = _free_scope(model, scope)
    part = renamed(edits.excerpt(model, set(members(model, scope))), scope, copy)
    nodes: list[Node] = [part.nodes[name] for name in members(part, copy)]
    places = {**model.layout, **{node.name: place for node in nodes}, f"{copy}/": (0.0, 0.0)}
    return Model([*model.nodes.values(), *nodes], places), f"{copy}/output"


def entries(model: Model) -> list[dict[str, Any]]:
    """For the palette."""
    common = {"group": "Your groups", "family": "transform", "gpuOnly": False}
    ends = {"takes": ["sample"], "gives": ["sample"]}
    return [
        {"op": PREFIX + scope, "summary": _summary(model, scope), **common, **ends}
        for scope in scopes(model)
    ]


def collapsed(view: dict[str, Any], model: Model) -> dict[str, Any]:
    """The canvas with each closed group as one node, which shows any problem inside."""
    shown = {name: face for face, scope in closed(model).items() for name in members(model, scope)}
    by_name = {node["name"]: node for node in view["nodes"]}
    for face, scope in closed(model).items():
        inside = [by_name[name] for name in members(model, scope)]
        problems = [f"{node['name']}: {node['problem']}" for node in inside if node["problem"]]
        by_name[face] |= {
            "group": {"name": scope, "summary": _summary(model, scope)},
            "family": "transform",
            "inputs": [{"key": "sample", "kind": "sample"}],
            "problem": next(iter(problems), None),
            "device": max(node["device"] or "" for node in inside) or None,
            "python": any(node["python"] for node in inside),
        }

    def moved(wire: dict[str, Any]) -> dict[str, Any]:
        ends = {end: shown.get(wire[end], wire[end]) for end in ("source", "target")}
        return {**wire, **ends, **({"key": "sample"} if wire["target"] in shown else {})}

    return {
        "nodes": [node for name, node in by_name.items() if shown.get(name, name) == name],
        "wires": [wire for wire in map(moved, view["wires"]) if wire["source"] != wire["target"]],
        "branches": [
            {**branch, "nodes": [name for name in branch["nodes"] if shown.get(name, name) == name]}
            for branch in view["branches"]
            if branch["choice"] not in shown
        ],
    }


def _summary(model: Model, scope: str) -> str:
    names = (
        node.name.removeprefix(f"{scope}/")
        for node in model.upstream(members(model, scope))
        if node.name.startswith(f"{scope}/")
    )
    return ", ".join(name for name in names if name not in {"input", "output"})


def _free_scope(model: Model, wanted: str) -> str:
    return free_name(
        wanted, {name[:end] for name in model.nodes for end, c in enumerate(name) if c == "/"}
    )
