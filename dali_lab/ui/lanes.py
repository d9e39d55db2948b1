"""Background work of which only the newest is wanted."""

import logging
import threading
from collections.abc import Callable

from dali_lab.preview.job import Column, Failure, Job
from dali_lab.preview.worker import Worker

Task = Callable[[], None]


class Superseded(Exception):  # noqa: N818 (it is no error)
    """Newer work is waiting, or the user pressed Stop."""


class Lane(Worker):
    """Runs one task at a time on a thread, and drops those that a newer one has overtaken.

    A task uses the lane as its worker. Once overtaken it gets no further job run, so it ends
    at its next one.
    """

    def __init__(self, worker: Worker, on_change: Callable[[], None]) -> None:
        """`on_change` is called when the lane gets busy, and when it gets idle."""
        self._worker, self._on_change = worker, on_change
        self._guard = threading.Lock()
        self._next: tuple[Task, int] | None = None
        self._overtaken = self._stopped = self._in_job = False
        self.busy = False
        self.stamp: int | None = None
        """The one that the running task was submitted with."""

    def submit(self, task: Task, stamp: int = 0) -> None:
        with self._guard:
            self._next, self._overtaken = (task, stamp), True
            idle, self.busy = not self.busy, True
        if idle:
            self._on_change()
            threading.Thread(target=self._work, daemon=True).start()

    def cancel(self) -> None:
        """Lets the running job finish, which spares the worker a restart."""
        with self._guard:
            self._next, self._overtaken = None, True

    def stop(self) -> None:
        """Ends the running task at once. Newer work that is waiting still runs."""
        self._overtaken = self._stopped = True
        if self._in_job:
            self._worker.stop()

    def check(self) -> None:
        if self._overtaken:
            raise Superseded

    def run(self, job: Job) -> list[Column] | Failure:
        self._in_job = True
        try:
            self.check()
            return self._worker.run(job)
        finally:
            self._in_job = False
            if self._stopped:
                raise Superseded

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
            self._overtaken = self._stopped = False
            self.busy = task is not None
            return task
