"""Images in their own depth and channels, for pixels="native"."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..storage.watching import watch
from .frames import upright_planes
from .images import (
    MAX_PIXELS,
    TIFF_STARTS,
    ImageHeader,
    fetched_if_remote,
    image_header,
    opened_image,
)

NATIVE_TYPES = ("uint8", "uint16", "float32")
"""Those that DALI decodes. Any other becomes float32."""

CHANNELS_OF_MODES = {"1": 1, "L": 1, "LA": 2, "RGBA": 4, "I": 1, "I;16": 1, "I;16B": 1}
"""Pillow's other modes become RGB."""


@contextmanager
def tiff_bands(image: str | bytes) -> Iterator[list[Any]]:
    """The pages of a TIFF, without its previews. Empty for any other image, and for a
    TIFF whose samples are not levels, as with a palette."""
    if isinstance(image := fetched_if_remote(image), str):
        watch(image)
    with io.BytesIO(image) if isinstance(image, bytes) else Path(image).open("rb") as file:
        if file.read(4) not in TIFF_STARTS:
            yield []
            return
        import tifffile

        try:
            with tifffile.TiffFile(file, offset=0) as tiff:
                every: Any = tiff.pages
                pages = [page for page in every if not page.subfiletype & 5]
                if len({(page.shape, page.dtype) for page in pages}) != 1:
                    raise ValueError("its pages differ in size or type")
                levels = pages[0].photometric in (1, 2) and pages[0].bitspersample >= 8
                yield pages if levels else []
        except ValueError:
            raise
        except Exception as error:  # a damaged file can give nearly any kind
            raise ValueError(f"it is damaged ({error})") from error


def tiff_orientation(page: Any) -> int:
    turn = page.tags.valueof(0x0112, 1)
    return int(turn) if turn in range(1, 9) else 1


def native_header(image: str | bytes, thorough: bool = False) -> tuple[ImageHeader, str, int]:
    """Also gives the type and the number of channels."""
    with tiff_bands(image) as pages:
        if pages:
            page, turn = pages[0], tiff_orientation(pages[0])
            height, width = int(page.imagelength), int(page.imagewidth)
            channels = len(pages) * int(page.samplesperpixel)
            if not 0 < height * width * channels <= 4 * MAX_PIXELS:
                raise ValueError(f"it has no values, or over {4 * MAX_PIXELS:,}")
            if any(len(x.dataoffsets) < np.prod(x.chunked) for x in pages):
                raise ValueError("it has fewer strips or tiles than its size needs")
            plain = (len(pages), turn, page.planarconfig) == (1, 1, 1)
            plain &= page.compression in (1, 5, 8, 32773, 32946) and page.predictor < 3
            plain &= page.bitspersample == 8 * page.dtype.itemsize
            dtype = page.dtype.name if page.dtype.name in NATIVE_TYPES else "float32"
            copied = not plain or dtype != page.dtype.name
            if thorough and (copied or page.compression != 5):
                tiff_planes(image, pages)
            return ImageHeader(height, width, turn, copied), dtype, channels
    header = image_header(image, thorough)
    with opened_image(image) as opened:
        mode, kind = opened.mode, opened.format
        plain = mode == "RGB" or (kind in ("PNG", "JPEG") and mode in ("L", "I;16"))
        plain |= (kind, mode) == ("PNG", "RGBA")
        plain &= not header.needs_copy and "transparency" not in opened.info
        # Pillow reads a PNG's 16-bit colour as 8 bits.
        is_deep = kind == "PNG" and ";16" in str(opened.tile[0][3])
    if is_deep and not plain and not mode.startswith("I"):
        raise ValueError("its 16-bit colour cannot be kept; save it as a plain PNG")
    dtype = "uint16" if is_deep or mode.startswith("I") else "uint8"
    return header._replace(needs_copy=not plain), dtype, CHANNELS_OF_MODES.get(mode, 3)


def tiff_planes(image: str | bytes, pages: list[Any]) -> NDArray[Any]:
    """[C, H, W], as stored. For LZW, tifffile would need a further package."""
    if pages[0].compression == 5 and pages[0].samplesperpixel == 1:
        with opened_image(image) as opened:
            return np.array([opened.seek(x.index) or np.array(opened) for x in pages])
    arrays = [page.asarray().reshape(page.shaped) for page in pages]
    size = (pages[0].imagelength, pages[0].imagewidth)
    return np.concatenate([np.moveaxis(x, -1, 0).reshape(-1, *size) for x in arrays])


def native_pixels(image: str | bytes) -> NDArray[Any]:
    """Upright, as [H, W, C]."""
    from PIL import ImageOps

    with tiff_bands(image) as pages:
        if pages:
            planes = upright_planes(tiff_planes(image, pages), tiff_orientation(pages[0]))
            dtype = planes.dtype.name if planes.dtype.name in NATIVE_TYPES else "float32"
            return np.ascontiguousarray(planes.transpose(1, 2, 0), dtype)
    with opened_image(image) as opened:
        upright = ImageOps.exif_transpose(opened)
    mode = upright.mode
    if mode == "1" or mode not in CHANNELS_OF_MODES:
        upright = upright.convert("L" if mode == "1" else "RGB")
    pixels = np.asarray(upright, np.uint16 if mode.startswith("I") else np.uint8)
    return pixels.reshape(upright.height, upright.width, -1)


def upright_tiff(data: bytes) -> bytes:
    import tifffile

    pixels, encoded = native_pixels(data), io.BytesIO()
    bands: Any = {"planarconfig": "contig"} if pixels.shape[2] > 1 else {}
    stored = pixels if bands else pixels[..., 0]
    tifffile.imwrite(encoded, stored, photometric="minisblack", metadata=None, **bands)
    return encoded.getvalue()
