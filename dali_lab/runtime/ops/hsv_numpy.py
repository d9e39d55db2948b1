"""True HSV for large images on the CPU, where DALI's arithmetic takes four times as
long as NumPy's. The formula is that of `hsv_levels`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import Pipeline, fn
from nvidia.dali.data_node import DataNode

DEPTH_SCALE = 16
"""The fixed-point scale of the int16 `depth` arrays: units per intensity level."""


def pixels_at_a_time(threads: int) -> int:
    """Short runs of pixels stay in the CPU's cache. But each call of NumPy has to take
    the GIL, so several threads are faster with long runs."""
    return 2**19 if threads > 1 else 2**15


class HsvShifter:
    """Holds one thread's scratch arrays. Allocating them costs more than the maths."""

    def __init__(self, length: int) -> None:
        kinds = [*["u1"] * 6, *["i2"] * 8, *["f4"] * 3]
        self.length, self.arrays = length, [np.zeros(length, kind) for kind in kinds]

    def shifted(
        self,
        result: NDArray[Any],
        order: Any,
        factors: Any,
        layout: Any,
        *pieces: NDArray[Any],
    ) -> NDArray[Any]:
        """`layout` is as for `shift_hsv_in_numpy`."""
        width, height, *rest = layout.astype(int).tolist()
        if len(pieces) > 1 or rest[3:] != [0, 0, width, height]:
            colour = np.empty((3, 1, 1), np.uint8)
            self.shift_piece(np.array([[rest[:3]]], np.uint8), colour, order, factors)
            for plane, level in zip(result, colour.ravel(), strict=True):
                plane.fill(level)
        for number, piece in enumerate(pieces):
            left, top, across, down = rest[3 + 4 * number :][:4]
            if across and down:
                place = result[:, top : top + down, left : left + across]
                self.shift_piece(piece, place, order, factors)
        return result

    def shift_piece(self, piece: Any, out: Any, order: Any, factors: Any) -> None:
        height, width, _ = piece.shape
        runs = -(-height // max(self.length // width, 1))
        rows = -(-height // runs)
        for top in range(0, height, rows):
            for left in range(0, width, self.length):
                own = slice(top, top + rows), slice(left, left + self.length)
                self.shift(piece[own], out[:, *own], order, *factors)

    def shift(
        self,
        pixels: Any,
        out: Any,
        order: Any,
        sixths: Any,
        saturation: Any,
        value: Any,
    ) -> None:
        count, shape = out[0].size, out[0].shape
        *channels, top, bottom, chroma = (each[:count] for each in self.arrays[:6])
        *wide, turn, most, upper, change, zero = (x[:count] for x in self.arrays[6:14])
        level, slope, floats = (each[:count] for each in self.arrays[14:])
        for channel, place in zip(channels, order, strict=True):
            if pixels.shape[2] == 4:  # shifting words is faster than picking bytes
                words, scratch = (
                    pixels.view("<u4")[..., 0],
                    floats.view("u4").reshape(shape),
                )
                channel.reshape(shape)[:] = np.right_shift(words, 8 * int(place), scratch)
            else:
                channel.reshape(shape)[:] = pixels[..., place]
        red, green, blue = channels
        np.maximum(np.maximum(red, green, out=top), blue, out=top)
        np.minimum(np.minimum(red, green, out=bottom), blue, out=bottom)
        level[:], floats[:] = top, np.subtract(top, bottom, out=chroma)

        np.multiply(level, 1 / max(saturation, 1e-9), out=slope)
        slope += np.float32(1e-20)
        np.maximum(slope, floats, out=slope)
        level *= value
        if value > 1:
            level.clip(0, 255, out=level)
        np.divide(level, slope, out=slope)
        slope *= np.float32(-1 / DEPTH_SCALE)
        level += np.float32(0.5)

        turn[:] = np.multiply(floats, sixths * DEPTH_SCALE, out=floats)
        np.multiply(chroma, np.int16(DEPTH_SCALE), out=most)
        for levels, channel in zip(wide, channels, strict=True):
            levels[:] = channel
        np.add(wide[0], wide[1], out=upper)
        upper += np.subtract(blue, bottom, out=bottom)
        upper *= DEPTH_SCALE
        upper += turn
        turn *= 2
        for n, levels in enumerate(wide):
            depth = np.multiply(levels, -2 * DEPTH_SCALE, out=levels)
            depth += upper
            np.greater(channels[n - 1], channels[n - 2], out=top.view(bool))
            depth -= np.multiply(turn, top, out=change)
            floats[:] = np.minimum(np.maximum(depth, zero, out=depth), most, out=depth)
            floats *= slope
            floats += level
            out[n] = floats.reshape(shape)


def shift_hsv_in_numpy(
    order: DataNode, factors: DataNode, layout: DataNode, pieces: Sequence[DataNode]
) -> Any:
    """Shifts RGB or RGBX pieces, and gives them on one CHW canvas. `layout` has the
    canvas's width, height and fill, and then each piece's left, top, width and height.

    It uses the pipeline's number of threads, since NumPy releases the GIL.
    """
    threads = Pipeline.current().num_threads
    pool = ThreadPoolExecutor(threads)
    # DALI copies each batch's results, so their memory serves again without page
    # faults.
    memory = [np.empty(0, np.uint8)]
    idle: SimpleQueue[HsvShifter] = SimpleQueue()
    for _ in range(threads):
        idle.put(HsvShifter(pixels_at_a_time(threads)))

    def shift_sample(*arguments: Any) -> NDArray[Any]:
        shifter = idle.get()
        try:
            return shifter.shifted(*arguments)
        finally:
            idle.put(shifter)

    def shift_batch(orders: Any, factors: Any, layouts: Any, *pieces: Any) -> Any:
        shapes = [(3, int(each[1]), int(each[0])) for each in layouts]
        ends = np.prod(shapes, axis=1).cumsum()
        if len(memory[0]) < ends[-1]:
            memory[0] = np.empty(ends[-1], np.uint8)
        results = map(np.reshape, np.split(memory[0], ends), shapes)
        return list(pool.map(shift_sample, results, orders, factors, layouts, *pieces))

    options = {"batch_processing": True, "output_layouts": "CHW"}
    return fn.python_function(order, factors, layout, *pieces, function=shift_batch, **options)
