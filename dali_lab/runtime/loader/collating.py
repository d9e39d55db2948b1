"""From DALI's outputs to the batches of a training framework."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dali_lab.runtime.plan.batch_plan import split_rows
from dali_lab.runtime.plan.schedule import Numbers


class PlannedOutput(NamedTuple):
    """The samples stacked, or else all their rows and the number that each has."""

    array: NDArray[Any]
    counts: Numbers | None


def padding_value(name: str) -> int:
    return -1 if name == "labels" else 0


def padded_output(name: str, rows: NDArray[Any], counts: Numbers) -> PlannedOutput:
    real = np.arange(counts.max()) < counts[:, None]
    array = np.full((*real.shape, *rows.shape[1:]), padding_value(name), rows.dtype)
    array[real] = rows
    return PlannedOutput(array, None)


def tensor_converter(
    framework: str, copy: bool = False, torch_device: str | None = None
) -> Callable[[Any], Any]:
    """Shares the memory of a DALI tensor or a NumPy array, where the framework can.

    DALI's default executor never reuses an output that is still held, and through
    DLPack it makes the framework's stream wait until a GPU tensor is ready. Its other
    executors need a `copy`.
    """
    if framework not in ("torch", "numpy", "jax", "tensorflow"):
        raise ValueError(f"framework is torch, numpy, jax or tensorflow: {framework!r}")
    try:
        library = import_module(framework)
    except ModuleNotFoundError as error:
        advice = f'Install {framework}, or pass framework="numpy".'
        raise ModuleNotFoundError(f"{error}. {advice}", name=error.name) from None

    def convert(tensor: Any) -> Any:
        on_gpu = "GPU" in type(tensor).__name__
        if framework == "numpy" or not on_gpu:
            array = np.asarray(tensor.as_cpu() if on_gpu else tensor)
            array = array.copy() if copy else array
            if framework == "torch" and torch_device:
                return library.from_numpy(array).to(torch_device, non_blocking=True)
            if framework == "torch":
                return library.from_numpy(array)
            if framework == "tensorflow":
                return library.convert_to_tensor(array)
            return library.numpy.asarray(array) if framework == "jax" else array
        if framework == "tensorflow":  # which names no stream, so DALI has to finish
            return library.experimental.dlpack.from_dlpack(tensor.__dlpack__())
        return (library.dlpack if framework == "jax" else library).from_dlpack(tensor)

    return convert


def collated(
    output: Any, count: int, stack: bool, convert: Callable[[Any], Any]
) -> Any:
    """The first `count` samples: one tensor if they can be stacked, or else a list."""
    if isinstance(output, PlannedOutput):
        array, counts = output
        if counts is None:
            return convert(array[:count])
        if stack and (counts == counts[0]).all():
            return convert(
                array.reshape(len(counts), counts[0], *array.shape[1:])[:count]
            )
        rows = convert(array)
        if hasattr(
            rows, "split_with_sizes"
        ):  # PyTorch's, three times as fast as slices
            return list(rows.split_with_sizes(counts.tolist())[:count])
        return [convert(each) for each in split_rows(array, counts[:count])]
    if stack and len(set(output.shape())) == 1:
        if output.is_dense_tensor() and all(output.shape()[0]):
            return convert(output.as_tensor())[:count]
        samples = output.as_cpu()
        return convert(np.stack([np.asarray(samples[i]) for i in range(count)]))
    return [convert(output[i]) for i in range(count)]
