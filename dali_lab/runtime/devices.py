"""Choosing between the GPU and the CPU."""

import platform
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from nvidia import dali
from nvidia.dali.data_node import DataNode


def has_driver() -> bool:
    """Unlike `gpu_count`, this does not start CUDA, which a fork could not use."""
    return any(Path("/dev", name).exists() for name in ("nvidiactl", "dxg"))  # dxg: WSL


def gpu_count() -> int:
    try:
        return int(dali.backend.GetCUDADeviceCount())
    except RuntimeError:  # a driver without a GPU that this process may use
        return 0


def has_cupy() -> bool:
    return find_spec("cupy") is not None


def gpu_model(device_id: int | None) -> str:
    """Names the GPU and the DALI that runs on it. Only CuPy knows the GPU's model, so
    without it the name is that of the machine."""
    name = f"{platform.node()} {device_id}"
    if device_id is not None and has_cupy():
        runtime = import_module("cupy").cuda.runtime
        name = str(runtime.getDeviceProperties(device_id)["name"])
    return f"{name}, DALI {dali.__version__} for CUDA {dali.__cuda_version__}"


def free_gpu_memory(device_id: int) -> int:
    """In bytes."""
    if not has_cupy():
        raise RuntimeError(
            "cache='gpu' needs CuPy to find the free memory. Pass cache_size=, in MiB."
        )
    return int(import_module("cupy").cuda.Device(device_id).mem_info[0])


def choose_device(
    device: str, device_id: int | None, gpu_only: Sequence[str] = (), depth: int = 1
) -> tuple[str, int | None]:
    """Without a `device_id`, "gpu" gives a graph that can be checked but not run.
    The warning names the line that is `depth` calls above the caller."""
    if device not in ("auto", "cpu", "gpu"):
        raise ValueError(f"device is 'auto', 'cpu' or 'gpu', not {device!r}.")
    found = device != "cpu" and device_id is not None and gpu_count() > 0
    if found or (device == "gpu" and device_id is None):
        return "gpu", device_id
    if device == "gpu":
        raise RuntimeError("device='gpu', but no GPU was found. Use device='cpu'.")
    if gpu_only:
        raise RuntimeError(f"DALI cannot run these on the CPU: {', '.join(gpu_only)}.")
    if device == "auto" and device_id is not None:
        warnings.warn("No GPU was found, so DALI runs on the CPU.", stacklevel=depth + 2)
    return "cpu", None


def is_on_cpu(image: DataNode) -> bool:
    """On the CPU, some usual operators are several times slower than others that do
    the same work."""
    return bool(image.device == "cpu")


def decoder_device(device: str) -> str:
    return "mixed" if device == "gpu" else "cpu"


def to_device(value: DataNode, device: str) -> DataNode:
    return value.gpu() if device == "gpu" else value
