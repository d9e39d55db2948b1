"""Background work of which only the newest is wanted."""

import logging
import threading
from collections.abc import Callable

from dali_lab.preview.process.job import Failure, Job, Result
from dali_lab.preview.process.worker import Pool

Task = Callable[[], None]

_HEAD_START_SECONDS = 0.05
_PATIENCE_SECONDS = 5.0
"""A superseded job may run this long before it is killed, which would lose the worker's caches."""


class Superseded(Exception):  # noqa: N818 (it is no error)
    """Newer work is waiting, or the user pressed Stop."""


class BackgroundRunner:
    """Runs one task at a time on a thread. A newer task supersedes the older ones.

    Tasks run their jobs through `run`, which raises `Superseded` once a newer task is submitted.
    """

    def __init__(self, pool: Pool, on_change: Callable[[], None] = lambda: None) -> None:
        """`on_change` is called when the runner gets busy, and when it gets idle."""
        self._pool, self._on_change = pool, on_change
        self._guard = threading.Lock()
        self._next: tuple[Task, int] | None = None
        self._overtaken = threading.Event()
        self._under_way = threading.Event()
        self._stopped = False
        self.busy = False
        self.stamp: int | None = None
        """The one that the running task was submitted with."""

    def submit(self, task: Task, stamp: int = 0) -> None:
        with self._guard:
            self._next = task, stamp
            self._overtaken.set()
            idle, self.busy = not self.busy, True
        if idle:
            self._under_way.clear()
            self._on_change()
            threading.Thread(target=self._work, daemon=True).start()

    def give_way(self) -> None:
        """Blocks briefly, so that the new task can have the GIL until it reaches its worker."""
        self._under_way.wait(_HEAD_START_SECONDS if self.busy else 0)

    def cancel(self) -> None:
        with self._guard:
            self._next = None
            self._overtaken.set()

    def stop(self) -> None:
        """Ends the running task at once. Newer work that is waiting still runs."""
        with self._guard:
            self._stopped = True
            self._overtaken.set()

    def check(self, pause: float = 0) -> None:
        """Ends the task if it is overtaken now, or within `pause` seconds."""
        if self._overtaken.wait(pause):
            raise Superseded

    def run(self, work: Callable[[Job], Result], job: Job) -> Result | Failure:
        self.check()
        self._under_way.set()
        return self._pool.run(work, job, self._watch)

    def _watch(self, seconds: float) -> None:
        if self._stopped or seconds > _PATIENCE_SECONDS:
            self.check()

    def _work(self) -> None:
        while task := self._take():
            try:
                task()
            except Superseded:
                pass
            except Exception:
                logging.getLogger(__name__).exception("Background work failed")
        self._on_change()

    def _take(self) -> Task | None:
        with self._guard:
            (task, self.stamp), self._next = self._next or (None, None), None
            self._overtaken.clear()
            self._stopped = False
            self.busy = task is not None
            return task
