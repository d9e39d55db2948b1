"""Draws samples with matplotlib."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle

from dali_lab.preview.report.colours import colour_of, region_image
from dali_lab.preview.report.scenes import Scene
from dali_lab.preview.report.wording import describe

_CELL_INCHES = 2.8
_MAX_CAPTIONS = 24
"""More class names than this on one picture hide it."""
_CAPTION_SHARE = 0.04
"""Of the picture's longer side. With less room above its box, a class name goes inside."""
_TITLE_LETTERS, _TITLE_LINES, _LINE_INCHES = 42, 3, 0.14
_TAG_LETTERS = 32


def draw_grid(scenes: Sequence[Scene], columns: int) -> Figure:
    columns = max(1, min(columns, len(scenes)))
    rows = math.ceil(len(scenes) / columns)
    shapes = [s.picture.shape[0] / s.picture.shape[1] for s in scenes if s.picture is not None]
    titles = list(map(_title, scenes))
    height = min(max(shapes, default=0.6), 1.25) * _CELL_INCHES
    height += _LINE_INCHES * (1 + max(map(len, titles), default=0))
    figure = Figure(figsize=(columns * _CELL_INCHES, rows * height), layout="constrained")
    for place, (scene, title) in enumerate(zip(scenes, titles, strict=True), start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_axis_off()
        axes.set_title("\n".join(title), fontsize=8, parse_math=False)
        if scene.picture is None:
            lines = [f"{key}: {describe(value)}" for key, value in scene.values.items()]
            axes.text(0, 1, "\n".join(lines), va="top", fontsize=8, parse_math=False)
        else:
            _draw(axes, scene, scene.picture)
    return figure


def _title(scene: Scene) -> list[str]:
    name = scene.file if len(scene.file) <= 26 else f"{scene.file[:12]}…{scene.file[-12:]}"
    title = f"{scene.index}  {scene.caption or name}"
    lines = textwrap.wrap(title, _TITLE_LETTERS, max_lines=_TITLE_LINES, placeholder="…")
    return lines + [f"stretched: {scene.stretched}"] * bool(scene.stretched)


def _draw(axes: Axes, scene: Scene, picture: np.ndarray) -> None:
    height, width = picture.shape[:2]
    frame = (0, width, height, 0)  # so that (0, 0) is the corner of the first pixel
    axes.imshow(picture, extent=frame)
    if scene.regions is not None:
        regions = region_image(scene.regions, scene.region_labels, (width, height))
        axes.imshow(regions.convert("RGBA"), extent=frame, interpolation="nearest", alpha=0.45)
    for row, (left, top, right, bottom) in enumerate(scene.boxes):
        colour = colour_of(scene.label(row))
        axes.add_patch(
            Rectangle((left, top), right - left, bottom - top, fill=False, ec=colour, lw=1.2)
        )
    for row, quad in enumerate(scene.quads):
        axes.add_patch(Polygon(quad, fill=False, ec=colour_of(scene.label(row)), lw=0.8, ls="--"))
    corners = scene.boxes[:, :2] if len(scene.boxes) else scene.quads.min(axis=1)
    for row, ((left, top), tag) in enumerate(zip(corners, scene.tags, strict=False)):
        if tag and len(scene.tags) <= _MAX_CAPTIONS:
            axes.text(
                left,
                top,
                tag if len(tag) <= _TAG_LETTERS else f"{tag[:_TAG_LETTERS]}…",
                fontsize=6,
                va="bottom" if top > _CAPTION_SHARE * max(height, width) else "top",
                bbox={"fc": colour_of(scene.label(row)), "lw": 0, "pad": 1},
                clip_on=True,
                parse_math=False,
            )
    points = scene.keypoints.reshape(-1, 3)
    x, y = points[points[:, 2] > 0, :2].T
    axes.scatter(x, y, s=7, c="white", edgecolors="black", linewidths=0.4)
    axes.set(xlim=(0, width), ylim=(height, 0))
