"""A file of named arrays, which processes share by mapping it into memory.

It holds a checksum of the rest, a line of JSON with each array's type and shape, and
then the arrays, each at a multiple of 64 bytes.
"""

import json
import mmap
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...cache import write_cache_file


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    table = {name: (each.dtype.str, each.shape) for name, each in arrays.items()}
    data = bytearray(b"    " + json.dumps(table).encode() + b"\n")
    for each in arrays.values():
        data += bytes(-len(data) % 64) + each.tobytes()
    data[:4] = zlib.crc32(memoryview(data)[4:]).to_bytes(4)
    write_cache_file(path, data)


def map_arrays(path: Path) -> dict[str, NDArray[Any]] | None:
    """None if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        return None
    if len(data) < 5 or data[:4] != zlib.crc32(memoryview(data)[4:]).to_bytes(4):
        return None
    arrays, end = {}, data.find(b"\n", 4) + 1
    for name, (dtype, shape) in json.loads(data[4:end]).items():
        start = end + -end % 64
        arrays[name] = np.ndarray(shape, dtype, data, start)
        end = start + arrays[name].nbytes
    return arrays
