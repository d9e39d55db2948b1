"""What is on the canvas, now and before."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

from dali_lab.catalog.analysis import Analysis, analyse
from dali_lab.graph.model import Model
from dali_lab.ui.wiring import skip

_DEPTH = 200


@dataclass(frozen=True, eq=False)
class Canvas:
    drawn: Model
    bypassed: frozenset[str] = frozenset()

    @cached_property
    def analysis(self) -> Analysis:
        """Of the graph that runs and is saved, in which nothing is wired from a bypassed node."""
        return analyse(skip(self.drawn, self.bypassed) if self.bypassed else self.drawn)

    @property
    def model(self) -> Model:
        return self.analysis.model

    def with_model(self, drawn: Model) -> "Canvas":
        return replace(self, drawn=drawn, bypassed=self.bypassed.intersection(drawn.nodes))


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
