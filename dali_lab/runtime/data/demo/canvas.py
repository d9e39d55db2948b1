"""Paints flat shapes in space, as a camera sees them.

Lengths are metres: x to the right, y up, and z down the street.
"""

import copy
import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

Colour = tuple[int, ...]
Points = NDArray[np.float64]

# Pillow does not antialias shapes, so they are drawn this much larger and then shrunk.
FINE = 3
_NEAREST = 0.5


def mix(a: Colour, b: Colour, share: float) -> Colour:
    return tuple([round(x + (y - x) * share) for x, y in zip(a, b, strict=True)])


def turned(angle: float) -> Points:
    """Turns row vectors about the vertical, so that straight ahead moves to the right."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])


def hull(points: Points) -> Points:
    """The convex outline of 2-D points."""
    ordered = sorted(map(tuple, points.tolist()))
    outline: list[Any] = []
    for run in (ordered, ordered[::-1]):
        side: list[Any] = []
        for x, y in run:
            while len(side) > 1:
                (ax, ay), (bx, by) = side[-2:]
                if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                    break
                side.pop()
            side.append((x, y))
        outline += side[:-1]
    return np.array(outline)


@cache
def _halo() -> Image.Image:
    y, x = np.mgrid[-1:1:64j, -1:1:64j]
    return Image.fromarray((255 * np.clip(1 - np.hypot(x, y), 0, 1) ** 2.2).astype(np.uint8))


class Canvas:
    """A level camera at `eye`, turned by `yaw`, with the horizon at row `horizon`."""

    def __init__(
        self, size: tuple[int, int], eye: ArrayLike, yaw: float, focal: float, horizon: float
    ) -> None:
        self.height, self.width = size
        self.eye, self.focal, self.horizon = np.array(eye, float), focal, horizon
        self.image = Image.new("RGB", (self.width * FINE, self.height * FINE))
        self.pen = ImageDraw.Draw(self.image)
        self._turn = turned(-yaw)
        self._centre = np.array([self.width / 2, horizon])
        self._glows: list[tuple[Points, float, Colour, float]] = []

    def project(self, points: ArrayLike) -> Points:
        """The pixel positions of points in front of the camera."""
        return self._flatten(self._view(points))

    def scale_at(self, point: ArrayLike) -> float:
        """Pixels to the metre; 0 for a point that is not in front of the camera."""
        depth = float(self._view(point)[2])
        return self.focal / depth if depth > _NEAREST else 0.0

    def fill(self, pixels: Points, colour: Colour) -> None:
        self.pen.polygon((pixels * FINE).ravel().tolist(), colour)

    def disc(self, centre: ArrayLike, radius: float, colour: Colour, squash: float = 1) -> None:
        (x, y), reach = np.multiply(centre, FINE).tolist(), radius * FINE
        self.pen.ellipse((x - reach, y - reach * squash, x + reach, y + reach * squash), colour)

    def face(self, corners: ArrayLike, colour: Colour) -> None:
        """Paints a polygon, less any part of it behind the camera."""
        seen = self._view(corners)
        if seen[:, 2].min() < _NEAREST:
            kept = []
            for a, b in zip(seen, np.roll(seen, -1, axis=0), strict=True):
                if a[2] >= _NEAREST:
                    kept.append(a)
                if (a[2] >= _NEAREST) != (b[2] >= _NEAREST):
                    kept.append(a + (b - a) * (_NEAREST - a[2]) / (b[2] - a[2]))
            if not kept:
                return
            seen = np.array(kept)
        self.fill(self._flatten(seen), colour)

    def faces(self, corners: ArrayLike, colours: list[Colour]) -> None:
        """Paints many small polygons, given as [N, P, 3]."""
        seen = self._view(corners)
        ahead = np.flatnonzero(seen[..., 2].min(1) > _NEAREST)
        pixels = self._flatten(seen[ahead]) * FINE
        for row, shape in zip(ahead.tolist(), pixels.tolist(), strict=True):
            self.pen.polygon(list(map(tuple, shape)), colours[row])

    def glow(self, centre: Points, radius: float, colour: Colour, strength: float) -> None:
        """Adds a soft light over the finished picture."""
        self._glows.append((centre, radius, colour, strength))

    def copy(self) -> "Canvas":
        copied = copy.copy(self)
        copied.image, copied._glows = self.image.copy(), list(self._glows)
        copied.pen = ImageDraw.Draw(copied.image)
        return copied

    def finish(self) -> Image.Image:
        picture = self.image.reduce(FINE)
        for (x, y), radius, colour, strength in self._glows:
            side = max(2, round(2 * radius))
            halo = np.asarray(_halo().resize((side, side), Image.Resampling.BILINEAR))
            mask = Image.fromarray((halo * strength).astype(np.uint8))
            picture.paste(colour, (round(x - side / 2), round(y - side / 2)), mask)
        return picture

    def _view(self, points: ArrayLike) -> Points:
        return np.asarray((np.asarray(points, float) - self.eye) @ self._turn)

    def _flatten(self, seen: Points) -> Points:
        flat = seen[..., :2] / seen[..., 2:] * (self.focal, -self.focal)
        return np.asarray(flat + self._centre)
