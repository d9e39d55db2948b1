"""What all readers share: checking a record, and what to do about a bad one."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dali_lab.runtime.readers.files import Problem, bad_data, in_runs
from dali_lab.runtime.readers.frames import scale_to_pixels, turn_upright
from dali_lab.runtime.readers.images import ImageHeader, image_header, upright_copy
from dali_lab.runtime.readers.indexing import current_index
from dali_lab.runtime.records import IMAGE_EXTENT, BadDataError, report_problem

FIELD_TYPES = {
    "image": ("uint8", 3),
    "boxes": ("float32", 2),
    "labels": ("int32", 1),
    "quads": ("float32", 3),
    "keypoints": ("float32", 3),
    "polygons": ("float32", 3),
    "masks": ("uint8", 3),
    "mask": ("int32", 2),
    "crowd": ("uint8", 1),
    "difficult": ("uint8", 1),
}
PER_OBJECT_FIELDS = FIELD_TYPES.keys() - {"image", "mask"}


@dataclass
class Entry:
    """One image and its objects, as a file wrote them."""

    source: str
    image: Any
    values: dict[str, Any] = field(default_factory=dict)
    place: Callable[[int], str] = "object {}".format
    """Where in `source` an object is."""

    size: tuple[float, float] | None = None
    """The image's height and width, if the file gives them."""

    file: str = ""
    """Where the image is, even if `image` becomes an upright copy."""

    extent: tuple[int, int] = (0, 0)
    """The upright image's true width and height."""

    relative: bool = False
    shapes: Any = None
    """Whatever the reader needs to draw masks."""

    problems: list[Problem] = field(default_factory=list)

    def report(self, row: int, message: str, fatal: bool = True) -> None:
        self.problems.append(Problem(self.source, self.place(row), message, fatal))

    def label(self, keys: Sequence[Any], labels: dict[Any, int]) -> None:
        found = [labels.get(key) for key in keys]
        for row in [row for row, label in enumerate(found) if label is None]:
            self.report(row, f"unknown class {keys[row]!r}")
        self.values["labels"] = np.array([label or 0 for label in found], np.int32)


def clip_entry_boxes(entry: Entry, height: int, width: int) -> list[int] | None:
    """Clips the boxes. Gives the rows that keep some area, unless all of them do."""
    boxes = entry.values["boxes"]
    clipped = np.minimum(np.maximum(boxes, 0), (width, height, width, height))
    entry.values["boxes"] = clipped = clipped.astype(np.float32)
    solid = clipped[:, 2:] > clipped[:, :2]
    # Rounding and off-by-one conventions stay within this. Oriented boxes may overhang.
    slack = np.inf if "quads" in entry.values else 1 + max(height, width) / 100
    inside = np.abs(boxes - clipped) < slack
    if solid.all() and inside.all():
        return None
    for row in np.flatnonzero(~(solid.all(1) & inside.all(1))).tolist():
        box = boxes[row]
        text = f"box ({', '.join(f'{value:g}' for value in box)})"
        if not np.isfinite(box).all():
            entry.report(row, f"{text} is not four finite numbers")
        elif (box[2:] < box[:2]).any():
            entry.report(row, f"{text} is inverted")
        elif not solid[row].all():
            message = f"{text} is empty within the {height}x{width} image; left out"
            entry.report(row, message, fatal=False)
        else:
            message = f"{text} reaches far outside the {height}x{width} image; clipped"
            entry.report(row, message, fatal=False)
    return None if solid.all() else np.flatnonzero(solid.all(1)).tolist()


class Reader:
    """Turns a format's entries into checked records, in upright pixels."""

    storage = "path"

    def __init__(self, on_error: str = "raise", frame: str = "upright") -> None:
        if on_error not in ("raise", "skip"):
            raise BadDataError(f"on_error is 'raise' or 'skip', not {on_error!r}")
        if frame not in ("upright", "stored"):
            raise BadDataError(f"frame is 'upright' or 'stored', not {frame!r}")
        self.on_error, self.frame = on_error, frame
        self.fields: dict[str, tuple[str, int]] = {}
        self.classes: dict[int, str] = {}
        self.flip_order: list[int] = []
        self.keypoint_names: list[str] = []
        self.skeleton: list[tuple[int, int]] = []
        self.names: Sequence[str] = []
        self.rows: Sequence[int] = []
        self.sources: list[Path] = []
        """The files and folders whose change calls for opening the data again."""

        self.warnings: list[str] = []
        """What opening the data warned of."""
        self.opened_as = ""
        """The key of its index in the cache. Empty if the index is not to be kept."""
        self.opened_from: dict[str, int] = {}
        """The stamp of each file and folder that opening looked at."""
        self.unchecked = {"mask", "masks"}
        self.strays: list[Problem] = []
        """Faults that belong to no record."""

    def entry(self, row: int) -> Entry:
        raise NotImplementedError

    def draw(
        self, entry: Entry, size: tuple[int, int], fields: Collection[str]
    ) -> None:
        """Adds the masks and polygons asked for to `entry.values`."""

    def offer(self, *fields: str) -> None:
        self.fields |= {name: FIELD_TYPES[name] for name in ("image", *fields)}

    def start(self, source: Path | str, names: Sequence[str]) -> None:
        """Ends a reader's set-up, given the name of each entry's image."""
        self.names, self.rows = names, range(len(names))
        if not names:
            raise bad_data(source, "holds no images")
        if self.strays:
            self.warn(f"{self.strays[0]} ({len(self.strays)} in all)")
        if self.on_error == "skip":
            runs = in_runs(self.first_faults, len(names), "Checking", threaded=True)
            faults = [found for run in runs for found in run]
            self.rows = [row for row in self.rows if not faults[row]]
            self.sources[1:1] = [Path(found[0].file) for found in faults if found]
            if first := next(filter(None, faults), None):
                count = f"{len(names) - len(self.rows)} of {len(names)} records"
                message = f"skipped {count}. The first: {first[0]}"
                if not self.rows:
                    raise bad_data(source, message)
                self.warn(f"{source}: {message}")

    def first_faults(self, rows: range) -> list[list[Problem]]:
        return [[each for each in self.check(row) if each.fatal][:1] for row in rows]

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        warnings.warn(message, stacklevel=3)

    def __len__(self) -> int:
        return len(self.rows)

    def file(self, index: int) -> str:
        return self.names[self.rows[index]]

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:
        found, problems = self.record_and_problems(index, fields)
        for message, fatal in problems:
            report_problem(message, fatal)
        return found

    def record_and_problems(
        self, index: int, fields: Collection[str]
    ) -> tuple[dict[str, Any], list[tuple[str, bool]]]:
        """Each problem is a message, and whether it leaves the record empty."""
        entry = self.examine(self.rows[index], fields)
        hint = "Mend it, or open the data with on_error='skip' to leave out"
        problems = [
            (
                f"{each}. {hint} {self.file(index)}." if each.fatal else str(each),
                each.fatal,
            )
            for each in entry.problems
        ]
        if any(each.fatal for each in entry.problems):
            return {}, problems
        found = {"image": entry.image} | {
            name: np.array(entry.values[name], dtype, order="C")
            for name, (dtype, _) in self.fields.items()
            if name in fields and name != "image"
        }
        if IMAGE_EXTENT in fields:
            found[IMAGE_EXTENT] = np.array(entry.extent, np.float32)
        return found, problems

    def index_arrays(self) -> dict[str, NDArray[Any]]:
        """The index as the files are now. Exports call this on an open data set."""
        return current_index(self)

    def check(self, row: int) -> list[Problem]:
        """Every problem of an entry. Looks closer at the image than `record` does."""
        return self.examine(
            row, self.fields.keys() - self.unchecked, thorough=True
        ).problems

    def examine(
        self, row: int, fields: Collection[str], thorough: bool = False
    ) -> Entry:
        entry = Entry(self.names[row], None)
        try:
            entry = self.entry(row)
            self.convert(entry, self.prepare_image(entry, thorough), fields)
        except BadDataError as error:
            entry.problems.append(error.args[0])
        return entry

    def prepare_image(self, entry: Entry, thorough: bool) -> ImageHeader:
        if isinstance(entry.image, np.ndarray):
            return ImageHeader(entry.image.shape[0], entry.image.shape[1])
        entry.file = file = (
            entry.image if isinstance(entry.image, str) else entry.source
        )
        try:
            header = image_header(entry.image, thorough)
            if header.needs_copy:
                entry.image = upright_copy(entry.image)
        except FileNotFoundError:
            raise bad_data(file, "the image is missing") from None
        except (OSError, ValueError) as error:
            raise bad_data(file, f"the image is unreadable: {error}") from None
        return header

    def convert(
        self, entry: Entry, image: ImageHeader, fields: Collection[str]
    ) -> None:
        values, stored = entry.values, (image.height, image.width)
        upright = (image.width, image.height) if image.orientation > 4 else stored
        entry.extent = upright[::-1]
        # A size in the annotation that fits only the stored image shows its frame.
        on_stored = self.frame == "stored" or entry.size == stored != upright
        height, width = size = stored if on_stored else upright
        if entry.size and all(side > 0 for side in entry.size) and entry.size != size:
            said = f"{entry.size[0]:g}x{entry.size[1]:g} (height x width)"
            name = entry.file if entry.file != entry.source else "the image"
            message = f"the size given is {said}, but {name} is {height}x{width}"
            raise bad_data(entry.source, message)
        if entry.relative:
            for row in np.flatnonzero((values["boxes"] > 2).any(1)).tolist():
                entry.report(row, "its coordinates must be shares of the image, 0 to 1")
            scale_to_pixels(values, height, width)
        for name in values.keys() & {"quads", "keypoints"}:
            for row in np.flatnonzero(~np.isfinite(values[name]).all((1, 2))).tolist():
                entry.report(row, f"its {name} are not all finite numbers")
        if "keypoints" in values and "keypoints" in fields:
            values["keypoints"] = points = values["keypoints"].copy()
            outside = (points[..., :2] < 0) | (points[..., :2] > (width, height))
            points[outside.any(-1), 2] = 0
        kept = clip_entry_boxes(entry, height, width) if "boxes" in values else None
        self.draw(entry, size, fields)
        if kept is not None:
            for name in values.keys() & PER_OBJECT_FIELDS:
                values[name] = values[name][kept] if values[name].ndim else values[name]
        if on_stored and image.orientation > 1:
            turn_upright(values, image.orientation, upright, self.flip_order)
