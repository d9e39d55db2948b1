"""Settings for decoding: the share of a GPU's hardware decoder, and the pool."""

import os
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..cache import cache_file, locked, write_cache_file
from ..devices import free_gpu_memory, gpu_model
from .decoder import Decoder
from .pool import Pool

RECENT_BYTES = 2**30
"""The pool's budget without a cache. With COCO's photos it holds 0.7 GB."""
CACHE_SHARE = 0.25
"""The share of memory that a cache takes by default. It is small because the model
usually allocates its activations later."""
MOST_IMAGES_TIMED = 128
MOST_BYTES_TIMED = 24 * 2**20


def host_memory_for_rank() -> int:
    """The bytes that the machine or its container has, divided among its ranks."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path("/sys/fs/cgroup", name).read_text()))
    names = ("LOCAL_WORLD_SIZE", "SLURM_NTASKS_PER_NODE", "OMPI_COMM_WORLD_LOCAL_SIZE")
    counts = [os.environ[name] for name in names if os.environ.get(name, "").isdigit()]
    return total // max(int(counts[0]) if counts else 1, 1)


def timed_share(records: Any, device: str, options: dict[str, Any]) -> float:
    """The `hw_decoder_load` at which the GPU's hardware decoder and the cores finish a
    batch together, from how long each takes alone over some of the records."""
    images: list[bytes] = []
    while len(images) < MOST_IMAGES_TIMED and sum(map(len, images)) < MOST_BYTES_TIMED:
        index = len(images) * (len(records) // MOST_IMAGES_TIMED or 1) % len(records)
        images += records.encoded_images(np.array([index]))
    seconds = []
    for load in (0.0, 1.0):
        decoder, times = (
            Decoder(records, "bytes", len(images), device, load, options),
            [],
        )
        for _ in range(4):  # the first runs also allocate
            start = time.perf_counter()
            decoder.tensors_of(images)
            times.append(time.perf_counter() - start)
        seconds.append(min(times))
    return round(seconds[0] / sum(seconds), 2)


class Decoding:
    """The settings and the pool of a loader's pipelines, or of one that was built."""

    def __init__(
        self,
        device: str = "cpu",
        device_id: int | None = None,
        cache: str | None = None,
        cache_size: int | None = None,
        hw_decoder_load: float | None = None,
        on_host: bool = False,
    ) -> None:
        """With `on_host`, the CPU decodes, and a GPU gets copies of its pixels."""
        if cache not in (None, "gpu", "ram"):
            raise ValueError(f"cache is None, 'gpu' or 'ram', not {cache!r}.")
        if cache_size is not None and not (cache and cache_size >= 1):
            raise ValueError("cache_size is at least 1 (MiB), and needs cache='gpu' or 'ram'.")
        if hw_decoder_load is not None and not 0 <= hw_decoder_load <= 1:
            raise ValueError(f"hw_decoder_load is from 0 to 1, not {hw_decoder_load}.")
        if cache == "gpu" and device != "gpu":
            message = "cache='gpu' has no effect on the CPU. Use cache='ram'."
            warnings.warn(message, stacklevel=3)
            cache = None
        self.device, self.device_id, self.on_host = device, device_id, on_host
        self.cache, self.cache_size = cache, cache_size
        self.hw_decoder_load = hw_decoder_load if device == "gpu" else None
        self.pool = self.empty_pool()

    def empty_pool(self) -> Pool:
        if not self.cache:
            return Pool(RECENT_BYTES)
        if self.cache_size:
            budget = int(self.cache_size * 2**20)
        elif self.cache == "ram":
            budget = int(CACHE_SHARE * host_memory_for_rank())
        elif self.device_id is None:  # a graph that is only checked
            budget = 0
        else:
            budget = int(CACHE_SHARE * free_gpu_memory(self.device_id))
        if self.cache == "ram" and self.device == "gpu":
            return Pool(RECENT_BYTES, host_budget=budget)
        return Pool(budget, cache=True)

    def choose_share(self, records: Any, num_threads: int) -> None:
        """Sets `hw_decoder_load` if it was not given. It is timed once for each GPU
        model, number of cores and data set, so that later runs decode alike."""
        is_known = self.hw_decoder_load is not None or self.device_id is None
        if is_known or not records or not records.form.indexed or records.form.channels:
            return
        cores = min(num_threads, len(os.sched_getaffinity(0)))
        key = f"share {gpu_model(self.device_id)} {cores} {records.fingerprint()}"
        path = cache_file(key, ".txt")
        options = {"device_id": self.device_id, "num_threads": num_threads}
        # A bad image is reported when it is read as a sample. DALI's default then
        # holds.
        with (
            locked(path.with_suffix(".lock")),
            suppress(OSError, ValueError, RuntimeError),
        ):
            if not path.exists():
                self.hw_decoder_load = timed_share(records, self.device, options)
                write_cache_file(path, str(self.hw_decoder_load).encode())
            self.hw_decoder_load = float(path.read_text())
