"""The handle on a worker process."""

import atexit
import os
import signal
import socket
import subprocess
import sys
import threading
from functools import cache
from multiprocessing.connection import Connection

from dali_lab.compiler.apart import child_environment
from dali_lab.errors import RunError
from dali_lab.preview.job import Column, Failure, Job

DEFAULT_TIME_LIMIT = 120.0
_START_LIMIT = 300.0


class Worker:
    """Starts on first use, and again after a crash. Jobs from several threads take turns."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection | None = None
        self._plugins: set[str] = set()
        atexit.register(self.stop)

    def run(self, job: Job) -> list[Column] | Failure:
        limit = float(os.environ.get("DALI_LAB_TIME_LIMIT", DEFAULT_TIME_LIMIT))
        with self._lock:
            # DALI aborts on a second library with the same operator, such as a rebuilt plugin.
            if not self._plugins.issuperset(job.plugins):
                self.stop()
                self._plugins = set(job.plugins)
            process, connection = self._started()
            try:
                connection.send(job)
                if connection.poll(limit):
                    result: list[Column] | Failure = connection.recv()
                    return result
                reason = f"DALI did not finish in {limit:g} s. DALI_LAB_TIME_LIMIT sets that limit."
            except (EOFError, OSError):
                reason = f"DALI crashed ({_ending(process)}). The kernel is unharmed."
            except BaseException:  # Ctrl-C: the answer, if it ever came, would be the wrong one
                self.stop()
                raise
            self.stop()
            return Failure(reason, crashed=True)

    def stop(self) -> None:
        """Ends the process, and with it any job. Safe from any thread."""
        if process := self._process:
            process.kill()
            process.wait()

    def _started(self) -> tuple[subprocess.Popen[bytes], Connection]:
        if self._process and self._connection and self._process.poll() is None:
            return self._process, self._connection
        ours, theirs = socket.socketpair()
        with theirs:
            # With -P and its own module to run, it never imports the caller's __main__. With a
            # session of its own, it does not get the Ctrl-C that is meant for the kernel.
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "dali_lab.preview.serve",
                    str(theirs.fileno()),
                    str(os.getpid()),
                ],
                env=child_environment(),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        try:
            if not self._connection.poll(_START_LIMIT):
                raise EOFError
            self._connection.recv()
        except BaseException as error:
            self.stop()
            if isinstance(error, EOFError | OSError):
                raise RunError(
                    f"The preview's worker did not start ({_ending(self._process)})."
                ) from None
            raise
        return self._process, self._connection


@cache
def shared_worker() -> Worker:
    return Worker()


def _ending(process: subprocess.Popen[bytes]) -> str:
    code = process.wait()
    return signal.strsignal(-code) or str(code) if code < 0 else f"exit status {code}"
