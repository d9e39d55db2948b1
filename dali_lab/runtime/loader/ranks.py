"""Which shard and which GPU belong to this process."""

import os
import sys

from ..devices import gpu_count

# The rank and the number of processes, by torchrun, Horovod and Open MPI. They come
# before SLURM's, since srun often starts one of these launchers on each node.
RANK_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
)
LOCAL_RANK_VARIABLES = (
    "LOCAL_RANK",
    "HOROVOD_LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
)


def process_rank(is_final: bool = False) -> tuple[int, int] | None:
    """(rank, number of processes), from a framework or else from the launcher."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    jax = sys.modules.get("jax")
    if jax and getattr(jax.distributed, "is_initialized", bool)():
        return jax.process_index(), jax.process_count()
    for rank, count in RANK_VARIABLES:
        if rank in os.environ and count in os.environ:
            return int(os.environ[rank]), int(os.environ[count])
    return slurm_rank(is_final)


def slurm_rank(is_final: bool = False) -> tuple[int, int] | None:
    """Only the tasks of one `srun` are ranks. A batch script sees the number of tasks
    of the whole allocation, though it runs alone, and so does each job of an array.
    If that leaves a doubt and the answer `is_final`, it raises."""
    task = int(os.environ.get("SLURM_PROCID", "0"))
    allocated = int(os.environ.get("SLURM_NTASKS", "1"))
    started = os.environ.get("SLURM_STEP_NUM_TASKS")
    in_shell = os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive")
    in_shell |= "SLURM_PTY_PORT" in os.environ
    count = int(started) if started else allocated
    if count > 1 and (task > 0 or (started and not in_shell)):
        return task, count
    if count > 1 and is_final:
        raise ValueError(
            f"SLURM has {count} tasks, and nothing tells whether this process is one "
            "of them or runs alone. Pass num_shards=1 if it is to read all the data, "
            "or else shard_id= and num_shards=."
        )
    return None


def choose_shard(
    shard_id: int | str, num_shards: int | str, is_final: bool
) -> tuple[int, int, bool]:
    """The shard, the number of shards, and whether they come from the rank."""
    settled = "auto" not in (shard_id, num_shards) or num_shards == 1
    rank = None if settled else process_rank(is_final)
    if rank is None and shard_id == "auto" and num_shards not in ("auto", 1):
        raise ValueError(f"num_shards={num_shards} needs a shard_id too.")
    own, count = rank or (0, 1)
    count = count if num_shards == "auto" else int(num_shards)
    shard = own % max(count, 1) if shard_id == "auto" else int(shard_id)
    if not 0 <= shard < count:
        raise ValueError(f"There is no shard {shard} among {count}.")
    return shard, count, rank is not None and count > 1


def local_device_id() -> int:
    """PyTorch's current GPU, or else that of the rank on its host."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if not (cuda and cuda.is_initialized()):
        return device_of_rank()
    if current := int(cuda.current_device()):
        return current
    # GPU 0 is also current if a script chose none, and only moved its model to its own.
    own = device_of_rank()
    return own if cuda.memory_reserved(own) > cuda.memory_reserved(0) else 0


def device_of_rank() -> int:
    if (count := gpu_count()) < 2:  # a launcher may show each rank one GPU
        return 0
    for name in LOCAL_RANK_VARIABLES:
        if name in os.environ:
            return int(os.environ[name]) % count
    rank = process_rank()
    if rank and rank == slurm_rank():
        return int(os.environ.get("SLURM_LOCALID", rank[0])) % count
    return (rank[0] if rank else 0) % count
