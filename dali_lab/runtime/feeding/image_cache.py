"""Keeps decoded images on the GPU, in the cache of DALI's own decoder."""

import ctypes
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.tensors import TensorCPU, TensorListCPU

from dali_lab.runtime.storage.columns import FILE_SIZE, Columns
from dali_lab.runtime.storage.files import with_progress
from dali_lab.runtime.storage.records import IMAGE_EXTENT

CACHE_SHARE = 0.25
"""The default cache size as a fraction of free GPU memory. It is small because the
model usually allocates its activations later."""


def free_gpu_memory(device_id: int) -> int:
    """In MiB."""
    driver = ctypes.CDLL("libcuda.so.1")
    device, context = ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    failed = (
        driver.cuDeviceGet(ctypes.byref(device), device_id)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        or driver.cuCtxPushCurrent_v2(context)
    )
    if not failed:
        failed = driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    if failed:
        raise RuntimeError(
            f"CUDA error {failed} hides the free memory of GPU {device_id}. "
            "Pass cache_size=, in MiB."
        )
    return free.value >> 20


def cache_budget(device_id: int | None, wanted: int | None) -> int:
    """In MiB. The pipelines on a GPU share one cache, and must ask for the same size.
    They may come from different exports, so the size is noted on a module of DALI's."""
    sizes: dict[int | None, int] = vars(fn.decoders).setdefault("cache_size_by_gpu", {})
    if wanted or device_id is None:
        sizes[device_id] = int(wanted or 1)
    elif device_id not in sizes:
        sizes[device_id] = int(CACHE_SHARE * free_gpu_memory(device_id))
    return sizes[device_id]


def named_file_sizes(index: Columns, budget: int) -> Callable[[Sequence[int]], Any]:
    """Gives the size of each record's file, as a tensor that carries the file's name.

    The decoder caches an image under the `source_info` of its bytes, which Python
    cannot set. But DALI's file reader sets it, and operators pass it on from any input.
    Only the first records that fit the budget get a name, so the rest are not cached.
    """
    decoded_bytes = 3 * index[IMAGE_EXTENT].prod(axis=1, dtype=float)
    count = decoded_bytes.cumsum().searchsorted(budget << 20, "right")
    # DALI cannot define this pipeline while it defines another.
    named = cache(lambda: sizes_from_reader(index["image"][:count].tolist()))

    def size_of(record: int) -> Any:
        if record in named():
            return named()[record]
        return TensorCPU(np.array([index[FILE_SIZE][record]], np.int32))

    return lambda records: TensorListCPU([size_of(each) for each in records])


def sizes_from_reader(files: Sequence[bytes]) -> dict[int, Any]:
    """Returns each file's size as a tensor, keyed by its position in `files`. Empty and
    unprintable paths are skipped."""
    paths = dict(enumerate(map(os.fsdecode, files)))
    paths = {
        place: path for place, path in paths.items() if path and path.isprintable()
    }
    if not paths:
        return {}
    with (pipeline := Pipeline(256, num_threads=4, device_id=None)):
        encoded, _ = fn.readers.file(files=list(paths.values()))
        pipeline.set_outputs(encoded.shape(dtype=types.INT32))
    sizes = (size for (batch,) in iter(pipeline.run, None) for size in batch)
    return dict(zip(with_progress(paths, "Preparing the cache"), sizes, strict=False))
