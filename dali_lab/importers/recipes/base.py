"""What the translations of Albumentations' transforms share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PrivateAttr

from dali_lab import transforms as T
from dali_lab.runtime.authoring.namespaces import math
from dali_lab.runtime.authoring.pending_nodes import scoped
from dali_lab.runtime.authoring.wires import Sample, Wire, wire_of
from dali_lab.runtime.graph.distributions import Distribution, Uniform
from dali_lab.runtime.transforms._base import Declared

Step = Callable[[Sample], Sample]
Pair = tuple[float, float]


def _pair(spread: Callable[[float], Pair]) -> Any:
    return BeforeValidator(lambda value: spread(value) if isinstance(value, int | float) else value)


# The ranges that one number stands for. Either end may come first.
_ORDERED = AfterValidator(lambda pair: tuple(sorted(pair)))
Span = Annotated[Pair, _pair(lambda x: (x, x)), _ORDERED]
AroundZero = Annotated[Pair, _pair(lambda x: (-x, x)), _ORDERED]
AroundOne = Annotated[Pair, _pair(lambda x: (max(1 - x, 0), 1 + x)), _ORDERED]
FromZero = Annotated[Pair, _pair(lambda x: (0, x)), _ORDERED]
FromOne = Annotated[Pair, _pair(lambda x: (1, x)), _ORDERED]
FromThree = Annotated[Pair, _pair(lambda x: (3, x)), _ORDERED]


class UnsupportedError(Exception):
    """Says why a transform has no translation."""


TRANSLATIONS: dict[str, type["Translation"]] = {}


class Translation(BaseModel):
    """A subclass has the name, arguments and defaults of a transform of Albumentations 2.0.8."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    moves: ClassVar[bool] = False
    """Whether boxes can change, and so have to be filtered again."""
    needs_uint8: ClassVar[bool] = False
    """Whether it is refused after the recipe has normalised the image."""
    suits_floats: ClassVar[bool] = False
    """Whether it is right, even so, for data whose images are floats from 0 to 1."""

    _differences: list[str] = PrivateAttr(default_factory=list)
    _min_visibility: float = PrivateAttr(0)
    """That of the recipe's `bbox_params`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not cls.__name__.startswith("_"):
            TRANSLATIONS[cls.__name__] = cls

    def step(self) -> Step:
        """The transform at p=1."""
        raise NotImplementedError

    def differs(self, how: str, *, when: object = True) -> None:
        if when:
            self._differences.append(how)

    def computed(self, function: Step) -> Step:
        return Computed(type(self).__name__, function)

    def painted(self, function: Callable[..., Wire], *draws: Any) -> Step:
        return painted(type(self).__name__, function, *draws)


@dataclass(frozen=True, repr=False)
class Computed:
    """A step that takes several nodes. They are named `label/...`."""

    label: str
    function: Step

    def __call__(self, sample: Sample) -> Sample:
        with scoped(self.label):
            return self.function(sample)

    def __repr__(self) -> str:
        return f"<{self.label}>"


def painted(label: str, function: Callable[..., Wire], *draws: Any) -> Step:
    """A step that gives `function` each of a sample's images, and the same draws."""

    def paint(sample: Sample) -> Sample:
        values = [drawn(each) for each in draws]
        names = sample._type.named("picture")
        changed: dict[str, Any] = {name: function(sample[name], *values) for name in names}
        return sample.replace(**changed)

    return Computed(label, paint)


def as_one(steps: list[Step]) -> Step:
    return steps[0] if len(steps) == 1 else T.Compose(steps)


def by_chance(step: Step, p: float) -> Step:
    if p == 1:
        return step
    if isinstance(step, Declared) and step._args.get("p", step._spec.param("p").default) == 1:
        return type(step)(**{**step._as_written(step._args), "p": p})
    return T.Compose([step], p=p)


def between(span: Pair, times: float = 1, plus: float = 0) -> Any:
    """A uniform draw, or the number where there is only one."""
    low, high = sorted(round(end * times + plus, 9) for end in span)
    return low if low == high else Uniform(low, high)


def whole_between(span: Pair) -> Any:
    """As `between`, for an argument that takes whole numbers with both ends."""
    low, high = map(int, span)
    return low if low == high else Uniform(low, high)


def written_white(fill: float | tuple[float, ...]) -> int | None:
    """255 for a fill that is written for 8-bit images, so that it is scaled for any others."""
    return 255 if 1 < max(fill if isinstance(fill, tuple) else (fill,)) <= 255 else None


def drawn(value: Any) -> Any:
    """A wire that can be used twice, where a distribution would be drawn twice."""
    return wire_of("draw", {"distribution": value}) if isinstance(value, Distribution) else value


def size_of(sample: Sample) -> Wire:
    """(height, width) as floats."""
    return sample.image.shape(dtype="FLOAT")[:2]


def truncated(value: Wire) -> Any:
    """Rounded toward 0."""
    return math.floor(math.max(value, 0.0)) + math.ceil(math.min(value, 0.0))
