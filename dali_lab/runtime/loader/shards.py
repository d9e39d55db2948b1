"""How many samples and batches of an epoch fall to one shard."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple


class Leg(NamedTuple):
    """Some steps of an epoch, which all the shards took with these settings."""

    num_shards: int
    batch_size: int
    last_batch: str
    step: int


class EpochShare(NamedTuple):
    total: int | None
    """The samples of all the shards, or None if only the source's end tells."""
    shard: int
    shards: int
    batch_size: int
    last_batch: str
    interleaved: bool
    """Each shard takes every n-th record. DALI's readers give it one block instead."""
    marks_padding: bool = False
    """Whether batches have `is_padding`."""
    earlier: tuple[Leg, ...] = ()
    """How the epoch began, if that was with other settings. The shards divide what was left."""

    def leg(self, step: int) -> Leg:
        return Leg(self.shards, self.batch_size, self.last_batch, step)

    def places(self) -> Sequence[int]:
        """The places in the epoch's order that the shards divide."""
        return places_left(self.total or 0, self.earlier)

    def samples(self) -> int:
        total, shard, shards = len(self.places()), self.shard, self.shards
        if self.interleaved:
            return len(range(shard, total, shards))
        return total * (shard + 1) // shards - total * shard // shards

    def most_steps(self) -> int:
        """The number of batches of the longest shard."""
        total = len(self.places())
        if self.last_batch == "drop":
            return total // self.shards // self.batch_size
        return len(range(0, total, self.shards * self.batch_size))

    def steps(self) -> int:
        if self.total is None:
            raise TypeError("The length of an external source is not known.")
        if self.last_batch == "partial":
            return len(range(0, self.samples(), self.batch_size))
        return self.most_steps()

    def can_shorten(self) -> bool:
        """Whether every shard has a sample for each step of the longest."""
        return len(self.places()) // self.shards >= self.most_steps()

    def lacks_samples(self) -> bool:
        """Whether some shard needs a sample of padding, so as to take the last step."""
        return self.last_batch == "shorten" and not self.can_shorten()

    def pipeline_steps(self) -> int:
        """The batches that the pipeline makes. A shard that is one step short of the
        others splits its last batch in two."""
        splits = self.last_batch == "shorten" and self.can_shorten()
        return (self._replace(last_batch="partial") if splits else self).steps()

    def part_at(self, step: int) -> tuple[int, range]:
        """The pipeline's batch that a step takes, and the real samples of it that it
        takes."""
        size, last = self.batch_size, self.pipeline_steps() - 1
        if last + 1 < self.steps() and step >= last:
            return last, range(size // 2, size) if step > last else range(size // 2)
        return step, range(min(size, self.samples() - step * size))


@lru_cache(8)
def places_left(total: int, legs: tuple[Leg, ...]) -> Sequence[int]:
    places: Sequence[int] = range(total)
    for shards, size, last_batch, step in legs:
        share = EpochShare(len(places), 0, shards, size, last_batch, interleaved=True)
        rest = places[step * size * shards :]
        if step == share.most_steps() - 1 > 0 and last_batch == "shorten" and share.can_shorten():
            # The shards without a sample in the rest have kept half a batch for the last step.
            rows = range((step - 1) * size + size // 2, step * size)
            short = range(len(rest), shards)
            kept = [places[row * shards + shard] for row in rows for shard in short]
            rest = (*kept, *rest) if kept else rest
        places = rest
    return places
