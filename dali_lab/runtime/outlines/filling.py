"""Fills outlines. A pixel belongs to an object if its centre is inside."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..columns import ranges_of
from .edges import Edges, joined_edges, sorted_triples

# Python fills a run of this many pixels as fast as NumPy lists their places.
LONG_RUN = 48
MOST_PIXELS_LISTED = 2**20


class Runs(NamedTuple):
    """Stretches of pixels along rows, in the order of their objects."""

    objects: NDArray[np.int64]
    starts: NDArray[np.int64]
    """The place of each run's first pixel, counted row by row on its canvas."""
    lengths: NDArray[np.int64]


def runs_of(edges: Edges, extents: NDArray[Any], reach: float = 0) -> Runs:
    """`extents` is [2, N]: the width and the height of each object's canvas. With a
    `reach`, the objects grow by that much, below half a pixel, on every side, and runs
    may overlap."""
    if reach:
        up, down = (
            Edges(edges.x, edges.y + shift, edges.rings * 2 + n, edges.owners.repeat(2))
            for n, shift in enumerate([-reach, reach])
        )
        edges = joined_edges(up, down)
    widths, heights = extents.astype(np.int64)
    objects = edges.objects()
    rows = np.clip(np.ceil(edges.y - 0.5), 0, heights[objects]).astype(np.int64)
    at = np.flatnonzero(counts := np.abs(rows[1] - rows[0]))
    (x0, x1), (y0, y1), counts = edges.x.take(at, 1), edges.y.take(at, 1), counts[at]
    slopes = (x1 - x0) / (y1 - y0)
    y = ranges_of(np.minimum(*rows)[at], counts)
    x = (x0 - 0.5 + (0.5 - y0) * slopes).repeat(counts) + y * slopes.repeat(counts)
    # Each crossing gives a start and an end, for whichever of the two it turns out to
    # be.
    limits = widths[objects[at]].repeat(counts)
    start = np.clip(np.ceil(x - reach), 0, limits).astype(np.int64)
    is_wider = np.minimum(np.ceil(x + reach), limits) > start
    rings, y, x = sorted_triples(edges.rings[at].repeat(counts), y, start * 2 + is_wider)
    starts, ends = x[::2] >> 1, (x[1::2] + 1) >> 1
    filled = np.flatnonzero(ends > starts)
    objects = edges.owners[rings[filled * 2]]
    places = y[filled * 2] * widths[objects] + starts[filled]
    return Runs(objects, places, (ends - starts)[filled])


def paint_runs(canvas: NDArray[Any], starts: Any, lengths: Any, values: Any) -> None:
    """Paints runs onto a flat canvas, the later over the earlier."""
    ends = lengths.cumsum()
    if not len(ends) or ends[-1] > LONG_RUN * len(ends):
        stops = (starts + lengths).tolist()
        for start, stop, value in zip(starts.tolist(), stops, values, strict=True):
            canvas[start:stop] = value
        return
    cuts = ends.searchsorted(range(MOST_PIXELS_LISTED, ends[-1], MOST_PIXELS_LISTED))
    parts = (np.split(each, cuts) for each in (starts, lengths, values))
    for own_starts, own_lengths, own_values in zip(*parts, strict=True):
        canvas[ranges_of(own_starts, own_lengths)] = own_values.repeat(own_lengths)


def mask_stacks(runs: Runs, counts: Any, extents: NDArray[Any]) -> list[NDArray[Any]]:
    """uint8 [N, H, W] for each sample. `counts` has the samples' numbers of objects,
    and `extents` [2, samples] their widths and heights."""
    stacks, first = [], 0
    for count, (width, height) in zip(counts, extents.T.astype(int), strict=True):
        own = slice(*runs.objects.searchsorted([first, first + count]))
        stacks.append(stack := np.zeros((count, height, width), np.uint8))
        starts = (runs.objects[own] - first) * (width * height) + runs.starts[own]
        ones = np.ones(len(starts), np.uint8)
        paint_runs(stack.reshape(-1), starts, runs.lengths[own], ones)
        first += count
    return stacks


def value_maps(
    runs: Runs, values: NDArray[Any], counts: Any, extents: NDArray[Any]
) -> list[NDArray[Any]]:
    """int32 [H, W] for each sample, with each object's value on its pixels and 0 on the
    rest. Small objects go on top, so that a plate shows on its car."""
    widths, heights = extents.astype(np.int64)
    ends = (widths * heights).cumsum()
    offsets = (ends - widths * heights).repeat(counts)
    areas = np.bincount(runs.objects, runs.lengths, len(values))
    run_counts = np.bincount(runs.objects, minlength=len(values))
    by_area = np.argsort(-areas, kind="stable")
    order = ranges_of((run_counts.cumsum() - run_counts)[by_area], run_counts[by_area])
    objects = runs.objects[order]
    starts = runs.starts[order] + offsets[objects]
    # The runs' ends cut the canvas into stretches. Painting those is far less work than
    # painting pixels, since runs overlap.
    cuts = np.concatenate([starts, starts + runs.lengths[order], [0, ends[-1]]])
    by_place, ranks = cuts.argsort(), np.empty(len(cuts), np.int64)
    ranks[by_place] = np.arange(len(cuts))
    first, last = ranks[:-2].reshape(2, -1)
    stretches = np.zeros(len(cuts) - 1, np.int32)
    paint_runs(stretches, first, last - first, values.astype(np.int32)[objects])
    canvas = stretches.repeat(np.diff(cuts[by_place]))
    maps = zip(np.split(canvas, ends[:-1]), heights, widths, strict=True)
    return [each.reshape(height, width) for each, height, width in maps]
