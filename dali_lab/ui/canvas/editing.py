"""The commands that change the graph. One that is refused changes nothing.

They take the names of cards, which are those of nodes or of closed groups.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from dali_lab.api.graph import Graph
from dali_lab.custom.trust import trusted, untrusted, untrusted_data, with_own_operators
from dali_lab.documents import edits, file, grouping, saving
from dali_lab.runtime.catalog import bypassing
from dali_lab.runtime.catalog.analysis import analyse
from dali_lab.runtime.catalog.operators.sample_ops import DEFAULT_FIELDS
from dali_lab.runtime.data.schema import SOURCE_FIELDS
from dali_lab.runtime.errors import GraphError, did_you_mean
from dali_lab.runtime.graph.encoding import decode
from dali_lab.runtime.graph.model import OUTPUT, Model, checked_place
from dali_lab.runtime.graph.values import refs
from dali_lab.ui.canvas import control_flow, formulas, groups, palette, ports, splicing, wiring
from dali_lab.ui.canvas.data_picker import chosen_data
from dali_lab.ui.canvas.detaching import detached, reattached
from dali_lab.ui.canvas.graph_view import described
from dali_lab.ui.canvas.groups import End
from dali_lab.ui.canvas.history import Canvas, History
from dali_lab.ui.canvas.mistakes import without_listing
from dali_lab.ui.canvas.templates import TEMPLATES
from dali_lab.ui.canvas.wiring import Place
from dali_lab.ui.canvas.wording import note_on_fields
from dali_lab.ui.messages import command

_STRUCTURES: dict[str, Callable[..., Model]] = {
    name: getattr(control_flow, name)
    for name in ("when", "one_of", "some_of", "repeat", "keep_in_frame")
}


class Editing:
    def __init__(
        self, model: Model, on_change: Callable[[bool], None], notify: Callable[[str], None] = print
    ) -> None:
        """`on_change` is told whether the change is the user's work, and so has to be kept."""
        self.history = History(Canvas(wiring.tidy(model)))
        self._on_change, self._notify = on_change, notify

    @property
    def _model(self) -> Model:
        return self.history.now.model

    def _commit(self, model: Model, gesture: str | None = None, *, work: bool = True) -> None:
        self.history.push(self.history.now.followed_by(wiring.tidy(model)), gesture)
        self._on_change(work)

    def reanalyse(self) -> None:
        """For when an operator has been defined since."""
        self.history.now = replace(self.history.now, model=wiring.tidy(self._model))

    def change_all_steps(self, change: Callable[[Model], Model]) -> None:
        """For what is no edit, and so holds for the graphs of undo and redo too."""
        history = self.history
        for steps in (history.past, history.future):
            for place, canvas in enumerate(list(steps)):
                steps[place] = replace(canvas, model=change(canvas.model))
        history.now = replace(history.now, model=change(self._model))
        self._on_change(False)

    @command
    def trust(self, shown: list[str]) -> None:
        """Runs the code that came with the file, and allows its URLs. They have to be those that
        the user saw."""
        before, places = self._model, untrusted_data(self._model)
        if shown != [*map(described, untrusted(before).values()), *places]:
            raise GraphError("The graph's code has changed. Read it again.")
        after = trusted(before)
        names = {after.nodes[name].op: node.op for name, node in before.nodes.items()}
        notes = [
            f"Your {old} stays, and the file's is {op}." for op, old in names.items() if op != old
        ]
        if notes or places:
            self._commit(after, work=False)
        if notes:
            self._notify(" ".join(notes))

    @command
    def use_own_operators(self) -> None:
        """Uses the kernel's definitions in place of those of the same names in the file."""
        self._commit(with_own_operators(self._model))

    def replace_graph(self, model: Model, *, work: bool = True) -> None:
        """Can be undone. If the same nodes come without places, they stay where they are."""
        if not model.layout and model.nodes.keys() == self._model.nodes.keys():
            model = edits.move(model, self._model.layout)
        self._commit(model, work=work)

    @command
    def add(
        self,
        op: str,
        place: Place | None,
        source: End | None = None,
        target: End | None = None,
        after: bool = False,
        home: str = "",
    ) -> str:
        """Wired from `source`, or to `target`; with both, into the wire between them. With
        `after`, it feeds all that `source` did. `home` is the open group that it lands in."""
        model = self._model
        place = model.layout.get(target[0]) if place is None and target else place
        if op.startswith(groups.PREFIX):
            copy = groups.closed_copy(model, op.removeprefix(groups.PREFIX))
            model, (card,) = groups.pasted(model, copy, checked_place(place or (0, 0)))
        else:
            model, card = wiring.add(model, op, place)
        model = splicing.spliced(model, card, source, target, after=after)
        model, card = splicing.moved_into_group(model, card, source, home)
        self._commit(model)
        return card

    @command
    def pack(self, source: End, target: End) -> None:
        """Wires a tensor to a sample's port, as the image of a new sample."""
        model, name = wiring.add(self._model, "sample", self._model.layout.get(target[0]))
        model = splicing.connected(model, source, (name, "image"))
        self._commit(splicing.connected(model, (name, "sample"), target))

    @command
    def connect(self, source: End, target: End, instead: End | None = None) -> None:
        """`instead` is where the wire ended until now. A wire that fed a formula, and is drawn
        again, brings that formula back."""
        is_moved = instead and tuple(instead) != tuple(target)
        dropped = groups.targets_at(self._model, instead) if instead and is_moved else []
        model = self._with_formula(source, target) or splicing.connected(
            self._model, source, target
        )
        self._commit(wiring.disconnect(model, dropped, self.history.now.former))

    def _with_formula(self, source: End, target: End) -> Model | None:
        model, now = self._model, self.history.now
        (name, key), *_ = groups.targets_at(model, target)
        formula = now.set_aside.get((name, key), model.node(name).args.get(key))
        wires = refs(formula) if formulas.hides_wires(formula) else []
        is_whole = all(ref.node in model.nodes for ref in wires)
        if is_whole and groups.source_at(now.analysis, source) in wires:
            return wiring.set_value(model, name, key, formula)
        return None

    @command
    def insert(self, node: str, place: Place, target: End) -> None:
        """Takes a card out of its chain, which heals, and puts it into the wire to `target`."""
        self._commit(splicing.moved(edits.move(self._model, {node: place}), node, target))

    @command
    def delete(self, nodes: list[str], wires: list[End]) -> None:
        if nodes == [OUTPUT] and not wires:
            raise GraphError("the output cannot be deleted.", node=OUTPUT)
        model, former = self._model, self.history.now.former
        gone = set(groups.expanded(model, nodes))
        # A selection box takes the wires along with their nodes, and those should heal.
        cut = [
            (name, key)
            for end in wires
            for name, key in groups.targets_at(model, end)
            if gone.isdisjoint([name, *(ref.node for ref in refs(model.node(name).args.get(key)))])
        ]
        self._commit(wiring.delete(wiring.disconnect(model, cut, former), gone, former))

    @command
    def set_value(self, node: str, key: str, value: Any, gesture: str | None = None) -> None:
        typed = wiring.as_typed(self._model.node(node), key, decode(value))
        model = wiring.set_value(self._model, node, key, typed)
        self._commit(without_listing(self._model, model, node), gesture)

    @command
    def set_formula(self, node: str, key: str, text: str) -> None:
        value, model = formulas.parsed(text, self._model)
        self._commit(wiring.set_value(model, node, key, value))

    @command
    def open_data(self, node: str, key: str, path: str | None, **options: Any) -> None:
        """Without a path, the demo data. Fields that it lacks are off until other data has them."""
        data, now = chosen_data(path, options), self.history.now
        model, lacking = edits.set_arg(self._model, node, key, data._ref), ()
        if isinstance(fields := model.node(node).args.get("fields"), tuple):
            offered = {*data._table.fields, "index", "matrix", "sources", *SOURCE_FIELDS}
            wanted = dict.fromkeys([*fields, *now.set_aside.get((node, "fields"), ())])
            model = edits.set_arg(model, node, "fields", tuple(x for x in wanted if x in offered))
            lacking = tuple(name for name in wanted if name not in offered)
        self._commit(model)
        after = self.history.now
        self.history.now = replace(after, set_aside={**after.set_aside, (node, "fields"): lacking})
        old, new = (each.analysis.ports.get(node, {}) for each in (now, after))
        off = [name for name in DEFAULT_FIELDS if name in data._table.fields and name not in new]
        if new and (note := note_on_fields(old, new, off)):
            self._notify(note)

    @command
    def rename(self, node: str, name: str) -> str:
        """Gives the name that the card goes by now."""
        if group := groups.group_named(self._model, node):
            model, name = groups.renamed(self._model, group, name)
        elif name.endswith("/"):
            raise GraphError("a node's name cannot end in a slash.", node=node)
        else:
            model = edits.rename(self._model, node, name)
        self._commit(model)
        return name

    @command
    def rename_field(self, node: str, key: str, name: str) -> None:
        self._commit(wiring.rename_field(self._model, node, key, name))

    @command
    def bypass(self, nodes: list[str]) -> None:
        """Or takes the bypass off, if they all have it."""
        model, analysis = self._model, self.history.now.analysis
        cards = {card: groups.group_named(model, card) for card in nodes}
        on = not all(
            groups.is_bypassed(analysis, group) if group else model.node(card).bypassed
            for card, group in cards.items()
        )
        for card, group in cards.items():
            if group:
                model = groups.bypassed(analyse(model), group, on=on)
            else:
                model = edits.change(model, card, bypassed="alone" if on else "")
        for name, node in model.nodes.items():
            if node.bypassed and not self._model.nodes[name].bypassed:
                used = [r for n in model.nodes.values() for _, r in n.wires() if r.node == name]
                for ref in used or [ports.main_output(analysis, name)]:
                    if not bypassing.passed_through(model, ref):
                        raise GraphError(
                            "it has no input to pass on, so it cannot be bypassed.", node=name
                        )
        self._commit(model)

    @command
    def move(self, places: dict[str, Place]) -> None:
        if any(tuple(place) != tuple(self._model.layout.get(n, ())) for n, place in places.items()):
            self._commit(self._placed(places))

    @command
    def settle(self, places: dict[str, Place]) -> None:
        """Places that the canvas chose. They belong to the last edit, so are no step to undo."""
        self.history.now = replace(self.history.now, model=self._placed(places))
        self._on_change(bool(self.history.past))

    def _placed(self, places: dict[str, Place]) -> Model:
        """A place would close an open group, so those of cards that are gone are left out."""
        cards = set(groups.cards_of(self._model).values())
        return edits.move(
            self._model, {k: checked_place(v) for k, v in places.items() if k in cards}
        )

    @command
    def copy(self, nodes: list[str]) -> str:
        return saving.dumps(detached(groups.copied(self._model, nodes)))

    @command
    def paste(self, text: str, place: Place) -> list[str]:
        part = reattached(file.loads(text), self._model)
        model, cards = groups.pasted(self._model, part, checked_place(place))
        self._commit(model)
        return cards

    @command
    def wrap(self, kind: str, nodes: list[str], **counts: int) -> None:
        old = self._model
        model = _chosen(kind, _STRUCTURES)(old, groups.expanded(old, nodes), **counts)
        made = [name for name, x in model.nodes.items() if name not in old.nodes and not x.group]
        self._commit(grouping.assigned(model, dict.fromkeys(made, groups.home_of(old, nodes))))

    @command
    def group(self, nodes: list[str]) -> str:
        """Gives the new group's card."""
        model, card = groups.grouped(self._model, nodes)
        self._commit(model)
        return card

    @command
    def ungroup(self, nodes: list[str]) -> None:
        self._commit(groups.ungrouped(self._model, self._group_of(nodes)))

    @command
    def toggle_group(self, nodes: list[str]) -> None:
        self._commit(groups.toggled(self._model, self._group_of(nodes)))

    def _group_of(self, cards: list[str]) -> str:
        """The group that the first card stands for, or else the one that it is in."""
        found = (groups.group_named(self._model, x) or self._model.node(x).group for x in cards)
        if not (group := next(found, "")):
            raise GraphError("Select a group, or a node in one.")
        return group

    @command
    def palette(self) -> list[dict[str, Any]]:
        return [*groups.entries(self._model), *palette.entries()]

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
