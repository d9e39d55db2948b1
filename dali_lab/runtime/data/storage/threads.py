"""Makes many requests at once, since each mostly waits."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

from ...graph.values import is_url

_THREADS = 32
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_threads(
    work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int = _THREADS
) -> Iterator[_Result]:
    """As `map`. It runs only a little ahead, so that few results are held at a time."""
    started: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(threads, "dali_lab requests")
    try:
        for item in items:
            started.append(pool.submit(copy_context().run, work, item))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def for_each_file(
    work: Callable[[Any], _Result], files: Sequence[Any], threads: int = _THREADS
) -> Iterator[_Result]:
    """As `map`, on threads if the files are remote."""
    return in_threads(work, files, threads) if files and is_url(files[0]) else map(work, files)
