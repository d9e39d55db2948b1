"""What all readers share: checking a record, and what to do about a bad one."""

import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import DataError
from ...graph.values import is_http
from ..schema import IMAGE_DATA, IMAGE_EXTENT, MASK_FILE, OUTLINES, TEXT, DataForm, Field, Schema
from ..storage.failures import LostFileError
from ..storage.files import PathName, Problem, bad_data, reading_text_as
from ..storage.locate import ImageFolder, is_file, locate_images
from ..storage.paths import is_url
from ..storage.threads import in_threads
from ..storage.watching import watch
from .background import VOID_ID, with_background
from .checking import check_objects, check_stated_size, scale_to_pixels
from .classes import ClassNames
from .deep_images import uses_all_16_bits
from .entries import Entry
from .frames import turn_upright
from .image_files import NativeImages, RgbImages
from .images import ImageHeader, image_header, whole_file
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
    "object_frame": ("int32", 1),
    "object_track": ("int32", 1),
}


def is_per_object(name: str, value: Any) -> bool:
    """For a field of one record. Its `labels` have a row for each object if they are a list."""
    rank = getattr(value, "ndim", 0)
    return rank > 0 and Field.named(name, "int32", rank).is_per_object


def fits_source_id(value: Any) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 2**63


class Reader:
    """Turns a format's entries into checked records, in upright pixels."""

    storage = "path"
    reads_in_threads = True
    """Whether several threads may read its records at once, which they do if those are remote."""

    def __init__(
        self,
        on_error: str = "raise",
        frame: str = "upright",
        pixels: str = "rgb",
        encoding: str | None = None,
        ignore_index: int | None = None,
        flip_pairs: Iterable[Sequence[int]] | None = None,
        layout: Mapping[str, str] | None = None,
        images: PathName | None = None,
        split: str | None = None,
        classes: ClassNames | None = None,
    ) -> None:
        """`layout` has what an earlier opening of this data found out."""
        if pixels not in ("rgb", "native"):
            raise DataError(f"pixels is 'rgb' or 'native', not {pixels!r}")
        if on_error not in ("raise", "skip"):
            raise DataError(f"on_error is 'raise' or 'skip', not {on_error!r}")
        if frame not in ("upright", "stored"):
            raise DataError(f"frame is 'upright' or 'stored', not {frame!r}")
        self.on_error, self.frame = on_error, frame
        self.pixels, self.encoding = pixels, encoding
        self.flip_pairs = flip_pairs
        self.wanted = images, split, classes
        """The arguments that every format of files takes, and reads in its own way."""
        self.layout = dict(layout or {})
        """The paths that had to be guessed, relative to the data's own folder."""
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
        self.skeleton: list[tuple[int, int]] = []
        self.origin: PathName = ""
        self.names: Sequence[str] = []
        self.rows: Sequence[int] = []
        self.sources: list[Path] = []
        """The files and folders whose change calls for opening the data again."""

        self.warnings: list[str] = []
        """What opening the data warned of."""
        self.unchecked = {"mask", "masks"}
        self.set_problems: list[Problem] = []
        """Faults that belong to no record."""
        self.unread: list[Problem] = []
        """What the files hold beside the annotations. It is listed, and not warned of."""

    def entry(self, row: int) -> Entry:
        raise NotImplementedError

    def rasterize(self, entry: Entry, size: tuple[int, int], fields: Collection[str]) -> None:
        """Adds the masks and polygons asked for to `entry.values`."""

    def offer(self, *fields: str) -> None:
        self.fields |= {name: FIELD_TYPES[name] for name in ("image", *fields)}

    def offer_text(self, ranks: Mapping[str, int]) -> None:
        self.fields |= {name: (TEXT, rank) for name, rank in ranks.items()}

    @property
    def text_ranks(self) -> dict[str, int]:
        return {name: rank for name, (dtype, rank) in self.fields.items() if dtype == TEXT}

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

    def list_unread(self, file: PathName, what: str, names: Iterable[str]) -> None:
        if listed := [repr(name[:60]) for name in names]:
            more = f" and {len(listed) - 32} more" if len(listed) > 32 else ""
            message = f"these {what} are not read: {', '.join(listed[:32])}{more}"
            self.unread.append(Problem(str(file), "", message, fatal=False))

    def refuse(self, file: PathName, what: str, place: str = "") -> None:
        """Raises for a loss of data that belongs to no record, unless the user has
        asked to read whatever can be read."""
        if self.on_error != "skip":
            hint = "To read the rest, pass on_error='skip'."
            raise bad_data(file, f"{what}. {hint}", place)
        self.leave_out(file, what, place)

    def start(self, source: Path | str, names: Sequence[str]) -> None:
        """Finishes the reader's initialisation. `names` has each entry's image name."""
        self.origin, self.names, self.rows = source, names, range(len(names))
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

    def skip(self, faults: Mapping[int, tuple[str, str]]) -> None:
        """Leaves out these entries. Each has the file that is at fault, and the problem."""
        self.rows = [row for row in self.rows if row not in faults]
        self.sources[1:1] = [Path(file) for file, _ in faults.values()]
        for _, first in list(faults.values())[:1]:
            message = f"skipped {len(faults)} of {len(self.names)} records. The first: {first}"
            if not self.rows:
                raise bad_data(self.origin, message)
            self.warn(f"{self.origin}: {message}")

    def schema(self) -> Schema:
        fields = {name: Field.named(name, *each) for name, each in self.fields.items()}
        labels = self.coding.table if self.form.mask_files else None
        facts = self.form, self.flip_order, self.skeleton, labels
        return Schema(self.storage, fields, self.classes, *facts)

    def guessed(self, what: str, root: Path, guess: Callable[[Path | None], Path]) -> Path:
        """A path of the layout. `guess` gets the one that was found before, if it still exists."""
        folder, known = root if root.is_dir() else root.parent, None
        if what in self.layout:
            written = self.layout[what]
            path = type(folder)(os.path.normpath(folder / written))
            # The layout may come from a graph file, and must not lead to another host.
            is_near = path.parts[:2] == folder.parts[:2] or not is_url(folder)
            known = path if is_near and (watch(path) or is_http(path)) else None
        found = guess(known)
        self.layout[what] = os.path.relpath(found, folder)
        return found

    def annotation_file(self, root: Path, find: Callable[[], Path]) -> Path:
        """The file that was found before, or else the one that `find` gives."""
        return self.guessed("annotations", root, lambda known: known or find())

    def image_folder(
        self, root: Path, source: Path, names: Sequence[str], images: PathName | None
    ) -> ImageFolder:
        """The folder of the images that the annotation file `source` names."""

        def guess(known: Path | None) -> Path:
            sample = names[:: len(names) // 16 + 1]
            if known and any(map(is_file, map(ImageFolder(known, names).find, sample))):
                return known
            return locate_images(source, names, None).path

        if images is not None:
            return locate_images(source, names, images)
        return ImageFolder(self.guessed("images", root, guess), names)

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

    def record_and_problems(
        self, index: int, fields: Collection[str]
    ) -> tuple[dict[str, Any], list[tuple[str, bool]]]:
        """Returns the record and (message, fatal) pairs. A fatal one empties it."""
        # Without shapes, outlines are traced from the masks.
        traces = (
            OUTLINES in fields and self.form.mask_ids != "objects" and "polygons" not in self.fields
        )
        entry = self.examine(self.rows[index], {*fields, "masks"} if traces else fields)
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
        values, image = entry.values, entry.place_of_image or entry.image
        found: dict[str, Any] = {
            name: np.asarray(values[name], object if dtype == TEXT else dtype, order="C")
            for name, (dtype, _) in self.fields.items()
            if name in fields and name != "image"
        }
        found["image"] = whole_file(image) if isinstance(image, str) else image
        if entry.place_of_image and self.form.is_remote and isinstance(entry.image, bytes):
            found[IMAGE_DATA] = entry.image
        found[IMAGE_EXTENT] = entry.extent
        if OUTLINES in fields:
            found[OUTLINES] = values[OUTLINES] if OUTLINES in values else given_outlines(values)
        if MASK_FILE in fields:
            found[MASK_FILE] = values[MASK_FILE]
        return found, problems

    def for_each(self, work: Callable[[int], Any], rows: Iterable[int]) -> Iterator[Any]:
        """As `map`, on threads if each record takes a request."""
        return (in_threads if self.form.is_remote and self.reads_in_threads else map)(work, rows)

    def become_remote(self) -> None:
        """DALI cannot open a URL, so it is given the images' bytes."""
        self.form = self.form._replace(is_remote=True)
        self.storage = "bytes" if self.storage == "path" else self.storage

    def read_ahead(self, batches: Iterable[Any], fields: Collection[str]) -> None:
        """Tells the reader which batches come next, so that it can prefetch them."""

    def check(self, row: int) -> list[Problem]:
        """Every problem of an entry. It looks closer at the image than reading does."""
        return self.examine(row, self.fields.keys() - self.unchecked, thorough=True).problems

    def examine(self, row: int, fields: Collection[str], thorough: bool = False) -> Entry:
        entry = Entry(self.names[row], None)
        try:
            with reading_text_as(self.encoding):
                entry = self.entry(row)
                self.convert(entry, self.prepare_image(entry, thorough), fields)
        except LostFileError as error:
            entry.problems.append(Problem(error.filename, "", str(error.strerror)))
        except DataError as error:
            is_placed = isinstance(problem := error.args[0], Problem)
            entry.problems.append(problem if is_placed else Problem(entry.source, "", str(error)))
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
        if self.coding and entry.mask and MASK_FILE in fields:
            values[MASK_FILE] = self.coding.for_dali(entry.mask, size, entry.turn)
        if kept is not None:
            for name, value in values.items():
                if name == OUTLINES or is_per_object(name, value):
                    values[name] = value[kept]
        if entry.turn > 1:
            turn_upright(values, entry.turn, upright, self.flip_order)
        if self.coding and entry.mask and "mask" in fields:
            values["mask"] = self.coding.labels(entry.mask, size, entry.turn)
