"""The other records that a mixing transform reads for a sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.runtime.data.indexed import report_problems
from dali_lab.runtime.feeding.reading import Reading, Record
from dali_lab.runtime.feeding.source import Source
from dali_lab.runtime.plan.batch_plan import PlannedBatch
from dali_lab.runtime.plan.checks import CHECKED_SAMPLES
from dali_lab.runtime.plan.planned import Planned
from dali_lab.runtime.plan.schedule import (
    Numbers,
    Samples,
    stable_hash,
    uniform_numbers,
)
from dali_lab.runtime.storage.records import BadDataError

PartnerPath = Sequence[tuple[str, int]]
"""Identifies a partner as (mixing node, partner number from 1) pairs. A partner of a
partner has one more pair for each level."""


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


def partner_indices(
    samples: Samples, path: PartnerPath, seed: int, count: int
) -> Numbers:
    """Returns each sample's partner index, which depends only on the seed, the path,
    and the sample's epoch and index."""
    indices = samples.indices
    for depth, (node, place) in enumerate(path):
        outer = [part for pair in path[:depth] for part in pair]
        stream = stable_hash(seed, "partners", *outer, node)
        (uniform,) = uniform_numbers([stream], [place], samples)
        indices = other_record(indices, uniform, count)
    return indices


class PartnerRecord(Record):
    """A partner's fields, read and decoded lazily so that a sample does not pay for
    branches that it skips."""

    reading: Reading

    @do_not_convert
    def __missing__(self, name: str) -> DataNode:
        if name == "image":
            return self.reading.image(self.device)
        field = self.reading.field(name)
        return self.setdefault(name, field) if isinstance(field, Planned) else field


class PartnerReading(Reading):
    """Reads partner records. A sample that skips the mix rereads its own record."""

    def __init__(
        self, source: Source, path: PartnerPath, fields: Sequence[str], *flags: Planned
    ) -> None:
        self.path, self.seed, plan = path, source.seed, source.plan
        samples = plan.add(self.partners, 0, *[each.slot_in(plan) for each in flags])
        records, decoding = source.records, source.decoding
        super().__init__(records, plan, fields, decoding, source.found, samples)

    def indices_for(self, samples: Samples) -> Numbers:
        return partner_indices(samples, self.path, self.seed, len(self.records))

    def partners(self, samples: Samples, *flags: NDArray[np.bool_]) -> Samples:
        indices = self.indices_for(samples)
        for needed in flags:
            indices = np.where(needed, indices, samples.indices)
        return samples._replace(indices=indices)

    def described(self, batch: PlannedBatch, place: int) -> str:
        index = int(self.indices_in(batch)[place])
        file = self.records.file(index)
        return f"Its partner at {self.path[-1][0]} is record {index} ({file})"

    def unreadable(self, error: BadDataError) -> BadDataError:
        return BadDataError(f"{self.path[-1][0]} cannot read a partner: {error}")

    def unindexed(self, index: int) -> dict[str, Any]:
        try:
            return super().unindexed(index)
        except BadDataError as error:
            raise self.unreadable(error) from None

    def report_problems(self, batch: PlannedBatch) -> None:
        """Reports fatal problems only. Warnings come when it is read as a sample."""
        try:
            if self.index:
                report_problems(self.index, self.indices_in(batch), only_fatal=True)
        except BadDataError as error:
            raise self.unreadable(error) from None


@do_not_convert
def read_partner(
    source: Source, path: PartnerPath, fields: Sequence[str], device: str
) -> Record:
    """Like `Source.read`, but for a partner. Only the samples selected by the enclosing
    `checking_only` flags read one."""
    flags = [each for each in CHECKED_SAMPLES.get() if isinstance(each, Planned)]
    record = PartnerRecord()
    record.reading = reading = PartnerReading(source, path, fields, *flags)
    source.readings.append(reading)
    return reading.completed(record, device, whole=False)
