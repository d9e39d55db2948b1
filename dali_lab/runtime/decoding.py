"""How a GPU decodes: the share of its hardware decoder, and the cache of images."""

import ctypes
import os
import warnings
from typing import Any

from nvidia.dali import fn

# COCO photos a second on an H200: by its hardware decoder, and by the hybrid decoder
# for each CPU core, which has to undo the Huffman coding.
HARDWARE_DECODER_RATE = 13_518
RATE_PER_CORE = 287
CACHE_SHARE = 0.25
"""Of the GPU's free memory. The model's activations usually come later."""


def decoder_cores(num_threads: int) -> float:
    """How many CPU cores this rank can decode on."""
    ranks = os.environ.get("LOCAL_WORLD_SIZE") or os.environ.get(
        "SLURM_NTASKS_PER_NODE"
    )
    own = len(os.sched_getaffinity(0))
    share = (os.cpu_count() or own) / (int(ranks) if ranks and ranks.isdigit() else 1)
    return min(num_threads, own, share)


def hardware_share(num_threads: int) -> float:
    """The `hw_decoder_load` at which both decoders finish a batch together.

    DALI ignores it on a GPU with no hardware decoder, and for the files that the
    hardware cannot decode, such as progressive JPEGs and PNGs.
    """
    hybrid_rate = RATE_PER_CORE * decoder_cores(num_threads)
    return round(HARDWARE_DECODER_RATE / (HARDWARE_DECODER_RATE + hybrid_rate), 2)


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


class Decoding:
    """The decoder's arguments for one pipeline. On a CPU there are none."""

    def __init__(
        self,
        device: str = "cpu",
        device_id: int | None = None,
        num_threads: int = 4,
        cache: str | None = None,
        cache_size: int | None = None,
        hw_decoder_load: float | None = None,
    ) -> None:
        if cache not in (None, "gpu"):
            raise ValueError(f"cache is None or 'gpu', not {cache!r}.")
        if cache_size is not None and not (cache and cache_size >= 1):
            raise ValueError("cache_size is at least 1 (MiB), and needs cache='gpu'.")
        if hw_decoder_load is not None and not 0 <= hw_decoder_load <= 1:
            raise ValueError(f"hw_decoder_load is from 0 to 1, not {hw_decoder_load}.")
        self.hw_decoder_load = None
        if device == "gpu":
            chosen = hw_decoder_load is None
            self.hw_decoder_load = (
                hardware_share(num_threads) if chosen else hw_decoder_load
            )
        elif cache:
            warnings.warn("cache='gpu' has no effect on the CPU.", stacklevel=3)
        self.caches = bool(cache) and device == "gpu"
        self.device_id, self.cache_size = device_id, cache_size

    def cache_arguments(self) -> dict[str, Any]:
        """For DALI's own cache, which keeps whole images until it is full."""
        if not self.caches:
            return {}
        # The pipelines on a GPU share one cache, and must ask for the same size. They
        # may come from different exports, so the size is noted on a module of DALI's.
        sizes = vars(fn.decoders).setdefault("_cache_size_by_gpu", {})
        if self.cache_size or self.device_id is None:
            sizes[self.device_id] = int(self.cache_size or 1)
        elif self.device_id not in sizes:
            sizes[self.device_id] = int(CACHE_SHARE * free_gpu_memory(self.device_id))
        return {"cache_size": sizes[self.device_id], "cache_type": "threshold"}
