"""Fetches items in worker processes, once they have turned out to be slow."""

import os
import sys
import time
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np

from ...errors import DataError
from ..storage.parallel import MOST_WORKERS, call_in_worker, can_fork, forked_workers

Fetch = Callable[[int, Collection[str]], Any]

# Sending a photo's pixels from another process takes about half of this.
SLOW_ITEM_SECONDS = 0.001
TIMED_ITEMS = 8
BATCHES_AHEAD = 4


def seeded_anew(fetch: Any) -> Any:
    """Sets up a forked worker, which would otherwise draw the same numbers as the others."""
    np.random.seed()  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.default_generator.seed()
    return fetch


class ItemWorkers:
    def __init__(self, fetch: Fetch) -> None:
        self.fetch, self.seconds = fetch, list[float]()
        self.pool: tuple[int, ProcessPoolExecutor] | None = None
        self.started: dict[int, tuple[frozenset[str], Future[Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.fetch,)

    def running_pool(self) -> ProcessPoolExecutor | None:
        """None while the items are fast, and in a process that may have no children."""
        if self.pool and self.pool[0] == os.getpid():
            return self.pool[1]
        is_timed = len(self.seconds) >= TIMED_ITEMS
        is_slow = is_timed and np.median(self.seconds) > SLOW_ITEM_SECONDS
        if not (is_slow and can_fork()):
            return None
        count = min(max(len(os.sched_getaffinity(0)), 2), MOST_WORKERS)
        weak_fetch = weakref.WeakMethod(self.fetch)
        pool = forked_workers(count, lambda: seeded_anew(weak_fetch()))
        weakref.finalize(self, pool.shutdown, wait=False, cancel_futures=True)
        self.pool, self.started = (os.getpid(), pool), {}
        return pool

    def start(self, batches: Iterable[Any], fields: Collection[str]) -> None:
        """Prefetches the first few batches, and cancels any other pending fetches."""
        if not (pool := self.running_pool()):
            return
        old, self.started, names = self.started, {}, frozenset(fields)
        for index in [n for x in islice(batches, BATCHES_AHEAD) for n in x.tolist()]:
            if index in old and old[index][0] == names:
                self.started[index] = old.pop(index)
            elif index not in self.started:
                with self.reporting_worker_crashes():
                    self.started[index] = (
                        names,
                        pool.submit(call_in_worker, index, names),
                    )
        for _, future in old.values():
            future.cancel()

    def result(self, index: int, fields: Collection[str]) -> Any:
        names, future = self.started.pop(index, (None, None))
        if future and names == frozenset(fields) and self.pool and self.pool[0] == os.getpid():
            with self.reporting_worker_crashes():
                return future.result()
        began = time.perf_counter()
        found = self.fetch(index, fields)
        self.seconds = [*self.seconds[-31:], time.perf_counter() - began]
        return found

    @contextmanager
    def reporting_worker_crashes(self) -> Iterator[None]:
        try:
            yield
        except BrokenProcessPool:
            self.pool, self.started = None, {}
            raise DataError("A process that fetched the data set's items died.") from None
