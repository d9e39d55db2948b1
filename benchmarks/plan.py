"""What YOLO's recipe costs the host: Python for each sample, and growth with objects and epochs.

    python -m benchmarks.plan FOLDER [--only boxes|masks|objects|memory] [--quick]

FOLDER holds coco_train50. Python's times are CPU times, on the real photos and annotations.
"""

import statistics
import threading
import time
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks import sets
from benchmarks.growth import memory
from benchmarks.options import Options, parse
from benchmarks.timing import in_turns, ratio
from benchmarks.yolo_export import SETTLING_SAMPLES, FirstEpochs, yolo_export
from benchmarks.yolo_rows import use_cores


class PlanClock:
    """Adds up the CPU time inside an export's `Plan.run`, and the samples that it plans."""

    def __init__(self, module: Any) -> None:
        run = module.Plan.run
        self.seconds = self.on_training_thread = 0.0
        self.samples = 0

        def timed_run(plan: Any, samples: Any, *arguments: Any, **options: Any) -> Any:
            start = time.thread_time()
            values = run(plan, samples, *arguments, **options)
            taken = time.thread_time() - start
            self.seconds, self.samples = self.seconds + taken, self.samples + len(samples.indices)
            if threading.current_thread() is threading.main_thread():
                self.on_training_thread += taken
            return values

        module.Plan.run = timed_run

    def reset(self) -> None:
        self.seconds = self.on_training_thread = 0.0
        self.samples = 0


def python_costs(name: str, options: Options, scratch: Path) -> None:
    masks, batch_size = name == "Masks", options.batch_size
    data = sets.coco_photos(options.folder, scratch, options.records, masks=masks)
    clock = PlanClock(module := yolo_export(*data, options.size, masks=masks))
    ours = FirstEpochs(module, batch_size, device="cpu", num_threads=options.cores)
    plan, thread = [], []
    for _ in range(options.rounds):
        batches = islice(ours(), SETTLING_SAMPLES // batch_size)
        clock.reset()
        start = time.thread_time()
        given = sum(len(batch["img"]) for batch in batches)
        rest = time.thread_time() - start - clock.on_training_thread
        # The plan runs ahead, so it has not been made for as many samples as were given.
        plan.append(1e6 * clock.seconds / clock.samples)
        thread.append(1e6 * (rest / given + clock.on_training_thread / clock.samples))
    cells = [f"{statistics.median(x):.0f} ({min(x):.0f} to {max(x):.0f})" for x in (plan, thread)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def tiny_loader(options: Options, scratch: Path, boxes: int) -> Any:
    module = yolo_export(*sets.tiny_images(scratch, options.records, boxes), size=8)
    return module.loader(128, collate="yolo", device="cpu", num_threads=options.cores)


def with_more_objects(options: Options, scratch: Path) -> None:
    loaders = {str(n): tiny_loader(options, scratch / str(n), n).__iter__ for n in (7, 70)}
    few, many = in_turns(loaders, 128, options.rounds, options.seconds).values()
    print(f"\nOn 8x8 images: {statistics.median(few):,.0f} samples/s")
    print(f"The time with ten times the objects: {ratio(few, many)}")


def over_epochs(options: Options, scratch: Path) -> None:
    loader, held = tiny_loader(options, scratch / "epochs", 7), []
    for _ in range(options.rounds + 2):
        for _ in loader:
            pass
        held.append(memory(line="RssAnon"))
    print(f"Memory after 2 and {len(held)} epochs: {held[1]:.0f} and {held[-1]:.0f} MiB\n")


def main() -> None:
    options = parse(__doc__, batch_size=64, rounds=3, seconds=2.0)
    use_cores(options.cores)
    with sets.scratch_folder() as scratch:
        if options.wants("Memory over epochs"):  # first, while the process holds nothing else
            over_epochs(options, scratch)
        if names := list(filter(options.wants, ["Boxes", "Masks"])):
            print("| Row | In the plan, µs a sample | The whole training thread |\n|---|---|---|")
        for name in names:
            python_costs(name, options, scratch)
        if options.wants("Ten times the objects"):
            with_more_objects(options, scratch)


if __name__ == "__main__":
    main()
