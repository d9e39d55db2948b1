"""Checks an entry's image, and replaces it by a copy if DALI could not decode it."""

from pathlib import Path

import numpy as np

from dali_lab.runtime.readers.entries import Entry
from dali_lab.runtime.readers.images import (
    ImageHeader,
    converted_copy,
    image_header,
    upright_png,
    whole_file,
)
from dali_lab.runtime.readers.native_images import native_header, upright_tiff
from dali_lab.runtime.storage.files import Problem, bad_data, encoding_hint


class RgbImages:
    suffix = ".png"

    def header(self, image: str | bytes, thorough: bool) -> ImageHeader:
        return image_header(image, thorough)

    @staticmethod
    def upright(data: bytes) -> bytes:
        return upright_png(data)

    def prepare(self, entry: Entry, thorough: bool) -> ImageHeader:
        if isinstance(entry.image, np.ndarray):
            return ImageHeader(entry.image.shape[0], entry.image.shape[1])
        entry.file = file = (
            entry.image if isinstance(entry.image, str) else entry.source
        )
        try:
            header = self.header(entry.image, thorough)
            if header.needs_copy:
                self.replace_by_copy(entry)
        except FileNotFoundError:
            hint = encoding_hint(Path(file).name)
            raise bad_data(file, f"the image is missing{hint}") from None
        except (OSError, ValueError) as error:
            raise bad_data(file, f"the image is unreadable: {error}") from None
        if header.pages > 1:
            message = f"has {header.pages} pages, and only the first is read"
            hint = "Pass pixels='native' if they are bands"
            entry.problems.append(Problem(file, "", f"{message}. {hint}", False))
        return header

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
            own, first = (
                f"{n} channels of {x}" for x, n in ((dtype, channels), self.form)
            )
            raise ValueError(f"it has {own}, and the first image {first}")
        return header

    @staticmethod
    def upright(data: bytes) -> bytes:
        return upright_tiff(data)
