"""An export's loader against hand-written DALI on a GPU, in under five minutes.

    python -m benchmarks.gpu FOLDER

FOLDER holds coco_train50. It needs PyTorch for CUDA, and torchvision for the ResNet-50.
"""

import argparse
import importlib
import importlib.util
import os
import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks import contenders, sets
from benchmarks.contenders import Contender, Setting
from benchmarks.recipes import CLASSIFICATION, Recipe
from benchmarks.timing import epoch_pause, in_turns, ratio, seconds_to_first_batch, timed

ROUNDS, ROUND_SECONDS, BATCH_SIZE = 3, 1.5, 128
TUNED_LOADS = (0.75, 0.85, 0.95)

torch: Any = importlib.import_module("torch")


def compare(
    name: str,
    setting: Setting,
    ours: Contender,
    wrap: Callable[[Contender], Contender] | None = None,
) -> None:
    """The tuned peer is the best of several `hw_decoder_load`s in each round."""
    runners = {"ours": ours, "default": contenders.by_hand(setting)}
    runners |= {str(x): contenders.by_hand(setting, hw_decoder_load=x) for x in TUNED_LOADS}
    runners = {key: wrap(each) if wrap else each for key, each in runners.items()}
    own, default, *others = in_turns(runners, setting.batch_size, ROUNDS, ROUND_SECONDS).values()
    tuned = [max(each) for each in zip(*others, strict=True)]
    rate = statistics.median(own)
    print(f"| {name} | {rate:,.0f} | {ratio(own, default)} | {ratio(own, tuned)} |", flush=True)


def with_training_step(device: str) -> Callable[[Contender], Contender]:
    """Each batch goes through one step of a ResNet-50."""
    model = importlib.import_module("torchvision.models").resnet50().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def trained(batches: Iterator[Any]) -> Iterator[float]:
        for images, *_ in batches:
            tensor = images if torch.is_tensor(images) else torch.from_dlpack(images.as_tensor())
            with torch.autocast(device, torch.bfloat16):
                loss = model(tensor).logsumexp(1).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()

    return lambda start: lambda: trained(start())


def measure(folder: Path, threads: int, device: str = "gpu") -> None:
    with sets.scratch_folder() as scratch:
        data = sets.coco_photos(folder, scratch)
        setting = Setting(Recipe(), *data, BATCH_SIZE, threads, device)
        make_loader = contenders.loaders(setting)
        first, later = (seconds_to_first_batch(make_loader()) for _ in range(2))
        print(f"Building the index of {sets.RECORDS:,} records: {first - later:.1f} s")
        rate, thread = timed(iter(make_loader()), setting.batch_size)
        print(f"A whole first epoch: {rate:,.0f} samples/s, {thread:.1f} µs on the training thread")
        print(f"The first batch of an epoch takes {epoch_pause(make_loader()):.1f} batch times\n")

        print("| Row | Export, samples/s | Against default DALI | Against tuned DALI |")
        print("|---|---|---|---|")
        compare("Reference recipe", setting, contenders.export(setting))
        classification = replace(setting, recipe=CLASSIFICATION)
        compare("Classification", classification, contenders.export(classification))
        if importlib.util.find_spec("torchvision"):
            small = replace(setting, recipe=Recipe(224))
            step = with_training_step("cuda" if device == "gpu" else "cpu")
            compare("At 224x224, beside a ResNet-50", small, contenders.export(small), step)

        cached = contenders.loaders(setting, cache="gpu")()
        for _ in cached:  # the first epoch fills the cache
            pass
        compare('Later epochs with cache="gpu"', setting, lambda: iter(cached))

        # Threads that start from here on inherit the four cores.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:4])
        four = replace(setting, threads=4)
        compare("Reference recipe, on four cores", four, contenders.export(four))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cores", type=int, default=8, help="DALI's threads")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU.")

    measure(options.folder.absolute(), options.cores)


if __name__ == "__main__":
    main()
