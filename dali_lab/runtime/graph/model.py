"""The immutable graph."""

import re
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from types import MappingProxyType

from ..errors import GraphError, did_you_mean
from .values import Ref, Value, map_leaves, refs

OUTPUT = "output"
"""The name and the operator of the one node that says what the graph gives."""

MAX_NAME_LENGTH = 200
MAX_NODES = 2000
_FAR = 2**53
"""The browser's numbers are exact up to here."""
SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Node:
    """One use of an operator. Its inputs are among its `args`, under their port names."""

    name: str
    op: str
    args: Mapping[str, Value] = field(default_factory=dict)
    bypassed: str = ""
    """Empty if the node runs. If it is bypassed, how that was done: "alone" or "with group"."""
    group: str = field(default="", compare=False)
    """The path of the group that it is drawn in, such as "outer/inner"."""

    def __post_init__(self) -> None:
        check_name(self.name)
        for name in self.group.split("/") if self.group else ():
            check_name(name)
        object.__setattr__(self, "args", MappingProxyType(dict(self.args)))

    def __reduce__(self) -> tuple[type["Node"], tuple[object, ...]]:
        return Node, (self.name, self.op, dict(self.args), self.bypassed, self.group)

    def wires(self) -> list[tuple[str, Ref]]:
        """Each wire into the node, with its argument, in an order that equal nodes share."""
        keys = sorted(self.args, key=lambda key: (key != "sample", key))
        return [(key, ref) for key in keys for ref in refs(self.args[key])]

    def with_sources(self, names: Mapping[str, str]) -> "Node":
        """The node, with the nodes that its wires come from renamed."""

        def follow(leaf: Value) -> Value:
            if isinstance(leaf, Ref):
                return Ref(names.get(leaf.node, leaf.node), leaf.port)
            return leaf

        return replace(self, args={k: map_leaves(v, follow) for k, v in self.args.items()})


class Model:
    """Nodes by name, with their places on the canvas.

    It always has the output node, no cycle, and no wire from a node that is not there. It may
    be half-built: whether the nodes make sense is for the catalog to say. Two models are equal
    when the same nodes feed the same outputs; places and loose nodes do not count. A key of
    the layout that ends in "/" is the place of a closed group.
    """

    def __init__(
        self, nodes: Iterable[Node] = (), layout: Mapping[str, tuple[float, float]] | None = None
    ) -> None:
        by_name: dict[str, Node] = {}
        for node in nodes:
            if node.name in by_name:
                raise GraphError("two nodes have this name.", node=node.name)
            if (node.name == OUTPUT) != (node.op == OUTPUT):
                raise GraphError(f"only the graph's output is called {OUTPUT!r}.", node=node.name)
            if node.op == OUTPUT and (node.group or node.bypassed):
                raise GraphError("the output cannot be bypassed or in a group.", node=OUTPUT)
            by_name[node.name] = node
        by_name.setdefault(OUTPUT, Node(OUTPUT, OUTPUT))
        check_size(len(by_name))
        self.nodes: Mapping[str, Node] = MappingProxyType(by_name)
        cards = {f"{path}/" for node in by_name.values() for path in group_paths(node.group)}
        self.layout: Mapping[str, tuple[float, float]] = MappingProxyType(
            {
                key: checked_place(place)
                for key, place in (layout or {}).items()
                if key in by_name or key in cards
            }
        )
        self.upstream(by_name)

    def __reduce__(self) -> tuple[type["Model"], tuple[object, ...]]:
        return Model, (tuple(self.nodes.values()), dict(self.layout))

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            hint = did_you_mean(str(name), self.nodes) or f" Its nodes: {', '.join(self.nodes)}."
            raise GraphError(f"The graph has no node {name!r}.{hint}")
        return self.nodes[name]

    def upstream(self, roots: Iterable[str]) -> list[Node]:
        """The named nodes and all that feed them, each after its sources."""
        done: dict[str, Node] = {}
        for root in roots:
            path = {root: iter(self.node(root).wires())}
            while path:
                name = next(reversed(path))
                key, ref = next(path[name], ("", None))
                if ref is None:
                    del path[name]
                    done.setdefault(name, self.nodes[name])
                elif ref.node in path:
                    ring = list(path)[list(path).index(ref.node) :]
                    cycle = " -> ".join([ref.node, *reversed(ring)])
                    raise GraphError(f"{key} closes a cycle: {cycle}.", node=name)
                elif ref.node not in self.nodes:
                    raise GraphError(f"{key} comes from {ref.node!r}, which is no node.", node=name)
                elif ref.node not in done:
                    path[ref.node] = iter(self.nodes[ref.node].wires())
        return list(done.values())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Model):
            return NotImplemented
        same_order = list(self.nodes[OUTPUT].args) == list(other.nodes[OUTPUT].args)
        return same_order and self.upstream([OUTPUT]) == other.upstream([OUTPUT])

    def __hash__(self) -> int:
        return hash(tuple(node.name for node in self.upstream([OUTPUT])))


def redirect(
    model: Model, change: Callable[[Ref], Ref], only: Container[str] | None = None
) -> Model:
    """Gives `change` the source of every wire into the nodes `only`, or into all."""

    def follow(leaf: Value) -> Value:
        return change(leaf) if isinstance(leaf, Ref) else leaf

    nodes = [
        replace(node, args={key: map_leaves(value, follow) for key, value in node.args.items()})
        if only is None or node.name in only
        else node
        for node in model.nodes.values()
    ]
    return Model(nodes, model.layout)


def group_paths(group: str) -> list[str]:
    """The groups around a group, from the outermost, and then the group itself."""
    return list(accumulate(group.split("/"), "{}/{}".format)) if group else []


def check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise GraphError(f"A name is text of 1 to {MAX_NAME_LENGTH} characters, not {name!r}.")
    if SURROGATE.search(name):
        raise GraphError(f"The name {name!r} holds half of a character, which UTF-8 cannot write.")


def check_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise GraphError(f"The graph has {nodes:,} nodes; the limit is {MAX_NODES:,}.")


def checked_place(place: object) -> tuple[float, float]:
    match place:
        case [int() | float() as x, int() | float() as y] if abs(x) < _FAR and abs(y) < _FAR:
            return x, y
    raise GraphError(f"A place on the canvas is two numbers, not {place!r}.")


def free_name(wanted: str, taken: Container[str]) -> str:
    """`wanted`, or else the first of `wanted#2`, `wanted#3` and so on that is free."""
    stem, name, number = re.sub(r"#\d+$", "", wanted), wanted, 1
    while name in taken:
        number += 1
        name = f"{stem}#{number}"
    return name
