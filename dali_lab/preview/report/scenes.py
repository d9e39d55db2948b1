"""Each sample at a node as something to draw: a picture, and annotations in its pixels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from dali_lab.preview.process.job import Column
from dali_lab.preview.report.colours import MOST_REGIONS, NO_REGION
from dali_lab.preview.report.levels import Levels, as_picture, is_picture, levels_of
from dali_lab.preview.report.probe import Report
from dali_lab.preview.report.wording import class_shares, is_text
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.types import SampleType
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.data.schema import PER_OBJECT
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.runtime.graph.values import Ref

IGNORED = "ignored"
BACKGROUND = "background"


@dataclass(frozen=True)
class Scene:
    index: int
    file: str
    values: Mapping[str, Any]
    """What the node gave for the sample, or for one frame of a clip. Empty if it skipped it."""
    caption: str = ""
    """The class of the whole image or the shares of its classes, and the record's text."""
    picture: np.ndarray | None = None
    """uint8 [H, W, 3]."""
    stretched: str = ""
    """If the picture's levels are not known, the values that it shows as black and white."""
    frames: int = 0
    """The length of the clip that the picture is from, or 0."""
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    tags: tuple[str, ...] = ()
    """Each object's class, track and text."""
    quads: np.ndarray = field(default_factory=lambda: np.zeros((0, 4, 2)))
    keypoints: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 3)))
    regions: np.ndarray | None = None
    """[H, W]: each pixel's place in `region_labels`, or `NO_REGION`."""
    region_labels: tuple[int | None, ...] = ()
    """None stands for the ignored pixels."""
    pictured: str = ""
    """Which of the values the picture shows."""
    layout: str = ""
    """That of the value in the picture."""
    size: tuple[int, ...] = ()
    """The height and width that the annotations go by. The picture may be a thumbnail."""
    classes: Mapping[int | None, str] = field(default_factory=dict)
    """The name of each label that it shows."""

    def label(self, row: int) -> int:
        return int(self.labels[row]) if row < len(self.labels) else 0


def scenes_at(
    analysis: Analysis,
    report: Report,
    node: str,
    section: str = "outputs",
    places: Iterable[int] | None = None,
    frame: int = 0,
) -> list[Scene]:
    """Of the samples at these places in the batch, or of all."""
    stage = _Stage(analysis, report, node, section, frame)
    columns = report.nodes[node][section]
    return [stage.scene(columns, place) for place in places or range(len(report.indices))]


def partner_scenes(
    analysis: Analysis, report: Report, node: str, place: int, frame: int = 0
) -> list[Scene]:
    """The partners of one sample, as they reach a mixing node. It has none unless its "inputs"
    and "args" are in the report."""
    sections = report.nodes.get(node)
    if not (sections and sections["inputs"] and "sources" in sections["args"]):
        return []
    assert report.program.data
    stage, table = (
        _Stage(analysis, report, node, "inputs", frame),
        resolve(report.program.data)._table,
    )
    sources, scenes = sections["args"]["sources"].values[place], []
    for number, index in enumerate([] if sources is None else sources[1:].tolist(), 1):
        own = [x for x in sections["inputs"].items() if x[0].startswith(f"partner_{number}.")]
        scene = stage.scene({name.partition(".")[2]: column for name, column in own}, place)
        scenes.append(replace(scene, index=index, file=table.file(index)))
    return scenes


class _Stage:
    """Makes the scenes of a node's inputs or outputs."""

    def __init__(
        self, analysis: Analysis, report: Report, node: str, section: str, frame: int
    ) -> None:
        self._analysis, self._report, self._frame = analysis, report, frame
        wired = dict(analysis.nodes[node].wires())
        own = {port: Ref(node, port) for port in analysis.ports[node]}
        self._wires = wired if node == OUTPUT or section == "inputs" else own
        found = analysis.type_of(self._wires["sample"]) if "sample" in self._wires else None
        self._sample = found if isinstance(found, SampleType) else SampleType({})
        self._levels = cache(self._levels_of)

    def _levels_of(self, name: str) -> Levels:
        if name in self._wires:
            return levels_of(self._analysis, self._wires[name])
        sample = self._wires.get("sample")
        return levels_of(self._analysis, Ref(sample.node, name)) if sample else Levels()

    def scene(self, columns: Mapping[str, Column], place: int) -> Scene:
        report = self._report
        values = {k: value for k, x in columns.items() if (value := x.values[place]) is not None}
        scene = Scene(report.indices[place], report.files[place], values, self._caption(values))
        for name in sorted(values, key="image".__ne__):
            value, layout, shape = values[name], columns[name].layout, columns[name].shape(place)
            frames = len(value) if layout.startswith("F") else 0
            if frames:
                value, layout, shape = value[min(self._frame, frames - 1)], layout[1:], shape[1:]
            if is_picture(value, layout):
                levels = Levels() if value.dtype == np.uint8 else self._levels(name)
                picture, stretched = as_picture(value, layout, levels)
                first = max(layout.find("H"), 0)
                scene = replace(
                    scene,
                    values=(self._in_frame(values, frames) if frames else values) | {name: value},
                    picture=picture,
                    stretched=stretched,
                    frames=frames,
                    pictured=name,
                    layout=layout,
                    size=shape[first : first + 2],
                )
                return self._with_regions(self._with_objects(scene))
        return scene

    def _caption(self, values: Mapping[str, np.ndarray]) -> str:
        texts = [x for name, x in values.items() if is_text(x) and not name.startswith("object_")]
        parts = [self._image_class(values), *(x for each in texts for x in each.ravel().tolist())]
        return " \N{MIDDLE DOT} ".join(filter(None, parts))

    def _image_class(self, values: Mapping[str, np.ndarray]) -> str:
        label, classes = values.get("labels"), self._report.classes
        if label is None or is_text(label) or "labels" in self._sample.named("object"):
            return ""
        if label.ndim == 0:
            return classes.get(label.item(), f"{label.item():g}")
        return class_shares(label, classes)

    def _in_frame(self, values: Mapping[str, np.ndarray], frames: int) -> dict[str, np.ndarray]:
        """A clip's values, with just the objects and the class map of one frame."""
        frame, found = min(self._frame, frames - 1), dict(values)
        if "mask" in values and values["mask"].ndim == 3:
            found["mask"] = values["mask"][frame]
        if "object_frame" in values:
            owners = values["object_frame"]
            rows = np.flatnonzero(owners[: found.pop("count", None)] == frame)
            for name in self._sample.named(*PER_OBJECT) or ("boxes", "labels", "object_track"):
                if name in values and values[name].shape[:1] == owners.shape:
                    found[name] = values[name][rows]
        return found

    def _with_objects(self, scene: Scene) -> Scene:
        values, classes = scene.values, self._report.classes
        boxes = pixel_boxes(_rows(values, "boxes", 4), self._sample, scene.size)
        quads, keypoints = _rows(values, "quads", 4, 2), _rows(values, "keypoints", -1, 3)
        labels = _rows(values, "labels")
        labels = labels[: 0 if self._image_class(values) or is_text(labels) else None].astype(int)
        parts = [[f"#{track}" for track in _rows(values, "object_track").tolist()]]
        texts = [name for name, x in values.items() if is_text(x) and name.startswith("object_")]
        parts += [_rows(values, name).tolist() for name in texts]
        if self._sample.finalized_by == "BoxEncoder":  # a row for each anchor, mostly background
            labels, parts = labels[: len(boxes)], []
            matched = np.unique(np.column_stack([boxes, labels])[labels > 0], axis=0)
            boxes, labels = matched[:, :4], matched[:, 4].astype(int)
        names = [classes.get(label, str(label)) for label in labels.tolist()]
        tags = tuple(
            " ".join(part[row] for part in (names, *parts) if row < len(part) and part[row])
            for row in range(max(map(len, (boxes, quads, keypoints))))
        )
        shown: dict[int | None, str] = dict(zip(labels.tolist(), names, strict=True))
        shapes: dict[str, Any] = {"boxes": boxes, "quads": quads, "keypoints": keypoints}
        return replace(scene, **shapes, labels=labels, tags=tags, classes=shown)

    def _with_regions(self, scene: Scene) -> Scene:
        labels: list[int | None]
        if (mask := scene.values.get("mask")) is not None and mask.shape == scene.size:
            regions, labels = _class_regions(mask, self._sample, self._report)
        elif len(masks := _rows(scene.values, "masks", *scene.size)[:MOST_REGIONS]):
            regions = np.where(masks.any(axis=0), masks.argmax(axis=0), NO_REGION)
            labels = [scene.label(row) for row in range(len(masks))]
        else:
            return scene
        classes = self._report.classes
        names = {n: IGNORED if n is None else classes.get(n, str(n)) for n in labels}
        shown = {**scene.classes, **names}
        return replace(scene, regions=regions, region_labels=tuple(labels), classes=shown)


def _rows(values: Mapping[str, np.ndarray], name: str, *shape: int) -> np.ndarray:
    """A field with rows of this shape, in which -1 is any length, or else no rows."""
    value = values.get(name, np.zeros(0))
    fits = value.ndim == len(shape) + 1 and all(
        n in {-1, m} for n, m in zip(shape, value.shape[1:], strict=True)
    )
    return value[: values.get("count")] if fits else np.zeros((0, *np.abs(shape).tolist()))


def mask_class(number: int, sample: SampleType, report: Report) -> str:
    """What a value of a class map stands for: a class, `IGNORED` or `BACKGROUND`."""
    name = report.classes.get(number - report.mask_offset)
    if number == sample.ignore_index or (number == sample.void and report.classes and not name):
        return IGNORED
    return name or (str(number) if number else BACKGROUND)


def _class_regions(
    mask: np.ndarray, sample: SampleType, report: Report
) -> tuple[np.ndarray, list[int | None]]:
    # Each run of equal pixels counts once, which is much faster than sorting them all.
    flat = mask.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    names = {n: mask_class(int(n), sample, report) for n in np.unique(flat[starts]).tolist()}
    drawn = [n for n, name in names.items() if name.strip("_").lower() != BACKGROUND]
    ids = np.array(drawn[:MOST_REGIONS], mask.dtype)
    places = np.where(np.isin(flat[starts], ids), ids.searchsorted(flat[starts]), NO_REGION)
    regions = places.astype(np.int16).repeat(np.diff(starts, append=flat.size))
    labels = [None if names[n] == IGNORED else int(n) - report.mask_offset for n in ids.tolist()]
    return regions.reshape(mask.shape), labels


def pixel_boxes(boxes: np.ndarray, sample: SampleType, shape: tuple[int, ...]) -> np.ndarray:
    """Left, top, right and bottom on an image of this shape, whatever the sample's format."""
    if sample.box_format == "offsets":
        return boxes[:0]
    first, second = np.split(
        boxes * np.tile(shape[1::-1], 2) if sample.relative_boxes else boxes, 2, axis=1
    )
    first = first - second / 2 if sample.box_format == "cxcywh" else first
    return np.hstack([first, second if sample.box_format == "ltrb" else first + second])
