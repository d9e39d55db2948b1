"""Groups of nodes. They change how a graph is drawn, and nothing that it does.

A node's `group` is a path such as "outer/inner". A group is closed while the layout has its path
with a "/" at the end, which then holds the place of its card.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dali_lab.documents import edits
from dali_lab.runtime.graph.model import Model, Node, free_name, group_paths


def groups_of(model: Model) -> list[str]:
    """Returns all group paths, with parents before their children."""
    return sorted({path for node in model.nodes.values() for path in group_paths(node.group)})


def members(model: Model, group: str) -> list[str]:
    """Returns the group's nodes, including those of nested groups, in topological order."""
    inside = [name for name, node in model.nodes.items() if group in group_paths(node.group)]
    return [
        node.name for node in model.upstream(sorted(inside)) if group in group_paths(node.group)
    ]


def parent_of(group: str) -> str:
    return group.rpartition("/")[0]


def joined(*parts: str) -> str:
    return "/".join(filter(None, parts))


def common_group(groups: Iterable[str]) -> str:
    """The innermost group that holds all of these."""
    paths = [{"", *group_paths(group)} for group in groups]
    return max(set.intersection(*paths), key=len) if paths else ""


def within(group: str, outer: str) -> str:
    """The rest of a path after that of a group around it."""
    return group.removeprefix(outer).removeprefix("/")


def free_group(model: Model, wanted: str) -> str:
    return free_name(wanted, groups_of(model))


def assigned(model: Model, groups: Mapping[str, str]) -> Model:
    """With these nodes in these groups."""
    changed = {name: replace(model.node(name), group=group) for name, group in groups.items()}
    return Model({**model.nodes, **changed}.values(), model.layout)


def moved_into(model: Model, names: Iterable[str], old: str, new: str) -> Model:
    """These nodes of the group `old` go to `new`, with the inner groups that they are in."""
    groups = {name: model.nodes[name].group for name in names}
    marks = {
        f"{joined(new, within(path, old))}/": model.layout[f"{path}/"]
        for group in groups.values()
        for path in group_paths(group)
        if f"{path}/" in model.layout and len(path) > len(old)
    }
    changed = {name: joined(new, within(group, old)) for name, group in groups.items()}
    return edits.move(assigned(model, changed), marks)


def without_loops(model: Model) -> Model:
    """Moves any node between two members of a group into it, so that closing it makes no cycle."""
    for group in groups_of(model):
        inside = members(model, group)
        between = edits.downstream(model, inside) & {node.name for node in model.upstream(inside)}
        for name in between.difference(inside):
            shared = common_group([model.nodes[name].group, group])
            model = moved_into(model, [name], shared, group)
    return model


def from_version_1(nodes: Sequence[Node], layout: Mapping[str, tuple[float, float]]) -> Model:
    """Converts version 1 groups. There, group `g` was the nodes named `g/...` if `g/input` and
    `g/output` existed, and its card was at `g/output`. Names are kept, so draws do not change."""
    names = {node.name for node in nodes}
    ends = (name.removesuffix("/output") for name in names if name.endswith("/output"))
    scopes = sorted(x for x in ends if f"{x}/input" in names and all(map(str.strip, x.split("/"))))
    groups = {name: scope for scope in scopes for name in names if name.startswith(f"{scope}/")}
    cards = {f"{x}/": layout.get(f"{x}/output", (0, 0)) for x in scopes if f"{x}/" in layout}
    grouped = [replace(node, group=groups.get(node.name, node.group)) for node in nodes]
    return Model(grouped, {**layout, **cards})
