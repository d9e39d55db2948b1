"""Imported recipes and single transforms against the libraries that they come from, on one core.

    python -m benchmarks.switching FOLDER [--seconds 1] [--rounds 3]

Both sides read and decode COCO's photos. For the single transforms those are saved at 512x512, or
with --decoded are arrays in memory.
"""

import argparse
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import albumentations as A
import cv2
import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2

import dali_lab as dl
from benchmarks.options import hold_to_cores
from benchmarks.sets import scratch_folder
from benchmarks.timing import epoch_pause, in_turns, ratio

BATCH, SIZE = 16, 512
SINGLE = (
    "Blur", "MotionBlur", "MedianBlur", "Defocus", "Sharpen", "Downscale", "ISONoise",
    "RandomGamma", "RGBShift", "Solarize", "Posterize", "CoarseDropout", "GridDropout",
    "OpticalDistortion", "RandomShadow", "RandomFog", "RandomRain", "CropNonEmptyMaskIfExists",
    "GaussNoise", "ColorJitter", "HueSaturationValue",
)  # fmt: skip


def usual_recipe() -> Any:
    blurs = A.OneOf([A.MotionBlur(), A.MedianBlur()], p=0.5)
    return A.Compose([
        A.Resize(SIZE, SIZE), A.ShiftScaleRotate(border_mode=cv2.BORDER_REFLECT_101), blurs,
        A.CLAHE(), A.OpticalDistortion(), A.GaussNoise(), A.CoarseDropout(), A.RandomGamma(),
        A.Downscale(),
    ])  # fmt: skip


def classification_preset() -> Any:
    """The steps of `ClassificationPresetTrain` in torchvision's references."""
    normalize = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    crop = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
    return v2.Compose([*crop, v2.PILToTensor(), v2.ToDtype(torch.float, scale=True), normalize])


def batches_of(make: Callable[[Any], Sequence[Any]], items: Sequence[Any]) -> Iterator[Any]:
    """As a DataLoader without workers gives them."""
    samples = map(make, itertools.cycle(items))
    while True:
        yield [np.stack(each) for each in zip(*itertools.islice(samples, BATCH), strict=True)]


def applied(step: Any, record: dict[str, Any]) -> Any:
    if isinstance(image := record["image"], str):
        image = cv2.imread(image, cv2.IMREAD_COLOR_RGB)
    return step(**record | {"image": image}).values()


def write_mask_set(photos: Sequence[Path], folder: Path, count: int) -> list[tuple[str, str]]:
    pairs = []
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for number, photo in zip(range(count), itertools.cycle(photos)):
        image, mask = folder / f"images/{number}.jpg", folder / f"masks/{number}.png"
        image.symlink_to(photo)
        if number < len(photos):
            grey = Image.open(photo).convert("L")
            grey.reduce(16).point(lambda level: level // 64).resize(grey.size, 0).save(
                mask, icc_profile=None
            )
        else:
            mask.symlink_to(folder / f"masks/{number % len(photos)}.png")
        pairs.append((str(image), str(mask)))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--decoded", action="store_true")
    parser.add_argument("--only", action="append", help="a part of a row's name")
    given = parser.parse_args()
    hold_to_cores(1)
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    photos = sorted((given.folder / "coco_train50/train2017").resolve().glob("*.jpg"))

    def row(name: str, graph: dl.Graph, theirs: Callable[[], Iterator[Any]], times: int = 1) -> Any:
        if given.only and not any(part in name for part in given.only):
            return None
        loader = graph.loader(BATCH, device="cpu", framework="numpy", num_threads=1)
        contenders = {"ours": lambda: itertools.chain.from_iterable(itertools.repeat(loader))}
        found = in_turns(
            {**contenders, "theirs": theirs}, BATCH, given.rounds, given.seconds * times
        )
        speed = np.median(found["ours"])
        print(f"| {name} | {speed:,.0f} | {ratio(found['ours'], found['theirs'])} |", flush=True)
        return loader

    print("| Imported | Samples/s | Against its library |\n|---|---|---|")
    with scratch_folder() as scratch:
        pairs, recipe = write_mask_set(photos, scratch / "set", 320), usual_recipe()
        data = dl.open_dataset(scratch / "set")

        def augmented(pair: tuple[str, str]) -> Any:
            image, mask = cv2.imread(pair[0], cv2.IMREAD_COLOR_RGB), cv2.imread(pair[1], 0)
            return recipe(image=image, mask=mask).values()

        graph = dl.Graph(dl.from_albumentations(recipe)(dl.read(data)))
        loader = row("Nine steps, with a mask", graph, partial(batches_of, augmented, pairs), 3)
        pause = epoch_pause(loader, 2) if loader else None
        preset = classification_preset()
        graph = dl.Graph(dl.from_torchvision(preset)(dl.read(data, ["image"])))
        theirs = partial(batches_of, lambda x: [preset(Image.open(x).convert("RGB"))], photos)
        row("`ClassificationPresetTrain`", graph, theirs, 3)

        images = [np.array(Image.open(x).convert("RGB").resize((SIZE, SIZE))) for x in photos]
        files = [str(scratch / f"{number}.jpg") for number in range(len(images))]
        for image, file in zip(images, files, strict=True):
            Image.fromarray(image).save(file, quality=90)
        for name in SINGLE:
            crops = name.startswith("Crop")
            records = [
                {"image": x if given.decoded else file}
                | ({"mask": x[..., 0] // 200} if crops else {})
                for x, file in zip(images, files, strict=True)
            ]
            step = A.Compose([getattr(A, name)(*[SIZE // 2] * 2 if crops else (), p=1)])
            sample = dl.read(dl.from_records(records * 8), [*records[0]])
            theirs = partial(batches_of, partial(applied, step), records)
            row(f"`{name}`", dl.Graph(dl.from_albumentations(step)(sample)), theirs)
    if pause:
        print(f"\nWith the nine steps, an epoch's first batch takes {pause:.1f} times the usual.")


if __name__ == "__main__":
    main()
