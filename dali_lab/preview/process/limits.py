"""How long a job may take, and how much memory."""

import math
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from dali_lab.runtime.errors import RunError

TIME = "DALI_LAB_TIME_LIMIT"
MEMORY = "DALI_LAB_MEMORY_LIMIT"
GIB = 2**30

_DEFAULT_SECONDS = 120.0
_LONGEST_TIMER = 10.0**8
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def time_limit() -> float:
    return _setting(TIME, "seconds", _DEFAULT_SECONDS)


def memory_limit() -> float:
    """In bytes. By default half of what the machine, or the container, has."""
    total = psutil.virtual_memory().total
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return _setting(MEMORY, "GiB", total / 2 / GIB) * GIB


def resident_bytes(pid: int) -> int:
    """Memory in use is what counts: a cap on addresses would break CUDA, which reserves many."""
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0


@contextmanager
def ended_after(seconds: float) -> Iterator[None]:
    """Has the system end this process if the block takes longer, since DALI heeds no signal
    handler. An outer limit is suspended meanwhile."""
    outer, _ = signal.setitimer(signal.ITIMER_REAL, min(seconds, _LONGEST_TIMER))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, outer)


def _setting(name: str, unit: str, default: float) -> float:
    text, value = os.environ.get(name), math.nan
    with suppress(ValueError):
        value = float(text) if text else default
    if not value > 0:
        raise RunError(f"{name} must be a number of {unit} above 0, not {text!r}.")
    return value
