"""Lets a state find its records again in data that has lost some of them since.

Data that is opened with on_error="skip" leaves out what has gone bad, so that the later records
move up. No rank knows of all such losses, and so the state lists every record, in two bytes.
"""

import base64
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.table import Table
from ..plan.schedule import Numbers

IMAGES_COMPARED = 8
LOOKAHEAD = 8
"""Two names may have the same code, so this many of the following ones decide between them."""

Codes = NDArray[np.uint16]


def name_codes(records: Table) -> Codes:
    numbers, rows = records.origins(np.arange(len(records)))
    codes = np.zeros(len(records), "<u2")
    for number, part in enumerate(records.parts):
        own = rows[numbers == number]
        names = (name.encode(errors="surrogatepass") for name in map(part.store.name, own))
        codes[numbers == number] = np.fromiter(map(zlib.crc32, names), np.uint32, len(own)) >> 16
    return codes


def image_digest(records: Table, index: int) -> int | None:
    with suppress(ValueError, OSError):
        return zlib.crc32(records.encoded_images(np.array([index]))[0])
    return None


def class_digest(records: Table) -> int:
    return zlib.crc32(ascii(sorted(records.classes.items())).encode())


def roster_of(records: Table) -> dict[str, Any]:
    """Plain data for a state."""
    some = range(0, len(records), len(records) // IMAGES_COMPARED + 1)
    return {
        "names": base64.b64encode(name_codes(records).tobytes()).decode(),
        "images": [[index, image_digest(records, index)] for index in some],
        "classes": class_digest(records),
    }


def indices_now(roster: Mapping[str, Any], records: Table) -> Numbers | None:
    """The index that each record of the roster has in `records`, or -1 if it is lost. None if they
    differ in any other way."""
    indices = aligned(np.frombuffer(base64.b64decode(roster["names"]), "<u2"), name_codes(records))
    if indices is None or roster["classes"] != class_digest(records):
        return None
    compared = [(n, digest) for n, digest in roster["images"] if digest and indices[n] >= 0]
    # An image may have been damaged when the roster was made, or since then.
    alike = sum(digest == image_digest(records, indices[n]) for n, digest in compared)
    return indices if 2 * alike >= len(compared) else None


def aligned(old: Codes, new: Codes) -> Numbers | None:
    """For each of the old codes its place among the new ones, which may only lack some."""
    indices, at, lost = np.full(len(old), -1), 0, 0
    while at < len(new) <= len(old) - lost:
        piece = new[at : at + 4096]
        alike = agreement(piece, old[at + lost :])
        indices[at + lost : at + lost + alike] = np.arange(at, at + alike)
        at += alike
        if alike < len(piece):
            window = old[at + lost : at + len(old) - len(new) + 1]
            if not (gaps := np.flatnonzero(window == new[at]).tolist()):
                return None
            following = new[at : at + LOOKAHEAD]
            lost += gaps[np.argmax([agreement(following, old[at + lost + n :]) for n in gaps])]
    return indices if at == len(new) else None


def agreement(piece: Codes, codes: Codes) -> int:
    """How many of its first items the piece shares with the codes."""
    differ = np.flatnonzero(piece != codes[: len(piece)])
    return int(differ[0]) if len(differ) else len(piece)
