"""Fetches parts of files before they are read, many at once."""

import itertools
import os
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from queue import PriorityQueue
from typing import Any

from .fetching import LARGEST_REQUEST, fetch
from .protocol import MOST_REQUESTS

Part = tuple[str, int, int, int]
"""A URL, an offset, a size and the file's version."""

_LARGEST_GAP = 2**14
"""Parts that are this close come in one request. A tar file has a few kB between its images."""
_LARGEST_RUN = LARGEST_REQUEST // 4

_fetchers: "weakref.WeakSet[Fetcher]" = weakref.WeakSet()
_lock = threading.Lock()


def _leave_to_parent() -> None:
    global _lock  # noqa: PLW0603
    _lock = threading.Lock()
    _fetchers.clear()


os.register_at_fork(after_in_child=_leave_to_parent)


def neighbours(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """The parts, in runs that are worth one request each."""
    run: list[Part] = []
    for part in sorted(parts):
        url, offset, size, version = part
        if run:
            first, last = run[0], run[-1]
            is_near = offset - last[1] - last[2] <= _LARGEST_GAP
            if (
                (url, version) != first[::3]
                or not is_near
                or offset + size - first[1] > _LARGEST_RUN
            ):
                yield run
                run = []
        run.append(part)
    if run:
        yield run


def fetch_run(run: Sequence[Part]) -> dict[Part, bytes]:
    url, _, _, version = run[0]
    return dict(zip(run, fetch(url, [part[1:3] for part in run], version), strict=True))


def read_part(part: Part) -> bytes:
    """Waits for it if it is under way, and else fetches it now."""
    with _lock:
        fetchers = list(_fetchers)
    for fetcher in fetchers:
        if future := fetcher.futures.get(part):
            try:
                return future.result()
            except CancelledError:
                continue
            except Exception:
                fetcher.futures.pop(part, None)  # so that a later read tries again
                raise
    return fetch_run([part])[part]


def _work(queue: PriorityQueue[Any]) -> None:
    while wanted := queue.get()[2]:
        if run := [
            part for part, future in wanted.items() if future.set_running_or_notify_cancel()
        ]:
            try:
                for part, data in fetch_run(run).items():
                    wanted[part].set_result(data)
            except Exception as error:  # It is raised where the part is read.
                for part in run:
                    wanted[part].set_exception(error)
        del wanted


class Fetcher:
    """Holds each part from `want` until the matching `release`.

    Its threads are daemons, so that a program can end while a server is silent.
    """

    def __init__(self) -> None:
        self.futures: dict[Part, Future[bytes]] = {}
        self.users = Counter[Part]()
        self.bytes = 0
        self.queue: PriorityQueue[Any] = PriorityQueue()
        self.numbers, self.threads = itertools.count(), 0
        self.stop = weakref.finalize(self, _stop, self.queue, self.futures)
        with _lock:
            _fetchers.add(self)

    def want(self, batches: Iterable[tuple[int, Iterable[Part]]]) -> None:
        """Takes the number and the parts of each batch. Earlier batches are fetched first."""
        new: dict[Part, int] = {}
        for number, parts in batches:
            for part in parts:
                if not self.users[part]:
                    new[part], self.futures[part] = number, Future()
                    self.bytes += part[2]
                self.users[part] += 1
        runs = [(min(map(new.__getitem__, run)), run) for run in neighbours(new)]
        for number, run in sorted(runs):
            self.queue.put((number, next(self.numbers), {x: self.futures[x] for x in run}))
            if self.threads < MOST_REQUESTS:
                self.threads += 1
                threading.Thread(
                    None, _work, "dali_lab fetching", [self.queue], daemon=True
                ).start()

    def release(self, parts: Iterable[Part]) -> None:
        for part in parts:
            self.users[part] -= 1
            if not self.users[part]:
                del self.users[part]
                self.bytes -= part[2]
                with suppress(KeyError):
                    self.futures.pop(part).cancel()


def _stop(queue: PriorityQueue[Any], futures: dict[Part, Future[bytes]]) -> None:
    while futures:
        futures.popitem()[1].cancel()
    for number in range(MOST_REQUESTS):
        queue.put((-1, number, None))
