"""Which records a batch holds, and random numbers that depend on the record alone."""

import hashlib
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Schedule = Callable[[int, int], tuple[Numbers, Numbers]]
"""The record index and the epoch of each sample of a batch, given the batch's number
since the pipeline was last reset, and how often it has been reset."""


def stable_hash(*parts: object) -> int:
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8)
    return int.from_bytes(digest.digest(), "little")


def scramble(state: NDArray[np.uint64], counter: Numbers) -> NDArray[np.uint64]:
    """Output number `counter` of a SplitMix64 generator."""
    bits = state + (counter.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return np.asarray(bits ^ (bits >> 31), np.uint64)


def roll_dice(
    streams: Sequence[int], counts: Sequence[int], epochs: Numbers, indices: Numbers
) -> list[NDArray[np.float64]]:
    """Of each stream, [samples, count] numbers in [0, 1), whatever else is rolled."""
    states = scramble(np.array(streams, np.uint64), epochs[:, None])
    states = scramble(states, indices[:, None]).repeat(counts, axis=1)
    ends = np.cumsum(counts)
    counters = np.arange(ends[-1]) - (ends - counts).repeat(counts)
    dice = (scramble(states, counters) >> 11) * 2.0**-53
    return [dice[:, end - counts[n] : end] for n, end in enumerate(ends.tolist())]


def shard_order(
    count: int, epoch: int, seed: int, shuffle: bool, shard_id: int, num_shards: int
) -> Numbers:
    """A shard's records in one epoch. Together the shards have each record once."""
    order = np.arange(count)
    if shuffle:
        (keys,) = roll_dice([stable_hash(seed)], [1], np.array([epoch]), order)
        order = np.argsort(keys[:, 0], kind="stable")
    return order[shard_id::num_shards]


def endless_epochs(
    count: int,
    batch_size: int,
    seed: int,
    shuffle: bool,
    shard_id: int,
    num_shards: int,
) -> Schedule:
    """Full batches for ever: one that an epoch does not fill goes on into the next."""
    if num_shards > count:
        raise ValueError(f"{count} records are too few for {num_shards} shards.")

    @lru_cache(maxsize=2)
    def order_in(epoch: int) -> Numbers:
        return shard_order(count, epoch, seed, shuffle, shard_id, num_shards)

    length = len(range(shard_id, count, num_shards))

    def batch(number: int, resets: int) -> tuple[Numbers, Numbers]:
        epochs, places = np.divmod(number * batch_size + np.arange(batch_size), length)
        epochs += resets
        runs = [order_in(epoch)[places[epochs == epoch]] for epoch in np.unique(epochs)]
        return np.concatenate(runs), epochs

    return batch


def endless_stream(batch_size: int, epoch: int = 0) -> Schedule:
    """Without records, a sample's index is its place in the shard's stream."""
    places = np.arange(batch_size)
    return lambda number, resets: (
        number * batch_size + places,
        np.full(batch_size, epoch + resets),
    )


def one_epoch(
    count: int,
    batch_size: int,
    epoch: int,
    start: int,
    seed: int,
    shuffle: bool,
    shard_id: int,
    num_shards: int,
) -> Schedule:
    """From batch number `start`. Past the shard's end come repeats, as padding."""
    order = shard_order(count, epoch, seed, shuffle, shard_id, num_shards)
    order = order if len(order) else np.zeros(1, np.int64)
    places, epochs = np.arange(batch_size), np.full(batch_size, epoch)
    return lambda number, _: (
        order[((start + number) * batch_size + places) % len(order)],
        epochs,
    )
