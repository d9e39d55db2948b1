"""Which records a batch holds, and random numbers that depend on the record alone."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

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
HASHED_AT_ONCE = 2**16
"""The steps of a hash of this many records stay within the processor's cache."""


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


def shuffle_keys(records: Numbers, epoch: int, seed: int) -> NDArray[np.uint64]:
    """The records' first `uniform_numbers`, as the upper 53 bits of whole numbers."""
    state = splitmix64(np.array([stable_hash(seed)], np.uint64), np.array([epoch]))
    return np.asarray(splitmix64(splitmix64(state, records), np.zeros(1, np.int64)) >> 11 << 11)


def shuffled_order(count: int, epoch: int, seed: int) -> Numbers:
    """The records in the order of their keys.

    Each record's index takes the lower bits of its key, and these numbers are sorted in place. That
    takes a tenth of the time of an argsort, and no memory besides the result.
    """
    low, packed = np.uint64(2 ** count.bit_length() - 1), np.empty(count, np.uint64)
    starts = range(0, count, HASHED_AT_ONCE)
    for start in starts:
        records = np.arange(start, min(start + HASHED_AT_ONCE, count))
        keys = shuffle_keys(records, epoch, seed)
        packed[start : start + len(records)] = keys & ~low | records.view(np.uint64)
    packed.sort()
    tied = [np.zeros(0, np.int64)]
    for start in starts:
        run = packed[start : start + HASHED_AT_ONCE + 1]
        tied.append(start + np.flatnonzero(run[1:] ^ run[:-1] <= low))
    packed &= low
    order, firsts = packed.view(np.int64), np.concatenate(tied)
    # The few records whose upper bits are equal are sorted again by their whole keys.
    places: Numbers = np.union1d(firsts, firsts + 1)
    records = order[places]
    order[places] = records[np.lexsort((records, shuffle_keys(records, epoch, seed)))]
    return order


@lru_cache(2)
def shuffled_records(count: int, epoch: int, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The record at each place of an epoch's shuffle, and the place of each record."""
    dtype = np.int32 if count < 2**31 else np.int64
    order: NDArray[Any] = shuffled_order(count, epoch, seed).astype(dtype)
    places = np.empty_like(order)
    places[order] = np.arange(count, dtype=order.dtype)
    return order, places


def shard_order(
    count: int, epoch: int, seed: int, shuffle: bool, shard_id: int, num_shards: int
) -> Numbers:
    """A shard's records in one epoch. Together the shards have each record once."""
    return records_at(range(shard_id, count, num_shards), count, epoch, seed, shuffle)


def records_at(places: Sequence[int], count: int, epoch: int, seed: int, shuffle: bool) -> Numbers:
    """The records at some places of an epoch's order."""
    if not isinstance(places, range):
        return records_at(range(count), count, epoch, seed, shuffle)[list(places)]
    start, stop, step = places.start, places.stop, places.step
    if not shuffle:
        return np.arange(start, stop, step)
    order = shuffled_order(count, epoch, seed)
    return order if len(places) == count else order[start:stop:step].copy()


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


def padded_rest(
    places: Sequence[int], count: int, batch_size: int, seed: int, shuffle: bool, steps_before: int
) -> Schedule:
    """As `padded_epochs`, for a shard's places in an epoch that other shards began."""
    order_in = lru_cache(2)(lambda epoch: records_at(places or [0], count, epoch, seed, shuffle))

    def batch(step: int, epoch: int) -> Samples:
        indices = order_in(epoch).take(step * batch_size + np.arange(batch_size), mode="wrap")
        return samples_in(indices, epoch, steps_before + step)

    return batch
