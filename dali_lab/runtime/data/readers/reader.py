"""What all readers share: checking a record, and what to do about a bad one."""

import os
import warnings
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import DataError
from ..storage.files import PathName, Problem, bad_data, in_runs, reading_text_as
from ..storage.records import (
    IMAGE_EXTENT,
    IMAGE_PLACE,
    MASK_PLACE,
    OUTLINES,
    DataForm,
    report_problem,
)
from .background import VOID_ID, with_background
from .checking import check_objects, check_stated_size, scale_to_pixels
from .deep_images import uses_all_16_bits
from .entries import Entry
from .frames import turn_upright
from .image_files import NativeImages, RgbImages
from .images import ImageHeader, image_header, whole_file
from .indexing import IndexSource, current_index
from .keypoint_pairs import order_of_pairs
from .mask_coding import MaskCoding, spread_over
from .shapes import given_outlines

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
PER_OBJECT_FIELDS = {*FIELD_TYPES, OUTLINES} - {"image", "mask"}


def fits_source_id(value: Any) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 2**63


class Reader:
    """Turns a format's entries into checked records, in upright pixels."""

    storage = "path"

    def __init__(
        self,
        on_error: str = "raise",
        frame: str = "upright",
        pixels: str = "rgb",
        encoding: str | None = None,
        ignore_index: int | None = None,
        flip_pairs: Iterable[Sequence[int]] | None = None,
    ) -> None:
        if pixels not in ("rgb", "native"):
            raise DataError(f"pixels is 'rgb' or 'native', not {pixels!r}")
        if on_error not in ("raise", "skip"):
            raise DataError(f"on_error is 'raise' or 'skip', not {on_error!r}")
        if frame not in ("upright", "stored"):
            raise DataError(f"frame is 'upright' or 'stored', not {frame!r}")
        self.on_error, self.frame = on_error, frame
        self.pixels, self.encoding = pixels, encoding
        self.flip_pairs = flip_pairs
        self.image_files = RgbImages(self.fills_16_bits)
        self.has_bright_image: bool | None = None
        self.form = DataForm(ignore_index=ignore_index, indexed=self.storage == "path")
        self.coding: Any = None
        """A `MaskCoding`, which says how to read `Entry.mask`."""
        self.ids: Sequence[Any] | None = None
        """Each entry's id, if the annotations give one."""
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
        self.index_source: IndexSource | None = None
        """None if its index is not to be kept in the cache."""
        self.unchecked = {"mask", "masks"}
        self.set_problems: list[Problem] = []
        """Faults that belong to no record."""

    def entry(self, row: int) -> Entry:
        raise NotImplementedError

    def rasterize(self, entry: Entry, size: tuple[int, int], fields: Collection[str]) -> None:
        """Adds the masks and polygons asked for to `entry.values`."""

    def offer(self, *fields: str) -> None:
        self.fields |= {name: FIELD_TYPES[name] for name in ("image", *fields)}

    def offer_mask_files(self, coding: MaskCoding, ids: str) -> None:
        self.offer("mask")
        self.coding = coding
        self.form = with_background(
            self.form._replace(mask_files=True, mask_ids=ids),
            self.classes if ids == "labels" else {} if coding.mapped else coding.names,
            int(coding.table[VOID_ID]) if coding.shows_void else None,
            coding.label_of_black(),
        )

    def pair_keypoints(self, count: int, order: list[int] | None = None) -> None:
        """`order` is what the data says of a mirror. The user's pairs go before it."""
        if self.flip_pairs is not None:
            order = order_of_pairs(self.flip_pairs, count)
        self.flip_order = order if order and order != sorted(order) else []
        self.form = self.form._replace(flip_pairs_known=order is not None)

    def offer_shapes(self) -> None:
        """The fields that `draw_shapes` makes."""
        self.offer("polygons", "masks", "mask")
        self.form = self.form._replace(mask_ids="objects")

    def leave_out(self, file: PathName, what: str, place: str = "") -> None:
        """Reports something in the data that belongs to no record, or is not read."""
        self.set_problems.append(Problem(str(file), place, what, fatal=False))

    def refuse(self, file: PathName, what: str, place: str = "") -> None:
        """Raises for a loss of data that belongs to no record, unless the user has
        asked to read whatever can be read."""
        if self.on_error != "skip":
            hint = "To read the rest, pass on_error='skip'."
            raise bad_data(file, f"{what}. {hint}", place)
        self.leave_out(file, what, place)

    def start(self, source: Path | str, names: Sequence[str]) -> None:
        """Finishes the reader's initialisation. `names` has each entry's image name."""
        self.names, self.rows = names, range(len(names))
        if not names:
            raise bad_data(source, "holds no images")
        if self.flip_pairs and "keypoints" not in self.fields:
            raise bad_data(source, "has no keypoints for flip_pairs= to apply to")
        if self.pixels == "native":
            self.take_form_of_first_image(source)
        if self.ids is not None and all(map(fits_source_id, self.ids)):
            self.form = self.form._replace(numbered_ids=True)
        if self.set_problems:
            self.warn(f"{self.set_problems[0]} ({len(self.set_problems)} in all)")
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

    def take_form_of_first_image(self, source: Path | str) -> None:
        self.image_files = files = NativeImages()
        for row in range(len(self.names)):
            with suppress(OSError, ValueError):
                files.header(self.entry(row).image, thorough=False)
            if files.form:
                dtype, channels = files.form
                self.fields["image"] = (dtype, 3)
                self.form = self.form._replace(channels=channels)
                return
        raise bad_data(source, f"has no readable image. {self.check(0)[0]}")

    def fills_16_bits(self) -> bool:
        """Whether some of a sample of the images uses the whole range of 16 bits."""
        if self.has_bright_image is None:
            rows = spread_over(range(len(self.names)), 16)
            self.has_bright_image = any(map(self.is_deep_and_bright, rows))
        return self.has_bright_image

    def is_deep_and_bright(self, row: int) -> bool:
        with suppress(OSError, ValueError):
            image = self.entry(row).image
            is_deep = isinstance(image, str | bytes) and image_header(image).is_deep
            return is_deep and uses_all_16_bits(image)
        return False

    def first_faults(self, rows: range) -> list[list[Problem]]:
        return [[each for each in self.check(row) if each.fatal][:1] for row in rows]

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        warnings.warn(message, stacklevel=3)

    def __len__(self) -> int:
        return len(self.rows)

    def file(self, index: int) -> str:
        return self.names[self.rows[index]]

    def id_of(self, index: int) -> Any:
        """Returns the annotation's id, or else the image's name without extension."""
        if self.ids is None:
            return os.path.splitext(self.file(index))[0]  # noqa: PTH122
        return self.ids[self.rows[index]]

    def source_ids(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        if not self.form.numbered_ids:
            return indices
        return np.array([self.id_of(index) for index in indices.tolist()], np.int64)

    def record(self, index: int, fields: Collection[str]) -> dict[str, Any]:
        found, problems = self.record_and_problems(index, fields)
        for message, fatal in problems:
            report_problem(message, fatal)
        return found

    def record_and_problems(
        self, index: int, fields: Collection[str]
    ) -> tuple[dict[str, Any], list[tuple[str, bool]]]:
        """Returns the record and (message, fatal) pairs. A fatal one empties it."""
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
        if OUTLINES in fields:
            is_read = OUTLINES in entry.values
            found[OUTLINES] = entry.values[OUTLINES] if is_read else given_outlines(entry.values)
        if IMAGE_PLACE in fields:
            found[IMAGE_PLACE] = entry.place_of_image or whole_file(entry.image)
        if MASK_PLACE in fields:
            found[MASK_PLACE] = entry.values[MASK_PLACE]
        return found, problems

    def read_ahead(self, batches: Iterable[Any], fields: Collection[str]) -> None:
        """Tells the reader which batches come next, so that it can prefetch them."""

    def index_arrays(self, masks: bool = False) -> dict[str, NDArray[Any]]:
        """The index as the files are now. `masks` adds what masks are made from."""
        return current_index(self, masks)

    def check(self, row: int) -> list[Problem]:
        """Every problem of an entry. Looks closer at the image than `record` does."""
        return self.examine(row, self.fields.keys() - self.unchecked, thorough=True).problems

    def examine(self, row: int, fields: Collection[str], thorough: bool = False) -> Entry:
        entry = Entry(self.names[row], None)
        try:
            with reading_text_as(self.encoding):
                entry = self.entry(row)
                self.convert(entry, self.prepare_image(entry, thorough), fields)
        except DataError as error:
            entry.problems.append(error.args[0])
        return entry

    def prepare_image(self, entry: Entry, thorough: bool) -> ImageHeader:
        return self.image_files.prepare(entry, thorough)

    def convert(self, entry: Entry, image: ImageHeader, fields: Collection[str]) -> None:
        values, stored = entry.values, (image.height, image.width)
        upright = (image.width, image.height) if image.orientation > 4 else stored
        entry.extent = upright[::-1]
        # If the annotated size matches only the image before EXIF rotation, the
        # coordinates refer to that unrotated image.
        on_stored = self.frame == "stored" or entry.size == stored != upright
        height, width = size = stored if on_stored else upright
        check_stated_size(entry, height, width)
        if entry.relative:
            scale_to_pixels(entry, height, width)
        kept = check_objects(entry, height, width, fields)
        entry.turn = image.orientation if on_stored else 1
        self.rasterize(entry, size, fields)
        if self.coding and entry.mask and MASK_PLACE in fields:
            values[MASK_PLACE] = self.coding.for_dali(entry.mask, size, entry.turn)
        if kept is not None:
            for name in values.keys() & PER_OBJECT_FIELDS:
                values[name] = values[name][kept] if values[name].ndim else values[name]
        if entry.turn > 1:
            turn_upright(values, entry.turn, upright, self.flip_order)
        if self.coding and entry.mask and "mask" in fields:
            values["mask"] = self.coding.labels(entry.mask, size, entry.turn)
