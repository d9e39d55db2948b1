"""Long passes over a data set: their progress bar, and the processes that share the work."""

import gc
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from tqdm.auto import tqdm

from ...errors import DataError
from .watching import Stamps, watching

MOST_WORKERS = 8
RECORDS_A_RUN = 256
_SHORT_SECONDS = 1.0
"""Work that will be over sooner is not worth starting processes for."""

_in_worker: dict[str, Callable[..., Any]] = {}


def with_progress(items: Iterable[Any] | None, doing: str, **options: Any) -> Any:
    """Shows a bar in a terminal or a notebook if the loop turns out long, and none in a log."""
    return tqdm(items, doing, delay=2, leave=False, disable=None, **options)


def can_fork() -> bool:
    return not multiprocessing.current_process().daemon


def forked_workers(count: int, start: Callable[[], Callable[..., Any]]) -> ProcessPoolExecutor:
    """Processes that are forked, as a DataLoader's are, so that their function needs no pickling.
    Each calls `start` to get that function, which `call_in_worker` then calls."""

    def initialise() -> None:
        gc.freeze()  # Destroying an inherited pipeline would wait for threads that are not there.
        _in_worker["function"] = start()
        threading.Thread(target=_end_with_parent, daemon=True).start()

    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"), initialise)


def call_in_worker(*arguments: Any) -> Any:
    return _in_worker["function"](*arguments)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def in_runs(work: Callable[[range], Any], count: int, doing: str) -> list[Any]:
    """The results of `work` for consecutive runs of the numbers up to `count`.

    Once the work turns out long, a process for each core takes over. If it mostly waits for files,
    as on a network disk, there are `MOST_WORKERS` of them.
    """
    runs = [range(count)[start : start + RECORDS_A_RUN] for start in range(0, count, RECORDS_A_RUN)]
    results: list[Any] = []
    with with_progress(None, doing, total=count, unit=" records") as bar:
        workers = 1
        while len(results) < len(runs) and workers == 1:
            began, busy = time.perf_counter(), time.thread_time()
            results.append(work(run := runs[len(results)]))
            bar.update(len(run))
            seconds, busy = time.perf_counter() - began, time.thread_time() - busy
            if seconds * (len(runs) - len(results)) > _SHORT_SECONDS and can_fork():
                cores = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
                workers = MOST_WORKERS if seconds > 3 * busy else cores
        if rest := runs[len(results) :]:
            results += _in_processes(work, rest, workers, bar)
    return results


def _in_processes(work: Callable[[range], Any], runs: list[range], count: int, bar: Any) -> Any:
    def watched(run: range) -> tuple[Any, Stamps]:
        with watching() as stamps:
            return work(run), Stamps.of(stamps)

    results, pool = [], forked_workers(count, lambda: watched)
    try:
        for run, (result, stamps) in zip(runs, pool.map(call_in_worker, runs), strict=True):
            results.append(result)
            stamps.note()
            bar.update(len(run))
    except BrokenProcessPool:
        raise DataError("A process that read the data died, perhaps for lack of memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)
    return results
