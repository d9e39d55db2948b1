"""The editor's audit, which runs in the background."""

import json

from dali_lab.api.audit import Audit
from dali_lab.errors import LabError
from dali_lab.preview.jobs import Selection
from dali_lab.preview.survey import BATCH_SIZE, spread, survey
from dali_lab.preview.worker import shared_pool
from dali_lab.ui.lanes import Lane, Superseded
from dali_lab.ui.messages import Send, command, explain
from dali_lab.ui.previews import Previews

_MOST_SAMPLES = 100_000


class Auditing:
    def __init__(self, previews: Previews, send: Send) -> None:
        self._previews, self._send = previews, send
        self._lane = Lane(shared_pool(), lambda: send("auditing", busy=self._lane.busy))

    @command
    def audit(self, count: int) -> None:
        if not 1 <= count <= _MOST_SAMPLES:
            raise LabError(f"An audit takes 1 to {_MOST_SAMPLES:,} samples, not {count:,}.")
        analysis, sampling = self._previews.analysis, self._previews.sampling
        revision, indices = self._previews.revision, spread(analysis, count)
        selection = Selection(indices, sampling.seed, sampling.epoch)
        draws = {"seed": sampling.seed, "epoch": sampling.epoch}

        def task() -> None:
            from bokeh.embed import json_item  # Bokeh takes a while to import

            findings = []
            self._send("progress", done=0, total=len(indices))
            try:
                for finding in survey(analysis, selection, self._lane):
                    findings.append(finding)
                    if len(findings) % BATCH_SIZE == 0:
                        self._lane.check()
                        self._send("progress", done=len(findings), total=len(indices))
            except Superseded:
                pass  # what was gathered until then is still worth showing
            except Exception as error:
                self._send("notice", text=explain(error))
                return
            if findings:
                audit = Audit(findings)
                plots = json.dumps(json_item(audit.plot())).encode()
                self._send(
                    "audit", revision=revision, headlines=audit._headlines(), plots=plots, **draws
                )

        self._lane.submit(task)

    @command
    def cancel_audit(self) -> None:
        self._lane.cancel()

    @command
    def stop_audit(self) -> None:
        self._lane.stop()

    @command
    def bokeh(self) -> bytes:
        """BokehJS comes from the installed package, so it works offline and stays out of the
        notebook's file."""
        from bokeh.resources import Resources

        script = "\n".join(Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw)
        return script.encode()
