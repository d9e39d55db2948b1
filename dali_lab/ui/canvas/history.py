"""What is on the canvas, now and before."""

from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property

from dali_lab.runtime.catalog.analysis import Analysis, analyse
from dali_lab.runtime.catalog.bypassing import passed_through
from dali_lab.runtime.graph.model import Model
from dali_lab.runtime.graph.values import Value, refs
from dali_lab.ui.canvas import groups, ports
from dali_lab.ui.canvas.formulas import hides_wires
from dali_lab.ui.canvas.mistakes import with_mistakes
from dali_lab.ui.canvas.wiring import Former

_DEPTH = 200


@dataclass(frozen=True, eq=False)
class Canvas:
    model: Model
    former: Former = field(default_factory=dict)
    set_aside: Former = field(default_factory=dict)
    """What an edit took from an argument on the side, and a later edit gives back: the formula of a
    wire that was removed, or the fields that the chosen data lacks."""

    @cached_property
    def analysis(self) -> Analysis:
        return with_mistakes(analyse(self.model))

    @cached_property
    def shown(self) -> dict[str, str]:
        """For each card, the node whose results it shows: itself, the last of its group, or the
        one that it passes on if it is bypassed."""
        found = {}
        for card in dict.fromkeys(groups.cards_of(self.model).values()):
            group, analysis = groups.group_named(self.model, card), self.analysis
            name = next(iter(groups.outputs_of(analysis, group).values())).node if group else card
            if self.model.nodes[name].bypassed:
                source = passed_through(analysis.model, ports.main_output(analysis, name))
                name = source.node if source else name
            found[card] = name
        return found

    def followed_by(self, model: Model) -> "Canvas":
        """Returns the next canvas state, remembering the old values of newly wired arguments."""
        former: dict[tuple[str, str], Value] = {}
        for name in model.nodes.keys() & self.model.nodes.keys():
            for key, _ in model.nodes[name].wires():
                old = self.model.nodes[name].args.get(key)
                value = self.former.get((name, key)) if refs(old) else old
                former |= {} if value is None else {(name, key): value}
        return Canvas(model, former, self._set_aside_for(model))

    def _set_aside_for(self, model: Model) -> Former:
        formulas = {
            (node.name, key): value
            for node in self.model.nodes.values()
            for key, value in node.args.items()
            if hides_wires(value)
        }
        return {
            (name, key): value
            for (name, key), value in {**self.set_aside, **formulas}.items()
            if name in model.nodes and not refs(model.nodes[name].args.get(key))
        }


class History:
    def __init__(self, canvas: Canvas) -> None:
        self.now = canvas
        self.past: deque[Canvas] = deque(maxlen=_DEPTH)
        self.future: deque[Canvas] = deque()
        self._gesture: str | None = None

    def push(self, canvas: Canvas, gesture: str | None = None) -> None:
        """The changes of one gesture, such as the drag of a slider, are undone together."""
        if gesture is None or gesture != self._gesture:
            self.past.append(self.now)
        self.now, self._gesture = canvas, gesture
        self.future.clear()

    def undo(self) -> None:
        self._step(self.past, self.future)

    def redo(self) -> None:
        self._step(self.future, self.past)

    def _step(self, source: deque[Canvas], sink: deque[Canvas]) -> None:
        if source:
            sink.append(self.now)
            # A copy is analysed afresh: the data or an operator may have changed meanwhile.
            self.now, self._gesture = replace(source.pop()), None
