"""Transforms that add noise and weather."""

from typing import Any, Literal

import numpy as np

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import Span, Step, UnsupportedError, between, whole_between
from dali_lab.importers.recipes.colours import _bytes, _OnAnyLevels, _OnBytes
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.wires import Wire

_DROPS_A_ROW = {"default": 1 / 3, "drizzle": 0.25, "heavy": 1, "torrential": 2}


class GaussNoise(_OnAnyLevels):
    std_range: Span = (0.2, 0.44)
    mean_range: Span = (0, 0)
    per_channel: bool = True
    noise_scale_factor: float = 1

    def step(self) -> Step:
        if self.noise_scale_factor != 1:
            raise UnsupportedError("noise that is drawn at a smaller size has no counterpart")
        std, mean = between(self.std_range), between(self.mean_range)
        return T.GaussNoise(std, mean, per_channel=self.per_channel)


class AdditiveNoise(_OnBytes):
    noise_type: str = "uniform"
    spatial_mode: str = "constant"
    noise_params: dict[str, Any] | None = None
    approximation: float = 1

    def step(self) -> Step:
        given = self.noise_params or {}
        if (self.noise_type, self.spatial_mode) == ("uniform", "constant"):
            ranges = np.resize(given.get("ranges", [(-0.1, 0.1)]), (3, 2)).tolist()
            return T.RGBShift(*(between(each, 255) for each in ranges))
        if self.noise_type != "gaussian" or self.spatial_mode == "constant":
            raise UnsupportedError("only constant uniform and per-pixel Gaussian noise translate")
        return GaussNoise(
            std_range=given.get("std_range", (0.05, 0.15)),
            mean_range=given.get("mean_range", (0, 0)),
            per_channel=self.spatial_mode == "per_pixel",
            noise_scale_factor=self.approximation,
        ).step()


class MultiplicativeNoise(_OnBytes):
    multiplier: Span = (0.9, 1.1)
    per_channel: bool = False
    elementwise: bool = False

    def step(self) -> Step:
        if self.elementwise:
            raise UnsupportedError("elementwise=True has no counterpart")
        if not self.per_channel:
            return T.Brightness(brightness=between(self.multiplier))
        factors = (between(self.multiplier) for _ in range(3))
        return self.painted(lambda image, *rgb: _bytes(image * fn.stack(*rgb)), *factors)


class ISONoise(_OnBytes):
    color_shift: Span = (0.01, 0.05)
    intensity: Span = (0.1, 0.5)

    def step(self) -> Step:
        return T.ISONoise(between(self.color_shift), between(self.intensity))


class SaltAndPepper(_OnBytes):
    amount: Span = (0.01, 0.06)
    salt_vs_pepper: Span = (0.4, 0.6)

    def step(self) -> Step:
        share = between(self.salt_vs_pepper)
        return T.SaltAndPepperNoise(prob=between(self.amount), salt_vs_pepper=share)


class PixelDropout(_OnBytes):
    dropout_prob: float = 0.01
    per_channel: bool = False
    drop_value: Any = 0
    mask_drop_value: Any = None

    def step(self) -> Step:
        if self.mask_drop_value is not None or not isinstance(self.drop_value, int | float):
            raise UnsupportedError("only one drop_value, for the image alone, has a counterpart")
        return T.SaltAndPepperNoise(
            prob=self.dropout_prob,
            salt_vs_pepper=0,
            pepper_val=self.drop_value,
            per_channel=self.per_channel,
        )


class ShotNoise(_OnBytes):
    scale_range: Span = (0.1, 0.3)

    def step(self) -> Step:
        def noisy(image: Wire, scale: Any) -> Wire:
            light = fn.noise.shot((image / 255) ** 2.2, factor=scale)
            return _bytes(math.min(light, 1.0) ** (1 / 2.2) * 255)

        if self.scale_range[0] < 1e-4:
            raise UnsupportedError("DALI's shot noise does not end for a scale this near to 0")
        return self.painted(noisy, between(self.scale_range))


class RandomShadow(_OnBytes):
    shadow_roi: tuple[float, float, float, float] = (0, 0.5, 1, 1)
    num_shadows_limit: Span = (1, 2)
    shadow_dimension: int = 5
    shadow_intensity_range: Span = (0.5, 0.5)

    def step(self) -> Step:
        count, darkness = (
            whole_between(self.num_shadows_limit),
            between(self.shadow_intensity_range),
        )
        return T.RandomShadow(
            count, darkness, corners=self.shadow_dimension, region=self.shadow_roi
        )


class RandomFog(_OnBytes):
    alpha_coef: float = 0.08
    fog_coef_range: Span = (0.3, 1)

    def step(self) -> Step:
        return T.RandomFog(between(self.fog_coef_range), self.alpha_coef)


class RandomRain(_OnBytes):
    slant_range: Span = (-10, 10)
    drop_length: int | None = None
    drop_width: int = 1
    drop_color: tuple[int, int, int] = (200, 200, 200)
    blur_value: int = 7
    brightness_coefficient: float = 0.7
    rain_type: Literal["default", "drizzle", "heavy", "torrential"] = "default"

    def step(self) -> Step:
        return T.RandomRain(
            between(self.slant_range),
            drops=_DROPS_A_ROW[self.rain_type],
            length=self.drop_length,
            thickness=self.drop_width,
            color=self.drop_color if len(set(self.drop_color)) > 1 else self.drop_color[0],
            blur=self.blur_value,
            brightness=self.brightness_coefficient,
        )
