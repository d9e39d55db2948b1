"""Choosing between the GPU and the CPU."""

import ctypes
import warnings
from collections.abc import Sequence

from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert


def has_driver() -> bool:
    """Unlike `gpu_count`, this does not start CUDA, which a fork could not use."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def gpu_count() -> int:
    if not has_driver():
        return 0
    driver = ctypes.CDLL("libcuda.so.1")
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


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
        warnings.warn(
            "No GPU was found, so DALI runs on the CPU.", stacklevel=depth + 2
        )
    return "cpu", None


@do_not_convert
def is_on_cpu(image: DataNode) -> bool:
    """On the CPU, some usual operators are several times slower than others that do
    the same work."""
    return bool(image.device == "cpu")


@do_not_convert
def decoder_device(device: str) -> str:
    return "mixed" if device == "gpu" else "cpu"


@do_not_convert
def to_device(value: DataNode, device: str) -> DataNode:
    return value.gpu() if device == "gpu" else value
