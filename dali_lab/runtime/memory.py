"""Keeps a process's memory flat. glibc holds freed blocks in each thread's heap, where
the other threads miss them."""

import ctypes
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


def pool_host_memory() -> None:
    """Has DALI's threads share its own pool. It reads this once, at its first use."""
    os.environ.setdefault("DALI_MALLOC_POOL_THRESHOLD", "64k")


def release_freed_memory() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For making millions of objects, which Python would otherwise search for cycles many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
