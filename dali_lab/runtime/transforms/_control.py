"""Transforms made of transforms. Each sample takes its own path, and pays for no other."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..authoring.pending_nodes import blamed, new_draft
from ..authoring.wires import Sample, Wire, sample_of
from ..catalog.operators.keep_op import KEEP_IN_FRAME
from ..catalog.operators.transform_op import P
from ..catalog.params import Param
from ..catalog.registry import register, spec_of
from ..catalog.spec import NodeSpec
from ..errors import GraphError
from ..graph.distributions import Bernoulli, Choice, Distribution, Subset, Uniform, checked_weights
from ..graph.model import check_name
from ..graph.values import leaves
from ._base import Transform, checked_early, traced
from ._config import load_config, save_config
from ._steps import Step, applied, check_step

MAX_REPEATS = 100
MAX_NESTING = 64
_TIMES = Param("times", "int", per_sample=True, low=0, high=MAX_REPEATS)
_SETTINGS = NodeSpec(op="a transform", group="", doc="", params=(P, _TIMES))

register(KEEP_IN_FRAME)


class _Control(Transform):
    _stem: str
    """What its nodes are called, unless it has a name."""

    def __init__(self, p: Any, name: str | None, **args: Any) -> None:
        if name is not None:
            check_name(name)
        self.name = name
        with blamed(name or self._stem):
            chance = checked_early(_SETTINGS, "p", p)
            self._args = {
                key: value for key, value in self._checked(**args).items() if value is not None
            }
            inner = leaves(tuple(self._args.values()))
            self._depth: int = 1 + max(
                (t._depth for t in inner if isinstance(t, _Control)), default=0
            )
            if self._depth > MAX_NESTING:
                raise GraphError(f"transforms can be nested {MAX_NESTING} deep, and no more.")
        self._args |= {} if isinstance(chance, float) and chance == 1 else {"p": chance}

    def _checked(self, **args: Any) -> dict[str, Any]:
        return {"transforms": _steps(args["transforms"])}

    def _apply(self, sample: Sample) -> Sample:
        result = self._always(sample)
        if "p" not in self._args:
            return result
        chance = traced(self._args["p"], sample)
        if isinstance(chance, Sample | str | None):
            raise GraphError(
                f"p needs a number or a tensor, not {chance!r}.", node=self.name or self._stem
            )
        taken = Bernoulli(chance) if isinstance(chance, float) else chance > Uniform(0, 1)
        return self._when(taken, result, sample, "_p")

    def _always(self, sample: Sample) -> Sample:
        raise NotImplementedError

    def _when(self, condition: Any, then: Sample, otherwise: Sample, suffix: str = "") -> Sample:
        args = {"then": then, "otherwise": otherwise, "condition": condition}
        return sample_of(
            "T.When", args, name=self.name and self.name + suffix, stem=self._stem + suffix
        )

    def _draw(self, distribution: Distribution) -> Wire:
        """A draw of its own for each use, unlike that of a named distribution."""
        draft = new_draft("draw", {"distribution": distribution}, {}, stem=self.name or self._stem)
        return Wire(draft, "output")


class Compose(_Control):
    """Applies transforms, or any functions from a sample to a sample, one after the other."""

    _stem = "compose"

    def __init__(
        self, transforms: Sequence[Step], *, p: Any = 1.0, name: str | None = None
    ) -> None:
        super().__init__(p, name, transforms=transforms)

    def _always(self, sample: Sample) -> Sample:
        for step in self._args["transforms"]:
            sample = applied(step, sample)
        return sample

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it as YAML if the file's name ends in .yaml or .yml, and as JSON otherwise."""
        save_config(self, Path(path))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Compose":
        """Reads what `save` wrote."""
        loaded = load_config(Path(path))
        return loaded if isinstance(loaded, Compose) else Compose([loaded])


class OneOf(_Control):
    """Applies one of the transforms to each sample, chosen evenly or by `weights`."""

    _stem = "one_of"

    def __init__(
        self,
        transforms: Sequence[Step],
        weights: Sequence[float] | None = None,
        *,
        p: Any = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(p, name, transforms=transforms, weights=weights)

    def _checked(self, **args: Any) -> dict[str, Any]:
        steps, weights = _steps(args["transforms"]), args["weights"]
        if not steps:
            raise GraphError("it needs at least one transform.")
        return {
            "transforms": steps,
            "weights": None if weights is None else checked_weights(weights, len(steps)),
        }

    def _always(self, sample: Sample) -> Sample:
        options = {
            f"input_{i}": applied(step, sample) for i, step in enumerate(self._args["transforms"])
        }
        return sample_of(
            "T.OneOf", {**options, "weights": self._args.get("weights")}, name=self.name
        )


class SomeOf(_Control):
    """Applies `n` of the transforms to each sample, in their order. `n` may be a range."""

    _stem = "some_of"

    def __init__(
        self,
        transforms: Sequence[Step],
        n: int | tuple[int, int],
        weights: Sequence[float] | None = None,
        *,
        p: Any = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(p, name, transforms=transforms, n=n, weights=weights)

    def _checked(self, **args: Any) -> dict[str, Any]:
        steps, n = _steps(args["transforms"]), args["n"]
        if isinstance(n, Uniform) and n.per:
            raise GraphError("n is drawn for each sample, so it cannot have per='batch'.")
        n = (int(n.low), int(n.high)) if isinstance(n, Uniform) else n
        subset = Subset(len(steps), n, args["weights"])
        return {
            "transforms": steps,
            "n": n if isinstance(n, int) else subset.count,
            "weights": subset.weights,
        }

    def _always(self, sample: Sample) -> Sample:
        steps = self._args["transforms"]
        flags = self._draw(Subset(len(steps), self._args["n"], self._args.get("weights")))
        for number, step in enumerate(steps):
            sample = self._when(flags[number], applied(step, sample), sample, f"_{number + 1}")
        return sample


class Repeat(_Control):
    """Applies a transform `times` times, with fresh draws each round. `times` may be a range or
    a `dl.Choice`, drawn for each sample."""

    _stem = "repeat"

    def __init__(
        self, transform: Step, times: Any, *, p: Any = 1.0, name: str | None = None
    ) -> None:
        super().__init__(p, name, transform=transform, times=times)

    def _checked(self, **args: Any) -> dict[str, Any]:
        times = checked_early(_SETTINGS, "times", args["times"])
        if not isinstance(times, int | Uniform | Choice):
            raise GraphError("times needs an upper bound: give a number, a range or a dl.Choice.")
        return {"transform": _steps([args["transform"]])[0], "times": times}

    def _always(self, sample: Sample) -> Sample:
        times = self._args["times"]
        if isinstance(times, Uniform):
            times = Choice(
                range(int(times.low), int(times.high) + 1), name=times.name, per=times.per
            )
        counts = times.values if isinstance(times, Choice) else [times]
        drawn = self._draw(times) if isinstance(times, Choice) and not times.name else times
        for number in range(max(counts)):
            result = applied(self._args["transform"], sample)
            certain = number < min(counts)
            sample = (
                result if certain else self._when(drawn > number, result, sample, f"_{number + 1}")
            )
        return sample


class When(_Control):
    """Applies `then` to the samples that meet the condition, and `otherwise` to the rest.

    The condition is a wire, a distribution, or a function from the sample to a wire, such as
    `lambda s: dl.fn.reductions.mean(s.image) > 140`.
    """

    _stem = "when"

    def __init__(
        self,
        condition: Any,
        then: Step,
        otherwise: Step | None = None,
        *,
        p: Any = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(p, name, condition=condition, then=then, otherwise=otherwise)

    def _checked(self, **args: Any) -> dict[str, Any]:
        condition = checked_early(spec_of("T.When"), "condition", args["condition"])
        otherwise = None if args["otherwise"] is None else _steps([args["otherwise"]])[0]
        return {"condition": condition, "then": _steps([args["then"]])[0], "otherwise": otherwise}

    def _always(self, sample: Sample) -> Sample:
        condition = traced(self._args["condition"], sample)
        then = applied(self._args["then"], sample)
        otherwise = self._args.get("otherwise")
        return self._when(condition, then, applied(otherwise, sample) if otherwise else sample)


class KeepInFrame(_Control):
    """Draws a geometric step, or a `Compose` of them, again until no object leaves the frame.
    If none of the `tries` succeeds, the sample stays as it was. A try costs no pixels."""

    _stem = "keep_in_frame"

    def __init__(
        self, step: Step, tries: int = 10, *, p: Any = 1.0, name: str | None = None
    ) -> None:
        super().__init__(p, name, step=step, tries=tries)

    def _checked(self, **args: Any) -> dict[str, Any]:
        tries = checked_early(KEEP_IN_FRAME, "tries", args["tries"])
        is_usual = tries == KEEP_IN_FRAME.param("tries").default
        return {"step": _steps([args["step"]])[0], "tries": None if is_usual else tries}

    def _always(self, sample: Sample) -> Sample:
        args = {"sample": sample, "step": applied(self._args["step"], sample)}
        return sample_of("T.KeepInFrame", args | {"tries": self._args.get("tries")}, name=self.name)


def _steps(given: Any) -> tuple[Step, ...]:
    if not isinstance(given, list | tuple):
        raise GraphError(f"it needs a list of transforms, not {given!r}.")
    steps = [Compose(step) if isinstance(step, list | tuple) else step for step in given]
    for step in steps:
        check_step(step)
    return tuple(steps)
