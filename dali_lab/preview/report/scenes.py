"""Each sample at a node as something to draw: a picture, and annotations in its pixels."""

import colorsys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any

import numpy as np

from dali_lab.preview.process.job import Column
from dali_lab.preview.report.probe import Report
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.types import SampleType
from dali_lab.runtime.graph.model import OUTPUT

PALETTE = (
    "#ffd23f", "#3ee6b0", "#5ec8ff", "#c9a2ff", "#ff9f45", "#a6e85a",
    "#f38bff", "#7f9bff", "#d9c7a3", "#4fd0d8", "#ffffff", "#58b368",
)  # fmt: skip
"""Light enough to carry black text, and to show on a dark photo. Red is kept for lost objects."""
NO_REGION = -1
_MOST_REGIONS = 255

Colours = Mapping[int, str]


@dataclass(frozen=True)
class Scene:
    index: int
    file: str
    values: Mapping[str, Any]
    """Everything that the node gave for the sample. Empty if the sample skipped it."""
    picture: np.ndarray | None = None
    """uint8 [H, W, 3]."""
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    names: tuple[str, ...] = ()
    quads: np.ndarray = field(default_factory=lambda: np.zeros((0, 4, 2)))
    keypoints: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 3)))
    regions: np.ndarray | None = None
    """[H, W]: each pixel's place in `region_labels`, or `NO_REGION`."""
    pictured: str = ""
    """Which of the values the picture shows."""
    caption: str = ""
    """The class of the whole image, or the shares of its classes."""
    size: tuple[int, ...] = ()
    """The height and width that the annotations go by. The picture may be a thumbnail."""
    region_labels: tuple[int, ...] = ()
    classes: Mapping[int, str] = field(default_factory=dict)
    """The name of each label that it shows."""
    layout: str = ""
    """That of the value in the picture."""

    def label(self, row: int) -> int:
        return int(self.labels[row]) if row < len(self.labels) else 0


def colours_for(scenes: Iterable[Scene]) -> Colours:
    """Assigns a distinct colour to each class shown, preferring the class's default colour."""
    labels = sorted({label for scene in scenes for label in scene.classes})
    usual = {PALETTE[label % len(PALETTE)]: label for label in reversed(labels)}
    more = (_made_up_colour(number) for number in count())
    spare = chain([each for each in PALETTE if each not in usual], more)
    colours = {label: colour for colour, label in usual.items()}
    return defaultdict(lambda: PALETTE[0], {n: colours.get(n) or next(spare) for n in labels})


def _made_up_colour(number: int) -> str:
    """The golden ratio spreads the hues, from orange to purple."""
    hue, lightness = 0.09 + 0.74 * (number * 0.618 % 1), (0.45, 0.82, 0.62)[number % 3]
    return "#" + bytes(int(255 * x) for x in colorsys.hls_to_rgb(hue, lightness, 0.75)).hex()


def rgb_of(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def scenes_at(
    analysis: Analysis,
    report: Report,
    node: str,
    section: str = "outputs",
    places: Iterable[int] | None = None,
) -> list[Scene]:
    """Of the samples at these places in the batch, or of all."""
    columns = report.nodes[node][section]
    ref = analysis.nodes[node].args.get("sample") if node == OUTPUT or section == "inputs" else None
    found = analysis.type_of(ref) if ref else analysis.ports[node].get("sample")
    sample = found if isinstance(found, SampleType) else SampleType({})
    return [
        _scene(report, columns, place, sample) for place in places or range(len(report.indices))
    ]


def partner_scenes(analysis: Analysis, report: Report, node: str, place: int) -> list[Scene]:
    """The partners of one sample, as they reach a mixing node. Its "inputs" and "args" have to be
    in the report."""
    sections, found = report.nodes[node], analysis.ports[node].get("sample")
    if "sources" not in sections["args"] or not isinstance(found, SampleType):
        return []
    sources, scenes = sections["args"]["sources"].values[place], []
    for number, index in enumerate([] if sources is None else sources[1:].tolist(), 1):
        own = [x for x in sections["inputs"].items() if x[0].startswith(f"partner_{number}.")]
        columns = {name.partition(".")[2]: column for name, column in own}
        scenes.append(replace(_scene(report, columns, place, found), index=index, file=""))
    return scenes


def _scene(report: Report, columns: Mapping[str, Column], place: int, sample: SampleType) -> Scene:
    values = {
        name: value
        for name, column in columns.items()
        if (value := column.values[place]) is not None
    }
    pictures = (
        (name, as_picture(values[name], columns[name].layout))
        for name in sorted(values, key="image".__ne__)
    )
    pictured, picture = next((each for each in pictures if each[1] is not None), ("", None))
    head = (report.indices[place], report.files[place], values)
    if picture is None:
        return Scene(*head)

    def rows(name: str, *shape: int) -> np.ndarray:
        value = values.get(name, np.zeros(0))
        fits = value.ndim == len(shape) + 1 and all(
            n in {-1, m} for n, m in zip(shape, value.shape[1:], strict=True)
        )
        return value[: values.get("count")] if fits else np.zeros((0, *np.abs(shape).tolist()))

    first = max(columns[pictured].layout.find("H"), 0)
    size = columns[pictured].shape(place)[first : first + 2]
    boxes = pixel_boxes(rows("boxes", 4), sample, size)
    labels, caption = rows("labels"), _caption(values.get("labels"), report.classes)
    labels = labels[: 0 if caption else None].astype(int)
    if sample.finalized_by == "BoxEncoder":  # a row for each anchor, most of them background
        matched = np.unique(
            np.column_stack([boxes, labels[: len(boxes)]])[labels[: len(boxes)] > 0], axis=0
        )
        boxes, labels = matched[:, :4], matched[:, 4].astype(int)
    regions = None
    region_labels: list[int] = []
    if (mask := values.get("mask")) is not None and mask.shape == size:
        regions, region_labels = _class_regions(mask, sample.ignore_index, report.mask_offset)
    elif len(masks := rows("masks", *size)[:_MOST_REGIONS]):
        regions = np.where(masks.any(axis=0), masks.argmax(axis=0), NO_REGION)
        region_labels = [*labels.tolist(), *[0] * len(masks)][: len(masks)]
    shown = {n: report.classes.get(n, str(n)) for n in (*labels.tolist(), *region_labels)}
    names = tuple(report.classes.get(label, str(label)) for label in labels.tolist())
    return Scene(
        *head,
        picture=picture,
        boxes=boxes,
        labels=labels,
        names=names,
        quads=rows("quads", 4, 2),
        keypoints=rows("keypoints", -1, 3),
        regions=regions,
        pictured=pictured,
        caption=caption,
        size=size,
        region_labels=tuple(region_labels),
        classes=shown,
        layout=columns[pictured].layout,
    )


def _class_regions(mask: np.ndarray, ignored: int | None, offset: int) -> tuple[Any, list[int]]:
    # Each run of equal pixels counts once, which is much faster than sorting them all.
    flat = mask.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    ids = np.setdiff1d(flat[starts], [0, ignored or 0])[:_MOST_REGIONS]
    places = np.where(np.isin(flat[starts], ids), ids.searchsorted(flat[starts]), NO_REGION)
    regions = places.astype(np.int16).repeat(np.diff(starts, append=flat.size))
    return regions.reshape(mask.shape), [int(each) - offset for each in ids]


def _caption(label: np.ndarray | None, classes: Mapping[int, str]) -> str:
    if label is not None and label.ndim == 0:
        return classes.get(label.item(), f"{label.item():g}")
    if label is None or label.dtype.kind != "f" or label.shape != (len(classes),):
        return ""
    shares = sorted(zip(label.tolist(), sorted(classes), strict=True), reverse=True)
    named = [classes[n] + (f" {share:.2f}" if share != 1 else "") for share, n in shares if share]
    return " + ".join(named) or "no class"


def pixel_boxes(boxes: np.ndarray, sample: SampleType, shape: tuple[int, ...]) -> np.ndarray:
    """Left, top, right and bottom on an image of this shape, whatever the sample's format."""
    if sample.box_format == "offsets":
        return boxes[:0]
    first, second = np.split(
        boxes * np.tile(shape[1::-1], 2) if sample.relative_boxes else boxes, 2, axis=1
    )
    first = first - second / 2 if sample.box_format == "cxcywh" else first
    return np.hstack([first, second if sample.box_format == "ltrb" else first + second])


def as_picture(tensor: np.ndarray, layout: str) -> np.ndarray | None:
    """uint8 RGB, or None if it is no image. Other types are stretched over the visible range, and
    of many bands the first three are shown."""
    if layout in {"CHW", "HW"} and tensor.ndim == len(layout):
        tensor = tensor.transpose(1, 2, 0) if layout == "CHW" else tensor[..., None]
    elif layout != "HWC" and not (layout == "" and tensor.ndim == 3 and min(tensor.shape[:2]) > 17):
        return None
    if tensor.ndim != 3 or not (layout or tensor.shape[2] in {1, 3, 4}) or not tensor.size:
        return None
    tensor = tensor[..., [0, 0, 0]] if tensor.shape[2] < 3 else tensor[..., :3]
    if tensor.dtype == np.uint8:
        return tensor
    levels = tensor.astype(np.float32)
    if not np.isfinite(levels).all():
        levels = np.nan_to_num(levels, posinf=0, neginf=0)
    low, high = float(levels.min()), float(levels.max())
    if low >= 0 and high <= 255:
        low, high = 0, 1 if high <= 1 else 255
    levels -= low
    levels *= 255 / (high - low or 1)
    levels += 0.5
    return levels.astype(np.uint8)
