"""Checks an entry's image, and replaces it by a copy if DALI could not decode it."""

from collections.abc import Callable

import numpy as np

from ...errors import DataError
from ..storage.files import bad_data
from ..storage.paths import is_url
from .deep_images import is_crushed_by_8_bits
from .entries import Entry
from .images import ImageHeader, converted_copy, image_header, upright_png, whole_file
from .native_images import native_header, upright_tiff


class RgbImages:
    suffix = ".png"

    def __init__(self, fills_16_bits: Callable[[], bool]) -> None:
        self.fills_16_bits = fills_16_bits
        """Says whether other images of the set show that a dim one is merely dark."""

    def header(self, image: str | bytes, thorough: bool) -> ImageHeader:
        return image_header(image, thorough)

    @staticmethod
    def upright(data: bytes) -> bytes:
        return upright_png(data)

    def prepare(self, entry: Entry, thorough: bool) -> ImageHeader:
        if isinstance(entry.image, np.ndarray):
            return ImageHeader(entry.image.shape[0], entry.image.shape[1])
        entry.file = file = entry.image if isinstance(entry.image, str) else entry.source
        try:
            if isinstance(entry.image, str) and is_url(entry.image):
                entry.place_of_image = whole_file(entry.image)
                entry.image = entry.place_of_image.read()
            header = self.header(entry.image, thorough)
            self.check_nothing_is_lost(entry, header)
            if header.needs_copy:
                self.replace_by_copy(entry)
        except FileNotFoundError:
            raise bad_data(file, "the image is missing") from None
        except DataError:
            raise
        except (OSError, ValueError) as error:
            raise bad_data(file, f"the image is unreadable: {error}") from None
        return header

    def check_nothing_is_lost(self, entry: Entry, header: ImageHeader) -> None:
        if header.bands:
            fault = f"has {header.bands} bands or pages, which RGB cannot hold"
        elif header.is_deep and not self.fills_16_bits() and is_crushed_by_8_bits(entry.image):
            fault = "uses only a small part of its 16 bits, so 8 would leave few levels"
        else:
            return
        raise bad_data(entry.file, f"the image {fault}. Pass pixels='native'")

    def replace_by_copy(self, entry: Entry) -> None:
        convert, suffix = self.upright, self.suffix
        if isinstance(entry.image, str):
            entry.image = converted_copy(whole_file(entry.image), "", convert, suffix)
        elif entry.place_of_image:
            copy = converted_copy(entry.place_of_image, "", convert, suffix)
            entry.place_of_image = whole_file(copy)
            entry.image = entry.place_of_image.read()
        else:
            entry.image = convert(entry.image)


class NativeImages(RgbImages):
    """For pixels="native". All images must have the type and channels of the first."""

    suffix = ".tif"

    def __init__(self) -> None:
        self.form: tuple[str, int] | None = None

    def header(self, image: str | bytes, thorough: bool) -> ImageHeader:
        header, dtype, channels = native_header(image, thorough)
        self.form = self.form or (dtype, channels)
        if (dtype, channels) != self.form:
            own, first = (f"{n} channels of {x}" for x, n in ((dtype, channels), self.form))
            raise ValueError(f"it has {own}, and the first image {first}")
        return header._replace(bands=0, is_deep=False)

    @staticmethod
    def upright(data: bytes) -> bytes:
        return upright_tiff(data)
