"""The sky, the road, and what lines it."""

from random import Random

import numpy as np

from .canvas import FINE, Canvas, Colour, Points, mix
from .light import Light

KERB = 6.2
"""From the middle of the road to its edge."""

_FRONTS = KERB + 3.6
_END = 400
_WALLS = [
    (240, 218, 190), (226, 140, 112), (246, 236, 220), (150, 190, 190), (204, 112, 98),
    (238, 190, 150), (168, 184, 214), (228, 178, 176), (188, 204, 176),
]  # fmt: skip
_AWNINGS = [(214, 78, 72), (38, 128, 132), (52, 84, 140), (236, 132, 72)]
_LEAVES = [(74, 158, 112), (104, 176, 104), (52, 138, 116), (232, 142, 84), (240, 168, 184)]
_LAMPLIGHT = (255, 222, 164)
_POST = [
    (-0.07, 0), (-0.045, 5.1), (0.4, 5.5), (1.6, 5.55), (1.6, 5.4), (0.43, 5.41), (0.045, 5.06),
    (0.07, 0),
]  # fmt: skip


def draw_street(canvas: Canvas, light: Light, random: Random) -> None:
    _draw_sky(canvas, light, random)
    _draw_road(canvas, light, random)
    leaves = random.choice(_LEAVES)
    for side in (-1, 1):
        far = 125.0
        while far > 4:
            near = far - random.uniform(7, 12) * (1 + far / 90)
            _draw_house(canvas, light, random, side, near, far)
            far = near
    for side in (-1, 1):
        offset = random.uniform(8, 15)
        for place in range(9, -1, -1):
            foot = np.array([side * (KERB + 1), 0, offset + 8 * place])
            if canvas.scale_at(foot) and place % 2:
                _draw_lamp(canvas, light, foot)
            elif canvas.scale_at(foot):
                _draw_tree(canvas, light, random, foot, leaves)


def _draw_sky(canvas: Canvas, light: Light, random: Random) -> None:
    width, horizon = canvas.width, canvas.horizon
    for row in range(0, round(horizon) + 2, 2):
        colour = mix(light.zenith, light.horizon, min(1, row / horizon * 1.12) ** 1.3)
        canvas.pen.rectangle((0, row * FINE, width * FINE, (row + 2) * FINE), colour)
    for _ in range(70 if light.lamps == 1 else 0):
        star = random.uniform(0, width), random.uniform(0, horizon * 0.7)
        canvas.disc(star, random.uniform(0.3, 0.9), mix(light.horizon, light.sun, random.random()))
    middle = canvas.project((0, 0, _END))[0]
    rise = random.uniform(0.55, 0.66) if 0 < light.lamps < 1 else random.uniform(0.15, 0.4)
    sun = np.array([middle + random.uniform(-0.07, 0.07) * width, horizon * rise])
    canvas.disc(sun, canvas.focal * (0.05 if 0 < light.lamps < 1 else 0.028), light.sun)
    canvas.glow(sun, canvas.focal * 0.26, light.sun, 0.5 if light.lamps < 1 else 0.25)
    for _ in range(5 if light.lamps < 1 else 0):
        x, y = middle + random.uniform(-0.4, 0.4) * width, horizon * random.uniform(0.1, 0.55)
        size = canvas.focal * random.uniform(0.012, 0.02)
        colour = mix(light.horizon, (255, 255, 255), 0.8 - light.lamps)
        for along, radius in ((-2.4, 0.8), (-0.9, 1.5), (0.9, 1.15), (2.4, 0.8)):
            canvas.disc((x + along * size, y - radius * size), radius * size, colour)
        base = [(-2.4, -0.8), (2.4, -0.8), (2.4, 0), (-2.4, 0)]
        canvas.fill(np.array(base) * size + (x, y), colour)
    for share, tallest in ((0.14, 62), (0.26, 36)):
        colour = mix(light.horizon, light.zenith, share)
        for left in range(-110, 110, 11):
            right, top = left + random.uniform(8, 14), random.uniform(0.3, 1) * tallest
            canvas.face([(x, y, _END) for x, y in _corners(left, right, 0, top)], colour)


def _corners(a0: float, a1: float, b0: float, b1: float) -> list[tuple[float, float]]:
    return [(a0, b0), (a1, b0), (a1, b1), (a0, b1)]


def _patch(x0: float, x1: float, z0: float, z1: float) -> list[tuple[float, float, float]]:
    """A rectangle on the ground."""
    return [(x, 0, z) for x, z in _corners(x0, x1, z0, z1)]


def _draw_road(canvas: Canvas, light: Light, random: Random) -> None:
    def hazy(colour: Colour, distance: float) -> Colour:
        return mix(colour, light.horizon, distance / (distance + 130))

    for row in range(round(canvas.horizon), canvas.height, 2):
        distance = canvas.eye[1] * canvas.focal / max(row - canvas.horizon, 1)
        band = (0, row * FINE, canvas.width * FINE, (row + 2) * FINE)
        canvas.pen.rectangle(band, hazy(light.road, distance))
    paint = mix(light.on((250, 250, 246)), (255, 255, 255), 0.12)
    for side in (-1, 1):
        for inner, outer, colour in (
            (KERB, 60, light.on((226, 216, 208), 14)),
            (KERB, KERB + 0.3, light.on((244, 240, 234), 10)),
            (KERB - 0.14, KERB, mix(light.road, (0, 0, 20), 0.16)),
            (KERB - 0.62, KERB - 0.52, mix(light.road, paint, 0.7)),
        ):
            canvas.face(_patch(side * inner, side * outer, -5, _END), colour)
    crossing = random.choice([random.uniform(5, 16), _END])
    starts = [z for z in np.arange(random.uniform(0, 4), 110, 4.5) if not -3 < z - crossing < 4]
    dashes = [_patch(x - 0.07, x + 0.07, z, z + 2.2) for z in starts for x in (-1.9, 1.9)]
    canvas.faces(dashes, [hazy(paint, dash[0][2]) for dash in dashes])
    stripes = [_patch(x, x + 0.55, crossing, crossing + 3) for x in np.arange(-5.25, 5, 1.1)]
    canvas.faces(stripes, [hazy(paint, crossing)] * len(stripes))


def _draw_house(
    canvas: Canvas, light: Light, random: Random, side: int, near: float, far: float
) -> None:
    x, floors = side * _FRONTS, random.choice([2, 2, 3, 3, 4, 5])
    top, wall = 3 * floors + 1.2, random.choice(_WALLS)
    shade = 1.0 if side < 0 else 0.9

    def front(z0: float, z1: float, y0: float, y1: float) -> list[tuple[float, float, float]]:
        return [(x, y, z) for z, y in _corners(z0, z1, y0, y1)]

    gable = [(a, y, near) for a, y in _corners(x, x + side * 14, 0, top)]
    canvas.face(gable, light.on(wall, near, 0.8))
    canvas.face(front(near, far, 0, top), light.on(wall, near, shade))
    trim = light.on(mix(wall, (255, 255, 255), 0.55), near, shade)
    canvas.face(front(near, far, top - 0.4, top), trim)
    canvas.face(front(near, far, 0, 0.35), light.on(wall, near, 0.76))
    bays = min(5, round((far - near) / 2.5))
    bay = (far - near) / bays
    glass = light.on(mix((62, 88, 124), light.zenith, 0.25), near)
    lit = mix(_LAMPLIGHT, light.horizon, near / 260)
    panes, colours = [], []
    for start in near + bay * np.arange(bays):
        for floor in range(floors):
            low, edge = (3 * floor + 1.2, 0.27 * bay) if floor else (0.6, 0.12 * bay)
            z0, z1, high = start + edge, start + bay - edge, low + (1.6 if floor else 2)
            if near < 45:
                panes.append(front(z0 - 0.12, z1 + 0.12, low - 0.14, high + 0.1))
                colours.append(trim)
            panes.append(front(z0, z1, low, high))
            is_lit = random.random() < light.lamps * (0.45 if floor else 0.8)
            colours.append(mix(lit, glass, random.uniform(0, 0.3)) if is_lit else glass)
    if near < 60 and random.random() < 0.6:
        cloth = [light.on(random.choice(_AWNINGS), near), light.on((252, 248, 240), near)]
        out = x - side * 1.1
        for stripe, z in enumerate(np.arange(near + 0.5, far - 1, 0.6)):
            panes.append([(x, 3.3, z), (x, 3.3, z + 0.6), (out, 2.6, z + 0.6), (out, 2.6, z)])
            colours.append(cloth[stripe % 2])
    canvas.faces(panes, colours)


def _draw_tree(canvas: Canvas, light: Light, random: Random, foot: Points, leaves: Colour) -> None:
    base, metre = canvas.project(foot), canvas.scale_at(foot) * random.uniform(0.9, 1.15)
    canvas.disc(base, 0.6 * metre, light.on((190, 180, 180), foot[2]), squash=0.2)
    trunk = np.array([(-0.11, 0), (0.11, 0), (0.07, -3), (-0.07, -3)])
    canvas.fill(base + trunk * metre, light.on((110, 82, 76), foot[2]))
    for x, y, radius, shade in (
        (0.65, 3.2, 0.9, 0.8),
        (-0.7, 3.25, 0.88, 0.88),
        (0.1, 4, 1.15, 0.97),
        (-0.3, 4.25, 0.7, 1.1),
    ):
        centre = base + np.array([x, -y]) * metre
        canvas.disc(centre, radius * metre, light.on(leaves, foot[2], shade))


def _draw_lamp(canvas: Canvas, light: Light, foot: Points) -> None:
    base, metre = canvas.project(foot), canvas.scale_at(foot)
    step = np.array([-np.sign(foot[0]), -1]) * metre
    bulb = base + step * (1.3, 5.38)
    canvas.disc(bulb, 0.27 * metre, (255, 246, 220), squash=0.4)
    canvas.fill(base + step * _POST, light.on((58, 66, 88), foot[2]))
    if light.lamps:
        canvas.glow(bulb, 2.4 * metre, _LAMPLIGHT, 0.8 * light.lamps)
