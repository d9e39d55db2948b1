"""A car: a few convex solids, from which both its picture and its labels come."""

from functools import cache, cached_property
from itertools import pairwise
from random import Random
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from .canvas import FINE, Canvas, Colour, Points, hull, mix, turned
from .light import Light

KEYPOINTS = ["left_lamp", "right_lamp", "left_roof", "right_roof", "left_wheel", "right_wheel"]
SKELETON = [(0, 1), (2, 3), (0, 2), (1, 3), (0, 4), (1, 5)]
PLATE_YELLOW = (255, 208, 40)

_PAINTS = [
    (226, 68, 64), (36, 116, 208), (26, 162, 156), (242, 242, 246), (242, 118, 68),
    (122, 96, 200), (70, 160, 104), (176, 188, 208), (108, 186, 230), (226, 104, 140),
]  # fmt: skip
# Length, height of the body and of the roof, then where along the car, from its tail, the
# cabin starts, the roof starts, the roof ends and the cabin ends.
_MODELS = [
    (4.2, 1.0, 1.52, [0.5, 1.05, 2.45, 3.15]),
    (3.6, 1.02, 1.6, [0.16, 0.55, 2.0, 2.7]),
    (4.2, 1.12, 1.82, [0.16, 0.4, 2.6, 3.2]),
]
_HALF, _FLOOR, _TYRE, _LAMP = 0.92, 0.27, 0.35, 0.62
_DARK = (34, 38, 52)

_CIRCLE = np.array([(0, np.cos(a), np.sin(a)) for a in np.radians(range(0, 360, 20))])
_QUADRANTS = np.repeat([(1, 1), (-1, 1), (-1, -1), (1, -1)], 4, axis=0)
_ARCS = np.array(
    [(np.cos(a), np.sin(a)) for q in range(4) for a in np.radians([0, 30, 60, 90]) + q * np.pi / 2]
)


@cache
def _letter(character: str) -> Image.Image:
    mask = Image.new("L", (34, 60))
    font = ImageFont.load_default(46)
    ImageDraw.Draw(mask).text((17, 30), character, 255, font, "mm", stroke_width=1)
    return mask.resize((26, 72))


def _rounded(a: float, b: float, half_a: float, half_b: float, radius: float) -> Points:
    """A rectangle about (a, b) with round corners."""
    return np.array(_QUADRANTS * (half_a - radius, half_b - radius) + _ARCS * radius + (a, b))


def _ring(x: float, z: float, radius: float) -> Points:
    """A circle about an axle."""
    return np.array(_CIRCLE * radius + (x, _TYRE, z))


_WHEEL = np.concatenate([_ring(x, 0, _TYRE) for x in (_HALF - 0.26, _HALF)])


class Car:
    """In its own frame, z runs away from the end that faces the camera."""

    def __init__(self, canvas: Canvas, random: Random, x: float, z: float, yaw: float) -> None:
        self.canvas, self.origin, self.turn = canvas, np.array([x, 0, z]), turned(yaw)
        self.length, self.belt, roof, stations = random.choice(_MODELS)
        self.oncoming = random.random() < 0.4
        self.paint = random.choice(_PAINTS)
        letters = "".join(random.choices("ABDEFGHKLNPRSTVXZ", k=3))
        self.number = f"{letters} {random.randrange(100, 1000)}"
        self.eye = (canvas.eye - self.origin) @ self.turn.T
        if self.oncoming:
            stations = [self.length - s for s in stations[::-1]]
        end, belt = self.length, self.belt
        # Each solid is a side view, with the half width at each of its corners.
        self.body = np.array([
            (_HALF - 0.06, _FLOOR, 0.06), (_HALF, _FLOOR + 0.1, 0), (_HALF, belt - 0.13, 0),
            (_HALF - 0.07, belt, 0.14), (_HALF - 0.07, belt, end - 0.14), (_HALF, belt - 0.13, end),
            (_HALF, _FLOOR + 0.1, end), (_HALF - 0.06, _FLOOR, end - 0.06),
        ])  # fmt: skip
        widths, heights = (0.84, 0.66, 0.66, 0.84), (belt, roof, roof, belt)
        self.cabin = np.array([widths, heights, stations]).T
        self.axles = (0.72, end - 0.72)
        self.lamp_height = belt - 0.25
        tilt = np.radians(random.uniform(-5, 5))
        spin = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
        corners = np.array([(-1, 1), (1, 1), (1, -1), (-1, -1)]) * (0.39, 0.125) @ spin
        self.plate = self._on_end(corners + np.array([0, 0.56]))
        solids = [np.concatenate([half, half * (-1, 1, 1)]) for half in (self.body, self.cabin)]
        solids += [_WHEEL * (side, 1, 1) + (0, 0, z) for z in self.axles for side in (-1, 1)]
        self._corners = [self._pixels(solid) for solid in solids]
        points = np.concatenate(self._corners)
        self.box = np.concatenate([points.min(0), points.max(0)])

    @cached_property
    def parts(self) -> list[Points]:
        """The outlines of the body, the cabin and the wheels."""
        return [hull(corners) for corners in self._corners]

    def keypoints(self) -> Points:
        """Left and right are the viewer's. A wheel's foot may be hidden by the body."""
        spots = [(_LAMP, self.lamp_height, 0), self.cabin[1], (_HALF - 0.12, 0.02, self.axles[0])]
        points = self._pixels([(side * x, y, z) for x, y, z in spots for side in (-1, 1)])
        body = self.parts[0]
        edges, offsets = np.roll(body, -1, axis=0) - body, points[:, None] - body
        covered = (edges[:, 0] * offsets[..., 1] > edges[:, 1] * offsets[..., 0]).all(1)
        return np.column_stack([points, np.where(covered & (np.arange(6) > 3), 1, 2)])

    def draw_shadow(self, light: Light) -> None:
        for spread, depth in ((0.24, 0.16), (0.04, 0.42)):
            half = self.length / 2
            x, z = _rounded(0, half, _HALF + spread, half + spread, 0.4).T
            self._fill(np.column_stack([x, 0 * x, z]), mix(light.road, (8, 10, 30), depth))

    def draw(self, light: Light) -> None:
        canvas = self.canvas
        # Street lamps keep cars brighter than the houses.
        red, green, blue = (t + (1 - t) * 0.68 for t in light.tint)
        light = light._replace(tint=(red, green, blue))
        side = 1 if self.eye[0] > 0 else -1
        for wheel in self.parts[2:]:
            canvas.fill(wheel, light.on(_DARK, shade=0.8))
        self._draw_solid(self.body, light, side, glazed=False)
        self._draw_solid(self.cabin, light, side, glazed=True)
        if abs(self.eye[0]) > _HALF:
            self._draw_flank(light, side)
        self._draw_end(light)
        self._draw_plate()

    def _pixels(self, points: ArrayLike) -> Points:
        return self.canvas.project(np.asarray(points, float) @ self.turn + self.origin)

    def _fill(self, points: ArrayLike, colour: Colour) -> None:
        self.canvas.fill(self._pixels(points), colour)

    def _on_end(self, shape: Points) -> Points:
        return self._pixels(np.column_stack([shape, np.zeros(len(shape))]))

    def _draw_solid(self, solid: Points, light: Light, side: int, glazed: bool) -> None:
        self.canvas.fill(self.parts[glazed], light.on(self.paint, shade=0.78))
        mirror, middle = np.array([-1, 1, 1]), solid.mean(0) * (0, 1, 1)
        faces = [np.array([a, b, b * mirror, a * mirror]) for a, b in pairwise(solid)]
        faces.append((solid if glazed else solid[2:6]) * (side, 1, 1))
        for face in faces:
            a, b = (face[2] - face[0]).tolist(), (face[3] - face[1]).tolist()
            normal = np.array([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)])
            normal *= np.sign(normal @ (face[0] - middle)) / np.sqrt(normal @ normal)
            if normal @ (self.eye - face[0]) <= 0:
                continue
            colour = light.on(self.paint, shade=0.92 + 0.1 * normal[1] - 0.12 * abs(normal[0]))
            self._fill(face, mix(colour, light.horizon, 0.24 * max(normal[1], 0) ** 3))
            if glazed and normal[1] < 0.99:
                self._draw_glass(face, light, flank=abs(normal[0]) > 0.5)

    def _draw_glass(self, face: Points, light: Light, flank: bool) -> None:
        a, b, c, d = face

        def pane(*spots: tuple[float, float]) -> list[Any]:
            return [(a + (d - a) * u) * (1 - v) + (b + (c - b) * u) * v for u, v in spots]

        glass = mix(light.on((32, 46, 74)), light.zenith, 0.16)
        for u0, u1 in ((0.06, 0.48), (0.53, 0.94)) if flank else ((0.06, 0.94),):
            self._fill(pane((u0, 0.1), (u0, 0.88), (u1, 0.88), (u1, 0.1)), glass)
        for u0, u1 in () if flank else ((0.3, 0.44), (0.48, 0.52)):
            streak = pane((u0 + 0.16, 0.1), (u0, 0.88), (u1, 0.88), (u1 + 0.16, 0.1))
            self._fill(streak, mix(glass, light.horizon, 0.22))

    def _draw_flank(self, light: Light, side: int) -> None:
        x = side * _HALF
        for z in self.axles:
            arch = _ring(x, z, _TYRE + 0.07)
            arch[:, 1] = np.maximum(arch[:, 1], _FLOOR + 0.1)
            self._fill(arch, light.on(self.paint, shade=0.42))
            for radius, colour in ((_TYRE, _DARK), (0.2, (206, 212, 224)), (0.07, (110, 118, 138))):
                self._fill(_ring(x, z, radius), light.on(colour))
        for z in (0.4 * self.length, 0.6 * self.length):
            along, y = _rounded(z, self.belt - 0.22, 0.1, 0.02, 0.02).T
            self._fill(np.column_stack([0 * y + x, y, along]), light.on(self.paint, shade=0.55))

    def _draw_end(self, light: Light) -> None:
        canvas, height = self.canvas, self.lamp_height
        bumper = _rounded(0, 0.45, _HALF - 0.02, 0.085, 0.05)
        canvas.fill(self._on_end(bumper), light.on(mix(self.paint, _DARK, 0.72)))
        bar = _rounded(0, height + 0.02, 0.36, 0.05 if self.oncoming else 0.014, 0.014)
        canvas.fill(self._on_end(bar), light.on(mix(self.paint, _DARK, 0.8)))
        lamp = (255, 252, 238) if self.oncoming else (255, 58, 58)
        for x in (-_LAMP, _LAMP):
            canvas.fill(self._on_end(_rounded(x, height, 0.22, 0.092, 0.08)), light.on(_DARK))
            canvas.fill(self._on_end(_rounded(x, height, 0.2, 0.072, 0.065)), lamp)
            if light.lamps:
                centre = self._pixels((x, height, 0))
                canvas.glow(centre, 0.6 * canvas.scale_at(self.origin), lamp, 0.85 * light.lamps)

    def _draw_plate(self) -> None:
        width, height = 208, 66
        ink = Image.new("L", (width, height))
        for place, character in enumerate(self.number):
            left = 18 + 27 * place - 16 * (place > 3)
            ink.paste(255, (left, -3), _letter(character))
        self.canvas.fill(self.plate, PLATE_YELLOW)
        corner = np.floor(self.plate.min(0) * FINE)
        rows = []
        targets = [(0, 0), (width, 0), (width, height), (0, height)]
        for (x, y), (u, v) in zip(self.plate * FINE - corner, targets, strict=True):
            rows += [(x, y, 1, 0, 0, 0, -u * x, -u * y), (0, 0, 0, x, y, 1, -v * x, -v * y)]
        mapping = np.linalg.solve(rows, np.ravel(targets)).tolist()
        size = tuple(np.ceil(self.plate.max(0) * FINE - corner).astype(int).tolist())
        ink = ink.transform(size, Image.Transform.PERSPECTIVE, mapping, Image.Resampling.BILINEAR)
        self.canvas.image.paste(_DARK, (int(corner[0]), int(corner[1])), ink)
