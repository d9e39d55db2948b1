"""Puts other records in the place of those that go bad during a run."""

import warnings
from collections.abc import Iterable

import numpy as np

from ..data.rows import span_in
from ..data.table import Table
from ..errors import DataError
from ..plan.schedule import Numbers, Samples, stable_hash, uniform_numbers
from .faults import Fault

MAX_BAD = 0.01
FEW_BAD = 10
"""By default this many records may go bad even in a small data set, unless that is half of it."""


def may_skip(records: Table | None) -> bool:
    return records is not None and any(store.skips for store in records.stores)


class BadRecords:
    """The records that one loader has found to be bad.

    A substitute depends on the seed, the epoch and the bad record's index, and not on when the
    fault was found. So a run that is resumed gives the same batches.
    """

    def __init__(self, records: Table, max_bad: float | None) -> None:
        self.records, self.max_bad = records, max_bad
        self.indices: Numbers = np.zeros(0, np.int64)
        self.first = ""
        """The first fault."""
        self.sizes: dict[str, int] = {}
        """How many bytes are left of each file of several records that is missing or cut short."""
        self.reported: set[object] = set()
        self.by_epoch: dict[int, set[int]] = {}
        """Those that were among the shard's own samples, in the latest epochs."""

    def skips(self, index: int) -> bool:
        return bool(self.records.origin(index)[0].skips)

    def add(self, faults: Iterable[Fault]) -> bool:
        """Reports those that are new and may be skipped, and returns whether there are any."""
        new = [x for x in faults if self.skips(x.record) and x.record not in self.indices]
        for fault in new:
            self.note([fault.record], fault.message)
            remedy = "Another record takes its place."
            if fault.shard:
                self.sizes[fault.shard] = fault.size
                remedy = "Other records take the places of all that the file has lost."
            if (key := fault.shard or fault.image) not in self.reported:
                self.reported.add(key)
                warnings.warn(f"{fault.message.removesuffix('.')}. {remedy}", stacklevel=2)
        return bool(new)

    def note(self, indices: Numbers | list[int], fault: str) -> None:
        self.indices, self.first = np.union1d(self.indices, indices), self.first or fault

    def are_bad(self, indices: Numbers) -> Numbers:
        """Once a shard is known to be lost, its other records need not fail to be found."""
        if self.sizes:
            columns = self.records.rows(indices, ["image"])
            for place, index in enumerate(indices.tolist()):
                span = span_in(columns, "image", place)
                size = self.sizes.get(span.path)
                if size is not None and size < span.offset + span.size and self.skips(index):
                    self.note([index], "")
        return np.flatnonzero(np.isin(indices, self.indices))

    def replaced(self, samples: Samples, seed: int) -> Samples:
        if not len(self.indices):
            return samples
        indices, count, attempt = samples.indices.copy(), len(self.records), 0
        while len(places := self.are_bad(indices)):
            self.check_share(len(self.indices), count, "the data's")
            (uniform,) = uniform_numbers([stable_hash(seed, "substitute", attempt)], [1], samples)
            indices[places], attempt = uniform[places, 0] * count, attempt + 1
        return samples._replace(indices=indices)

    def replaced_in_shard(self, samples: Samples, seed: int, shards: int) -> Samples:
        """One of many shards meets few of the bad records, so its own share of them counts too."""
        usable = self.replaced(samples, seed)
        if shards > 1 and len(bad := samples.indices[usable.indices != samples.indices]):
            epoch = int(samples.epochs[0])
            self.by_epoch = {x: own for x, own in self.by_epoch.items() if abs(x - epoch) < 2}
            (met := self.by_epoch.setdefault(epoch, set())).update(bad.tolist())
            if len(met) > FEW_BAD:  # Fewer may have come to this shard by chance.
                self.check_share(len(met), -(-len(self.records) // shards), "this shard's")
        return usable

    def check_share(self, bad: int, count: int, whose: str) -> None:
        share = MAX_BAD if self.max_bad is None else self.max_bad
        few = min(FEW_BAD, count // 2) if self.max_bad is None else 0
        if bad > max(share * count, few) or bad == count:
            raise DataError(
                f"{bad:,} of {whose} {count:,} records have gone bad, which is over "
                f"max_bad={share:g}. Restore the files, or pass the loader a larger share. "
                f"The first: {self.first}."
            )
