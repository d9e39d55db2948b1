"""RandAugment, AutoAugment and their like, as choices among ordinary transforms.

The strengths are read from the live objects, and each step draws among all that it can have.
"""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import (
    Computed,
    Step,
    UnsupportedError,
    by_chance,
    drawn,
    painted,
)
from dali_lab.importers.torchvision_recipes.base import Context, translates
from dali_lab.importers.torchvision_recipes.colours import equalize, sharpness
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.wires import Sample
from dali_lab.runtime.graph.distributions import Choice, Uniform

_FACTORS = {"Brightness": "brightness", "Color": "saturation", "Contrast": "contrast"}
_SIDE = 100_000
"""Shifts that grow with the image are asked for at this size."""
_QUANTILES = (np.arange(16) + 0.5) / 16
"""A random magnitude of timm's is drawn among these."""


def _step(name: str, values: Sequence[float], warping: dict[str, Any], context: Context) -> Step:
    """`values` are factors, degrees, slopes, pixels, bits, or shares of a side or of white."""
    distinct, counts = np.unique(np.round(values, 5), return_counts=True)
    weights = counts.tolist() if len(set(counts)) > 1 else None
    value: Any = Choice(distinct.tolist(), weights) if len(distinct) > 1 else float(distinct[0])
    matrices = {
        "ShearX": (1, value, 0, 0, 1, 0), "ShearY": (1, 0, 0, value, 1, 0),
        "TranslateX": (1, 0, value, 0, 1, 0), "TranslateY": (1, 0, 0, 0, 1, value),
    }  # fmt: skip
    if name in matrices:
        return T.WarpAffine(matrices[name], **warping)
    if name in _FACTORS:
        return T.ColorJitter(**{_FACTORS[name]: value})
    if name in ("TranslateXRel", "TranslateYRel"):
        return T.Affine(**{f"translate_{name[-4].lower()}": value}, rounding="truncate", **warping)
    makers: dict[str, Callable[[], Step]] = {
        "Identity": lambda: T.Compose([]),
        "Rotate": lambda: T.Rotate(value, keep_size=True, **warping),
        "Sharpness": lambda: sharpness(value, context),
        "Posterize": lambda: T.Posterize(value),
        "Solarize": lambda: T.Solarize(value),
        "SolarizeAdd": lambda: painted("solarize_add", _lighter_shadows, value),
        "Invert": lambda: T.Solarize(0),
        "AutoContrast": T.AutoContrast,
        "Equalize": lambda: equalize(context),
    }
    if name not in makers:
        raise UnsupportedError(f"its step {name} has no counterpart")
    return makers[name]()


def _lighter_shadows(image: Any, levels: Any) -> Any:
    return fn.cast(image + (image < 128) * levels, dtype="UINT8")


def _steps(given: Any, bins: int, used: slice, context: Context, *names: str) -> list[Step]:
    """torchvision's steps, or those of these names, each with the `used` ones of its strengths."""
    is_v2 = hasattr(given, "_AUGMENTATION_SPACE")
    if is_v2:
        is_whole = getattr(given, "all_ops", True)
        table = given._AUGMENTATION_SPACE if is_whole else given._PARTIAL_AUGMENTATION_SPACE
        space = {k: (sizes(bins, _SIDE, _SIDE), signed) for k, (sizes, signed) in table.items()}
    elif type(given).__name__ == "TrivialAugmentWide":
        space = given._augmentation_space(bins)
    else:
        space = given._augmentation_space(bins, (_SIDE, _SIDE))
    steps, warping = [], context.warping(given.interpolation, given.fill)
    for name in names or space:
        strengths, is_signed = space[name]
        has_strengths = strengths is not None and strengths.ndim
        values = np.array(strengths.tolist()[used] if has_strengths else [0], float)
        values = np.concatenate([values, -values]) if is_signed else values
        is_relative = name.startswith("Translate") and strengths.max() > _SIDE / 100
        if is_relative:
            values /= _SIDE
        elif name.startswith("Translate"):
            values = np.trunc(values)
        elif name in (*_FACTORS, "Sharpness"):
            values += 1
        elif name == "Solarize" and not is_v2:
            values /= 255
        steps.append(_step(f"{name}Rel" if is_relative else name, [*values], warping, context))
    return steps


@translates("RandAugment", needs="bytes")
def rand_augment(given: Any, context: Context) -> Step:
    used = slice(given.magnitude, given.magnitude + 1)
    return T.Repeat(T.OneOf(_steps(given, given.num_magnitude_bins, used, context)), given.num_ops)


@translates("TrivialAugmentWide", needs="bytes")
def trivial_augment(given: Any, context: Context) -> Step:
    return T.OneOf(_steps(given, given.num_magnitude_bins, slice(None), context))


@translates("AutoAugment", needs="bytes")
def auto_augment(given: Any, context: Context) -> Step:
    def step(name: str, p: float, strength: int | None) -> Step:
        used = slice(strength, (strength or 0) + 1)
        return by_chance(_steps(given, 10, used, context, name)[0], p)

    policies = getattr(given, "policies", None) or given._policies
    return T.OneOf([T.Compose([step(*each) for each in own if each[1]]) for own in policies])


@translates("AugMix", needs="bytes")
def aug_mix(given: Any, context: Context) -> Step:
    if given.alpha != 1:
        raise UnsupportedError("only alpha=1 has a counterpart")
    depth = given.chain_depth if given.chain_depth > 0 else (1, 3)
    chain = T.Repeat(T.OneOf(_steps(given, 10, slice(given.severity), context)), depth)

    def mixed(sample: Sample) -> Sample:
        """Only the image is mixed, so the annotations stay as they are."""
        kept = drawn(Uniform(0, 1))
        weights = [-math.log(drawn(Uniform(1e-9, 1))) for _ in range(given.mixture_width)]
        share, total = (1 - kept) / sum(weights[1:], weights[0]), sample.image * kept
        for weight in weights:
            total = total + chain(Sample(image=sample.image)).image * (weight * share)
        return sample.replace(image=fn.cast(total, dtype="UINT8"))

    return Computed("aug_mix", mixed)


def _timm_step(op: Any, context: Context) -> Step:
    if op.magnitude_std == float("inf"):
        levels = _QUANTILES * op.magnitude
    else:
        levels = op.magnitude + op.magnitude_std * np.array(
            [*map(NormalDist().inv_cdf, _QUANTILES)]
        )
    shares = levels.clip(0, op.magnitude_max or 10) / 10
    signed, name = np.concatenate([shares, -shares]), op.name.removesuffix("Increasing")
    bits, threshold = np.floor(shares * 4), np.minimum(np.floor(shares * 256), 256)
    is_increasing = name != op.name
    factors = np.maximum(1 + signed * 0.9, 0.1) if is_increasing else shares * 1.8 + 0.1
    values = {
        **dict.fromkeys((*_FACTORS, "Sharpness"), factors),
        **dict.fromkeys(("ShearX", "ShearY"), signed * 0.3),
        **dict.fromkeys(
            ("TranslateX", "TranslateY"), signed * op.hparams.get("translate_const", 0)
        ),
        **dict.fromkeys(
            ("TranslateXRel", "TranslateYRel"), signed * op.hparams.get("translate_pct", 0.45)
        ),
        "Rotate": signed * 30,
        "Posterize": (4 - bits if is_increasing else bits).clip(0, 8),
        "PosterizeOriginal": (4 + bits).clip(0, 8),
        "Solarize": (256 - threshold if is_increasing else threshold) / 255,
        "SolarizeAdd": np.minimum(np.floor(shares * 110), 128),
    }.get(name, [0])
    warping = context.warping(op.kwargs["resample"], op.kwargs["fillcolor"])
    step = _step(name.removesuffix("Original"), [*values], warping, context)
    return by_chance(step, min(op.prob, 1))


@translates("timm.RandAugment", needs="bytes")
def timm_rand_augment(given: Any, context: Context) -> Step:
    steps = [_timm_step(op, context) for op in given.ops]
    if given.choice_weights is None:
        return T.Repeat(T.OneOf(steps), given.num_layers)
    context.differs("the steps that are drawn run in the order listed", when=given.num_layers > 1)
    return T.SomeOf(steps, given.num_layers, [*map(float, given.choice_weights)])


@translates("timm.AutoAugment", needs="bytes")
def timm_auto_augment(given: Any, context: Context) -> Step:
    return T.OneOf(
        [T.Compose([_timm_step(op, context) for op in own if op.prob]) for own in given.policy]
    )
