"""An export's loader against hand-written DALI on a GPU.

    python -m benchmarks.gpu FOLDER [--only README] [--quick]

FOLDER holds coco_train50. It needs PyTorch for CUDA, unless `--device cpu` is given.
"""

import importlib
import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from benchmarks import contenders, sets
from benchmarks.contenders import Contender, Setting
from benchmarks.options import Options, hold_to_cores, parse
from benchmarks.recipes import CLASSIFICATION, Recipe
from benchmarks.timing import epoch_pause, in_turns, ratio, seconds_to_first_batch, start_gpu, timed

TUNED_LOADS = (0.75, 0.85, 0.95, 1.0)

torch: Any = importlib.import_module("torch")


def compare(
    name: str,
    options: Options,
    setting: Setting,
    ours: Contender | None = None,
    wrap: Callable[[Contender], Contender] | None = None,
) -> None:
    """The tuned peer is the best of several `hw_decoder_load`s in each round."""
    runners = {"ours": ours or contenders.export(setting), "default": contenders.by_hand(setting)}
    runners |= {str(x): contenders.by_hand(setting, hw_decoder_load=x) for x in TUNED_LOADS}
    runners = {key: wrap(each) if wrap else each for key, each in runners.items()}
    found = in_turns(runners, setting.batch_size, options.rounds, options.seconds)
    own, default, *others = found.values()
    tuned = [max(each) for each in zip(default, *others, strict=True)]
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


def start_and_pauses(setting: Setting, records: int) -> None:
    make_loader = contenders.loaders(setting)
    first, later = (seconds_to_first_batch(make_loader()) for _ in range(2))
    print(f"Building the index of {records:,} records: {first - later:.1f} s")
    rate, thread = timed(iter(make_loader()), setting.batch_size)
    print(f"A whole first epoch: {rate:,.0f} samples/s, {thread:.1f} µs on the training thread")
    print(f"The first batch of an epoch takes {epoch_pause(make_loader()):.1f} batch times\n")


def later_epochs(setting: Setting) -> Contender:
    loader = contenders.loaders(setting, cache="gpu" if setting.device == "gpu" else "ram")()
    for _ in loader:  # the first epoch fills the cache
        pass
    return lambda: iter(loader)


def print_table(setting: Setting, options: Options) -> None:
    print("| Row | Export, samples/s | Against default DALI | Against tuned DALI |")
    print("|---|---|---|---|")
    if options.wants(name := "The README's recipe"):
        compare(name, options, setting)
    if options.wants(name := "Classification"):
        compare(name, options, replace(setting, recipe=CLASSIFICATION))
    if options.wants(name := "At 224x224, beside a ResNet-50"):
        step = with_training_step("cuda" if setting.device == "gpu" else "cpu")
        compare(name, options, replace(setting, recipe=Recipe(224)), wrap=step)
    if options.wants(name := 'Later epochs with `cache="gpu"`'):
        compare(name, options, setting, later_epochs(setting))
    if options.wants(name := "On four cores"):
        compare(name, options, replace(setting, threads=hold_to_cores(4)))


def main() -> None:
    """Here `--cores` is the number of DALI's threads."""
    options = parse(__doc__, device="gpu", cores=8, batch_size=128, rounds=3, seconds=1.5)
    start_gpu(options.device)
    with sets.scratch_folder() as scratch:
        data = sets.coco_photos(options.folder, scratch, options.records)
        setting = Setting(Recipe(), *data, options.batch_size, options.cores, options.device)
        if options.wants("Start and pauses"):
            start_and_pauses(setting, options.records)
        print_table(setting, options)


if __name__ == "__main__":
    main()
