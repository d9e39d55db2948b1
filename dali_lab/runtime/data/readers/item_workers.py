"""Fetches items in worker processes, once they have turned out to be slow."""

import gc
import multiprocessing
import os
import sys
import threading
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

Fetch = Callable[[int, Collection[str]], Any]

# Sending a photo's pixels from another process takes about half of this.
SLOW_ITEM_SECONDS = 0.001
TIMED_ITEMS = 8
BATCHES_AHEAD = 4
MOST_WORKERS = 8
WORKER_STATE: dict[str, Fetch] = {}


def start_item_worker(fetch: Fetch) -> None:
    """Initialises a forked worker. `gc.freeze` stops it from destroying an inherited
    pipeline, whose threads do not exist in the child."""
    gc.freeze()
    WORKER_STATE["fetch"] = fetch
    np.random.seed()  # noqa: NPY002 (or all workers would draw alike)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.default_generator.seed()
    threading.Thread(target=end_with_parent, daemon=True).start()


def end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def fetch_in_worker(index: int, fields: Collection[str]) -> Any:
    return WORKER_STATE["fetch"](index, fields)


class ItemWorkers:
    """The workers are forked, as a DataLoader's are, so the items need no pickling."""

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
        if not is_slow or multiprocessing.current_process().daemon:
            return None
        count = min(max(len(os.sched_getaffinity(0)), 2), MOST_WORKERS)
        fork, weak_fetch = (
            multiprocessing.get_context("fork"),
            weakref.WeakMethod(self.fetch),
        )
        pool = ProcessPoolExecutor(
            count,
            fork,
            lambda: start_item_worker(weak_fetch()),  # type: ignore[arg-type]
        )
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
                        pool.submit(fetch_in_worker, index, names),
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
