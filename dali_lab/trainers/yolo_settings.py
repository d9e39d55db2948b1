"""Builds the graph that the settings of an Ultralytics trainer ask for."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from dali_lab import recipes
from dali_lab.api.graph import Graph
from dali_lab.importers import from_albumentations, from_torchvision
from dali_lab.runtime.authoring.wires import read
from dali_lab.runtime.data.dataset import Dataset
from dali_lab.runtime.data.opening import open_dataset
from dali_lab.runtime.errors import DataError, GraphError

_RECIPE = (
    "mosaic", "mixup", "degrees", "translate", "scale", "shear", "perspective", "fliplr", "flipud",
    "hsv_h", "hsv_s", "hsv_v", "bgr",
)  # fmt: skip
_IN_THE_GRAPH = (
    *_RECIPE, "cutmix", "copy_paste", "augmentations", "auto_augment", "erasing", "classes",
    "fraction", "single_cls",
)  # fmt: skip
"""The settings that a graph of the user's takes the place of."""
_FORMATS = {"detect": "yolo", "pose": "yolo", "segment": "yolo-seg", "obb": "yolo-obb"}
_TARGETS = {"detect": [], "pose": ["keypoints"], "segment": ["masks"], "obb": ["quads"]}


def check_settings(args: Any, defaults: Mapping[str, Any], *, has_graph: bool) -> None:
    """Refuses all the settings that would have no effect, or another than in Ultralytics."""
    refused = {"cache": 'pass cache="ram" instead'} if str(args.cache).lower() == "disk" else {}
    if args.task != "classify" and args.rect:
        refused["rect"] = "all images of an epoch have one shape"
    if args.task == "segment":
        own = {"mask_ratio": 4, "overlap_mask": True}
        refused |= {k: f"it has to be {v}" for k, v in own.items() if getattr(args, k) != v}
    if has_graph:
        changed = [x for x in _IN_THE_GRAPH if getattr(args, x, None) != defaults.get(x)]
        if args.close_mosaic not in (0, defaults["close_mosaic"]):
            changed.append("close_mosaic")
        refused |= dict.fromkeys(changed, "the graph that you passed decides this")
    elif args.task != "classify" and args.cutmix:
        refused["cutmix"] = "T.CutMix also covers objects. If that will do, pass a graph with it"
    refuse(args, refused)


def refuse(args: Any, reasons: Mapping[str, str]) -> None:
    if reasons:
        lines = "".join(f"\n{key}={getattr(args, key)!r}: {why}." for key, why in reasons.items())
        raise GraphError(f"dali_lab cannot honour these settings:{lines}")


def image_paths(data: Dataset) -> list[str]:
    """Those of data in YOLO's format or in class folders, whose readers list them."""
    return [
        store.reader.image_path(store.reader.rows[row]) for store, row in data._table.all_origins()
    ]


def _limited_to(data: Dataset, files: Sequence[str]) -> Dataset:
    """Ultralytics has left out the images that are corrupt, or beyond its `fraction`."""
    paths, wanted = [*map(os.path.abspath, image_paths(data))], {*map(os.path.abspath, files)}
    if lacking := wanted - set(paths):
        raise DataError(f"Ultralytics trains on {min(lacking)}, which dali_lab does not find.")
    places = [place for place, path in enumerate(paths) if path in wanted]
    if places[-1] == len(places) - 1:
        return data if len(places) == len(data) else data[: len(places)]
    return data[places]


def _opened(task: str, about: Mapping[str, Any], files: Sequence[str], folder: Path) -> Dataset:
    """A yaml file's paths may lean on Ultralytics' own settings, such as its folder of data sets.
    The run's folder then gets a file with the paths that it found."""
    with suppress(DataError):
        given = open_dataset(about.get("yaml_file") or folder, split="train", format=_FORMATS[task])
        return _limited_to(given, files)
    keys = ("train", "names", "kpt_shape", "flip_idx")
    resolved = folder / f"train_data_{os.environ.get('RANK', '0')}.yaml"
    text = yaml.safe_dump({key: about[key] for key in keys if key in about}, allow_unicode=True)
    if not resolved.exists() or resolved.read_text(encoding="utf-8") != text:
        resolved.write_text(text, encoding="utf-8")
    return _limited_to(open_dataset(resolved, split="train", format=_FORMATS[task]), files)


def detection_graph(
    args: Any, about: Mapping[str, Any], files: Sequence[str], folder: Path, closing: int | None
) -> tuple[Graph, Dataset]:
    """`about` is the trainer's `data`, and `closing` the first epoch without mosaics."""
    if about.get("channels", 3) != 3:
        raise GraphError(
            f"dali_lab cannot honour channels={about['channels']}: YOLO's HSV needs RGB."
        )
    data = _opened(args.task, about, files, folder)
    if args.classes is not None:
        wanted = [args.classes] if isinstance(args.classes, int) else args.classes
        data = data.filter(classes=[label for label in wanted if label in data.classes])
    has_polygons = "polygons" in data._table.fields
    if args.copy_paste and (has_polygons or args.task == "obb"):
        why = "T.CopyPaste takes objects of another image. If that will do, pass a graph with it"
        refuse(args, {"copy_paste": why})
    fields, fit = ["image", "boxes", "labels", *_TARGETS[args.task]], "corners"
    if args.degrees or args.shear or args.perspective:
        fit = "polygon" if has_polygons else "quad" if args.task == "obb" else fit
        fields += ["polygons"] if has_polygons else []
    settings = {name: getattr(args, name) for name in _RECIPE}
    if saved := getattr(args, "augmentations", None):
        import albumentations as A

        own = A.Compose([A.from_dict(x) if isinstance(x, dict) else x for x in saved])
        settings["augmentations"] = from_albumentations(own, unsupported="wrap")
    recipe = recipes.yolo(args.imgsz, close_mosaic_at=closing, box_fit=fit, **settings)
    return Graph(recipe(read(data, fields))), data


def classification_graph(dataset: Any) -> tuple[Graph, Dataset]:
    """Ultralytics has made a recipe of torchvision's from its settings."""
    files = [str(sample[0]) for sample in dataset.samples]
    data = _limited_to(open_dataset(dataset.root, format="folder"), files)
    with warnings.catch_warnings(action="ignore"):
        recipe = from_torchvision(dataset.torch_transforms)
    return Graph(recipe(read(data))), data
