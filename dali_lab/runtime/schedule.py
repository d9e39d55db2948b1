"""Which records a batch holds, and random numbers that depend on the record alone."""

import hashlib
from collections.abc import Callable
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
    stream: int, epochs: Numbers, indices: Numbers, count: int
) -> NDArray[np.float64]:
    """`count` numbers in [0, 1) for each sample, whatever else is in its batch."""
    states = scramble(scramble(np.array([stream], np.uint64), epochs), indices)
    return (scramble(states[:, None], np.arange(count)) >> 11) * 2.0**-53


def shard_order(
    count: int, epoch: int, seed: int, shuffle: bool, shard_id: int, num_shards: int
) -> Numbers:
    """A shard's records in one epoch. Together the shards have each record once."""
    order = np.arange(count)
    if shuffle:
        keys = roll_dice(stable_hash(seed), np.array([epoch]), order, 1)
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

    @lru_cache(maxsize=1)  # each of the source's outputs asks for the same batch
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
