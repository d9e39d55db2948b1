"""The labels that the levels, indices or colours of a set's masks stand for."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import DataError
from ..rows import Span
from ..storage.files import bad_data
from .background import BACKGROUND_NAME, VOID_ID, are_class_ids, label_named
from .class_lists import ClassList, Colour
from .images import converted_copy, encoded_png, image_header, whole_file
from .large_masks import LargeMask, is_large_mask
from .mask_images import MaskImage, as_colours, mask_bytes, mask_image, without_jpeg_noise

LabelMap = Sequence[Sequence[Any]]
"""Pairs of an id, or an [r, g, b], and the label that it becomes."""

MASK_IDS = 2**16
# This many masks, from all over a data set, show how its masks are to be read.
SAMPLED_MASKS = 16


def spread_over(items: Sequence[Any], count: int) -> Sequence[Any]:
    return items[:: (len(items) - 1) // count + 1] if len(items) else items


def levels_in(pixels: NDArray[Any]) -> list[int]:
    return list(np.flatnonzero(np.bincount(pixels.ravel())).tolist())


def places_of_colours(pixels: NDArray[Any], colours: Sequence[Colour]) -> NDArray[Any]:
    """Each pixel's place among the colours, or their number if it is none of them."""
    weights = np.array([1 << 16, 1 << 8, 1], np.int32)
    packed, known = pixels @ weights, np.array(colours) @ weights
    order = known.argsort(kind="stable")
    places = order[known[order].searchsorted(packed).clip(max=len(known) - 1)]
    return np.where(known[places] == packed, places, len(known))


class MaskCoding:
    """An image gives stored ids from 0 to 65535, and `table` has the label for each.

    `listed` has the classes that the data or the user declares, by their stored ids.
    `renamed` has the label for each of those ids that is numbered otherwise.
    """

    def __init__(
        self,
        sample: Sequence[Span],
        label_map: LabelMap | None,
        ignore_index: int | None,
        listed: ClassList,
        renamed: Mapping[int, int] | None = None,
    ) -> None:
        pairs, self.ignore_index = label_map or (), ignore_index
        self.by_colour = any(not isinstance(key, int) for key, _ in pairs)
        self.names, self.colours = listed
        self.mapped = {} if self.by_colour else dict(map(tuple, pairs))
        if self.by_colour:
            self.names, self.mapped = {}, dict(enumerate(x for _, x in pairs))
            self.colours = dict(enumerate(tuple(key) for key, _ in pairs))
        self.renamed = {} if pairs else dict(renamed or {})
        self.ignores_others = bool(pairs) and ignore_index is not None
        self.declared = self.names.keys() | self.mapped.keys()
        """The ids that a mask may have besides 0 and void. If empty, any will do."""
        self.palette: dict[int, Colour] = {}
        """The colour that each index has in the sample."""
        self.take_habits_of(sample)

    def take_habits_of(self, sample: Sequence[Span]) -> None:
        """Decides what one mask cannot show: whether a grey level is an id or a colour,
        and whether 255 is void."""
        greys = set[int]()
        for span in sample:
            with suppress(DataError):
                if is_large_mask(data := mask_bytes(span)):
                    pixels, palette, is_lossy = self.typed(
                        LargeMask(data, span.path).levels()[1], ""
                    )
                else:
                    pixels, palette, is_lossy = self.image(data, span.path)
                for index in levels_in(pixels) if palette is not None else ():
                    self.palette.setdefault(index, tuple(np.asarray(palette)[index]))
                if palette is None and pixels.ndim == 2 and not is_lossy:
                    greys.update(levels_in(pixels))
        shades = {x[0] for x in self.colours.values() if len(set(x)) == 1}
        are_mapped = not greys.isdisjoint(self.mapped.keys() - self.names.keys())
        self.greys_are_colours = self.by_colour or (
            bool(self.colours) and greys <= shades and not are_mapped
        )
        seen = greys | self.palette.keys()
        has_ids = are_class_ids(seen) or bool(seen & self.names.keys() - {0, VOID_ID})
        is_white = self.palette.get(VOID_ID, (255,) * 3) == (255,) * 3
        is_class = VOID_ID in self.declared or (VOID_ID in shades and is_white)
        self.allows_void = not is_class and (has_ids or not is_white)
        self.shows_void = self.allows_void and VOID_ID in seen and not self.by_colour

    @cached_property
    def table(self) -> NDArray[np.int32]:
        table = np.arange(MASK_IDS, dtype=np.int32)
        if self.ignore_index is not None and self.ignores_others:
            table[:] = self.ignore_index
        elif self.ignore_index is not None and self.allows_void:
            table[VOID_ID] = self.ignore_index
        changed = self.mapped or self.renamed
        table[list(changed)] = list(changed.values())
        return table

    def label_of_black(self) -> int:
        blacks = [key for key, colour in self.colours.items() if not any(colour)]
        if self.by_colour and not blacks:
            return 0
        return int(self.table[blacks[0] if blacks else 0])

    def image(self, data: bytes, file: str, size: Any = None, turn: int = 1) -> MaskImage:
        """The mask, with pixels of type uint8 or uint16."""
        key = label_named(BACKGROUND_NAME, self.names)
        clear = self.colours.get(-1 if key is None else key, (0, 0, 0))
        return self.typed(mask_image(data, file, size, turn, clear), file)

    def typed(self, image: MaskImage, file: str) -> MaskImage:
        pixels = image.pixels
        if pixels.dtype == bool:
            is_white = VOID_ID in self.declared or (255,) * 3 in self.colours.values()
            return image._replace(pixels=pixels * np.uint8(255 if is_white else 1))
        if pixels.dtype in (np.uint8, np.uint16):
            return image
        if (pixels.astype(np.uint16) != pixels).any():
            raise bad_data(file, "the mask's ids are not whole numbers from 0 to 65535")
        return image._replace(pixels=pixels.astype(np.uint16))

    def stored_ids(self, image: MaskImage, file: str) -> NDArray[Any]:
        pixels, palette, is_lossy = image
        if palette is not None:
            return self.ids_of_palette(pixels, palette, file)
        if is_lossy:
            levels = {0, *self.declared} if max(self.declared, default=0) > 1 else (0, 255)
            greys = [(level,) * 3 for level in levels if level < 256]
            pixels = without_jpeg_noise(pixels, [*self.colours.values()] or greys, file)
        if pixels.ndim == 3 or (is_lossy and self.colours):
            return self.ids_of_colours(as_colours(pixels), file)
        return self.ids_of_greys(pixels, file)

    def ids_of_greys(self, pixels: NDArray[Any], file: str) -> NDArray[Any]:
        if not self.declared:
            return pixels
        levels = levels_in(pixels)
        are_shades = all((level,) * 3 in self.colours.values() for level in levels)
        if self.by_colour or (are_shades and (self.greys_are_colours or self.undeclared(levels))):
            return self.ids_of_colours(as_colours(pixels), file)
        self.check_ids(levels, file)
        return pixels

    def ids_of_colours(self, pixels: NDArray[Any], file: str) -> NDArray[Any]:
        if not self.colours:
            hint = "pass label_map={(r, g, b): label}, or save its ids as a grey PNG"
            raise bad_data(file, f"the mask has colours; {hint}")
        colours = list(self.colours.values())
        places = places_of_colours(pixels, colours)
        for place in levels_in(places):
            if place < len(colours) and colours.count(colours[place]) > 1:
                fault = f"the colour {colours[place]}, which several classes have"
                hint = "Give each its own, or pass label_map={(r, g, b): label}"
                raise bad_data(file, f"the mask has {fault}. {hint}")
            if place == len(colours) and not (self.by_colour and self.ignores_others):
                colour = tuple(pixels[places == place][0].tolist())
                hint = "List it in label_map=, or pass ignore_index= with that"
                raise bad_data(file, f"the mask has the unknown colour {colour}. {hint}")
        return np.array([*self.colours, len(colours)], np.uint16).take(places)

    def ids_of_palette(
        self, pixels: NDArray[Any], palette: NDArray[Any], file: str
    ) -> NDArray[Any]:
        """Programs that choose a palette for each file number its colours anew. So an
        index is an id only if no declared colour and no other mask contradicts it."""
        used = {index: tuple(palette[index].tolist()) for index in levels_in(pixels)}
        if (palette == palette[:, :1]).all():
            levels = {colour[0] for colour in used.values()}
            are_mapped = not levels.isdisjoint(self.mapped.keys() - used.keys())
            if self.colours or are_mapped or max(levels) < 32:
                return self.ids_of_greys(palette[:, 0][pixels], file)
        if self.colours:
            ids = np.arange(256, dtype=np.uint16)
            for index, colour in used.items():
                is_void = index == VOID_ID and not self.by_colour
                is_void &= colour not in self.colours.values()
                if not is_void and self.colours.get(index) != colour:
                    ids[index] = self.ids_of_colours(np.array([colour]), file)[0]
            return ids.take(pixels)
        for index, colour in used.items():
            if (other := self.palette.get(index, colour)) != colour:
                raise bad_data(
                    file,
                    f"the mask's palette has {colour} as index {index}, and another "
                    f"mask's has {tuple(map(int, other))}. Pass label_map="
                    "{(r, g, b): label}, or list the colours in a labelmap.txt",
                )
        self.check_ids(used, file)
        return pixels

    def undeclared(self, ids: Collection[int]) -> list[int]:
        if not self.declared or self.ignores_others:
            return []
        # Of two classes, the second is often painted white.
        may_be_second = len(self.declared | {0}) == 2 and {0, VOID_ID}.issuperset(ids)
        void = VOID_ID if self.allows_void and not may_be_second else 0
        return sorted(set(ids) - self.declared - {0, void, self.ignore_index})

    def check_ids(self, ids: Collection[int], file: str) -> None:
        for value in self.undeclared(ids):
            raise bad_data(
                file,
                f"the mask has the value {value}, which is none of its classes. Give "
                f"it a label with label_map={{{value}: label}}, or pass "
                f"ignore_index={value} if those pixels do not count",
            )

    def labels(self, mask: Span, size: tuple[int, int], turn: int) -> NDArray[np.int32]:
        """The upright class map."""
        image = self.image(mask_bytes(mask), mask.path, size, turn)
        return self.table.take(self.stored_ids(image, mask.path))

    def for_dali(self, mask: Span, size: tuple[int, int], turn: int) -> tuple[Span, int]:
        """An upright grey PNG of the stored ids, and its depth. Any other mask is
        converted once, into the cache folder."""
        from PIL import Image

        data = mask_bytes(mask)
        is_plain = turn == 1 and is_upright_grey_png(data, size)
        if is_plain and not self.declared:
            return mask, data[24]
        large = LargeMask(data, mask.path, size) if turn == 1 and is_large_mask(data) else None
        if large:
            levels, image = large.levels()
            image = self.typed(image, mask.path)
        else:
            image = self.image(data, mask.path, size, turn)
        ids = self.stored_ids(image, mask.path)
        if is_plain and np.array_equal(ids, image.pixels):
            return mask, data[24]
        ids = np.ascontiguousarray(ids, np.uint8 if ids.max() < 256 else np.uint16)
        how = f"mask {ids.shape} {zlib.crc32(ids.data)}"

        def convert(_: bytes) -> bytes:
            return large.with_ids(levels, ids[0]) if large else encoded_png(Image.fromarray(ids))

        copy = converted_copy(mask, how, convert)
        return whole_file(copy), 8 * ids.itemsize


def is_upright_grey_png(data: bytes, size: tuple[int, int]) -> bool:
    with suppress(ValueError):
        is_grey = data[:4] == b"\x89PNG" and data[24:26] in (b"\x08\0", b"\x10\0")
        return is_grey and image_header(data)[:4] == (*size, 1, False)
    return False
