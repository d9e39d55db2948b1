"""The host ceiling: how fast the CPU could feed a GPU that took no time.

    python -m benchmarks.host

It runs the README's recipe on 8x8 images, with the operators of the GPU pipeline.
"""

import os
import statistics
from itertools import islice

from benchmarks import contenders, sets
from benchmarks.contenders import Setting
from benchmarks.recipes import Recipe
from benchmarks.timing import epoch_pause, ratio, seconds_to_first_batch, timed

CORES, ROUNDS, BATCH_SIZE = 2, 7, 128
STEPS = sets.RECORDS // BATCH_SIZE


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    with sets.scratch_folder() as scratch:
        data = sets.tiny_images(scratch)
        setting = Setting(Recipe(size=8), *data, BATCH_SIZE, CORES, cpu_operators=False)
        make_loader, by_hand = contenders.loaders(setting), contenders.by_hand(setting)
        first, later = (seconds_to_first_batch(make_loader()) for _ in range(2))
        rounds = [
            (timed(iter(make_loader()), BATCH_SIZE), timed(islice(by_hand(), STEPS), BATCH_SIZE))
            for _ in range(ROUNDS)
        ]
        pause = epoch_pause(make_loader())
    ours, theirs = ([each[side].samples_per_second for each in rounds] for side in (0, 1))
    thread = [own.thread_microseconds for own, _ in rounds]
    print(f"Building the index of {sets.RECORDS:,} records: {first - later:.1f} s")
    print(f"First epoch: {statistics.median(ours):,.0f} samples/s")
    print(f"Against hand-written DALI, at {statistics.median(theirs):,.0f}: {ratio(ours, theirs)}")
    print(f"The training thread's time for a sample: {statistics.median(thread):.1f} µs")
    print(f"Against hand-written DALI's wall time: {ratio(thread, [1e6 / x for x in theirs])}")
    print(f"The first batch of an epoch takes {pause:.1f} batch times")


if __name__ == "__main__":
    main()
