"""Which records a batch holds, and random numbers that depend on the record alone."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]


class Samples(NamedTuple):
    """Each sample's record and epoch, and the epoch and step of its batch."""

    indices: Numbers
    epochs: Numbers
    batches: Numbers
    """The epoch times `MOST_STEPS`, plus the step."""


MOST_STEPS = 2**32


def samples_in(indices: Numbers, epoch: int = 0, step: int = 0) -> Samples:
    batch = (epoch * MOST_STEPS + step) % 2**63
    return Samples(indices, np.full(len(indices), epoch), np.full(len(indices), batch))


Schedule = Callable[[int, int], Samples]
"""The samples of a batch, given the batch's number since the pipeline was last reset,
and how often it has been reset."""

# A shuffle of fewer records takes under two milliseconds.
LONG_SHUFFLE = 2**14


def stable_hash(*parts: object) -> int:
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8)
    return int.from_bytes(digest.digest(), "little")


def splitmix64(state: NDArray[np.uint64], counter: Numbers) -> NDArray[np.uint64]:
    """Output number `counter` of a SplitMix64 generator."""
    bits = state + (counter.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return np.asarray(bits ^ (bits >> 31), np.uint64)


def uniform_numbers(
    streams: Sequence[int], counts: Sequence[int], samples: Samples
) -> list[NDArray[np.float64]]:
    """Returns a [samples, count] array in [0, 1) for each stream. The values do not
    depend on the other streams or samples."""
    indices, epochs, _ = samples
    states = splitmix64(np.array(streams, np.uint64), epochs[:, None])
    states = splitmix64(states, indices[:, None]).repeat(counts, axis=1)
    ends = np.cumsum(counts)
    counters = np.arange(ends[-1]) - (ends - counts).repeat(counts)
    numbers = (splitmix64(states, counters) >> 11) * 2.0**-53
    return [numbers[:, end - counts[n] : end] for n, end in enumerate(ends.tolist())]


@lru_cache(3)
def shuffled_records(count: int, epoch: int, seed: int) -> tuple[Numbers, Numbers]:
    """The record at each place of an epoch's shuffle, and the place of each record."""
    records, places = np.arange(count), np.empty(count, np.int64)
    (keys,) = uniform_numbers([stable_hash(seed)], [1], samples_in(records, epoch))
    order = np.argsort(keys[:, 0], kind="stable")
    places[order] = records
    return order, places


def shard_order(
    count: int, epoch: int, seed: int, shuffle: bool, shard_id: int, num_shards: int
) -> Numbers:
    """A shard's records in one epoch. Together the shards have each record once."""
    order = shuffled_records(count, epoch, seed)[0] if shuffle else np.arange(count)
    return order[shard_id::num_shards].copy()


def epoch_orders(
    count: int, seed: int, shuffle: bool, shard_id: int, num_shards: int
) -> Callable[[int], Numbers]:
    """`shard_order` by epoch. A long shuffle is made an epoch ahead, on a thread."""
    settings = (seed, shuffle, shard_id, num_shards)
    if count < LONG_SHUFFLE:
        return lru_cache(2)(lambda epoch: shard_order(count, epoch, *settings))

    @lru_cache(3)
    def started(epoch: int) -> Future[Numbers]:
        thread = ThreadPoolExecutor(1)
        future = thread.submit(shard_order, count, epoch, *settings)
        thread.shutdown(wait=False)
        return future

    def order_in(epoch: int) -> Numbers:
        order = started(epoch).result()
        started(epoch + 1)
        return order

    return order_in


def endless_epochs(
    count: int,
    batch_size: int,
    seed: int,
    shuffle: bool,
    shard_id: int,
    num_shards: int,
) -> Schedule:
    """Returns an endless schedule of full batches, which may span two epochs."""
    if num_shards > count:
        raise ValueError(f"{count} records are too few for {num_shards} shards.")
    order_in = epoch_orders(count, seed, shuffle, shard_id, num_shards)
    length = len(range(shard_id, count, num_shards))

    def batch(number: int, resets: int) -> Samples:
        epochs, places = np.divmod(number * batch_size + np.arange(batch_size), length)
        epochs += resets
        spanned = range(epochs[0], epochs[-1] + 1)
        runs = [order_in(epoch)[places[epochs == epoch]] for epoch in spanned]
        # Shards may differ in length, so batches are numbered by the longest one.
        epoch, step = divmod(number, -(-count // (batch_size * num_shards)))
        samples = samples_in(np.concatenate(runs), epoch + resets, step)
        return samples._replace(epochs=epochs)

    return batch


def endless_stream(batch_size: int, epoch: int = 0) -> Schedule:
    """Without records, a sample's index is its place in the shard's stream."""
    places = np.arange(batch_size)
    return lambda number, resets: samples_in(number * batch_size + places, epoch + resets, number)


def padded_epochs(
    count: int,
    batch_size: int,
    seed: int,
    shuffle: bool,
    shard_id: int,
    num_shards: int,
) -> Schedule:
    """Returns a schedule indexed by (step, epoch), which pads by wrapping around."""
    order_in = epoch_orders(count, seed, shuffle, shard_id, num_shards)
    places = np.arange(batch_size)

    def batch(step: int, epoch: int) -> Samples:
        order = order_in(epoch) if shard_id < count else np.zeros(1, np.int64)
        indices = order[(step * batch_size + places) % len(order)]
        return samples_in(indices, epoch, step)

    return batch
