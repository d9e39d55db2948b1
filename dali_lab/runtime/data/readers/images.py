"""What an image file holds, without decoding it."""

import io
import mmap
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from ...cache import cache_file, write_cache_file
from ..rows import Span
from ..storage.failures import cannot_write
from ..storage.files import file_stamp
from ..storage.paths import as_path, is_url
from ..storage.publishing import PLACE, publish
from ..storage.watching import watch

# The largest aerial images in DOTA have about 800 million.
MAX_PIXELS = 10**9

MOST_DECODED_PIXELS = 8 * 10**7
"""Pillow objects to larger images, so those are checked without decoding them."""
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_UNKNOWN = "it is in no known image format. If it is a TIFF of many bands, pass pixels='native'"

IMAGE_KINDS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")

# In compressed JPEG data, any marker but those that may part its scans.
JPEG_STOP = re.compile(rb"\xff[^\x00\xc4\xd0-\xd7\xda\xdb\xdd\xfe\xff]")


class ImageHeader(NamedTuple):
    height: int
    width: int
    """As stored: orientations 5 to 8 swap the two."""

    orientation: int = 1
    needs_copy: bool = False
    """DALI cannot decode this file, or would not turn it upright."""

    bands: int = 0
    """The number of its bands or pages, if RGB would drop some of them."""

    is_deep: bool = False
    """Whether it has 16 bits for each sample."""


def exif_orientation(tiff: bytes) -> int:
    order = "<" if tiff[:2] == b"II" else ">"
    try:
        (start,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, start)
        for entry in range(start + 2, start + 2 + 12 * count, 12):
            tag, _, _, value = struct.unpack_from(order + "HHIH", tiff, entry)
            if tag == 0x0112:
                return int(value) if 1 <= value <= 8 else 1
    except struct.error:
        pass  # Decoders ignore damaged EXIF data too.
    return 1


def jpeg_header(data: bytes | mmap.mmap, thorough: bool) -> ImageHeader:
    at, marker, size, orientation, has_stray_bytes = 2, 0, None, 0, False
    while marker != 0xDA:
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF or marker in (0, 0xFF):
            has_stray_bytes |= (lead, marker) != (0xFF, 0xFF)  # which is padding
            at += 1
            continue
        if marker == 0xE1 and data[at + 4 : at + 8] == b"Exif" and not orientation:
            orientation = exif_orientation(data[at + 10 : at + 2 + length])
        elif 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):
            size = struct.unpack_from(">HH", data, at + 5)
        at += 2 + length
    if size is None or data.rfind(b"\xff\xd9", at) < 0:
        raise ValueError("it is cut short")
    if thorough and (stop := JPEG_STOP.search(data, at)) and stop[0] != b"\xff\xd9":
        raise ValueError("its data is damaged")
    return ImageHeader(size[0], size[1], orientation or 1, has_stray_bytes)


def png_header(data: bytes | mmap.mmap, thorough: bool) -> ImageHeader | None:
    """None if the file is animated, or has metadata that turns it or may do so."""
    at, kind, plain = 8, b"", True
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, at)
        keyword = data[at + 8 : at + 19]
        plain &= kind != b"acTL"
        if kind == b"eXIf":
            plain &= exif_orientation(data[at + 8 : at + 8 + length].removeprefix(b"Exif\0\0")) == 1
        plain &= keyword not in (b"Raw profile", b"XML:com.ado")
        at += length + 12
        if thorough and kind.isupper():
            (checksum,) = struct.unpack_from(">I", data, at - 4)
            if zlib.crc32(data[at - length - 8 : at - 4]) != checksum:
                raise ValueError("its data is damaged")
    width, height = struct.unpack_from(">II", data, 16)
    return ImageHeader(height, width, is_deep=data[24:25] == b"\x10") if plain else None


def fetched_if_remote(image: str | bytes) -> str | bytes:
    return whole_file(image).read() if isinstance(image, str) and is_url(image) else image


@contextmanager
def opened_image(
    source: str | bytes | mmap.mmap,
    kinds: Sequence[str] = IMAGE_KINDS,
    *,
    header_only: bool = False,
) -> Iterator[Any]:
    """With Pillow, whose many errors for a bad file all become a ValueError. With `header_only`,
    a TIFF is not copied, and is spared Pillow's limit on pixels."""
    from PIL import Image, TiffImagePlugin, UnidentifiedImageError

    source = source if isinstance(source, mmap.mmap) else fetched_if_remote(source)
    is_tiff = header_only and source[:4] in TIFF_STARTS
    is_mapped = is_tiff and isinstance(source, mmap.mmap)
    file: Any = source if isinstance(source, str) or is_mapped else io.BytesIO(source[:])
    opening: Any = (
        TiffImagePlugin.TiffImageFile if is_tiff else partial(Image.open, formats=[*kinds])
    )
    try:
        with opening(file) as image:
            yield image
    # Ultralytics patches Pillow, to import a plugin for any file that it cannot identify.
    except (UnidentifiedImageError, ImportError):
        raise ValueError(_UNKNOWN) from None
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(str(error)) from None
    except (SyntaxError, EOFError, LookupError, TypeError, struct.error) as error:
        # Pillow raises this too for a sound TIFF whose bands it has no mode for.
        is_unknown = is_tiff and isinstance(error, SyntaxError)
        raise ValueError(_UNKNOWN if is_unknown else f"it is damaged ({error})") from None


def bands_beyond_rgb(tiff: Any) -> int:
    """The number of a TIFF's bands if RGB drops some, or else 0. Alpha is no band, and
    nor is a page of another size, which is a preview."""
    samples, extra = tiff.tag_v2.get(0x0115, 1), tiff.tag_v2.get(0x0152, ())
    has_further = 0 in extra or len(extra) > 1
    has_further |= not extra and samples > 3 and tiff.mode != "CMYK"
    size, count = tiff.size, getattr(tiff, "n_frames", 1)
    pages = sum(tiff.seek(page) or tiff.size == size for page in range(count))
    tiff.seek(0)
    return int(samples * pages) if pages > 1 or has_further else 0


def check_large_tiff(tiff: Any, file_size: int) -> None:
    """Decoding it would take gigabytes, so this only looks whether its pieces are all there."""
    if tiff.width * tiff.height > MAX_PIXELS:
        raise ValueError(f"it is {tiff.height}x{tiff.width}; the limit is {MAX_PIXELS:,} pixels")
    tags = tiff.tag_v2
    starts, sizes = (tags.get(a) or tags.get(b, ()) for a, b in ((324, 273), (325, 279)))
    if not starts or max(map(sum, zip(starts, sizes, strict=True))) > file_size:
        raise ValueError("it is cut short")


def pillow_header(data: bytes | mmap.mmap, thorough: bool) -> ImageHeader:
    with opened_image(data, header_only=True) as image:
        if image.format == "TIFF" and image.width * image.height > MOST_DECODED_PIXELS:
            check_large_tiff(image, len(data))
            thorough = False
        turn = image.getexif().get(0x0112, 1)
        turn = turn if turn in range(1, 9) else 1
        width, height = image.size
        if image.format == "TIFF" and turn > 4:  # Pillow gives its upright size.
            width, height = height, width
        if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):
            raise ValueError("it has 32-bit or signed samples; pass pixels='native'")
        # DALI fails on a WebP with EXIF data, and garbles rare TIFFs and PNGs.
        plain = {
            "PNG": not getattr(image, "is_animated", False),
            "BMP": True,
            "WEBP": "exif" not in image.info,
            "PPM": image.mode in ("RGB", "L", "I"),
            "TIFF": image.mode in ("RGB", "RGBA", "L", "I;16")
            and image.info.get("compression") != "lzma"
            and image.getexif().get(0x011C, 1) == 1,  # its bands are not in planes
        }.get(str(image.format))
        is_deep = image.mode.startswith("I") or ";16" in str(image.tile[:1])
        is_deep &= image.format != "BMP"  # whose 16 bits are those of a whole pixel
        bands = bands_beyond_rgb(image) if image.format == "TIFF" else 0
        if thorough:
            image.draft(None, (1, 1))
            image.load()
        return ImageHeader(height, width, turn, turn > 1 or not plain, bands, is_deep)


def image_header(image: str | bytes, thorough: bool = False) -> ImageHeader:
    """Goes by content, not by name. `thorough` also looks for damage past the header.

    Raises OSError for a file that cannot be opened, and ValueError for a bad one.
    """
    data: bytes | mmap.mmap
    if isinstance(image := fetched_if_remote(image), str):
        watch(image)
        handle = os.open(image, os.O_RDONLY)
        try:
            data = mmap.mmap(handle, 0, access=mmap.ACCESS_READ)
        except ValueError:
            raise ValueError("the file is empty") from None
        finally:
            os.close(handle)
    else:
        data = image
    header = None
    try:
        if data[:2] == b"\xff\xd8":
            header = jpeg_header(data, thorough)
        elif data[:4] == b"\x89PNG":
            header = png_header(data, thorough)
    except struct.error:
        raise ValueError("it is cut short") from None
    if header and not 0 < header.height * header.width <= MAX_PIXELS:
        size = f"{header.height}x{header.width}"
        raise ValueError(f"it is {size}; the limit is 1 to {MAX_PIXELS:,} pixels")
    if header is None:
        return pillow_header(data, thorough)
    # Only decoding finds bad tables in a JPEG.
    if thorough and data[:2] == b"\xff\xd8" and header.height * header.width < MOST_DECODED_PIXELS:
        with suppress(ImportError):
            pillow_header(data[:], thorough)
    return header


def upright_pixels(image: Any) -> Any:
    """A Pillow image as RGB, or as 16-bit grey, which converting would clip."""
    from PIL import ImageOps

    upright = ImageOps.exif_transpose(image)
    return upright if upright.mode.startswith("I") else upright.convert("RGB")


def encoded_png(image: Any) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "PNG", compress_level=1, exif=b"")
    return encoded.getvalue()


def upright_png(data: bytes) -> bytes:
    with opened_image(data) as image:
        upright = upright_pixels(image)
    return encoded_png(upright.convert("I;16") if upright.mode == "I" else upright)


def converted_copy(
    source: Span, how: str, convert: Callable[[bytes], bytes], suffix: str = ".png"
) -> str:
    """The path of a copy in the cache folder. `how` tells the conversions apart."""
    stamp = file_stamp(as_path(source.path))
    copy = cache_file(f"{source[:3]} {stamp} {how}", suffix)
    if not copy.exists():
        converted = convert(source.read())
        try:
            write_cache_file(copy, converted)
        except OSError as error:
            raise cannot_write(error) from None
    if not (place := PLACE.get()):
        return str(copy)
    # Other machines that use the index need the copy too.
    publish(copy, target := f"{place}/copies/{copy.name}")
    return target


def whole_file(path: str) -> Span:
    """Raises FileNotFoundError if there is none."""
    status = watch(path) or as_path(path).stat()
    return Span(path, 0, status.st_size, status.st_mtime_ns if is_url(path) else 0)
