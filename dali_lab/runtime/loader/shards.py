"""How many samples and batches of an epoch fall to one shard."""

from typing import NamedTuple


class EpochShare(NamedTuple):
    total: int | None
    """The samples of all the shards, or None if only the source's end tells."""
    shard: int
    shards: int
    batch_size: int
    last_batch: str
    interleaved: bool
    """Each shard takes every n-th record. DALI's readers give it one block instead."""

    def samples(self) -> int:
        total, shard, shards = self.total or 0, self.shard, self.shards
        if self.interleaved:
            return len(range(shard, total, shards))
        return total * (shard + 1) // shards - total * shard // shards

    def most_steps(self) -> int:
        """The number of batches of the longest shard."""
        total = self.total or 0
        if self.last_batch == "drop":
            return total // self.shards // self.batch_size
        return len(range(0, total, self.shards * self.batch_size))

    def steps(self) -> int:
        if self.total is None:
            raise TypeError("The length of an external source is not known.")
        if self.last_batch == "partial":
            return len(range(0, self.samples(), self.batch_size))
        return self.most_steps()
