"""Finds the points of an outline from the number that the plan holds for it."""

import zlib
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from ..columns import Columns, Ragged, ranges_of, starts_of
from ..data.schema import OUTLINE_BOUNDS, OUTLINES

_BLOCKS = 2**18
_POINTS_A_BLOCK = 2**30


class OutlineTable:
    """The points of the records that were read together are one block, which is found for as long
    as their batches live. An outline's number is made of its block's and its first point's.

    A block's number comes from its content, so a preview can reuse what an earlier one computed.
    """

    def __init__(self) -> None:
        self._blocks: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def numbered(self, columns: Columns) -> Columns:
        """Replaces the outlines by a row for each: its number, its number of points and its
        bounds. The columns then hold the block."""
        outlines = columns[OUTLINES].values
        points = outlines.values
        number = zlib.crc32(points.data) % _BLOCKS
        while (held := self._blocks.setdefault(number, points)) is not points:
            if np.array_equal(held, points):
                break
            number = (number + 1) % _BLOCKS
        firsts = number * _POINTS_A_BLOCK + outlines.offsets[:-1]
        rows = np.column_stack([firsts, outlines.counts, columns[OUTLINE_BOUNDS].values])
        return columns | {OUTLINES: Ragged(columns[OUTLINES].offsets, rows), "block": held}

    def points_of(self, numbers: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
        blocks, firsts = np.divmod(numbers, _POINTS_A_BLOCK)
        points, starts = np.empty((counts.sum(), 3), np.float32), starts_of(counts)
        for block in np.unique(blocks[counts > 0]).tolist():
            own = blocks == block
            found = self._blocks[block].take(ranges_of(firsts[own], counts[own]), 0)
            # Assigning rows as single items is several times faster.
            points.view("V12")[ranges_of(starts[own], counts[own]), 0] = found.view("V12")[:, 0]
        return points
