"""The fork server's own loop, and that of its workers. It imports dali_lab once for them all.

The fork server runs no pipeline, so it has no CUDA context or DALI thread for a fork to break.
"""

import ctypes
import gc
import os
import select
import signal
import socket
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

from dali_lab.processes import channel

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_WATCH_SECONDS = 0.5


def main() -> None:
    """Each request is None, followed by a new worker's socket, or the id of a worker to end."""
    descriptor, kernel = map(int, sys.argv[1:])
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    gc.freeze()  # which keeps the workers' collections short, and these pages shared
    with socket.socket(fileno=descriptor) as control, suppress(EOFError, ConnectionError):
        channel.send(control, "ready")
        # The socket alone does not tell: a process that the kernel forked may hold it open.
        while os.getppid() == kernel:
            if select.select([control], [], [], _WATCH_SECONDS)[0]:
                pid = channel.receive(control)
                channel.send(control, _fork(control) if pid is None else _end(pid))
    os.killpg(0, signal.SIGKILL)


def _fork(control: socket.socket) -> int:
    (descriptor,) = socket.recv_fds(control, 1, 1)[1]
    with socket.socket(fileno=descriptor) as end, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of NumPy's idle threads
        if pid := os.fork():
            return pid
        try:
            control.close()
            _work(end)
        except (EOFError, ConnectionError):
            pass
        except BaseException:
            traceback.print_exc()
        os._exit(1)


def _end(pid: int) -> int:
    """A worker is reaped only here, so its id cannot have gone to another process."""
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _work(end: socket.socket) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with suppress(OSError):  # if the system runs out of memory, it ends this rather than the kernel
        Path("/proc/self/oom_score_adj").write_text("1000")
    _reuse_freed_memory()
    while True:
        folder, sys.path[:] = channel.receive(end)
        with suppress(OSError):
            os.chdir(folder)
        work, job = channel.receive(end)
        channel.send(end, work(job))


def _reuse_freed_memory() -> None:
    """Has glibc keep the memory of one job's images for the next, which spares the page faults."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    libc.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)


if __name__ == "__main__":
    main()
