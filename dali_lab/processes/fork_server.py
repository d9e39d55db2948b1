"""Starts and controls the fork server, a warm process from which workers are forked."""

import atexit
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from dali_lab.processes import channel
from dali_lab.runtime.errors import RunError

_START_LIMIT = 300.0


class ForkServer:
    """Starts on first use, and again if it was killed. Its workers end with it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None
        self._workers: set[int] = set()
        atexit.register(self._close)

    def fork(self) -> tuple[int, socket.socket]:
        """A new worker's process id, and the socket to it."""
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            try:
                control = self._started()
                channel.send(control, None)
                socket.send_fds(control, [b"."], [theirs.fileno()])
                pid: int = channel.receive(control)
            except BaseException as error:
                ours.close()
                self._close()
                if isinstance(error, EOFError | OSError):
                    why = exit_reason(self._process.wait()) if self._process else error
                    raise RunError(f"The preview's worker did not start ({why}).") from None
                raise
            self._workers.add(pid)
        return pid, ours

    def end(self, pid: int) -> int:
        """Kills the worker if it still lives, and gives its exit code."""
        code = -signal.SIGKILL.value
        with self._lock:
            if self._control and pid in self._workers:
                self._workers.remove(pid)
                try:
                    channel.send(self._control, pid)
                    code = channel.receive(self._control)
                except (EOFError, OSError):
                    self._close()
                except BaseException:  # after Ctrl-C, the next request would get this reply
                    self._close()
                    raise
        return code

    def _started(self) -> socket.socket:
        if self._process and self._control and self._process.poll() is None:
            return self._control
        self._close()
        self._control, theirs = socket.socketpair()
        # With -P and its own module to run, it never imports the caller's __main__. With a
        # session of its own, it does not get the Ctrl-C that is meant for the kernel.
        module = ["-P", "-m", "dali_lab.processes.serve"]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, *module, str(theirs.fileno()), str(os.getpid())],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._control.settimeout(_START_LIMIT)
        channel.receive(self._control)
        return self._control

    def _close(self) -> None:
        self._workers.clear()
        if control := self._control:
            self._control = None
            control.close()
        if self._process and self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def exit_reason(code: int) -> str:
    return signal.strsignal(-code) or str(code) if code < 0 else f"exit status {code}"
