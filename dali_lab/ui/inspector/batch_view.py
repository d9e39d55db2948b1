"""The batch at one card: its pictures before and after, and its table."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from dali_lab.preview.process.job import Runner
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.report.accounts import Span, span_of, watch_for_account
from dali_lab.preview.report.probe import Report, probe
from dali_lab.preview.report.scenes import Scene, partner_scenes, scenes_at
from dali_lab.preview.report.survey import dataset_of
from dali_lab.preview.report.tracking import tracked
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.runtime.transforms._mixing import MIXING
from dali_lab.ui.inspector.losses import account_view
from dali_lab.ui.inspector.pictures import Shown, legend_of, sample_view
from dali_lab.ui.inspector.table import columns_of

_ENCODING_THREADS = 4


@dataclass(frozen=True)
class Inspected:
    analysis: Analysis
    report: Report
    span: Span
    compared: bool
    _latest: dict[tuple[int, int], Shown] = field(default_factory=dict)
    """The sample that the zoom shows, since it asks for each pixel under the mouse."""

    def view(self, side: int) -> dict[str, Any]:
        data = dataset_of(self.analysis)
        return {
            **self.pictures(side),
            "compared": self.compared,
            "skeleton": data._table.skeleton if data else [],
            "columns": list(columns_of(self.analysis, self.report, self.span)),
        }

    def pictures(self, side: int, frame: int = 0) -> dict[str, Any]:
        """The samples, in pictures of about this `side`, and their legend."""

        def sample(place: int) -> tuple[Shown, dict[str, Any]]:
            shown = self._shown(place, frame)
            return shown, sample_view(shown, side) | {"account": self.account(place)}

        with ThreadPoolExecutor(_ENCODING_THREADS) as threads:  # Pillow releases the GIL
            shown, samples = zip(*threads.map(sample, range(len(self.report.indices))), strict=True)
        return {"samples": samples, "legend": legend_of(x for each in shown for x in each.scenes)}

    def account(self, place: int) -> dict[str, Any] | None:
        return account_view(self.analysis, self.report, self.span, place)

    def shown(self, index: int, frame: int = 0) -> Shown | None:
        """The scenes of the sample with this index, if it is in the batch."""
        found = self._latest.get((index, frame))
        if found is None and index in self.report.indices:
            self._latest.clear()
            found = self._shown(self.report.indices.index(index), frame)
            self._latest[index, frame] = found
        return found

    def _shown(self, place: int, frame: int) -> Shown:
        def scene(node: str, section: str) -> Scene:
            return scenes_at(self.analysis, self.report, node, section, [place], frame)[0]

        span, after = self.span, scene(self.span.end, "outputs")
        if not (self.compared and after.values):
            return Shown(after)
        if span.start:
            before = scene(span.start, "outputs")
        else:  # nodes on tensors, of which the first that takes a picture shows the start
            inputs = [scene(name, "inputs") for name in span.members]
            before = next((each for each in inputs if each.picture is not None), inputs[-1])
        mixers = mixers_among(self.analysis, span.nodes(self.analysis.model))
        partners = [partner_scenes(self.analysis, self.report, x, place, frame) for x in mixers]
        return Shown(after, before, [each for own in partners for each in own])


def inspect_node(
    analysis: Analysis,
    node: str,
    selection: Selection,
    runner: Runner,
    compare: bool = True,
    group: Collection[str] = (),
    *,
    locate_losses: bool = False,
) -> Inspected:
    """`group` has the nodes of the closed group that ends in this one. Only to `compare` does it
    compute the pixels that go in, which can cost as much as those that come out. Otherwise it
    only counts the lost objects, unless it has to `locate_losses`."""
    analysis.require([node])
    span, probed = span_of(analysis, node, group), tracked(analysis)
    watch = watch_for([span], analysis, totals_only=not (compare or locate_losses))
    if compare and span.start:
        watch[span.start].add("outputs")
        for name in mixers_among(analysis, span.nodes(analysis.model)):
            watch[name] |= {"inputs", "args"}
    if compare and node != OUTPUT and (len(span.members) == 1 or not span.start):
        for name in span.members:
            watch[name].add("inputs")
    return Inspected(probed, probe(probed, selection, watch, runner, reuse=True), span, compare)


def watch_for(
    spans: Iterable[Span], analysis: Analysis, *, totals_only: bool = False
) -> dict[str, set[str]]:
    """The sections with each span's outputs, arguments and account."""
    watch: dict[str, set[str]] = defaultdict(set)
    for span in spans:
        watch[span.end].add("outputs")
        for name in span.members:
            watch[name].add("args")
        for name, section in watch_for_account(analysis, span, totals_only=totals_only):
            watch[name].add(section)
    return watch


def mixers_among(analysis: Analysis, names: Iterable[str]) -> list[str]:
    return [name for name in names if spec_of(analysis.nodes[name].op).group == MIXING]
