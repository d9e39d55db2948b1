"""What is known of a wire before anything runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..data.schema import PER_OBJECT, TEXT, Kind, kind_of
from ..graph.distributions import Distribution

RASTERS = ("picture", "depth", "mask", "masks")

TRACKED_ROWS = "object_lab_row"
"""A field that only previews have: each object's row in the sample as it was read or packed."""
TRACKED_COVER = "depth_lab_cover"
"""Another preview-only field: 1 on real image pixels, and 0 on padding added by geometry."""

FIELD_ORDER = ("image", "boxes", "labels", "quads", "keypoints", "mask", "masks")


@dataclass(frozen=True)
class TensorType:
    """None stands for "not known". `dtype` is a NumPy name."""

    dtype: str | None = None
    ndim: int | None = None
    layout: str | None = None
    few_channels: bool = False
    """Known to have at most four channels, which the fast warp on the CPU needs."""
    draw: Distribution | None = None
    """The distribution that the wire is a plain draw from."""
    white: float | None = None
    """The level of white in a picture that is not uint8, such as 255 after a cast to floats."""
    channels: int | None = None
    """The number of channels of an image that was read with pixels="native"."""
    is_normalized: bool = False
    """Whether a mean and a deviation have been taken out of a picture, so that it has no white."""

    @property
    def white_level(self) -> float | None:
        if self.dtype == "uint8":
            return 255.0
        return self.white or (65535.0 if self.dtype == "uint16" else None)

    @property
    def has_unknown_floats(self) -> bool:
        """Whether only the pixels can tell what units a picture is in."""
        return "float" in (self.dtype or "") and not (self.white or self.is_normalized)

    def __str__(self) -> str:
        rank = self.layout or ("" if self.ndim is None else f"rank {self.ndim}")
        return " ".join(filter(None, [self.dtype, rank])) or "tensor"


@dataclass(frozen=True)
class SampleType:
    fields: Mapping[str, TensorType]
    flip_order: tuple[int, ...] = ()
    """For each keypoint, the one that it becomes in a mirror. Any further ones stay."""
    flip_pairs_known: bool = False
    box_format: str = "ltrb"
    relative_boxes: bool = False
    finalized_by: str | None = None
    """The transform that gave the objects their final form, after which nothing may move them."""
    ignore_index: int | None = None
    """The label that the user gave to the pixels that do not count."""
    mask_fill: int = 0
    """What geometry fills masks with, unless a transform says otherwise."""
    void: int | None = 255
    """The label that can mark pixels as not counting. None if the usual one is a class."""
    has_mixed_labels: bool = False
    """Whether `labels` has each class's share of the image, whatever objects there are."""
    frames: int = 0
    """How many frames `image` has, if it is a clip. Its type in `fields` is that of one frame."""

    def role(self, name: str) -> Kind:
        """How transforms treat a field, which its name and its rank decide."""
        if self.fields[name].dtype == TEXT:
            return "object" if self.fields[name].ndim else "other"
        if name == "labels":
            has_objects = any(self.role(f) in PER_OBJECT for f in self.fields if f != name)
            has_rows = self.fields[name].ndim != 0 and not self.has_mixed_labels
            return "object" if has_objects and has_rows else "other"
        kind = kind_of(name, self.fields[name].ndim)
        return "picture" if kind == "other" and self.fields[name].layout in {"HWC", "CHW"} else kind

    def has_image_label(self) -> bool:
        """Whether `labels` is one class for the whole image, or floats that describe it."""
        found = self.fields.get("labels")
        if found is None or self.role("labels") == "object":
            return False
        return found.ndim == 0 or "float" in (found.dtype or "")

    def loose_labels(self) -> list[str]:
        """`labels`, if it has a row for each object but no other field does."""
        is_loose = "labels" in self.named("other") and not self.has_image_label()
        return ["labels"] if is_loose else []

    def with_mixed_labels(self) -> "SampleType":
        found = self.fields["labels"]
        rank = found.ndim if "float" in (found.dtype or "") else 1
        fields = {**self.fields, "labels": TensorType("float32", rank, "")}
        return replace(self, fields=fields, has_mixed_labels=True)

    def named(self, *roles: str) -> list[str]:
        return [name for name in self.fields if self.role(name) in roles]

    def __str__(self) -> str:
        return f"sample ({', '.join(self.fields)})"


Type = TensorType | SampleType


def in_field_order(fields: Mapping[str, TensorType]) -> dict[str, TensorType]:
    """The standard fields first and `index` last: the order of a pipeline's outputs."""

    def place(name: str) -> tuple[bool, int, str]:
        known = FIELD_ORDER.index(name) if name in FIELD_ORDER else len(FIELD_ORDER)
        return name == "index", known, name

    return {name: fields[name] for name in sorted(fields, key=place)}


def sample_ports(sample: SampleType) -> dict[str, Type]:
    clip = {"image": as_clip(sample.fields["image"])} if sample.frames else {}
    return {"sample": sample, **sample.fields, **clip}


def as_clip(frame: TensorType) -> TensorType:
    return replace(
        frame, ndim=frame.ndim and frame.ndim + 1, layout=frame.layout and f"F{frame.layout}"
    )


def as_frame(clip: TensorType) -> TensorType:
    return replace(clip, ndim=3, layout=clip.layout and clip.layout.removeprefix("F"))
