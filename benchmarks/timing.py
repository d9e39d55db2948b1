"""Times contenders in turns, and words the ratios between them."""

import statistics
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from itertools import chain, islice, pairwise, repeat
from typing import Any, NamedTuple

import psutil

from benchmarks.contenders import Contender

WARM_UP = 4
"""Batches that are not timed: they build the pipeline, or were prefetched while it was idle."""


class Timing(NamedTuple):
    samples_per_second: float
    thread_microseconds: float
    """The calling thread's own CPU time for a sample."""


def start_gpu(device: str) -> None:
    """From here on, `timed` waits for the GPU's queued work before it reads the clock."""
    if device == "gpu":
        cuda = import_module("torch").cuda
        if not cuda.is_available():
            sys.exit("PyTorch finds no GPU. With --device cpu, these rows run on the CPU.")
        cuda.init()


def wait_for_gpu() -> None:
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def endless(loader: Iterable[Any]) -> Iterator[Any]:
    """Its batches, epoch after epoch."""
    return chain.from_iterable(repeat(loader))


def timed(
    batches: Iterator[Any], batch_size: int, seconds: float = float("inf"), warm_up: int = WARM_UP
) -> Timing:
    """Over all the batches, or as many of them as fit in the seconds."""
    for _ in islice(batches, warm_up):
        pass
    wait_for_gpu()
    start, thread_start, count = time.perf_counter(), time.thread_time(), 0
    for count, _ in enumerate(batches, 1):
        if time.perf_counter() - start > seconds and count >= 3:
            break
    wait_for_gpu()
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


def cpu_seconds(children: list[psutil.Process]) -> float:
    """Of this process and its children, such as a DataLoader's workers."""
    total = time.process_time()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


def wait_until_idle(most_seconds: float = 30) -> None:
    """Waits for a loader to finish prefetching, which would count against the next one."""
    end, children = time.perf_counter() + most_seconds, psutil.Process().children()
    while time.perf_counter() < end:
        before = cpu_seconds(children)
        time.sleep(0.1)
        # The kernel counts a child's time in steps of 10 ms.
        if cpu_seconds(children) - before < 0.025:
            return


def ratio(ours: list[float], theirs: list[float] | None) -> str:
    if not theirs:
        return ""
    each = sorted(a / b for a, b in zip(ours, theirs, strict=True))
    return f"{statistics.median(each):.2f}x ({each[0]:.2f} to {each[-1]:.2f})"
