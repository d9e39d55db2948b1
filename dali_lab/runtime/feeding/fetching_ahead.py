"""Fetches the remote images and masks of the batches that come next."""

import os
from collections.abc import Collection
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np

from ..columns import Columns
from ..data.schema import MASK_FILE
from ..data.storage.remote.ahead import Fetcher, Part
from ..data.storage.remote.disk_cache import size_in_variable
from ..plan.batch_plan import PlannedBatch
from ..plan.schedule import Numbers

MOST_SAMPLES_AHEAD = 2048
"""That is several seconds of training, which outlasts a server's usual hiccups."""
_BATCHES_OF_NEXT_EPOCH = 4


def _parts_in(columns: Columns, places: range, held: Collection[int], indices: Any) -> list[Part]:
    """Without the images of the records that are `held` in the pool."""
    parts = []
    for name in ("image", "mask"):
        if f"{name} version" not in columns:
            continue
        own = (columns[f"{name} {x}"] for x in ("file", "offset", "size", "version"))
        rows = zip(
            indices.tolist(), *(x[places.start : places.stop].tolist() for x in own), strict=True
        )
        parts += [
            (os.fsdecode(file), offset, size, version)
            for index, file, offset, size, version in rows
            if version and (name == "mask" or index not in held)
        ]
    return parts


def _epoch_of(batch: PlannedBatch) -> int:
    return int(batch.values[0].epochs[batch.start])


class FetchingAhead:
    """The schedule tells each batch's own records long before. Its partners are known once it is
    planned, since only the plan says which samples are mixed."""

    def __init__(self, source: Any) -> None:
        self.source, self.fetcher = source, Fetcher()
        self.budget = size_in_variable("DALI_LAB_FETCH_AHEAD", "256MiB")
        self.wanted: dict[int, list[Part]] = {}
        self.expected: dict[int, Numbers] = {}
        """The records of each batch that was looked up in the schedule."""
        self.planned: set[int] = set()
        self.resets, self.batch_bytes = 0, 1

    def close(self) -> None:
        self.fetcher.stop()

    def advance(self, number: int, resets: int) -> None:
        """Is called when this batch has been planned, and DALI is about to get it."""
        source = self.source
        indices = (samples := source.schedule(number, resets)).indices
        has_jumped = not np.array_equal(self.expected.get(number, indices), indices)
        has_jumped |= resets != self.resets
        # The pool's thread may still be reading the batch before this one.
        for old in [x for x in self.wanted if x < number - 1 or has_jumped]:
            self.fetcher.release(self.wanted.pop(old))
            self.expected.pop(old, None)
            self.planned.discard(old)
        self.resets = resets
        for (later, _), batch in list(source.ahead.items()):
            if later > number + _BATCHES_OF_NEXT_EPOCH and _epoch_of(batch) != samples.epochs[0]:
                break
            if later not in self.planned:
                if not self.want([(later, self.parts_of(batch))]):
                    break
                self.planned.add(later)
        with suppress(StopIteration):  # which ends the schedule of a plain pipeline
            self.look_ahead(number, resets, len(indices))

    def parts_of(self, batch: PlannedBatch) -> list[Part]:
        places, held = range(batch.start, batch.stop), self.source.decoding.pool.images
        return [
            part
            for each in self.source.readings
            if each.is_indexed
            for part in _parts_in(batch.values[each.columns], places, held, each.indices_in(batch))
        ]

    def look_ahead(self, number: int, resets: int, size: int) -> None:
        """It adds many batches at a time, so that neighbours in a shard share a request."""
        source, first = self.source, max([number - 1, *self.expected]) + 1
        if not source.readings:
            return
        own = [each for each in source.readings if not each.path and each.is_indexed]
        fields = {"image", MASK_FILE}.intersection(name for each in own for name in each.stored)
        share = self.budget // len(source.readings)  # The rest is for the partners.
        most = max(min(MOST_SAMPLES_AHEAD // size, share // self.batch_bytes), 2)
        if not fields or first - number > most // 2:
            return
        # A run that stops after a batch or two should not have fetched thousands of images.
        numbers = range(first, number + min(most, 4 * (number + 1)))
        # Nor should the last epoch fetch much of one that never comes.
        epoch, near = source.schedule(number, resets).epochs[0], number + _BATCHES_OF_NEXT_EPOCH
        later = ((each, source.schedule(each, resets)) for each in numbers)
        within = takewhile(lambda x: x[0] <= near or x[1].epochs[0] == epoch, later)
        coming = [samples.indices for _, samples in within]
        numbers = numbers[: len(coming)]
        if not coming:
            return
        columns = source.records.rows(np.concatenate(coming), fields)
        held, batches, start = source.decoding.pool.images, [], 0
        for each, indices in zip(numbers, coming, strict=True):
            places = range(start, start := start + len(indices))
            batches.append((each, _parts_in(columns, places, held, indices)))
        self.batch_bytes = sum(x[2] for _, own in batches for x in own) // len(batches) + 1
        self.expected.update(zip(numbers[: self.want(batches)], coming, strict=False))

    def want(self, batches: list[tuple[int, list[Part]]]) -> int:
        """Starts on as many of the batches as the budget allows, and gives their count. Of a first
        batch that is larger than the whole budget, it starts on a part."""
        room, seen = self.budget - self.fetcher.bytes, set[Part]()
        taken: list[tuple[int, list[Part]]] = []
        for number, parts in batches:
            new = {part for part in parts if part not in self.fetcher.users} - seen
            if (needed := sum(part[2] for part in new)) > room:
                if needed > self.budget and not taken:
                    fits = np.cumsum([part[2] for part in parts]).searchsorted(room, "right")
                    taken.append((number, parts[:fits]))
                break
            room -= needed
            seen |= new
            taken.append((number, parts))
        self.fetcher.want(taken)
        for number, parts in taken:
            self.wanted.setdefault(number, []).extend(parts)
        return len(taken)
