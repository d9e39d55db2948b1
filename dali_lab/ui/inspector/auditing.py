"""The editor's audit, which runs in the background."""

import json
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from cachetools import LRUCache

from dali_lab.api.audit import Audit
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.process.worker import shared_pool
from dali_lab.preview.report.survey import BATCH_SIZE, Finding, spread, survey
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.catalog.spec import NodeSpec
from dali_lab.runtime.errors import LabError
from dali_lab.runtime.graph.model import Model
from dali_lab.ui.inspector.background import BackgroundRunner, Superseded
from dali_lab.ui.inspector.baseline import Baseline
from dali_lab.ui.inspector.previews import Previews
from dali_lab.ui.inspector.versus import same_records
from dali_lab.ui.messages import Send, command, explain

_MOST_SAMPLES = 100_000

_by_graph: LRUCache[Model, tuple[list[NodeSpec], dict[str, Any]]] = LRUCache(4)
"""The latest audits in this kernel, since a document gets a new editor when its page is reloaded.
Each has the graph's operators, which the user may have defined anew since."""


def _operators_of(analysis: Analysis) -> list[NodeSpec]:
    return [spec_of(analysis.nodes[name].op) for name in sorted(analysis.nodes)]


class Auditing:
    def __init__(self, previews: Previews, baseline: Baseline, send: Send) -> None:
        self._previews, self._baseline, self._send = previews, baseline, send
        self._runner = BackgroundRunner(
            shared_pool(), lambda: send("auditing", busy=self._runner.busy)
        )
        self._latest: dict[str, Any] | None = None

    @command
    def recall_audit(self) -> None:
        """Tells a page that was loaded anew of the latest audit, and of one that is running."""
        self._send("auditing", busy=self._runner.busy)
        analysis = self._previews.analysis
        operators, earlier = _by_graph.get(analysis.model, ([], {}))
        if earlier and not self._latest and operators == _operators_of(analysis):
            self._latest = earlier | {"revision": self._previews.revision}
        if self._latest:
            self._send("audit", **self._latest)

    @command
    def audit(self, count: int) -> None:
        if not 1 <= count <= _MOST_SAMPLES:
            raise LabError(f"An audit takes 1 to {_MOST_SAMPLES:,} samples, not {count:,}.")
        analysis, sampling = self._previews.analysis, self._previews.sampling
        revision, pinned = self._previews.revision, self._baseline.pinned
        graphs = [analysis, *([pinned.analysis] if pinned else [])]
        indices = [spread(each, count) for each in graphs]
        total = max(map(len, indices))
        made_with = {"revision": revision, "seed": sampling.seed, "epoch": sampling.epoch}
        made_with["baseline"] = self._baseline.number if pinned else 0

        def task() -> None:
            rows = []
            surveys = [
                survey(graph, Selection(own, sampling.seed, sampling.epoch), self._runner)
                for graph, own in zip(graphs, indices, strict=True)
            ]
            self._send("progress", done=0, total=total)
            try:
                for row in zip_longest(*surveys):
                    rows.append(row)
                    if len(rows) % BATCH_SIZE == 0:
                        self._runner.check()
                        self._send("progress", done=len(rows), total=total)
            except Superseded:
                pass  # what was gathered until then is still worth showing
            except Exception as error:
                self._send("notice", text=explain(error))
                return
            if runs := [list(filter(None, run)) for run in zip(*rows, strict=True)]:
                headlines = _headlines(*map(Audit, runs))
                self._latest = {**made_with, "headlines": headlines, "plots": _plots(runs, graphs)}
                _by_graph[analysis.model] = _operators_of(analysis), self._latest
                self._send("audit", **self._latest)

        self._runner.submit(task)

    @command
    def cancel_audit(self) -> None:
        self._runner.cancel()

    @command
    def stop_audit(self) -> None:
        self._runner.stop()

    @command
    def bokeh(self) -> bytes:
        """BokehJS comes from the installed package, so it works offline and stays out of the
        notebook's file."""
        from bokeh.resources import Resources

        script = "\n".join(Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw)
        return script.encode()


def _plots(runs: list[list[Finding]], graphs: list[Analysis]) -> bytes:
    """The inspector pages through B's records, so the bars of A lead to those."""
    from bokeh.embed import json_item  # Bokeh takes a while to import

    from dali_lab.api.audit_plots import NO_SAMPLE, draw_audit

    baseline = runs[1] if runs[1:] else []
    pairs = same_records((each.index for each in baseline), graphs[-1], graphs[0])
    baseline = [replace(each, index=pairs.get(each.index, NO_SAMPLE)) for each in baseline]
    return json.dumps(json_item(draw_audit(runs[0], baseline))).encode()


def _headlines(audit: Audit, baseline: Audit | None = None) -> list[dict[str, str]]:
    """With a baseline, also its value and the change from it."""
    new, old, rows = audit._measures(), baseline._measures() if baseline else {}, []
    for name, (_, form) in (new | old).items():
        now, before = (each.get(name, (0, form))[0] for each in (new, old))
        rows.append({"name": name, "value": format(now, form)})
        if baseline and name != "samples":
            rows[-1] |= {
                "baseline": format(before, form),
                "change": format(now - before, f"+{form}"),
            }
    return rows
