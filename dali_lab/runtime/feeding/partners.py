"""The other records that a mixing transform reads for a sample."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import DataError
from ..plan.batch_plan import PlannedBatch
from ..plan.checks import planned_flags
from ..plan.planned import Planned
from ..plan.schedule import Numbers, Samples, shuffled_records, stable_hash, uniform_numbers
from .reading import Reading, Record
from .source import Source

PartnerPath = Sequence[tuple[str, int]]
"""Identifies a partner as (mixing node, partner number from 1) pairs. A partner of a
partner has one more pair for each level."""

STRIDE = 192
"""A shard takes every n-th place of the shuffle. So for any n that divides this, the
places that lie whole strides earlier are in the same shard, and were just decoded."""
RECENT_CHOICES = 4
"""A recent partner lies from one to this many strides earlier."""


def other_record(own: Numbers, uniform: NDArray[Any], count: int) -> Numbers:
    """Draws a record for each column of uniform numbers, and gives the last. They
    differ from `own` and from each other for as long as there are enough records."""
    taken = own[:, None]
    for column in uniform.T:
        left = count - taken.shape[1]
        picks = (column * (left if left > 0 else count)).astype(np.int64)
        for earlier in np.sort(taken).T if left > 0 else ():
            picks += picks >= earlier
        taken = np.column_stack([taken, picks])
    return taken[:, -1]


def recent_stride(count: int) -> int:
    """The distance between a record's recent partners in the shuffle. With few records
    it shrinks, so that the partners are different records."""
    strides = (n for n in range(STRIDE, 1, -1) if not STRIDE % n)
    return next((n for n in strides if n * RECENT_CHOICES < count), 1)


def recent_record(samples: Samples, uniform: NDArray[Any], seed: int, count: int) -> Numbers:
    """As `other_record`, among those a few strides earlier in the epoch's shuffle."""
    choices, indices = min(RECENT_CHOICES + 1, count), np.empty_like(samples.indices)
    back = other_record(np.zeros_like(indices), uniform, choices) * recent_stride(count)
    for epoch in np.unique(samples.epochs).tolist():
        order, places = shuffled_records(count, epoch, seed)
        own = samples.epochs == epoch
        indices[own] = order[(places[samples.indices[own]] - back[own]) % count]
    return indices


def partner_indices(
    samples: Samples, path: PartnerPath, seed: int, count: int, recent: Collection[str]
) -> Numbers:
    """Returns each sample's partner index, which depends only on the seed, the path,
    and the sample's epoch and index. `recent` names the nodes with recent partners."""
    indices = samples.indices
    for depth, (node, place) in enumerate(path):
        outer = [part for pair in path[:depth] for part in pair]
        stream = stable_hash(seed, "partners", *outer, node)
        (uniform,) = uniform_numbers([stream], [place], samples)
        if node in recent:
            own = samples._replace(indices=indices)
            indices = recent_record(own, uniform, seed, count)
        else:
            indices = other_record(indices, uniform, count)
    return indices


class PartnerReading(Reading):
    """Reads partner records. A sample that skips the mix rereads its own record."""

    def __init__(
        self,
        source: Source,
        path: PartnerPath,
        recent: Collection[str],
        fields: Sequence[str],
        flags: Sequence[Planned],
    ) -> None:
        self.path, self.recent, plan = path, recent, source.plan
        samples = plan.add(self.partners, 0, *[each.slot_in(plan) for each in flags])
        super().__init__(source, fields, samples)
        strides = RECENT_CHOICES * sum(node in recent for node, _ in path)
        self.reach = strides * recent_stride(len(self.records))

    def indices_for(self, samples: Samples) -> Numbers:
        seed, count = self.source.seed, len(self.records)
        indices = partner_indices(samples, self.path, seed, count, self.recent)
        usable: Samples = self.source.usable(samples._replace(indices=indices))
        return usable.indices

    def partners(self, samples: Samples, *flags: NDArray[np.bool_]) -> Samples:
        indices = self.indices_for(samples)
        for needed in flags:
            indices = np.where(needed, indices, samples.indices)
        return samples._replace(indices=indices)

    def described(self, batch: PlannedBatch, place: int) -> str:
        index = int(self.indices_in(batch)[place])
        file = self.records.file(index)
        return f"Its partner at {self.path[-1][0]} is record {index} ({file})"

    def unreadable(self, error: DataError) -> DataError:
        return DataError(f"{self.path[-1][0]} cannot read a partner: {error}")


def read_partner(
    source: Source,
    path: PartnerPath,
    fields: Sequence[str],
    device: str,
    recent: Collection[str] = (),
) -> Record:
    """Like `Source.read`, but for a partner. Only the samples selected by the enclosing
    `checking_only` flags read one. Its fields are read where they are first used, so
    that a sample does not pay for branches that it skips."""
    reading = PartnerReading(source, path, recent, fields, planned_flags())
    return Record(reading, device, whole=False)
