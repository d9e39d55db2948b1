"""The pixels of a mask that is kept as an image, in any form that it is saved in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import DataError
from ..rows import Span
from ..storage.files import MAX_TEXT_BYTES, PathName, bad_data
from .class_lists import Colour
from .frames import upright_planes
from .images import opened_image

# Away from edges, a JPEG's levels are this close to those that were saved.
JPEG_NOISE = 24
# The levels of two classes must be this far apart for a JPEG to keep them apart.
JPEG_LEAST_GAP = 100


class MaskImage(NamedTuple):
    pixels: NDArray[Any]
    """Upright levels or palette indices as [H, W], or colours as [H, W, 3]."""
    palette: NDArray[np.uint8] | None
    is_lossy: bool


def mask_bytes(mask: Span) -> bytes:
    if mask.size > MAX_TEXT_BYTES:
        limit = f"{MAX_TEXT_BYTES >> 20} MiB"
        raise bad_data(mask.path, f"the mask is over the limit of {limit}")
    try:
        return mask.read()
    except OSError as error:
        raise bad_data(mask.path, f"cannot be read ({error.strerror})") from None


def wrong_mask_size(file: PathName, found: Sequence[int], size: Sequence[int]) -> DataError:
    sizes = f"{found[0]}x{found[1]}, and its image {size[0]}x{size[1]}"
    return bad_data(file, f"the mask is {sizes}")


def mask_image(
    data: bytes,
    file: PathName,
    size: tuple[int, int] | None = None,
    turn: int = 1,
    background: Colour = (0, 0, 0),
) -> MaskImage:
    """A mask turns by its own orientation tag, or else by `turn`, and must then fit an
    image whose `size` turns by `turn`. What is transparent becomes the `background`."""
    from PIL import ImageOps

    try:
        with opened_image(data) as opened:
            is_tagged = opened.getexif().get(0x0112, 1) in range(2, 9)
            is_lossy = opened.format in ("JPEG", "MPO", "AVIF") or (
                opened.format == "WEBP" and b"VP8L" not in data[:4096]
            )
            is_lossy |= opened.info.get("compression") in ("jpeg", "tiff_jpeg")
            image = ImageOps.exif_transpose(opened)
            if image.mode in ("LA", "PA", "CMYK", "YCbCr"):
                image = image.convert("RGBA")
            pixels = np.asarray(image)
    except ValueError:
        raise bad_data(file, "the mask is not a readable PNG") from None
    if not is_tagged:
        planes = upright_planes(np.atleast_3d(pixels).transpose(2, 0, 1), turn)
        pixels = planes.transpose(1, 2, 0) if pixels.ndim == 3 else planes[0]
    if size and pixels.shape[:2] != (wanted := size[:: -1 if turn > 4 else 1]):
        raise wrong_mask_size(file, pixels.shape, wanted)
    if image.mode == "P":
        palette = np.zeros((256, 3), np.uint8)
        listed = np.reshape(image.getpalette("RGB") or [], (-1, 3))
        palette[: len(listed)] = listed
        return MaskImage(pixels, palette, False)
    if pixels.ndim == 3:
        pixels = as_grey_if_it_is(without_alpha(pixels, background, file))
    return MaskImage(pixels, None, is_lossy)


def without_alpha(pixels: NDArray[Any], background: Colour, file: PathName) -> NDArray[Any]:
    colours, alpha = pixels[..., :3], pixels[..., 3:]
    if not alpha.size or (alpha == alpha[0, 0]).all():
        return colours
    shown = np.where(alpha == 0, np.array(background, colours.dtype), colours)
    if (shown == shown[0, 0]).all():
        hint = "Save that channel as a grey PNG"
        raise bad_data(file, f"the mask is drawn only in its alpha channel. {hint}")
    return shown


def as_grey_if_it_is(colours: NDArray[Any]) -> NDArray[Any]:
    return colours[..., 0] if (colours == colours[..., :1]).all() else colours


def as_colours(pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels if pixels.ndim == 3 else pixels[..., None].repeat(3, -1)


def without_jpeg_noise(
    pixels: NDArray[Any], colours: Sequence[Colour], file: PathName
) -> NDArray[Any]:
    """Gives each pixel the nearest of the colours that occur in the mask."""
    from PIL import Image, ImageFilter

    given, known = as_colours(pixels).astype(np.int32), np.array(colours, np.int32)
    gaps = np.abs(known[:, None] - known).max(-1)
    near = [np.abs(given - colour).max(-1) <= JPEG_NOISE for colour in known]
    present = known[[each.any() for each in near]]
    # Edges blend two colours, but only a further class fills a whole square with one.
    far = Image.fromarray((~np.any(near, axis=0)).astype(np.uint8))
    has_other = np.asarray(far.filter(ImageFilter.MinFilter(7))).any()
    # A flat image has no noise, so faint levels on one colour are ids.
    has_other |= len(present) < 2 and (given != given[0, 0]).any()
    if has_other or not len(present) or ((gaps > 0) & (gaps < JPEG_LEAST_GAP)).any():
        raise bad_data(
            file,
            "the mask has lossy compression, as a JPEG has, which blurs its classes. "
            "Save it as a PNG, or list levels that are far apart in label_map=",
        )
    # A JPEG keeps brightness for each pixel, and hue only for blocks of them.
    to_ycc = np.array([[1.2, 2.35, 0.45], [-0.17, -0.33, 0.5], [0.5, -0.42, -0.08]]).T
    seen, wanted = given @ to_ycc.astype(np.float32), present @ to_ycc
    nearest = np.argmin([np.square(seen - x).sum(-1) for x in wanted], axis=0)
    return as_grey_if_it_is(present.astype(np.uint8)[nearest])


def decode_mask(data: bytes, size: tuple[int, int], file: PathName, turn: int = 1) -> NDArray[Any]:
    """The ids in a mask of objects, in the frame that its annotations are in."""
    pixels, _, is_lossy = mask_image(data, file, size, turn)
    if is_lossy:
        pixels = without_jpeg_noise(pixels, [(0, 0, 0), (255, 255, 255)], file)
    if pixels.ndim == 3:
        raise bad_data(file, "the mask has colours; save its ids as a grey PNG")
    return upright_planes(pixels, {6: 8, 8: 6}.get(turn, turn))
