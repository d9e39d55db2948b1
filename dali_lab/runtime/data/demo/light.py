"""The times of day."""

import math
from typing import NamedTuple

from .canvas import Colour, mix


class Light(NamedTuple):
    zenith: Colour
    horizon: Colour
    tint: tuple[float, float, float]
    """What share of each channel surfaces give back."""

    road: Colour
    sun: Colour
    lamps: float
    """From 0, with every light off, to 1 at night."""

    def on(self, colour: Colour, distance: float = 0, shade: float = 1) -> Colour:
        """How a surface looks in this light, through `distance` metres of haze."""
        lit = tuple(
            [min(255, round(c * t * shade)) for c, t in zip(colour, self.tint, strict=True)]
        )
        return mix(lit, self.horizon, 1 - math.exp(-max(distance, 0) / 190))


NOON = Light((84, 166, 232), (222, 240, 250), (1, 1, 1), (150, 156, 170), (255, 252, 232), 0)
MORNING = Light(
    (140, 196, 226), (255, 236, 208), (1.03, 0.99, 0.94), (160, 158, 168), (255, 250, 235), 0
)
DUSK = Light((74, 66, 140), (255, 166, 122), (0.8, 0.62, 0.68), (84, 72, 104), (255, 232, 178), 0.6)
NIGHT = Light((10, 16, 46), (48, 66, 122), (0.27, 0.32, 0.52), (30, 36, 62), (232, 238, 255), 1)
