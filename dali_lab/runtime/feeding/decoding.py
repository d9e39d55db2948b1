"""How a GPU decodes: the share of its hardware decoder, and whether it caches."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

# COCO photos a second on an H200: by its hardware decoder, and by the hybrid decoder
# for each CPU core, which has to undo the Huffman coding.
HARDWARE_DECODER_RATE = 13_518
RATE_PER_CORE = 287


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
        self.file_sizes: Callable[[Sequence[int]], Any] | None = None
        """From `named_file_sizes`, for the decoders of one data set to share."""
