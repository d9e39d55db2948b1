"""Draws samples with matplotlib."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle

from dali_lab.preview.report.scenes import NO_REGION, Colours, Scene, colours_for, rgb_of
from dali_lab.preview.report.wording import describe

_CELL_INCHES = 2.8
_MAX_CAPTIONS = 24
"""More class names than this on one picture hide it."""
_CAPTION_SHARE = 0.04
"""Of the picture's longer side. With less room above its box, a class name goes inside."""


def draw_grid(scenes: Sequence[Scene], columns: int) -> Figure:
    columns = max(1, min(columns, len(scenes)))
    rows = math.ceil(len(scenes) / columns)
    shapes = [s.picture.shape[0] / s.picture.shape[1] for s in scenes if s.picture is not None]
    height = min(max(shapes, default=0.6), 1.25) * _CELL_INCHES + 0.3
    figure = Figure(figsize=(columns * _CELL_INCHES, rows * height), layout="constrained")
    colours = colours_for(scenes)
    for place, scene in enumerate(scenes, start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_axis_off()
        name = scene.file if len(scene.file) <= 26 else f"{scene.file[:12]}…{scene.file[-12:]}"
        axes.set_title(f"{scene.index}  {scene.caption or name}", fontsize=8, parse_math=False)
        if scene.picture is None:
            lines = [f"{key}: {describe(value)}" for key, value in scene.values.items()]
            axes.text(0, 1, "\n".join(lines), va="top", fontsize=8, parse_math=False)
        else:
            _draw(axes, scene, scene.picture, colours)
    return figure


def _draw(axes: Axes, scene: Scene, picture: np.ndarray, colours: Colours) -> None:
    height, width = picture.shape[:2]
    frame = (0, width, height, 0)  # so that (0, 0) is the corner of the first pixel
    axes.imshow(picture, extent=frame)
    if scene.regions is not None:
        shown = [[*rgb_of(colours[label]), 115] for label in scene.region_labels]
        palette = np.array([[0] * 4, *shown], np.uint8)
        axes.imshow(palette[scene.regions - NO_REGION], extent=frame, interpolation="nearest")
    for row, (left, top, right, bottom) in enumerate(scene.boxes):
        colour = colours[scene.label(row)]
        axes.add_patch(
            Rectangle((left, top), right - left, bottom - top, fill=False, ec=colour, lw=1.2)
        )
        if row < len(scene.names) <= _MAX_CAPTIONS:
            tag = {"fc": colour, "lw": 0, "pad": 1}
            axes.text(
                left,
                top,
                scene.names[row],
                fontsize=6,
                va="bottom" if top > _CAPTION_SHARE * max(height, width) else "top",
                bbox=tag,
                clip_on=True,
                parse_math=False,
            )
    for row, quad in enumerate(scene.quads):
        axes.add_patch(Polygon(quad, fill=False, ec=colours[scene.label(row)], lw=0.8, ls="--"))
    points = scene.keypoints.reshape(-1, 3)
    x, y = points[points[:, 2] > 0, :2].T
    axes.scatter(x, y, s=7, c="white", edgecolors="black", linewidths=0.4)
    axes.set(xlim=(0, width), ylim=(height, 0))
