"""Which shard and which GPU belong to this process."""

import os
import sys

from dali_lab.runtime.devices import gpu_count


def process_rank() -> tuple[int, int] | None:
    """(rank, number of processes) under torch.distributed or torchrun."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return None


def choose_shard(shard_id: int | str, num_shards: int | str) -> tuple[int, int, bool]:
    """The shard, the number of shards, and whether they come from the rank."""
    rank = process_rank() if "auto" in (shard_id, num_shards) else None
    if rank is None and shard_id == "auto" and num_shards not in ("auto", 1):
        raise ValueError(f"num_shards={num_shards} needs a shard_id too.")
    own, count = rank or (0, 1)
    count = count if num_shards == "auto" else int(num_shards)
    shard = own % max(count, 1) if shard_id == "auto" else int(shard_id)
    if not 0 <= shard < count:
        raise ValueError(f"There is no shard {shard} among {count}.")
    return shard, count, rank is not None and count > 1


def local_device_id() -> int:
    rank = os.environ.get("LOCAL_RANK", (process_rank() or (0, 1))[0])
    return int(rank) % max(gpu_count(), 1)  # a launcher may show each rank one GPU
