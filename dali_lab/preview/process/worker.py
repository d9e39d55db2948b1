"""Runs jobs in worker processes, so that nothing DALI does can take the kernel down."""

import os
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from dali_lab.preview.process import limits
from dali_lab.preview.process.job import Failure, Job, Result
from dali_lab.processes import channel
from dali_lab.processes.calls import fork_server, start_call
from dali_lab.processes.fork_server import exit_reason

Check = Callable[[float], None]
"""Told how many seconds a job has run, every so often. It ends the job by raising."""

_WATCH_MILLISECONDS = 50
_MOST_IDLE = 2


class Pool:
    """A job never waits for another: it gets an idle worker, or a new one."""

    def __init__(self, niceness: int = 0) -> None:
        """With more `niceness`, its workers leave the cores to other work."""
        self._niceness = niceness
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []

    def run(
        self, work: Callable[[Job], Result], job: Job, check: Check | None = None
    ) -> Result | Failure:
        most_bytes = limits.memory_limit()
        worker = self._take(job)
        try:
            result: Result | Failure = worker.run(work, job, most_bytes, check)
        except (EOFError, OSError):
            return _death(worker.end(), job)
        except BaseException:  # after Ctrl-C, a late reply would be mistaken for the next job's
            worker.end()
            raise
        if isinstance(result, Failure) and result.fatal:
            worker.end()
        else:
            self._put_back(worker)
        return result

    def _take(self, job: Job) -> "_Worker":
        while True:
            with self._lock:
                worker = self._idle.pop(0) if self._idle else None
            if worker is None:
                return _Worker(job.plugins, self._niceness)
            # DALI aborts on a second library with the same operator, such as a rebuilt plugin.
            if worker.plugins.issuperset(job.plugins) and not worker.has_news(0):
                return worker
            worker.end()

    def _put_back(self, worker: "_Worker") -> None:
        """Returns a worker to the pool. The oldest is reused first, since its caches are warm."""
        with self._lock:
            ranked = sorted([*self._idle, worker], key=lambda each: each.born)
            self._idle = ranked[:_MOST_IDLE]
        for spare in ranked[_MOST_IDLE:]:
            spare.end()


@cache
def shared_pool() -> Pool:
    return Pool()


class _Worker:
    def __init__(self, plugins: tuple[str, ...], niceness: int) -> None:
        self.pid, self._socket = fork_server.fork()
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self.pid, os.nice(0) + niceness)
        self.plugins, self.born = set(plugins), time.monotonic()

    def run(self, work: object, job: Job, most_bytes: float, check: Check | None) -> Any:
        start = time.monotonic()
        start_call(self._socket, work, job)
        while True:
            done = self.has_news(_WATCH_MILLISECONDS)
            if limits.resident_bytes(self.pid) > most_bytes:
                size = f"{most_bytes / limits.GIB:.3g} GiB"
                reason = f"DALI needed more than {size} of memory. {limits.MEMORY} sets that limit."
                return Failure(reason, fatal="memory")
            if done:
                return channel.receive(self._socket)
            if check:
                check(time.monotonic() - start)

    def has_news(self, milliseconds: int) -> bool:
        """Whether the worker has replied or died, waiting up to `milliseconds`."""
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return bool(poll.poll(milliseconds))

    def end(self) -> int:
        with self._socket:
            return fork_server.end(self.pid)


def _death(code: int, job: Job) -> Failure:
    if code == -signal.SIGALRM:
        reason = f"DALI did not finish in {job.seconds:g} s. {limits.TIME} sets that limit."
        return Failure(reason, fatal="time")
    if code == -signal.SIGKILL:
        return Failure("The preview's worker was killed. The kernel is unharmed.", fatal="killed")
    return Failure(f"DALI crashed ({exit_reason(code)}). The kernel is unharmed.", fatal="crash")
