"""Makes the user's own external source follow a loader's epochs and its last batch."""

import inspect
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from nvidia.dali import types


class InEpoch:
    """Tells a callback the loader's epoch. DALI counts from 0 in each new pipeline."""

    def __init__(self, callback: Callable[[Any], Any], epoch: int) -> None:
        self.callback, self.epoch = callback, epoch

    def __call__(self, info: Any) -> Any:
        if isinstance(info, types.SampleInfo):
            places = info.idx_in_epoch, info.idx_in_batch, info.iteration
            info = types.SampleInfo(*places, self.epoch)
        elif isinstance(info, types.BatchInfo):
            info = types.BatchInfo(info.iteration, self.epoch)
        return self.callback(info)


class FillingCallback(InEpoch):
    """For a parallel source of single samples, whose last batch DALI would drop. It
    repeats that batch's first sample, and notes each missing sample in a file, since it
    runs in other processes."""

    def __init__(self, callback: Callable[[Any], Any], epoch: int, path: str) -> None:
        super().__init__(callback, epoch)
        self.path = path

    def __call__(self, info: Any) -> Any:
        try:
            return super().__call__(info)
        except StopIteration:
            if not info.idx_in_batch:
                raise
        start = info.idx_in_epoch - info.idx_in_batch
        sample = super().__call__(types.SampleInfo(start, 0, info.iteration, self.epoch))
        with Path(self.path).open("a") as file:
            file.write(f"{info.idx_in_epoch}\n")
        return sample


class FilledBatches:
    """Holds a `FillingCallback` and its file."""

    def __init__(self, callback: Callable[[Any], Any], epoch: int) -> None:
        handle, path = tempfile.mkstemp(prefix="dali_lab-")
        os.close(handle)
        weakref.finalize(self, Path(path).unlink, missing_ok=True)
        self.callback = FillingCallback(callback, epoch, path)

    def ends(self) -> list[int]:
        """The places in the epoch that have been found to lie past the source's end."""
        return [*map(int, Path(self.callback.path).read_text().split())]


def is_callback(given: Any) -> bool:
    iterable = hasattr(given, "__iter__") or hasattr(given, "__getitem__")
    return callable(given) and not iterable and not inspect.isgeneratorfunction(given)


def single_samples(given: Any, batch_size: int, epoch: int) -> Iterator[Any]:
    """What DALI would take from a source with batch=False, in one epoch."""
    if not is_callback(given):
        yield from given() if inspect.isgeneratorfunction(given) else given
        return
    takes_info, number = bool(inspect.signature(given).parameters), 0
    while True:
        step, place = divmod(number, batch_size)
        info = types.SampleInfo(number, place, step, epoch)
        try:
            yield given(info) if takes_info else given()
        except StopIteration:
            return
        number += 1


def in_full_batches(
    samples: Iterator[Any], batch_size: int, at_end: Callable[[int], None]
) -> Iterator[Any]:
    """DALI drops a batch that its source does not fill, so the last sample is repeated.
    `at_end` is told how many samples were real."""
    count, sample = 0, None
    for sample in samples:
        count += 1
        yield sample
    at_end(count)
    yield from [sample] * (-count % batch_size)
