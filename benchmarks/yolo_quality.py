"""Whether a YOLO that dali_lab feeds is as good as one that Ultralytics' own loader feeds.

    python -m benchmarks.yolo_quality [--epochs 30] [--size 128] [--seeds 3] [--device cpu]

YOLO11n trains from scratch on 160 of the demo's streets, and Ultralytics validates it on the other
40. Nothing but `trainer=` differs between the two.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

import dali_lab as dl
from benchmarks.sets import scratch_folder
from benchmarks.yolo_peer import ultralytics


def write_streets(folder: Path) -> Path:
    data = dl.demo_dataset()
    names = [data.classes[label] for label in sorted(data.classes)]
    loader = dl.Graph(dl.read(data)).loader(1, device="cpu", framework="numpy", shuffle=False)
    for number, batch in enumerate(loader):
        split, image, boxes = (
            "val" if number % 5 == 0 else "train",
            batch["image"][0],
            batch["boxes"][0],
        )
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"images/{split}/{number}.jpg", quality=95)
        start, end = (boxes[:, n : n + 2] / image.shape[1::-1] for n in (0, 2))
        labels = np.searchsorted(sorted(data.classes), batch["labels"][0])
        rows = np.column_stack([labels, (start + end) / 2, end - start])
        np.savetxt(folder / f"labels/{split}/{number}.txt", rows, "%d %.6f %.6f %.6f %.6f")
    about = {"train": "images/train", "val": "images/val", "names": names}
    (folder / "data.yaml").write_text(yaml.safe_dump(about))
    return folder / "data.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("epochs", 30), ("size", 128), ("seeds", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--device", default="cpu", help='as for Ultralytics, such as "0"')
    given = parser.parse_args()
    results: dict[str, list[tuple[float, float, float]]] = {"Ultralytics": [], "dali_lab": []}
    with scratch_folder() as scratch:
        settings = {
            "data": str(write_streets(scratch / "streets")), "project": scratch, "plots": False,
            "epochs": given.epochs, "imgsz": given.size, "device": given.device, "val": False,
            "batch": 16, "nbs": 16, "close_mosaic": given.epochs // 6, "warmup_epochs": 0,
        }  # fmt: skip
        for seed in range(given.seeds):
            for name, found in results.items():
                trainer = dl.trainers.ultralytics() if name == "dali_lab" else None
                model, start = ultralytics("models").YOLO("yolo11n.yaml"), time.perf_counter()
                box = model.train(trainer=trainer, seed=seed, **settings).box
                found.append((box.map, box.map50, time.perf_counter() - start))
    print("| Loader | mAP | mAP at 0.5 | Seconds |\n|---|---|---|---|")
    for name, found in results.items():
        cells = (
            f"{statistics.mean(x):.{digits}f} ({min(x):.{digits}f} to {max(x):.{digits}f})"
            for x, digits in zip(zip(*found, strict=True), (3, 3, 0), strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
