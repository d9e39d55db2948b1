"""From DALI's outputs to the batches of a training framework."""

from collections.abc import Callable, Collection, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.data_node import DataNode


def tensor_converter(framework: str) -> Callable[[Any], Any]:
    """Shares the memory of a DALI tensor or a NumPy array, where the framework can.

    DALI never reuses an output that is still held, and through DLPack it makes the
    framework's stream wait until a GPU tensor is ready.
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
            if framework == "torch":
                return library.from_numpy(array)
            if framework == "tensorflow":
                return library.convert_to_tensor(array)
            return library.numpy.asarray(array) if framework == "jax" else array
        if framework == "tensorflow":  # which names no stream, so DALI has to finish
            return library.experimental.dlpack.from_dlpack(tensor.__dlpack__())
        return (library.dlpack if framework == "jax" else library).from_dlpack(tensor)

    return convert


def collated(batch: Any, count: int, stack: bool, convert: Callable[[Any], Any]) -> Any:
    """The first `count` samples: one tensor if they can be stacked, or else a list."""
    if stack and len(set(batch.shape())) == 1:
        if batch.is_dense_tensor() and all(batch.shape()[0]):
            return convert(batch.as_tensor())[:count]
        samples = batch.as_cpu()
        return convert(np.stack([np.asarray(samples[i]) for i in range(count)]))
    return [convert(batch[i]) for i in range(count)]


@pipeline_def(enable_conditionals=True)  # type: ignore[untyped-decorator]
def with_padded_objects(
    define: Any, names: Sequence[str], ragged: Collection[str], arguments: Sequence[Any]
) -> tuple[DataNode, ...]:
    """A pipeline with its objects padded to the most in the batch, and their count."""
    outputs = {names[i]: node for i, node in enumerate(define.__wrapped__(*arguments))}
    count = outputs[next(iter(ragged))].shape(dtype=types.INT32)[0]
    for name in ragged:
        outputs[name] = fn.pad(outputs[name], fill_value=-1 if name == "labels" else 0)
    return *outputs.values(), count


def detection_pairs(batch: dict[str, Any], layout: str) -> tuple[list[Any], list[Any]]:
    """(images, targets) as torchvision's detectors take them."""
    images = [
        image if layout == "CHW" else image.permute(2, 0, 1) for image in batch["image"]
    ]
    images = [image if image.is_floating_point() else image / 255 for image in images]
    targets = []
    for place in range(len(images)):
        target = {name: rows[place] for name, rows in batch.items() if name != "image"}
        if "labels" in target:
            target["labels"] = target["labels"].long()
        targets.append(target)
    return images, targets
