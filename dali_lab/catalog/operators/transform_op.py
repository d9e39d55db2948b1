"""A node that maps a sample to a sample."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from dali_lab.catalog.arguments import TypeOf
from dali_lab.catalog.operators.control_ops import merge_types
from dali_lab.catalog.operators.sample_ops import sample_type
from dali_lab.catalog.params import Param
from dali_lab.catalog.spec import Args, NodeSpec
from dali_lab.catalog.stages import Displace, Move, Pick, Stage
from dali_lab.catalog.types import (
    RASTERS,
    SampleType,
    TensorType,
    Type,
    in_field_order,
    sample_ports,
)
from dali_lab.errors import GraphError, did_you_mean
from dali_lab.graph.values import Value

MOVED_ROLES = (*RASTERS, "boxes", "points", "keypoints", "matrix")

SAMPLE = Param("sample", "sample", required=True)
P = Param(
    "p", "float", 1.0, "The chance that a sample goes through it.", per_sample=True, low=0, high=1
)
TARGETS = Param("targets", "str", vector=True, doc="The fields to change, if not all that it can.")
SHARED_DRAWS = Param("shared_draws", "bool", True, "Whether extra images get the same draws.")


@dataclass(frozen=True)
class Use:
    """One use of a transform: its checked arguments, and the sample it is applied to."""

    spec: "TransformOp"
    given: Args
    sample: SampleType

    def __getitem__(self, name: str) -> Value:
        return self.given.get(name, self.spec.param(name).default)

    def __contains__(self, name: str) -> bool:
        return name in self.given

    @property
    def chance(self) -> Value:
        """The probability that a sample goes through the transform."""
        return 1 if self.spec.uses_p_itself else self["p"]

    def targets(self, *roles: str) -> list[str]:
        """The fields with these roles that the transform may change."""
        return [n for n in self.sample.named(*roles) if n in (self.listed() or self.sample.fields)]

    def listed(self) -> tuple[str, ...]:
        names = self.given.get("targets", ())
        return (names,) if isinstance(names, str) else tuple(names)

    def painted(self) -> list[str]:
        """The fields that a pixel step changes: the pictures, or any raster named in `targets`."""
        return (
            self.targets("picture", "depth", "mask") if self.listed() else self.targets("picture")
        )

    def repainted(
        self, change: Callable[[TensorType], TensorType], *, keeps_levels: bool = True
    ) -> SampleType:
        changed = {}
        for name in self.painted():
            old = self.sample.fields[name]
            new = change(old)
            white = old.white_level if keeps_levels and new.dtype != "uint8" else None
            changed[name] = replace(new, white=white, channels=old.channels)
        return replace(self.sample, fields={**self.sample.fields, **changed})


@dataclass(frozen=True, kw_only=True)
class TransformOp(NodeSpec):
    plan: Callable[[Use], Iterable[Stage]]
    retype: Callable[[Use], SampleType] | None = None
    """The type of the result, where it is not that of the input."""
    caution: Callable[[Use], str | None] | None = None
    """Why a use that is allowed is most likely a mistake."""
    needs: tuple[str, ...] = ("image",)
    drawn_in_stages: Callable[[Use], tuple[str, ...]] = lambda _: ()
    """The arguments that are drawn once for each of several attempts, and so have no one value."""
    positional: int = 0
    """How many of its arguments may be given without their names."""
    uses_p_itself: bool = False
    """Whether `p` is an argument of its stages, so that no sample skips the node."""

    def check_args(self, args: Args, type_of: TypeOf) -> dict[str, Value]:
        return self.without_defaults(super().check_args(args, type_of))

    def without_defaults(self, args: Args) -> dict[str, Value]:
        return {
            name: value
            for name, value in args.items()
            if not (isinstance(value, int | float | str) and value == self.param(name).default)
        }

    def use(self, args: Args, type_of: TypeOf) -> Use:
        return Use(self, args, sample_type(args["sample"], type_of))

    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        use = self.use(args, type_of)
        fields = use.sample.fields
        for name in (*self.needs, *use.listed()):
            if name not in fields:
                raise GraphError(
                    f"the sample has no field {name!r}.{did_you_mean(name, fields)} "
                    f"It has {', '.join(fields)}."
                )
        if any(isinstance(stage, Move | Displace) for stage in flattened(self.plan(use))):
            _check_movable(use)
        result = self.retype(use) if self.retype else use.sample
        result = replace(result, fields=in_field_order(result.fields))
        if use.chance != 1:
            written = f"={use.chance}" if isinstance(use.chance, float) else ""
            merge_types([result, use.sample], ["those it changes", f"those that p{written} skips"])
        return sample_ports(result)


def flattened(stages: Iterable[Stage]) -> Iterator[Stage]:
    for stage in stages:
        yield stage
        if isinstance(stage, Pick):
            for option in stage.options:
                yield from flattened(option)


def _check_movable(use: Use) -> None:
    sample = use.sample
    for name in use.targets("picture"):
        if (layout := sample.fields[name].layout) and layout != "HWC":
            raise GraphError(
                f"geometry needs HWC images, but {name} is {layout}. Move it before the step "
                'that changes the layout, or give that step output_layout="HWC".'
            )
    if sample.finalized_by and use.targets("boxes", "points", "keypoints", "masks"):
        raise GraphError(
            f"{sample.finalized_by} has given the objects their final form. Put it last."
        )
    for name in use.targets("other"):
        if (sample.fields[name].ndim or 0) >= 2:
            raise GraphError(
                f"it cannot tell how the field {name!r} should move. Start the field's name with "
                "image_, depth_, mask_ or object_, or leave it out with targets=[...]."
            )
