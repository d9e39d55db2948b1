"""From DALI's outputs to the batches of a training framework."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..plan.batch_plan import split_rows
from ..plan.schedule import Numbers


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
    framework: str,
    copy: bool = False,
    torch_device: str | None = None,
    widens: bool = False,
) -> Callable[[Any], Any]:
    """Shares the memory of a DALI tensor or a NumPy array, where the framework can.

    DALI's default executor never reuses an output that is still held, and through
    DLPack it makes the framework's stream wait until a GPU tensor is ready. Its other
    executors need a `copy`. With `widens`, PyTorch gets int32 as int64, which its
    losses need for classes.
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
            if widens and framework == "torch" and array.dtype == np.int32:
                array = array.astype(np.int64)
            if framework == "torch" and torch_device:
                return library.from_numpy(array).to(torch_device, non_blocking=True)
            if framework == "torch":
                return library.from_numpy(array)
            if framework == "tensorflow":
                return library.convert_to_tensor(array)
            return library.numpy.asarray(array) if framework == "jax" else array
        if framework == "tensorflow":  # which names no stream, so DALI has to finish
            return library.experimental.dlpack.from_dlpack(tensor.__dlpack__())
        if framework == "jax":
            return library.dlpack.from_dlpack(tensor)
        shared = library.from_dlpack(tensor)
        return shared.long() if widens and shared.dtype == library.int32 else shared

    return convert


def collated(output: Any, taken: range, stack: bool, convert: Callable[[Any], Any]) -> Any:
    """The `taken` samples: one tensor if they can be stacked, or else a list."""
    own = slice(taken.start, taken.stop)
    if isinstance(output, PlannedOutput):
        array, counts = output
        if counts is None:
            return convert(array[own])
        if stack and (counts == counts[0]).all():
            return convert(array.reshape(len(counts), counts[0], *array.shape[1:])[own])
        rows = convert(array)
        if hasattr(rows, "split_with_sizes"):  # three times as fast as slices
            return list(rows.split_with_sizes(counts.tolist())[own])
        return [convert(each) for each in split_rows(array, counts)[own]]
    if stack and len(set(output.shape())) == 1:
        if output.is_dense_tensor() and all(output.shape()[0]):
            return convert(output.as_tensor())[own]
        samples = output.as_cpu()
        return convert(np.stack([np.asarray(samples[i]) for i in taken]))
    return [convert(output[i]) for i in taken]
