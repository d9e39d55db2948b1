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
    marks_padding: bool = False
    """Whether batches have `is_padding`."""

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

    def can_shorten(self) -> bool:
        """Whether every shard has a sample for each step of the longest."""
        return (self.total or 0) // self.shards >= self.most_steps()

    def pipeline_steps(self) -> int:
        """The batches that the pipeline makes. A shard that is one step short of the
        others splits its last batch in two."""
        own = self._replace(last_batch="partial") if self.last_batch == "shorten" else self
        return own.steps()

    def part_at(self, step: int) -> tuple[int, range]:
        """The pipeline's batch that a step takes, and the real samples of it that it
        takes."""
        size, last = self.batch_size, self.pipeline_steps() - 1
        if last + 1 < self.steps() and step >= last:
            return last, range(size // 2, size) if step > last else range(size // 2)
        return step, range(min(size, self.samples() - step * size))
