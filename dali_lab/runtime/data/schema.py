"""What is known of a table without reading a record: its fields, its classes and its columns."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Kind = Literal[
    "picture", "depth", "mask", "masks", "boxes", "points", "keypoints", "object", "matrix",
    "class", "classes", "other",
]  # fmt: skip
PER_OBJECT = ("boxes", "points", "keypoints", "masks", "object")

_KINDS: dict[str, Kind] = {
    "image": "picture", "boxes": "boxes", "quads": "points", "polygons": "points",
    "keypoints": "keypoints", "mask": "mask", "masks": "masks", "matrix": "matrix",
    "crowd": "object", "difficult": "object",
}  # fmt: skip
_PREFIXES: dict[str, tuple[Kind, int]] = {
    "image_": ("picture", 2), "depth_": ("depth", 2), "mask_": ("mask", 2),
    "object_": ("object", 1),
}  # fmt: skip
"""The kind that each prefix suggests, and the least rank that a field of that kind has."""

TEXT = "str"
"""The dtype of a field of text. Its column has a list of strings for each record, in UTF-8, which
at rank 0 is a list of one."""
PLANNED_FIELDS = (
    "boxes", "labels", "quads", "keypoints", "crowd", "difficult", "object_frame", "object_track"
)  # fmt: skip
"""The fields whose items have a fixed shape, so that NumPy can transform a batch of them."""
SOURCE_FIELDS = {"source_id": ("int64", 0), "source_size": ("int32", 1)}
"""The fields that any data set gives when it is asked for them."""

# Every set of rows has these columns.
IMAGE_EXTENT = "image extent"
"""The upright image's (width, height)."""
PROBLEMS = "problem messages"
FATAL = "problem is fatal"

# These are asked for like fields.
RECORD_ID = "record id"
"""The number that the annotations give the image, if they give every image one."""
OUTLINES = "object outlines"
"""The points of each object, from which its mask is drawn."""
MASK_FILE = "mask file"
"""Where the image is that DALI decodes as `mask`."""

OUTLINE_BOUNDS = "outline bounds"
"""The box around each outline, and a 1 if the outline is a bitmap."""
IMAGE_DATA = "image data"
"""The bytes or the pixels of an image that is in memory, or None if it is in a file."""
COLUMNS_OF = {
    "image": ("image file", "image offset", "image size", IMAGE_DATA),
    MASK_FILE: (MASK_FILE, "mask offset", "mask size", "mask scale"),
    OUTLINES: (OUTLINES, OUTLINE_BOUNDS),
}
"""The columns of what has several."""


def kind_of(name: str, rank: int | None) -> Kind:
    """A name suggests a kind, which holds only if the rank fits: a number that is called `image_id`
    is no picture. None is a rank that is not known."""
    if name in _KINDS:
        return _KINDS[name]
    for prefix, (kind, least_rank) in _PREFIXES.items():
        if name.startswith(prefix) or name == kind == "depth":
            return kind if rank is None or rank >= least_rank else "other"
    return "other"


class Field(NamedTuple):
    dtype: str
    rank: int
    kind: Kind

    @classmethod
    def named(cls, name: str, dtype: str, rank: int) -> "Field":
        """`labels` is an image's class, a 0 or a 1 for each class, or a class for each object."""
        if dtype == TEXT:
            return cls(dtype, rank, "object" if rank and name.startswith("object_") else "other")
        if name != "labels":
            return cls(dtype, rank, kind_of(name, rank))
        return cls(
            dtype, rank, "class" if not rank else "classes" if dtype == "float32" else "object"
        )

    @property
    def is_per_object(self) -> bool:
        return self.kind in PER_OBJECT


class DataForm(NamedTuple):
    """What a pipeline has to know of a data set, besides the types of its fields."""

    channels: int | None = None
    """The images' own number of channels. None if they are decoded to 8-bit RGB."""
    ignore_index: int | None = None
    mask_ids: str = "own"
    """What `mask` holds: the "labels", ids of its "own", or those of drawn "objects",
    which are the labels, or the labels + 1 if 0 is a class."""
    mask_files: bool = False
    """Whether `mask` is kept as images, which DALI can decode."""
    numbered_ids: bool = False
    """Whether the annotations give each image a whole number as its id."""
    indexed: bool = False
    """Whether an index can say where each image is."""
    flip_pairs_known: bool = False
    """Whether `flip_order` is the whole truth. If it is also empty, the keypoints have
    no sides. Otherwise nothing says what a mirror does to them."""
    background: int | None = 0
    """The label of the background in `mask`. None if every class is an object."""
    void: int | None = None
    """The label that the data has for pixels that do not count. Data without a
    background always has one."""
    is_fetched: bool = False
    """Whether each record is an item that another library's code has to make."""
    is_remote: bool = False
    """Whether the images are at URLs."""
    is_video: bool = False
    """Whether the pixels are in video files."""
    frames: int = 0
    """How many frames each record has, if the records are clips."""
    cut_into: str = ""
    """The "objects" or "tiles" that the images have been cut into, if they have."""

    @property
    def record_name(self) -> str:
        kind = "clip" if self.frames else "video" if self.is_video else self.cut_into[:-1]
        return kind or "image"

    @property
    def mask_fill(self) -> int:
        """The label for what geometry shows from outside the image."""
        choices = self.ignore_index, self.void, self.background
        return next((label for label in choices if label is not None), 0)


@dataclass(frozen=True, eq=False)
class Schema:
    storage: str
    """How DALI gets the images: by their "path", as encoded "bytes", or as an "array"."""
    fields: dict[str, Field]
    classes: dict[int, str]
    form: DataForm
    flip_order: list[int] = field(default_factory=list)
    """For each keypoint, the one that it becomes in a mirror. Empty if none swap."""
    skeleton: list[Any] = field(default_factory=list)
    """The pairs of keypoints that a picture of them joins."""
    mask_labels: Any = None
    """The label for each id in the mask files. None unless DALI can decode every `mask`."""

    def row_shape(self, name: str) -> tuple[int, ...]:
        """The shape of one item of a planned field. An unknown number of keypoints is 1."""
        if self.fields[name].kind == "classes":
            return (len(self.classes),)
        points = len(self.flip_order) or 1
        return {"boxes": (4,), "quads": (4, 2), "keypoints": (points, 3)}.get(name, ())

    @property
    def has_outlines(self) -> bool:
        return "masks" in self.fields or "polygons" in self.fields
