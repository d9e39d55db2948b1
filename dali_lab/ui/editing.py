"""The commands that change the graph. One that is refused changes nothing."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from dali_lab import datasets
from dali_lab.api.graph import Graph
from dali_lab.custom.trust import define_all, untrusted
from dali_lab.errors import GraphError, did_you_mean
from dali_lab.graph import edits, file
from dali_lab.graph.encoding import decode
from dali_lab.graph.model import OUTPUT, Model, checked_place
from dali_lab.graph.values import Ref
from dali_lab.runtime.records import SOURCE_FIELDS
from dali_lab.ui import groups, palette, ports, structures, wiring
from dali_lab.ui.data_picker import open_arguments
from dali_lab.ui.drafts import detached, reattached
from dali_lab.ui.graph_view import described
from dali_lab.ui.history import Canvas, History
from dali_lab.ui.messages import command
from dali_lab.ui.templates import TEMPLATES
from dali_lab.ui.wiring import Place

End = tuple[str, str]
"""A node, and one of its ports."""

_STRUCTURES: dict[str, Callable[..., Model]] = {
    each.__name__: each
    for each in (
        structures.when,
        structures.one_of,
        structures.some_of,
        structures.repeat,
        groups.group,
    )
}


class Editing:
    def __init__(self, model: Model, on_change: Callable[[bool], None]) -> None:
        """`on_change` is told whether the change is the user's work, and so has to be kept."""
        self.history = History(Canvas(wiring.tidy(model)))
        self._on_change = on_change

    @property
    def _drawn(self) -> Model:
        return self.history.now.drawn

    def _commit(self, model: Model, gesture: str | None = None) -> None:
        self._push(self.history.now.with_model(wiring.tidy(model)), gesture)

    def _push(self, canvas: Canvas, gesture: str | None = None, *, work: bool = True) -> None:
        self.history.push(canvas, gesture)
        self._on_change(work)

    def reanalyse(self) -> None:
        """For when an operator has been defined since."""
        self.history.now = self.history.now.with_model(wiring.tidy(self._drawn))

    @command
    def trust(self, shown: list[str]) -> None:
        """Runs the code that came with the file. It has to be the code that the user saw."""
        if shown != [described(code) for code in untrusted(self._drawn).values()]:
            raise GraphError("The graph's code has changed. Read it again.")
        define_all(self._drawn)

    def replace_graph(self, model: Model, *, work: bool = True) -> None:
        """Can be undone. If the same nodes come without places, they stay where they are."""
        if not model.layout and model.nodes.keys() == self._drawn.nodes.keys():
            model = edits.move(model, self._drawn.layout)
        self._push(Canvas(wiring.tidy(model)), work=work)

    @command
    def add(
        self, op: str, place: Place, source: End | None = None, target: End | None = None
    ) -> str:
        """Wired from `source`, or to `target`; with both, into the wire between them."""
        target = target and groups.inner(self._drawn, target)
        if op.startswith(groups.PREFIX):
            model, name = groups.copied(self._drawn, op.removeprefix(groups.PREFIX), place)
            self._commit(_between(model, name, source, target))
            return name
        model, name = wiring.add(self._drawn, op, place)
        if source and target:
            model = wiring.insert(model, name, *target)
        elif source:
            model = wiring.feed(model, Ref(*source), name)
        elif target:
            model = wiring.connect(model, ports.main_output(Canvas(model).analysis, name), *target)
        self._commit(model)
        return name

    @command
    def connect(self, source: End, target: End, instead: End | None = None) -> None:
        """`instead` is where the wire ended until now."""
        model = wiring.connect(self._drawn, Ref(*source), *groups.inner(self._drawn, target))
        dropped = [groups.inner(model, instead)] if instead and instead != target else []
        self._commit(wiring.disconnect(model, dropped))

    @command
    def insert(self, node: str, place: Place, target: End) -> None:
        model, target = edits.move(self._drawn, {node: place}), groups.inner(self._drawn, target)
        if node in groups.closed(model):
            source = wiring.wire_into(model, *target)
            self._commit(_between(model, node, (source.node, source.port), target))
        else:
            self._commit(wiring.insert(model, node, *target))

    @command
    def delete(self, nodes: list[str], wires: list[End]) -> None:
        if nodes == [OUTPUT] and not wires:
            raise GraphError("the output cannot be deleted.", node=OUTPUT)
        nodes = groups.expanded(self._drawn, nodes)
        wires = [groups.inner(self._drawn, end) for end in wires]
        # A selection box takes the wires along with their nodes, and those should heal.
        cut = [
            (name, key)
            for name, key in wires
            if not {name, *(r.node for k, r in self._drawn.node(name).wires() if k == key)}
            & {*nodes}
        ]
        self._commit(wiring.delete(wiring.disconnect(self._drawn, cut), nodes))

    @command
    def set_value(self, node: str, key: str, value: Any, gesture: str | None = None) -> None:
        self._commit(wiring.set_value(self._drawn, node, key, decode(value)), gesture)

    @command
    def open_data(self, node: str, key: str, path: str | None, **options: Any) -> None:
        """Without a path, the demo data. Fields that the new data lacks are no longer asked for."""
        given = open_arguments(options)
        data = datasets.open_dataset(path, **given) if path else datasets.demo_dataset()
        model = edits.set_arg(self._drawn, node, key, data._ref)
        if isinstance(fields := model.node(node).args.get("fields"), tuple):
            offered = {*data._records.fields, "index", "matrix", *SOURCE_FIELDS}
            model = edits.set_arg(model, node, "fields", tuple(f for f in fields if f in offered))
        self._commit(model)

    @command
    def rename(self, node: str, name: str) -> str:
        """Gives the name that the node goes by now."""
        now = self.history.now
        if scope := groups.closed(now.drawn).get(node):
            self._commit(groups.renamed(now.drawn, scope, name))
            return f"{name}/output"
        bypassed = frozenset(name if each == node else each for each in now.bypassed)
        self._push(Canvas(edits.rename(now.drawn, node, name), bypassed))
        return name

    @command
    def rename_field(self, node: str, key: str, name: str) -> None:
        self._commit(wiring.rename_field(self._drawn, node, key, name))

    @command
    def bypass(self, nodes: list[str]) -> None:
        """Or takes the bypass off, if they all have it."""
        now = self.history.now
        # Of a group, the nodes that carry its sample. The rest then feed nothing.
        carriers = (
            n
            for n in groups.expanded(now.drawn, nodes)
            if "sample" in now.analysis.ports.get(n, ())
        )
        nodes = list({*nodes, *carriers})
        if now.bypassed.issuperset(nodes):
            self._push(replace(now, bypassed=now.bypassed.difference(nodes)))
            return
        for name in nodes:
            if not ports.passed_through(
                now.drawn.node(name), ports.main_output(now.analysis, name)
            ):
                raise GraphError("it has no input to pass on, so it cannot be bypassed.", node=name)
        self._push(replace(now, bypassed=now.bypassed.union(nodes)))

    @command
    def move(self, places: dict[str, Place]) -> None:
        if any(tuple(place) != tuple(self._drawn.layout.get(n, ())) for n, place in places.items()):
            self._push(self.history.now.with_model(edits.move(self._drawn, places)))

    @command
    def settle(self, places: dict[str, Place]) -> None:
        """Places for a graph that came with none. That is no edit: there is nothing to undo."""
        self.history.now = self.history.now.with_model(edits.move(self._drawn, places))
        self._on_change(False)

    @command
    def copy(self, nodes: list[str]) -> str:
        names = set(groups.expanded(self._drawn, nodes)) - {OUTPUT}
        return file.dumps(detached(edits.excerpt(self._drawn, names)))

    @command
    def paste(self, text: str, place: Place) -> list[str]:
        place = checked_place(place)
        part = reattached(file.loads(text), self._drawn)
        model, names = edits.merge(self._drawn, [n for n in part.nodes.values() if n.op != OUTPUT])
        old = {name: part.layout.get(name, (0, 0)) for name in names}
        left, top = (min((each[axis] for each in old.values()), default=0) for axis in (0, 1))
        places = {names[n]: (x - left + place[0], y - top + place[1]) for n, (x, y) in old.items()}
        self._commit(edits.move(model, places))
        return list(names.values())

    @command
    def wrap(self, kind: str, nodes: list[str], **counts: int) -> None:
        build = _chosen(kind, _STRUCTURES)
        self._commit(build(self._drawn, groups.expanded(self._drawn, nodes), **counts))

    @command
    def toggle_group(self, nodes: list[str]) -> None:
        if not nodes:
            raise GraphError("Select a group, or a node in one.")
        self._commit(groups.toggled(self._drawn, nodes[0]))

    @command
    def palette(self) -> list[dict[str, Any]]:
        return [*groups.entries(self._drawn), *palette.entries()]

    @command
    def templates(self) -> list[dict[str, str | None]]:
        return [{"name": name, "doc": make.__doc__} for name, make in TEMPLATES.items()]

    @command
    def use_template(self, name: str) -> None:
        self.replace_graph(Graph(_chosen(name, TEMPLATES)())._model)

    @command
    def undo(self) -> None:
        self.history.undo()
        self._on_change(True)

    @command
    def redo(self) -> None:
        self.history.redo()
        self._on_change(True)


def _chosen(name: str, options: Mapping[str, Callable[..., Any]]) -> Callable[..., Any]:
    if name not in options:
        raise GraphError(f"There is no {name!r}.{did_you_mean(name, options)}")
    return options[name]


def _between(model: Model, group: str, source: End | None, target: End | None) -> Model:
    """Wires a closed group from `source` and to `target`."""
    if source:
        model = wiring.connect(model, Ref(*source), *groups.inner(model, (group, "sample")))
    return wiring.connect(model, Ref(group, "sample"), *target) if target else model
