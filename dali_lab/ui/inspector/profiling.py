"""The editor's profile, which is measured in the background."""

from typing import Any

from dali_lab.api.profiling import profile_with_nodes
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
        self._latest: dict[str, Any] | None = None

    @command
    def recall_profile(self) -> None:
        """Tells a page that was loaded anew of the latest profile, and of one that is running."""
        self._send("profiling", busy=self._runner.busy)
        if self._latest:
            self._send("profile", **self._latest)

    @command
    def profile(self, batch_size: int, num_threads: int) -> None:
        analysis, revision = self._previews.analysis, self._previews.revision
        self._previews.cancel_prefetch()

        def task() -> None:
            try:
                found, nodes = profile_with_nodes(
                    analysis, batch_size, num_threads, "auto", self._runner
                )
            except Superseded:
                raise
            except Exception as error:
                self._send("notice", text=explain(error))
                return
            self._latest = {
                "revision": revision,
                "speed": found.samples_per_second,
                "device": found.device,
                "shares": [(name, x, nodes[name]) for name, x in found.shares.items()],
                "advice": found.advice,
            }
            self._send("profile", **self._latest)

        self._runner.submit(task)

    @command
    def stop_profile(self) -> None:
        self._runner.stop()
