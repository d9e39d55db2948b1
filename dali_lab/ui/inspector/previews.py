"""Keeps the inspector and the nodes' cards up with the graph.

Every result carries the stamp of the graph and samples that it was made from, so the browser can
tell a fresh one from one that an edit has overtaken.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from dali_lab.documents import grouping
from dali_lab.preview.process.worker import Pool
from dali_lab.preview.report.accounts import span_of
from dali_lab.preview.report.scenes import Scene
from dali_lab.preview.report.survey import dataset_of
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.ui.canvas.groups import group_named
from dali_lab.ui.canvas.history import Canvas
from dali_lab.ui.inspector.background import BackgroundRunner, Superseded
from dali_lab.ui.inspector.batch_view import Inspected, inspect_node
from dali_lab.ui.inspector.cards import make_cards
from dali_lab.ui.inspector.sampling import Sampling
from dali_lab.ui.inspector.versus import Versus
from dali_lab.ui.inspector.zooming import full_view, pixel_view, zoomed_scene
from dali_lab.ui.messages import Send, command, explain

_MOST_CARDS = 400
_MOST_AHEAD = 16
_SIDES = (256, 1024)
"""The least and most pixels that the browser can ask of a picture's longer side."""
_CARD_PAUSE = 0.15
_AHEAD_PAUSE = 0.4
"""Seconds to delay low-priority work, so that the browser and the next edit get the CPU."""


@cache
def _inspector_pool() -> Pool:
    """The inspector has its own pool, so that dragging a slider always finds a warm worker."""
    return Pool()


@cache
def background_pool() -> Pool:
    return Pool(niceness=10)


def _group_of(analysis: Analysis, card: str) -> list[str]:
    """The nodes in a closed group's card. Any other card has none."""
    group = group_named(analysis.drawn, card)
    return grouping.members(analysis.drawn, group) if group else []


class Previews:
    def __init__(self, canvas: Canvas, send: Send, on_settled: Callable[[], None]) -> None:
        self.analysis, self._shown = canvas.analysis, canvas.shown
        self.sampling, self.node = Sampling(), OUTPUT
        self._send, self._on_settled = send, on_settled
        self._batch_runner = BackgroundRunner(_inspector_pool(), self._send_activity)
        self._card_runner = BackgroundRunner(background_pool(), self._send_activity)
        self._prefetch_runner = BackgroundRunner(background_pool())
        self.revision = 0
        """Counts the changes of the graph. The stamp counts those of the samples too."""
        self._stamp = 0
        self._wanted: list[str] = []
        self._carded: dict[str, bool] = {}
        """The nodes that have a card, and whether each ran."""
        self._sent: set[tuple[str, bool]] = set()
        """The batches that the browser holds, by node and whether they are compared."""
        self._compare, self.side = False, _SIDES[0]
        self._inspected: Inspected | None = None
        self.versus: Versus | None = None
        """What the A/B tab shows."""
        self._watched = False
        self._stopped_at: int | None = None
        self._activity_lock = threading.Lock()
        self._told_busy: bool | None = None

    def follow(self, canvas: Canvas, *, force: bool = False) -> None:
        old, shown, self.analysis, self._shown = (
            self.analysis,
            self._shown,
            canvas.analysis,
            canvas.shown,
        )
        new = self.analysis
        if force or (old.model.nodes, old.nodes.keys()) != (new.model.nodes, new.nodes.keys()):
            self.revision += 1
        elif shown == self._shown:
            return
        self.refresh()
        self._batch_runner.give_way()

    def greet(self) -> None:
        """Starts previews when a browser connects. None run before then."""
        self._watched, self._told_busy = True, None
        self.refresh()

    @command
    def refresh(self) -> None:
        self._stamp += 1
        self._carded, self._sent = {}, set()
        self.sampling = self.sampling.within(dataset_of(self.analysis))
        self._card_runner.cancel()
        self.inspect(self.node, self._compare)

    @command
    def resize(self, side: int) -> None:
        """Pictures are sent at about the size that they are shown in."""
        before, self.side = self.side, min(max(int(side), _SIDES[0]), _SIDES[1])
        if self.side > before:
            self._sent = set()
            self.inspect(self.node, self._compare)

    @command
    def inspect(self, node: str, compare: bool) -> None:
        self._compare = compare
        self.cancel_prefetch()
        self.node = node if node in self._shown else OUTPUT
        if not self._watched:
            return
        analysis, node, stamp, data = (
            self.analysis,
            self.node,
            self._stamp,
            dataset_of(self.analysis),
        )
        total = len(data) if data else None
        view = {"node": node, "total": total, "sampling": vars(self.sampling)}
        self._send("view", stamp=stamp, revision=self.revision, **view)
        selection, sent, shown = self.sampling.selection(data), self._sent, self._shown[node]

        # The worker that made a node's card still holds its pixels, so that one answers first.
        if is_cached := self._carded.get(node, False):
            self._look_ahead([node], pause=0)

        def task() -> None:
            self._batch_runner.check(_CARD_PAUSE if is_cached or (node, compare) in sent else 0)
            try:
                self._inspected = inspect_node(
                    analysis,
                    shown,
                    selection,
                    self._batch_runner,
                    compare,
                    _group_of(analysis, node),
                )
                batch = self._inspected.view(self.side)
                self._send("batch", stamp=stamp, node=node, **batch)
                sent.add((node, compare))
            except Superseded:
                raise
            except Exception as error:
                culprit = error.node if isinstance(error, LabError) else None
                self._send("failure", stamp=stamp, node=node, culprit=culprit, text=explain(error))
            if stamp == self._stamp:
                self.want_cards(self._wanted)

        self._batch_runner.submit(task, stamp)

    @command
    def want_cards(self, nodes: list[str]) -> None:
        """Only the nodes in sight get a card, which keeps a large graph quick."""
        self._wanted = nodes[:_MOST_CARDS]
        carded, stamp, analysis, sampling = self._carded, self._stamp, self.analysis, self.sampling

        shown = self._shown

        def task() -> None:
            missing = [name for name in self._wanted if name in shown and name not in carded]
            self._card_runner.check(_CARD_PAUSE if missing else 0)
            selection, focus = sampling.selection(dataset_of(analysis)), sampling.focus or 0
            spans = {x: span_of(analysis, shown[x], _group_of(analysis, x)) for x in missing}
            for cards in make_cards(analysis, spans, selection, focus, self._card_runner):
                carded.update({name: "error" not in card for name, card in cards.items()})
                self._send("cards", stamp=stamp, cards=cards)
            self._on_settled()
            if stamp == self._stamp:
                self._look_ahead([name for name in self._wanted if carded.get(name)])

        if stamp != self._stopped_at:
            self._card_runner.submit(task, stamp)

    def _look_ahead(self, nodes: list[str], pause: float = _AHEAD_PAUSE) -> None:
        """Sends the batch at these nodes, to show as soon as one is selected."""
        sent, stamp, analysis, compare = self._sent, self._stamp, self.analysis, self._compare
        selection, shown = self.sampling.selection(dataset_of(analysis)), self._shown

        def task() -> None:
            self._prefetch_runner.check(pause)
            for node in nodes[:_MOST_AHEAD]:
                if (node, compare) not in sent and node in shown:
                    with suppress(LabError):  # selecting the node reports it
                        group = _group_of(analysis, node)
                        inspected = inspect_node(
                            analysis, shown[node], selection, self._prefetch_runner, compare, group
                        )
                        self._prefetch_runner.check()
                        self._send("ahead", stamp=stamp, node=node, **inspected.view(self.side))
                        sent.add((node, compare))

        self._prefetch_runner.submit(task)

    def cancel_prefetch(self) -> None:
        """Cancels prefetching."""
        self._prefetch_runner.cancel()

    @command
    def sample(self, **changes: Any) -> None:
        self.sampling = self.sampling.changed(**changes)
        self.refresh()

    @command
    def jump(self, query: str) -> None:
        self.sampling = self.sampling.jumped(dataset_of(self.analysis), query)
        self.refresh()

    @command
    def clip_frame(self, frame: int, versus: bool = False) -> dict[str, Any]:
        """The samples in view at another frame of their clips."""
        return self._held(versus).pictures(self.side, frame)

    @command
    def full_picture(self, **zoomed: Any) -> dict[str, Any]:
        return full_view(self._scene(**zoomed))

    @command
    def pixel(self, x: int, y: int, **zoomed: Any) -> dict[str, list[str]]:
        return pixel_view(self._scene(**zoomed), x, y)

    @command
    def stop(self) -> None:
        """Stops the running previews. If the graph was edited since, the new graph still runs."""
        if self._stamp in {self._batch_runner.stamp, self._card_runner.stamp}:
            self._stopped_at = self._stamp
            self._card_runner.cancel()
        if self._stamp == self._batch_runner.stamp:
            self._batch_runner.cancel()
            self._send("failure", stamp=self._stamp, node=self.node, culprit=None, text="Stopped.")
        for runner in (self._batch_runner, self._card_runner, self._prefetch_runner):
            runner.stop()

    def _scene(
        self,
        index: int,
        before: bool = False,
        partner: int | None = None,
        frame: int = 0,
        versus: bool = False,
    ) -> Scene:
        return zoomed_scene(self._held(versus).shown(index, frame), before=before, partner=partner)

    def _held(self, versus: bool) -> Inspected | Versus:
        if (held := self.versus if versus else self._inspected) is None:
            raise LabError("Nothing has run yet.")
        return held

    def _send_activity(self) -> None:
        with self._activity_lock:  # or an older state could be the last to be sent
            if (busy := self._batch_runner.busy or self._card_runner.busy) != self._told_busy:
                self._told_busy = busy
                self._send("activity", busy=busy)

    def close(self) -> None:
        self._watched = False
        for runner in (self._batch_runner, self._card_runner, self._prefetch_runner):
            runner.cancel()
