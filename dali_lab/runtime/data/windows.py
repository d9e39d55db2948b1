"""Reads a window of a large image, at the cost of that window.

A tiled TIFF is read in place. Any other large image is decoded once, a strip at a time, into an
uncompressed copy in the cache folder, from which its windows are then read.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cache import cache_file, cache_folder, locked, new_cache_file
from ..errors import DataError
from .lazy_pixels import LazyPixels, opened
from .rows import Span
from .storage.failures import LostFileError, cannot_write
from .storage.watching import stamp_of, status_of

COPIES = "decoded"
"""The folder of the copies, within the cache folder."""
DISK_SHARE = 0.5
"""The copies may take this share of the space that would be free without them."""
_STRIP_BYTES = 2**24


@dataclass(frozen=True, eq=False)
class Window(LazyPixels):
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, in the upright image."""
    extent: tuple[int, int]
    """The whole image's width and height."""
    channels: int | None = None
    """The image's own number of channels. None gives 8-bit RGB."""
    dtype: str = "uint8"
    labels: Any = None
    """For a mask, the label of each id."""

    def read(self) -> NDArray[Any]:
        import pyvips

        pyvips.cache_set_max(0)  # It would keep a file's old pixels after the file has changed.
        try:
            pixels = self._stored()
        except pyvips.Error as error:
            reason = " ".join(str(error.detail or error.message).split())
            raise DataError(f"{self.name}: the image cannot be decoded ({reason}).") from None
        if self.labels is not None:
            return np.asarray(self.labels.take(pixels[..., 0]))
        return np.ascontiguousarray(pixels, self.dtype)

    def _stored(self) -> NDArray[Any]:
        left, top, right, bottom = self.box
        copy = self._copy_path()
        with suppress(FileNotFoundError):
            pixels = np.load(copy, "r")[top:bottom, left:right].copy()
            with suppress(OSError):  # It may be another user's.
                os.utime(copy)
            return np.asarray(pixels)
        image = self._opened("random")
        if image.get_typeof("tile-width") or (right - left, bottom - top) == self.extent:
            return _array_of(image, left, top, right - left, bottom - top)
        with locked(copy.with_suffix(".lock")):
            try:
                if not copy.exists():
                    _write_copy(self._opened("sequential"), copy)
            except LostFileError:
                raise
            except OSError as error:
                raise cannot_write(error) from None
        return self._stored()

    def _copy_path(self) -> Path:
        if isinstance(source := self.source, Span):
            identity = f"{source} {source.version or stamp_of(status_of(source.path))}"
        else:
            identity = hashlib.blake2b(source).hexdigest()
        file = cache_file(f"{identity} {self.channels} {self.labels is None}", ".npy")
        return file.parent / COPIES / file.name

    def _opened(self, access: str) -> Any:
        """An image of libvips, which decodes only what is asked of it."""
        import pyvips

        # Unlike `new_from_file`, a source takes no part of a file's name for an option.
        if isinstance(file := opened(self.source), str):
            source = pyvips.Source.new_from_file(file)
        else:
            source = pyvips.SourceCustom()
            source.on_read(file.read)
            source.on_seek(file.seek)
        image = pyvips.Image.new_from_source(source, "", access=access, fail_on="truncated")
        if image.get_typeof("orientation") and image.get("orientation") > 1:
            image = image.autorot() if access == "random" else self._opened("random")
        if (image.width, image.height) != self.extent:
            raise DataError(f"{self.name}: the image has changed since the data was opened.")
        if self.channels not in (None, image.bands):
            raise DataError(f"{self.name}: tiles need its bands as samples, not as pages.")
        return image if self.channels or self.labels is not None else _as_rgb(image)


def _as_rgb(image: Any) -> Any:
    if image.format == "ushort":
        image = (image / 257 + 0.5).cast("uchar")
    if image.interpretation == "cmyk":
        return ((255 - image[:3]) * (255 - image[3]) / 255 + 0.5).cast("uchar")
    return image[:3] if image.bands >= 3 else image[0].bandjoin([image[0], image[0]])


def _array_of(image: Any, left: int, top: int, width: int, height: int) -> NDArray[Any]:
    return np.asarray(image.crop(left, top, width, height).numpy()).reshape(height, width, -1)


def _write_copy(image: Any, path: Path) -> None:
    import pyvips

    dtype = np.dtype(pyvips.vimage.FORMAT_TO_TYPESTR[image.format])
    shape = image.height, image.width, image.bands
    row_bytes = image.width * image.bands * dtype.itemsize
    _make_room(row_bytes * image.height)
    region, rows = pyvips.Region.new(image), _STRIP_BYTES // row_bytes or 1
    with new_cache_file(path) as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for top in range(0, image.height, rows):
            file.write(region.fetch(0, top, image.width, min(rows, image.height - top)))


def _make_room(size: int) -> None:
    """Deletes the copies that were read longest ago, until a new one fits."""
    folder = cache_folder() / COPIES
    found = [(status, path) for path in folder.glob("*.npy") if (status := status_of(path))]
    used = sum(status.st_size for status, _ in found)
    limit = DISK_SHARE * (used + shutil.disk_usage(cache_folder()).free)
    for status, path in sorted(found, key=lambda each: each[0].st_mtime):
        if used + size <= limit:
            break
        path.unlink(missing_ok=True)
        used -= status.st_size
