"""A sample at a node as the browser draws it. Pixels are bytes; overlays stay numbers."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from dali_lab.preview.report.colours import colour_of, region_image
from dali_lab.preview.report.scenes import Scene
from dali_lab.preview.report.tracking import identities
from dali_lab.preview.report.wording import describe
from dali_lab.runtime.catalog.types import TRACKED_ROWS

_LINE_POINTS = 256
_HEAT_SIDE = 128
_LISTED = 16
"""Up to this many values are shown as numbers."""
_HEAT = np.array([[13, 8, 135], [156, 23, 158], [237, 121, 83], [240, 249, 33]])


class Shown(NamedTuple):
    """The scenes of one sample's cell."""

    after: Scene
    before: Scene | None = None
    partners: Sequence[Scene] = ()

    @property
    def scenes(self) -> list[Scene]:
        return [each for each in (self.after, self.before, *self.partners) if each]


def sample_view(shown: Shown, side: int) -> dict[str, Any]:
    after, before, partners = shown
    return {
        "index": after.index,
        "file": after.file,
        "caption": after.caption,
        "after": scene_view(after, side),
        "before": before and scene_view(before, side),
        "partners": partner_views(partners, side),
    }


def scene_view(scene: Scene, side: int | None) -> dict[str, Any] | None:
    """Shrunk to no less than `side`, or without it in full and lossless. None for a skip."""
    if not scene.values:
        return None
    if scene.picture is None:
        return {"values": [_value(k, v) for k, v in scene.values.items() if k != TRACKED_ROWS]}
    height, width = scene.size
    image = Image.fromarray(scene.picture)
    if side:  # by a whole factor, which is several times faster
        image = image.reduce(max(min(max(image.size) // side, *image.size), 1))
    return {
        "image": _encoded(image, "JPEG" if side else "PNG"),
        "width": width,
        "height": height,
        "frames": scene.frames,
        "stretched": scene.stretched,
        "regions": _regions(scene, image.size),
        "objects": _objects(scene),
    }


def partner_views(scenes: Iterable[Scene], side: int) -> list[dict[str, Any]]:
    return [{"index": x.index, "file": x.file, "scene": scene_view(x, side)} for x in scenes]


def legend_of(scenes: Iterable[Scene]) -> list[tuple[str, str | None]]:
    """The name and the colour of each class in view, the most frequent first. Ignored pixels
    have no colour."""
    counts = Counter(item for scene in scenes for item in scene.classes.items())
    return [(name, None if n is None else colour_of(n)) for (n, name), _ in counts.most_common()]


def _objects(scene: Scene) -> list[dict[str, Any]]:
    shapes = {"box": scene.boxes, "quad": scene.quads, "points": scene.keypoints}
    listed = {key: _numbers(rows, 2) for key, rows in shapes.items()}
    ids = identities(scene.values, len(scene.tags))
    return [
        {
            "id": None if ids is None else ids[row],
            "name": tag,
            "colour": colour_of(scene.label(row)),
            **{key: rows[row] for key, rows in listed.items() if row < len(rows)},
        }
        for row, tag in enumerate(scene.tags)
    ]


def _value(name: str, value: np.ndarray) -> dict[str, Any]:
    view: dict[str, Any] = {"name": name, "text": describe(value)}
    if not value.size or value.dtype.kind not in "biuf":
        return view
    if value.size <= _LISTED or (value.ndim == 2 and len(value) <= 8 and value.shape[1] <= 6):
        rows = value.reshape(-1, value.shape[-1] if value.ndim else 1)
        return view | {"rows": [[describe(item) for item in row] for row in rows]}
    levels = np.nan_to_num(value.squeeze().astype(np.float32), posinf=0, neginf=0)
    low, high = float(levels.min()), float(levels.max())
    levels = (levels - low) / (high - low or 1)
    view["range"] = f"{low:.4g} to {high:.4g}"
    if levels.ndim == 1:
        parts = np.array_split(levels, min(len(levels), _LINE_POINTS))
        # Both ends of each part, so that a spike or a waveform survives the thinning.
        ends = [(part.min(), part.max()) for part in parts]
        return view | {"line": np.array(ends, np.float32).tobytes()}
    plane = Image.fromarray(np.ascontiguousarray(levels.reshape(len(levels), -1)))
    size = min(plane.width, _HEAT_SIDE), min(plane.height, _HEAT_SIDE)
    shares, stops = np.asarray(plane.resize(size, Image.Resampling.BOX)), np.linspace(0, 1, 4)
    colours = np.dstack([np.interp(shares, stops, channel) for channel in _HEAT.T])
    return view | {"heat": _encoded(Image.fromarray(colours.astype(np.uint8)), "PNG")}


def _regions(scene: Scene, size: tuple[int, int]) -> bytes | None:
    if scene.regions is None:
        return None
    return _encoded(region_image(scene.regions, scene.region_labels, size), "PNG")


def _encoded(image: Image.Image, kind: str) -> bytes:
    content = io.BytesIO()
    image.save(content, kind, quality=88, compress_level=1)
    return content.getvalue()


def _numbers(values: np.ndarray, digits: int) -> Any:
    """JSON has no NaN."""
    return np.nan_to_num(values.astype(float), posinf=0, neginf=0).round(digits).tolist()
