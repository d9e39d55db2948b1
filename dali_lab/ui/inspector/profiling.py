"""The editor's profile, which is measured in the background."""

from dali_lab.api.profiling import profile
from dali_lab.preview.process.worker import shared_pool
from dali_lab.ui.inspector.background import BackgroundRunner, Superseded
from dali_lab.ui.inspector.previews import Previews
from dali_lab.ui.messages import Send, command, explain


class Profiling:
    def __init__(self, previews: Previews, send: Send) -> None:
        self._previews, self._send = previews, send
        self._runner = BackgroundRunner(
            shared_pool(), lambda: send("profiling", busy=self._runner.busy)
        )

    @command
    def profile(self, batch_size: int, num_threads: int) -> None:
        analysis, revision = self._previews.analysis, self._previews.revision
        self._previews.cancel_prefetch()

        def task() -> None:
            try:
                found = profile(analysis, batch_size, num_threads, "auto", self._runner)
            except Superseded:
                raise
            except Exception as error:
                self._send("notice", text=explain(error))
                return
            self._send(
                "profile",
                revision=revision,
                speed=found.samples_per_second,
                device=found.device,
                shares=list(found.shares.items()),
                advice=found.advice,
            )

        self._runner.submit(task)

    @command
    def stop_profile(self) -> None:
        self._runner.stop()
