"""The editor's audit, which runs in the background."""

import json

from dali_lab.api.audit import Audit
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.process.worker import shared_pool
from dali_lab.preview.report.survey import BATCH_SIZE, spread, survey
from dali_lab.runtime.errors import LabError
from dali_lab.ui.inspector.background import BackgroundRunner, Superseded
from dali_lab.ui.inspector.baseline import Baseline
from dali_lab.ui.inspector.previews import Previews
from dali_lab.ui.messages import Send, command, explain

_MOST_SAMPLES = 100_000


class Auditing:
    def __init__(self, previews: Previews, baseline: Baseline, send: Send) -> None:
        self._previews, self._baseline, self._send = previews, baseline, send
        self._runner = BackgroundRunner(
            shared_pool(), lambda: send("auditing", busy=self._runner.busy)
        )

    @command
    def audit(self, count: int) -> None:
        if not 1 <= count <= _MOST_SAMPLES:
            raise LabError(f"An audit takes 1 to {_MOST_SAMPLES:,} samples, not {count:,}.")
        analysis, sampling = self._previews.analysis, self._previews.sampling
        revision, indices = self._previews.revision, spread(analysis, count)
        selection = Selection(indices, sampling.seed, sampling.epoch)
        pinned = self._baseline.pinned
        graphs = [analysis, *([pinned.analysis] if pinned else [])]
        made_with = {"revision": revision, "seed": sampling.seed, "epoch": sampling.epoch}
        made_with["baseline"] = self._baseline.number if pinned else 0

        def task() -> None:
            from bokeh.embed import json_item  # Bokeh takes a while to import

            from dali_lab.api.audit_plots import draw_audit

            rows = []
            self._send("progress", done=0, total=len(indices))
            try:
                for row in zip(*[survey(x, selection, self._runner) for x in graphs], strict=True):
                    rows.append(row)
                    if len(rows) % BATCH_SIZE == 0:
                        self._runner.check()
                        self._send("progress", done=len(rows), total=len(indices))
            except Superseded:
                pass  # what was gathered until then is still worth showing
            except Exception as error:
                self._send("notice", text=explain(error))
                return
            if runs := list(zip(*rows, strict=True)):
                plots = json.dumps(json_item(draw_audit(*runs))).encode()
                self._send(
                    "audit", **made_with, headlines=_headlines(*map(Audit, runs)), plots=plots
                )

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
