"""Times contenders in turns, and words the ratios between them."""

import statistics
import time
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from typing import Any, NamedTuple

from benchmarks.contenders import Contender
from benchmarks.sets import RECORDS

WARM_UP = 4
"""Batches that are not timed: they build the pipeline, or were prefetched while it was idle."""


class Timing(NamedTuple):
    samples_per_second: float
    thread_microseconds: float
    """The calling thread's own CPU time for a sample."""


def timed(batches: Iterator[Any], batch_size: int, seconds: float = float("inf")) -> Timing:
    """Over one epoch, or as much of it as fits in the seconds."""
    for _ in islice(batches, WARM_UP):
        pass
    start, thread_start, count = time.perf_counter(), time.thread_time(), 0
    for count, _ in enumerate(islice(batches, RECORDS // batch_size - WARM_UP), 1):
        if time.perf_counter() - start > seconds and count >= 3:
            break
    wall, thread = time.perf_counter() - start, time.thread_time() - thread_start
    wait_until_idle()
    return Timing(count * batch_size / wall, thread * 1e6 / (count * batch_size))


def in_turns(
    contenders: Mapping[str, Contender], batch_size: int, rounds: int, seconds: float
) -> dict[str, list[float]]:
    """Each contender's samples a second, round by round."""
    found: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, start in contenders.items():
            found[name].append(timed(start(), batch_size, seconds).samples_per_second)
    return found


def seconds_to_first_batch(loader: Any) -> float:
    start = time.perf_counter()
    next(iter(loader))
    return time.perf_counter() - start


def epoch_pause(loader: Any, epochs: int = 3) -> float:
    """The median wait for the first batch of a later epoch, in mean batch times."""
    times = [time.perf_counter() for _ in range(epochs + 1) for _ in loader]
    waits = [after - before for before, after in pairwise(times)]
    return statistics.median(waits[len(loader) - 1 :: len(loader)]) / statistics.mean(waits)


def wait_until_idle() -> None:
    """Waits for a pipeline to finish prefetching, which would count against the next one."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.03)
        if time.process_time() - before < 0.005:
            return


def ratio(ours: list[float], theirs: list[float] | None) -> str:
    if not theirs:
        return ""
    each = sorted(a / b for a, b in zip(ours, theirs, strict=True))
    return f"{statistics.median(each):.2f}x ({each[0]:.2f} to {each[-1]:.2f})"
