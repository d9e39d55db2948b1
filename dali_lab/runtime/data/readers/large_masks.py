"""Grey and palette PNG masks that are too large to decode at once. They are streamed by libvips."""

import struct
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..storage.files import PathName, bad_data
from .images import image_header, png_header
from .mask_images import MaskImage, wrong_mask_size

LARGE_MASK_PIXELS = 2**25
_GREY, _PALETTE = 0, 3


def is_large_mask(data: bytes) -> bool:
    if data[:4] != b"\x89PNG" or len(data) < 33:
        return False
    width, height, _, kind = struct.unpack_from(">IIBB", data, 16)
    if width * height <= LARGE_MASK_PIXELS or kind not in (_GREY, _PALETTE):
        return False
    with suppress(ValueError, struct.error):
        return bool(png_header(data, thorough=False))  # which has no orientation tag
    return False


class LargeMask:
    def __init__(self, data: bytes, file: PathName, size: tuple[int, int] | None = None) -> None:
        try:
            header = image_header(data, thorough=True)
        except ValueError as error:
            raise bad_data(file, f"the mask is not a readable PNG: {error}") from None
        if size and header[:2] != size:
            raise wrong_mask_size(file, header[:2], size)
        self.file, self.bits, chunks = file, data[24], _chunks_of(data)
        self.palette = None
        if data[25] == _PALETTE:
            colours = b"".join(x[8:-4] for x in chunks if x[4:8] == b"PLTE")
            self.palette = np.frombuffer(colours[:768].ljust(768, b"\0"), np.uint8).reshape(-1, 3)
        # libvips would give a palette's colours. Without the palette, it gives the indices.
        head = data[12:25] + bytes([_GREY]) + data[26:29]
        rest = [x for x in chunks if x[4:8] in (b"IDAT", b"IEND")]
        self.grey = b"".join([data[:12], head, struct.pack(">I", zlib.crc32(head)), *rest])

    def _stream(self) -> Any:
        import pyvips

        return pyvips.Image.new_from_buffer(self.grey, "", access="sequential", fail_on="error")

    def levels(self) -> tuple[NDArray[Any], MaskImage]:
        """The levels that occur, as libvips gives them, and a mask of one row that has each."""
        import pyvips

        try:
            levels = np.flatnonzero(np.atleast_1d(self._stream().hist_find().numpy()))
        except pyvips.Error:
            raise bad_data(self.file, "the mask is not a readable PNG") from None
        # Fewer than 8 bits are stretched to 255. Pillow does that too, but not to indices.
        step = 255 // (2**self.bits - 1) if self.palette is not None else 1
        is_flag = self.bits == 1 and self.palette is None
        dtype = bool if is_flag else np.uint16 if self.bits == 16 else np.uint8
        return levels, MaskImage((levels // step).astype(dtype)[None], self.palette, False)

    def with_ids(self, levels: NDArray[Any], ids: NDArray[Any]) -> bytes:
        """A grey PNG in which each of these levels has become its id."""
        import pyvips

        table = np.zeros((1, 2**16 if self.bits == 16 else 256), ids.dtype)
        table[0, levels] = ids
        image = self._stream().maplut(pyvips.Image.new_from_array(table))
        kind = "grey16" if ids.itemsize == 2 else "b-w"
        return bytes(image.copy(interpretation=kind).pngsave_buffer(compression=1))


def _chunks_of(data: bytes) -> list[bytes]:
    chunks, at = list[bytes](), 8
    while not chunks or chunks[-1][4:8] != b"IEND":
        end = at + 12 + int.from_bytes(data[at : at + 4])
        chunks.append(data[at:end])
        at = end
    return chunks
