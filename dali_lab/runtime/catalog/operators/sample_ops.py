"""The nodes that start, assemble and end a graph."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from ...data.opening import resolve
from ...data.readers.keypoint_pairs import order_of_pairs
from ...data.schema import SOURCE_FIELDS, TEXT, kind_of
from ...data.texts import text_fields
from ...errors import GraphError, did_you_mean
from ...graph.distributions import Expression, Uniform
from ...graph.model import OUTPUT
from ...graph.values import Ref, Value
from ..arguments import TypeOf, check_value
from ..params import Param
from ..spec import Args, NodeSpec, tensor_type, type_of_draw
from ..types import (
    TRACKED_ROWS,
    SampleType,
    TensorType,
    Type,
    as_frame,
    in_field_order,
    sample_ports,
)

GROUP = "Data"
DEFAULT_FIELDS = ("image", "boxes", "labels", "quads", "keypoints", "object_frame", "object_track")
_RANKS = {"image": 3, "boxes": 2, "quads": 3, "keypoints": 3, "mask": 2, "masks": 3, "matrix": 2}


def sample_type(value: Value, type_of: TypeOf) -> SampleType:
    found = type_of(value)
    assert isinstance(found, SampleType)
    return found


@dataclass(frozen=True, kw_only=True)
class ReadOp(NodeSpec):
    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:  # noqa: ARG002
        records = resolve(args["data"])._table
        if records.form.record_name == "video":
            raise GraphError(
                "its records are whole videos. Read data.clips(16), or another length."
            )
        # In a pipeline, one number stands for all of a record's captions.
        offered = {
            name: TensorType(x.dtype, x.is_per_object * x.rank if x.dtype == TEXT else x.rank, "")
            for name, x in records.fields.items()
        }
        offered |= {
            name: replace(found, layout="HWC", few_channels=name == "image")
            for name, found in offered.items()
            if found.ndim == 3 and records.fields[name].kind == "picture"
        }
        if channels := records.form.channels:
            image = offered["image"]
            few = channels in {1, 3, 4}
            offered["image"] = replace(image, few_channels=few, channels=channels)
        offered |= {"matrix": TensorType("float32", 2, ""), "index": TensorType("int64", 0, "")}
        offered |= {k: TensorType(*v, "") for k, v in SOURCE_FIELDS.items() if k not in offered}
        offered.setdefault("sources", TensorType("int64", 1, ""))
        usual = [*DEFAULT_FIELDS, *(["mask"] if records.form.mask_ids == "labels" else [])]
        # Files may have text beside their labels that a trainer has no use for.
        if (
            "labels" not in offered
            or records.form.cut_into == "objects"
            or args["data"].is_in_memory
        ):
            usual += text_fields(records)
        wanted = args.get("fields", tuple(name for name in usual if name in offered))
        wanted = (wanted,) if isinstance(wanted, str) else wanted
        for name in wanted:
            if name == TRACKED_ROWS:
                offered.setdefault(name, TensorType("int32", 1, ""))
            elif name not in offered:
                raise GraphError(
                    f"the data has no field {name!r}.{did_you_mean(name, offered)} "
                    f"It has {', '.join(offered)}."
                )
        fields = in_field_order({name: offered[name] for name in (*wanted, "index")})
        form = records.form
        voids = form.ignore_index, form.void, None if 255 in records.classes else 255
        sample = SampleType(
            fields,
            tuple(records.flip_order),
            form.flip_pairs_known,
            ignore_index=form.ignore_index,
            mask_fill=form.mask_fill,
            void=next((label for label in voids if label is not None), None),
            frames=form.frames if "image" in fields else 0,
        )
        return sample_ports(sample)


@dataclass(frozen=True, kw_only=True)
class PackOp(NodeSpec):
    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        if not args:
            raise GraphError("a sample needs at least one field, such as image.")
        _check_names(args, "self", "name")
        base = sample_type(args["sample"], type_of) if "sample" in args else SampleType({})
        given = {name: tensor_type(args[name], type_of) for name in self.fields_in(args)}
        if owner := _owner_of("keypoints", args, type_of):
            known = owner.flip_pairs_known
            base = replace(base, flip_order=owner.flip_order, flip_pairs_known=known)
        if owner := _owner_of("mask", args, type_of):
            ignored = owner.ignore_index
            base = replace(base, ignore_index=ignored, mask_fill=owner.mask_fill, void=owner.void)
        if "image" in given:
            frames = (_owner_of("image", args, type_of) or base).frames
            base = replace(base, frames=frames if given["image"].ndim in {None, 4} else 0)
            given |= {"image": as_frame(given["image"])} if base.frames else {}
        if "flip_pairs" in args:
            base = replace(base, flip_order=_flip_order(args["flip_pairs"]), flip_pairs_known=True)
        return sample_ports(packed(base, given))

    @staticmethod
    def fields_in(args: Args) -> list[str]:
        return [name for name in args if name not in {"sample", "flip_pairs"}]


def _owner_of(field: str, args: Args, type_of: TypeOf) -> SampleType | None:
    """The sample that a field is taken from as it is, and whose facts about it still hold."""
    if isinstance(wire := args.get(field), Ref) and wire.port == field:
        with suppress(KeyError, GraphError):  # A TFRecord's feature may have the same name.
            return sample_type(Ref(wire.node, "sample"), type_of)
    return None


def _flip_order(places: Value) -> tuple[int, ...]:
    """`places` has the pairs one after the other."""
    if not isinstance(places, tuple) or len(places) % 2 or len(set(places)) < len(places):
        raise GraphError("flip_pairs needs pairs of different keypoints, such as [(0, 1), (2, 3)].")
    pairs = zip(places[::2], places[1::2], strict=True)
    return tuple(order_of_pairs(pairs, max(places, default=-1) + 1))


def _check_names(args: Args, *taken: str) -> None:
    """Code could not say these: they are parameters of the call that makes the node."""
    for name in args.keys() & taken:
        raise GraphError(f"no field can be called {name!r}. Rename it.")


def packed(base: SampleType, given: Mapping[str, TensorType]) -> SampleType:
    """The type of a sample with these fields changed or added."""
    for name, found in given.items():
        if found.ndim not in {None, _RANKS.get(name, found.ndim)}:
            raise GraphError(f"{name} needs rank {_RANKS[name]}, not a wire of {found}.")
    if "boxes" in given:
        base = replace(base, box_format="ltrb", relative_boxes=False, finalized_by=None)
    if "labels" in given and "float" not in (given["labels"].dtype or ""):
        base = replace(base, has_mixed_labels=False)
    fields = {name: _as_field(name, found) for name, found in given.items()}
    return replace(base, fields=in_field_order({**base.fields, **fields}))


def _as_field(name: str, found: TensorType) -> TensorType:
    """The type that a tensor has once it is a field: coordinates are floats, images are HWC."""
    found = replace(found, ndim=_RANKS.get(name, found.ndim), draw=None, channels=None)
    if name in {"boxes", "quads", "keypoints", "polygons", "matrix"}:
        return replace(found, dtype="float32")
    if kind_of(name, found.ndim) in {"mask", "depth"} and found.layout:
        return replace(found, layout="")  # Geometry gives maps none, and branches have to agree.
    if (
        (name == "image" or name.startswith("image_"))
        and found.layout == ""
        and found.ndim in {None, 3}
    ):
        return replace(found, layout="HWC", ndim=3)
    return found


@dataclass(frozen=True, kw_only=True)
class OutputOp(NodeSpec):
    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        if not args:
            raise GraphError("nothing is wired to the output.")
        _check_names(args, "self")
        fields = sample_type(args["sample"], type_of).fields if "sample" in args else {}
        if twice := [name for name in args if name in fields]:
            raise GraphError(
                f"the sample already has a field {twice[0]!r}. "
                f"Use another name, or sample.replace({twice[0]}=...)."
            )
        return {}


@dataclass(frozen=True, kw_only=True)
class DrawOp(NodeSpec):
    def infer(self, args: Args, type_of: TypeOf) -> dict[str, Type]:
        if isinstance(args["distribution"], Expression):
            raise GraphError("it takes one distribution. Do the arithmetic in nodes after it.")
        check_value(Param("distribution", "tensor"), args["distribution"], type_of)
        return {"output": type_of_draw(args["distribution"])}


def sample_operators() -> Iterator[NodeSpec]:
    yield ReadOp(
        op="read",
        group=GROUP,
        doc="Gives the samples of a data set.",
        params=(
            Param("data", "data", required=True, doc="The data set."),
            Param("fields", "str", vector=True, doc="The fields to read. `index` always comes."),
        ),
    )
    yield PackOp(
        op="sample",
        group=GROUP,
        doc="Packs tensors into a sample, or replaces fields of the sample wired to it.",
        params=(
            Param("sample", "sample"),
            Param(
                "flip_pairs",
                "int",
                doc="The keypoints that swap in a mirror, in pairs. An empty list says none do.",
                vector=True,
                low=0,
                high=2**16,
            ),
        ),
        extra=Param("*", "tensor"),
    )
    yield DrawOp(
        op="draw",
        group=GROUP,
        doc="A random value for each sample or batch, or the epoch. Nodes can share it.",
        params=(Param("distribution", "draw", required=True, suggested=Uniform(0, 1)),),
    )
    yield OutputOp(
        op=OUTPUT,
        group=GROUP,
        doc="What the pipeline gives: the fields of a sample, and any named wires.",
        params=(Param("sample", "sample"),),
        extra=Param("*", "tensor"),
    )
