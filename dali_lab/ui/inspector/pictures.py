"""A sample at a node as the browser draws it. Pixels are bytes; overlays stay numbers."""

import io
from collections import Counter
from typing import Any

import numpy as np
from PIL import Image

from dali_lab.preview.report.scenes import NO_REGION, Colours, Scene, colours_for, rgb_of
from dali_lab.preview.report.tracking import identities
from dali_lab.preview.report.wording import describe
from dali_lab.runtime.catalog.types import TRACKED_ROWS

_LINE_POINTS = 256
_HEAT_SIDE = 128
_LISTED = 16
"""Up to this many values are shown as numbers."""
_HEAT = np.array([[13, 8, 135], [156, 23, 158], [237, 121, 83], [240, 249, 33]])


def scene_view(
    scene: Scene, side: int | None, colours: Colours | None = None
) -> dict[str, Any] | None:
    """Shrunk to no less than `side`, or without it in full and lossless. None for a skip."""
    if not scene.values:
        return None
    if scene.picture is None:
        return {"values": [_value(k, v) for k, v in scene.values.items() if k != TRACKED_ROWS]}
    height, width = scene.size
    colours = colours_for([scene]) if colours is None else colours
    image = Image.fromarray(scene.picture)
    if side:  # by a whole factor, which is several times faster
        image = image.reduce(max(min(max(image.size) // side, *image.size), 1))
    return {
        "image": _encoded(image, "JPEG" if side else "PNG"),
        "width": width,
        "height": height,
        "regions": None if scene.regions is None else _regions(scene, image.size, colours),
        "objects": objects_of(scene, colours),
    }


def partner_views(scenes: list[Scene], side: int, colours: Colours | None = None) -> list[Any]:
    return [{"index": each.index, "scene": scene_view(each, side, colours)} for each in scenes]


def legend_of(scenes: list[Scene], colours: Colours) -> list[tuple[str, str]]:
    """The name and the colour of each class in view, the most frequent first."""
    counts = Counter(item for scene in scenes for item in scene.classes.items())
    return [(name, colours[label]) for (label, name), _ in counts.most_common()]


def objects_of(scene: Scene, colours: Colours) -> list[dict[str, Any]]:
    shapes = {"box": scene.boxes, "quad": scene.quads, "points": scene.keypoints}
    listed = {key: _numbers(rows, 2) for key, rows in shapes.items()}
    count = max(map(len, shapes.values()))
    ids = identities(scene.values, count)
    return [
        {
            "id": None if ids is None else ids[row],
            "name": scene.names[row] if row < len(scene.names) else "",
            "colour": colours[scene.label(row)],
            **{key: rows[row] for key, rows in listed.items() if row < len(rows)},
        }
        for row in range(count)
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


def _regions(scene: Scene, size: tuple[int, int], colours: Colours) -> bytes:
    places = (np.asarray(scene.regions) - NO_REGION).astype(np.uint8)
    image = Image.fromarray(places).resize(size, Image.Resampling.NEAREST)
    image.putpalette([0, 0, 0, *(x for n in scene.region_labels for x in rgb_of(colours[n]))])
    return _encoded(image, "PNG", transparency=0)


def _encoded(image: Image.Image, kind: str, **options: Any) -> bytes:
    content = io.BytesIO()
    image.save(content, kind, quality=88, compress_level=1, **options)
    return content.getvalue()


def _numbers(values: np.ndarray, digits: int) -> Any:
    """JSON has no NaN."""
    return np.nan_to_num(values.astype(float), posinf=0, neginf=0).round(digits).tolist()
