"""Masks that are kept as images, and the labels that their ids or colours stand for."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dali_lab.runtime.readers.frames import upright_planes
from dali_lab.runtime.readers.images import (
    converted_copy,
    encoded_png,
    image_header,
    opened_image,
    whole_file,
)
from dali_lab.runtime.storage.files import (
    MAX_TEXT_BYTES,
    PathName,
    bad_data,
    read_lines,
)
from dali_lab.runtime.storage.locate import is_file
from dali_lab.runtime.storage.records import BadDataError, Span

Colour = tuple[int, ...]
LabelMap = Sequence[Sequence[Any]]
"""Pairs of an id, or an [r, g, b], and the label that it becomes."""

MASK_IDS = 2**16
COLOUR_IN_TEXT = re.compile(
    r"(?<![^\s:,])(\d{1,3})[, ]\s*(\d{1,3})[, ]\s*(\d{1,3})(?![^\s:,])"
)
CLASS_LISTS = ("labelmap.txt", "class_dict.csv", "label_colors.txt", "classes.txt")


def mask_pixels(
    data: bytes, size: tuple[int, int], file: PathName, rgb: bool = False
) -> NDArray[Any]:
    """A palette image gives its ids, unless `rgb` asks for its colours."""
    try:
        with opened_image(data) as image:
            found = (image.height, image.width)
            if found == size:
                return np.asarray(image.convert("RGB") if rgb else image)
    except ValueError:
        raise bad_data(file, "the mask is not a readable PNG") from None
    raise wrong_mask_size(file, found, size)


def wrong_mask_size(
    file: PathName, found: Sequence[int], size: Sequence[int]
) -> BadDataError:
    sizes = f"{found[0]}x{found[1]}, and its image {size[0]}x{size[1]}"
    return bad_data(file, f"the mask is {sizes}")


def grey_levels(pixels: NDArray[Any], file: PathName) -> NDArray[Any]:
    if pixels.ndim == 2:
        return pixels.astype(np.uint8) if pixels.dtype == bool else pixels
    if pixels.shape[2] > 2 and (pixels[..., :3] != pixels[..., :1]).any():
        hint = "pass label_map={(r, g, b): label}, or save its ids as a grey PNG"
        raise bad_data(file, f"the mask has colours; {hint}")
    return pixels[..., 0]


def decode_mask(data: bytes, size: tuple[int, int], file: PathName) -> NDArray[Any]:
    """The ids in a palette or grey image. DALI's decoder would give the colours."""
    return grey_levels(mask_pixels(data, size, file), file)


def places_of_colours(pixels: NDArray[Any], colours: Sequence[Colour]) -> NDArray[Any]:
    """Each pixel's place among the colours, or their number if it is none of them."""
    weights = np.array([1 << 16, 1 << 8, 1], np.int32)
    packed, known = pixels[..., :3] @ weights, np.array(colours) @ weights
    order = known.argsort(kind="stable")
    places = order[known[order].searchsorted(packed).clip(max=len(known) - 1)]
    return np.where(known[places] == packed, places, len(known))


def read_class_list(folders: Sequence[Path]) -> tuple[list[str], list[Colour]]:
    """The names in the first such file, and their colours if every line has one."""
    paths = (folder / name for folder in folders for name in CLASS_LISTS)
    path = next(filter(is_file, paths), None)
    names, colours = [], []
    for _, line in read_lines(path) if path else ():
        if line.startswith("#") or re.search(r"(?i),\s*r,\s*g,\s*b$", line):
            continue
        before, *rest = COLOUR_IN_TEXT.split(line, maxsplit=1)
        names.append(before.strip(":, \t") or "".join(rest[3:]).strip(":, \t"))
        colours += [tuple(map(int, rest[:3]))] if rest else []
    return names, colours if len(colours) == len(names) else []


class MaskCoding:
    """An image gives stored ids from 0 to 65535, and `table` has the label for each.

    `colours` are those of the ids 0, 1, 2 and so on, from a file beside the masks.
    `renamed` has the user's label for each id that the user numbers otherwise.
    """

    def __init__(
        self,
        label_map: LabelMap | None,
        ignore_index: int | None,
        colours: Sequence[Colour] = (),
        renamed: Mapping[int, int] | None = None,
    ) -> None:
        self.label_map, self.ignore_index = label_map or (), ignore_index
        self.by_colour = any(not isinstance(key, int) for key, _ in self.label_map)
        own = [tuple(key) for key, _ in self.label_map] if self.by_colour else colours
        self.colours, self.renamed = own, renamed or {}

    @cached_property
    def table(self) -> NDArray[np.int32]:
        table = np.arange(MASK_IDS, dtype=np.int32)
        if self.label_map and self.ignore_index is not None:
            table[:] = self.ignore_index
        for place, (key, label) in enumerate(self.label_map):
            table[place if self.by_colour else key] = label
        if not self.label_map:
            table[list(self.renamed)] = list(self.renamed.values())
        return table

    def stored_ids(self, data: bytes, size: tuple[int, int], file: str) -> NDArray[Any]:
        pixels = mask_pixels(data, size, file, rgb=self.by_colour)
        if self.colours and pixels.ndim == 3 and pixels.shape[2] > 2:
            places = places_of_colours(pixels, self.colours)
            if not (others := places == len(self.colours)).any():
                return places
            if self.ignore_index is not None and self.by_colour:
                return places
            if self.by_colour or (pixels[..., :3] != pixels[..., :1]).any():
                colour = tuple(pixels[others][0, :3].tolist())
                hint = "List it in label_map=, or pass ignore_index= with that"
                raise bad_data(
                    file, f"the mask has the unknown colour {colour}. {hint}"
                )
        ids = grey_levels(pixels, file)
        if ids.dtype.kind != "u" and (ids.astype(np.uint16) != ids).any():
            raise bad_data(file, "the mask's ids are not whole numbers from 0 to 65535")
        return ids if ids.dtype.kind == "u" else ids.astype(np.uint16)

    def labels(self, mask: Span, size: tuple[int, int]) -> NDArray[np.int32]:
        return self.table.take(self.stored_ids(mask_bytes(mask), size, mask.path))

    def for_dali(
        self, mask: Span, size: tuple[int, int], turn: int
    ) -> tuple[Span, int]:
        """An upright grey PNG of the stored ids, and its depth. Any other mask is
        converted once, into the cache folder."""
        from PIL import Image

        def converted(data: bytes) -> bytes:
            ids = upright_planes(self.stored_ids(data, size, mask.path), turn)
            dtype = np.uint8 if ids.max() < 256 else np.uint16
            return encoded_png(Image.fromarray(np.ascontiguousarray(ids, dtype)))

        data = mask_bytes(mask)
        if data[:4] == b"\x89PNG" and data[24:26] in (b"\x08\0", b"\x10\0"):
            if (found := png_size(data, mask.path)) != size:
                raise wrong_mask_size(mask.path, found, size)
            if turn == 1 and not self.by_colour and b"eXIf" not in data[:4096]:
                return mask, data[24]
        how = f"mask {size} {turn} {self.colours} {self.by_colour} {self.ignore_index}"
        copy = whole_file(converted_copy(mask, how, converted))
        return copy, copy._replace(offset=24, size=1).read()[0]


def png_size(data: bytes, file: str) -> tuple[int, int]:
    try:
        return image_header(data)[:2]
    except ValueError:
        raise bad_data(file, "the mask is not a readable PNG") from None


def mask_bytes(mask: Span) -> bytes:
    if mask.size > MAX_TEXT_BYTES:
        limit = f"{MAX_TEXT_BYTES >> 20} MiB"
        raise bad_data(mask.path, f"the mask is over the limit of {limit}")
    try:
        return mask.read()
    except OSError as error:
        raise bad_data(mask.path, f"cannot be read ({error.strerror})") from None
