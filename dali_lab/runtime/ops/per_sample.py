"""Calls a NumPy or OpenCV function for each sample, as an operator on the CPU.

It serves two purposes. It makes the small arrays, such as a blur's kernel, that a GPU then applies.
And on the CPU it changes the pixels themselves, where OpenCV is several times faster than DALI.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.data_node import DataNode


def for_samples(
    function: Callable[..., Any], *operands: Any, layout: str = "", outputs: int = 1
) -> Any:
    """The function gets each tensor as an array, or as a number if it has no axes. Any other
    operand reaches it as it is. The `layout` is that of the first output."""
    places = [n for n, each in enumerate(operands) if isinstance(each, DataNode)]
    threads = Pipeline.current().num_threads
    # OpenCV releases the GIL while it works on an image.
    run = ThreadPoolExecutor(threads).map if layout and threads > 1 else map

    def on_sample(*arrays: NDArray[Any]) -> Any:
        own = dict(zip(places, (x if x.ndim else x.item() for x in arrays), strict=True))
        result = function(*(own.get(n, each) for n, each in enumerate(operands)))
        return result if outputs > 1 else (result,)

    def on_batch(*columns: Sequence[NDArray[Any]]) -> Any:
        rows = list(run(on_sample, *columns))
        results = [[np.asarray(row[n], order="C") for row in rows] for n in range(outputs)]
        return tuple(results) if outputs > 1 else results[0]

    return fn.python_function(
        *(operands[n] for n in places),
        function=on_batch,
        num_outputs=outputs,
        batch_processing=True,
        output_layouts=[layout] if layout else None,
    )


def for_images(function: Callable[..., Any], image: DataNode, *operands: Any) -> DataNode:
    """For a function that gives an image of the same shape. OpenCV drops a lone channel's axis."""

    def keeping_shape(pixels: NDArray[Any], *values: Any) -> Any:
        return function(pixels, *values).reshape(pixels.shape)

    return for_samples(keeping_shape, image, *operands, layout="HWC")


def shape_of(image: DataNode) -> DataNode:
    """It is on the CPU, wherever the image is."""
    return image.shape(dtype=types.INT32)


def generator_from(uniform: NDArray[Any]) -> np.random.Generator:
    """Further random numbers, which follow from some of the sample's draws."""
    return np.random.default_rng((uniform * 2**24).astype(int).tolist())
