"""A node that maps a sample to a sample."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ...errors import GraphError, did_you_mean
from ...graph.values import Value, Vector, is_number_pair
from ..arguments import TypeOf
from ..params import Param
from ..spec import Args, NodeSpec
from ..stages import Mix, Move, PasteObjects, Pick, Stage, Warp
from ..types import RASTERS, SampleType, TensorType, Type, in_field_order, sample_ports
from ..whites import with_levels_of
from .control_ops import merge_types
from .sample_ops import sample_type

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
        if self.spec.is_left_out(self):
            return 0.0
        return 1 if self.spec.uses_p_itself else self["p"]

    def targets(self, *roles: str) -> list[str]:
        """The fields with these roles that the transform may change."""
        return [n for n in self.sample.named(*roles) if n in (self.listed() or self.sample.fields)]

    @property
    def has_unpaired_keypoints(self) -> bool:
        """Whether it moves keypoints of which nothing says how a mirror swaps them."""
        return bool(self.targets("keypoints")) and not self.sample.flip_pairs_known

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
            new = replace(new, white=None, is_normalized=False, channels=old.channels)
            if keeps_levels and self.sample.role(name) == "picture":
                _check_type_holds_levels(name, old, new)
            changed[name] = with_levels_of(new, old) if keeps_levels else new
        return replace(self.sample, fields={**self.sample.fields, **changed})


@dataclass(frozen=True, kw_only=True)
class TransformOp(NodeSpec):
    plan: Callable[[Use], Iterable[Stage]]
    retype: Callable[[Use], SampleType] | None = None
    """The type of the result, where it is not that of the input."""
    is_left_out: Callable[[Use], bool] = lambda _: False
    """Whether no sample of this type goes through it."""
    one_of: Mapping[str, bool] = field(default_factory=dict)
    """Flags of which code has to give at least one. If it gives none, they have these values."""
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

    def with_implied(self, args: Args) -> dict[str, Value]:
        """The arguments that code gave, and those that it implies."""
        return {**args, **(self.one_of if self.one_of.keys().isdisjoint(args) else {})}

    def as_written(self, args: Args) -> dict[str, Value]:
        """The keywords with which code gives these stored arguments."""
        unset = {key: False for key, is_implied in self.one_of.items() if is_implied}
        return (unset if self.one_of.keys().isdisjoint(args) else {}) | {
            key: Vector(*x) if self._reads_as_range(key, x) else x for key, x in args.items()
        }

    def _reads_as_range(self, key: str, value: Value) -> bool:
        return is_number_pair(value) and self.param(key).pair_is_range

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
        if "image" in self.needs and TARGETS in self.params:
            _check_ranks(use, "picture")
        stages = list(flattened(self.plan(use)))
        if any(isinstance(stage, Warp | Mix) for stage in stages):
            _check_ranks(use, "picture", "mask", "depth")
        if any(isinstance(stage, Mix) for stage in stages):
            _check_mixable(use.sample, stages)
        if any(isinstance(stage, Warp) for stage in stages):
            _check_movable(use)
        if any(isinstance(x, Move) and (x.mirrors or "reflect" in x.border) for x in stages):
            _check_mirrorable(use)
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


def _check_type_holds_levels(name: str, old: TensorType, new: TensorType) -> None:
    white, dtype = old.white_level, new.dtype or ""
    if "int" in dtype and white and (white == 1 or (dtype == "uint8" and white > 255)):
        raise GraphError(
            f"{name} has levels from 0 to {white:g}, which {dtype} would lose. Scale them as "
            'well, with T.Brightness(dtype="UINT8") or with arithmetic on the image.'
        )


def _check_ranks(use: Use, *roles: str) -> None:
    for name in use.targets(*roles):
        found, is_picture = use.sample.fields[name], use.sample.role(name) == "picture"
        rank, shape = (3, "[H, W, C]") if is_picture else (2, "[H, W]")
        if found.ndim not in {None, rank}:
            raise GraphError(
                f"the field {name!r} has rank {found.ndim}, and its name stands for one {shape}. "
                "Read frames with data.clips, give each a field of that shape, or leave it out "
                "with targets=[...]."
            )


def _check_mixable(sample: SampleType, stages: list[Stage]) -> None:
    if "object_track" in sample.fields:
        raise GraphError(
            "the track ids of its partners would be mistaken for the sample's own. Leave "
            "object_track out of dl.read's fields."
        )
    if sample.frames and any(isinstance(stage, PasteObjects) for stage in stages):
        raise GraphError("it would paste an object of one frame into all the frames of a clip.")


def _check_mirrorable(use: Use) -> None:
    if use.has_unpaired_keypoints and use.chance != 0:
        raise GraphError(
            "it can mirror the keypoints, and nothing says which of them swap left and right. "
            "Pass flip_pairs=[(0, 1), ...] where the data is opened, or flip_pairs=[] if the "
            "points have no sides. A YOLO data set can have flip_idx instead. For keypoints from "
            "wires, give flip_pairs= to dl.Sample or sample.replace."
        )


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
