"""YOLO's recipe on a GPU: against Ultralytics' own loader, and beside a training step.

    python -m benchmarks.gpu_yolo FOLDER [--only boxes|cache|masks|desktop|step] [--quick]

FOLDER holds coco_train50. It needs PyTorch for CUDA, unless `--device cpu` is given.
"""

import statistics
from collections.abc import Callable
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch

from benchmarks import sets
from benchmarks.options import Options, parse
from benchmarks.timing import ratio, start_gpu, timed, wait_until_idle
from benchmarks.yolo_export import FirstEpochs, yolo_export
from benchmarks.yolo_peer import CLASSES, Peer, for_the_model, ultralytics
from benchmarks.yolo_rows import Row, photos, print_table, use_cores

FEW_CORES = 4
ROWS = [
    Row("Boxes"),
    Row('Later epochs with `cache="gpu"`', cached=True),
    Row("Masks", masks=True),
    Row(
        "As on a desktop card, with `hw_decoder_load=0`",
        cores=FEW_CORES,
        loader_options={"hw_decoder_load": 0},
    ),
]


def training_step(device: str) -> Callable[[dict[str, Any]], None]:
    """One step of a new YOLO11n, on a GPU in mixed precision as Ultralytics trains it."""
    on_gpu, target = device == "gpu", "cuda" if device == "gpu" else "cpu"
    model = ultralytics("nn.tasks").DetectionModel("yolo11n.yaml", nc=CLASSES, verbose=False)
    model.args = ultralytics("cfg").get_cfg()
    optimizer = torch.optim.SGD(model.to(target).train().parameters(), lr=1e-4, momentum=0.9)
    scaler = torch.amp.GradScaler(target, enabled=on_gpu)

    def step(batch: dict[str, Any]) -> None:
        with torch.autocast(target, enabled=on_gpu):
            loss = model.loss(for_the_model(batch, device))[0].sum()
        optimizer.zero_grad()
        scaled: Any = scaler.scale(loss)
        scaled.backward()
        scaler.step(optimizer)
        scaler.update()

    return step


def beside_a_step(options: Options, scratch: Path) -> None:
    device, batch_size, seconds = options.device, options.batch_size, options.seconds
    cores, data = use_cores(FEW_CORES), photos(options, scratch)
    with closing(Peer(data[1], batch_size, cores, device, imgsz=options.size)) as peer:
        module, step = yolo_export(*data, options.size), training_step(device)
        ours = FirstEpochs(module, batch_size, device=device, num_threads=cores)
        # The step alone takes real batches too, since its loss costs more with more objects.
        held = [for_the_model(batch, device) for batch in islice(ours(), 8)]
        for batch in held:
            step(batch)
        wait_until_idle()
        rounds = [
            (
                timed(map(step, cycle(held)), batch_size, seconds).samples_per_second,
                timed(map(step, ours()), batch_size, seconds).samples_per_second,
                peer.rate(seconds, step),
            )
            for _ in range(options.rounds)
        ]
    alone, *fed = map(list, zip(*rounds, strict=True))
    print(f"\n| A YOLO11n step on {cores} cores | Samples/s | Against the step alone |")
    print(f"|---|---|---|\n| Alone | {statistics.median(alone):,.0f} | |")
    for name, rates in zip(["the export", "Ultralytics"], fed, strict=True):
        print(f"| Fed by {name} | {statistics.median(rates):,.0f} | {ratio(rates, alone)} |")


def main() -> None:
    options = parse(__doc__, device="gpu", batch_size=64, rounds=3, seconds=3.0)
    start_gpu(options.device)
    with sets.scratch_folder() as scratch:
        print_table(ROWS, options, scratch)
        if options.wants("A YOLO11n step"):
            beside_a_step(options, scratch)


if __name__ == "__main__":
    main()
