"""Finds the points of an outline from the number that the plan holds for it."""

import hashlib
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from ..data.storage.columns import Columns, ranges_of
from ..data.storage.records import OUTLINE_POINTS, OUTLINES
from ..outlines.stored import outlines_as_columns


class OutlineTable:
    """With an index, an outline's number is the place of its first point there. Without
    one it is a digest of the points, which are found for as long as their batch
    lives."""

    def __init__(self) -> None:
        self.points: NDArray[Any] | None = None
        self.by_digest: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def columns_for(self, records: Sequence[dict[str, Any]]) -> Columns:
        """For records that were read without an index."""
        columns = outlines_as_columns(records)
        held = [each for record in records for each in record[OUTLINES]]
        for row, outline in enumerate(held):
            digest = hashlib.blake2b(outline.tobytes(), digest_size=6).digest()
            columns[OUTLINES][row, 0] = number = int.from_bytes(digest)
            held[row] = self.by_digest.setdefault(number, outline)
        return columns | {OUTLINE_POINTS: held}

    def points_of(self, numbers: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
        if self.points is not None:
            return self.points.take(ranges_of(numbers, counts), 0)
        found = map(self.by_digest.__getitem__, numbers[counts > 0].tolist())
        return np.concatenate([np.zeros((0, 3), np.float32), *found])
