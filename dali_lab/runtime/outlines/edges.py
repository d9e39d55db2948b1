"""The outlines of many objects as one list of edges, which can be moved and clipped.

A point is inside a ring if a ray from it crosses an odd number of the ring's edges, and
inside an object if it is inside any of its rings. So edges need no order and no
direction, and holes need no marking.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .stored import PIXELS, pixel_outline, unpack_runs

EDGE_SLACK = 1e-3  # pixels; rounding must not push a point on the edge out of frame

# A ring, a column and a row are sorted together, as the parts of one 64-bit number.
SIDE_BITS = 21


class Edges(NamedTuple):
    x: NDArray[np.float64]
    """[2, E]: at the two ends of each edge."""
    y: NDArray[np.float64]
    rings: NDArray[np.int64]
    """The ring of each edge."""
    owners: NDArray[np.int64]
    """The object of each ring."""

    def where(self, flags: NDArray[np.bool_]) -> Self:
        at = np.flatnonzero(flags)
        return type(self)(self.x.take(at, 1), self.y.take(at, 1), self.rings[at], self.owners)

    def objects(self) -> NDArray[np.int64]:
        """The object of each edge."""
        return self.owners[self.rings]


def joined_edges(*parts: Edges) -> Edges:
    x, y, rings, owners = zip(*parts, strict=True)
    return Edges(np.hstack(x), np.hstack(y), np.concatenate(rings), owners[0])


def sorted_triples(first: Any, second: Any, third: Any) -> tuple[Any, Any, Any]:
    """Sorts rows of three whole numbers, each from 0 to below 2 ** `SIDE_BITS`."""
    keys = (first << SIDE_BITS | second) << SIDE_BITS | third
    keys.sort()
    low = 2**SIDE_BITS - 1
    return keys >> 2 * SIDE_BITS, keys >> SIDE_BITS & low, keys & low


def edges_of(points: NDArray[Any], counts: NDArray[Any], as_pixels: Any) -> Edges:
    """From stored outlines with these numbers of points. The polygons of an object that
    is flagged `as_pixels` give the border of the pixels that COCO fills for them."""
    objects = np.arange(len(counts)).repeat(counts)
    x, y, numbers = points.T.astype(float)
    is_first = np.ones(len(points), bool)
    is_first[1:] = (numbers[1:] != numbers[:-1]) | (objects[1:] != objects[:-1])
    firsts, following = np.flatnonzero(is_first), np.arange(1, len(points) + 1)
    following[np.roll(firsts, -1) - 1] = firsts
    ends = np.stack([x, x[following]]), np.stack([y, y[following]])
    edges = Edges(*ends, is_first.cumsum() - 1, objects[firsts])
    is_bitmap = numbers == PIXELS
    is_filled = np.broadcast_to(as_pixels, len(counts))[objects] & ~is_bitmap
    if not (is_bitmap.any() or is_filled.any()):
        return edges
    given = edges.rings[is_bitmap], *(z[is_bitmap].astype(np.int64) for z in (x, y))
    pairs = zip(given, coco_switches(edges.where(is_filled)), strict=True)
    rings, columns, rows = map(np.concatenate, pairs)
    borders = pixel_borders(rings, columns, rows, edges.owners)
    return joined_edges(edges.where(~(is_bitmap | is_filled)), borders)


def coco_switches(edges: Edges) -> tuple[Any, Any, Any]:
    """The ring, column and row at which COCO's fill turns on or off, down each column."""
    from pycocotools.mask import frPyObjects

    parts = [np.zeros((3, 0), np.int64)]
    rings, firsts = np.unique(edges.rings, return_index=True)
    polygons = np.split(np.stack([edges.x[0], edges.y[0]], 1), firsts[1:])
    for ring, points in zip(rings, polygons, strict=False):
        # Each is filled on a canvas of its own size.
        corner = np.maximum(np.floor(points.min(0)) - 1, 0).astype(np.int64)
        width, height = np.maximum(np.ceil(points.max(0)) + 1 - corner, 1).astype(int).tolist()
        (encoded,) = frPyObjects([(points - corner).ravel().tolist()], height, width)
        runs = unpack_runs(encoded["counts"].decode())
        filled = pixel_outline(np.cumsum(runs)[: len(runs) // 2 * 2], height)
        columns, rows = (filled[:, :2].astype(np.int64) + corner).T
        parts.append(np.stack([np.full_like(rows, ring), columns, rows]))
    return tuple(np.concatenate(parts, 1))


def pixel_borders(rings: Any, columns: Any, rows: Any, owners: Any) -> Edges:
    """The edges around pixels, from the top and bottom of each stretch in a column."""
    is_real = (rows[::2] != rows[1::2]).repeat(2)
    rings, columns, rows = rings[is_real], columns[is_real], rows[is_real]
    sides = np.stack([columns, columns + 1])
    level = Edges(sides * 1.0, np.stack([rows, rows]) * 1.0, rings, owners)
    # Between two columns, there is an edge wherever just one of them is filled.
    rings, x, y = sorted_triples(np.tile(rings, 2), sides.ravel(), np.tile(rows, 2))
    ends = (each.reshape(-1, 2).T * 1.0 for each in (x, y))
    upright = Edges(next(ends), next(ends), rings[::2], owners)
    return joined_edges(level, upright.where(y[::2] != y[1::2]))


def moved_edges(edges: Edges, matrices: NDArray[Any]) -> Edges:
    """`matrices` is [3, 3, N], with one for each object."""
    is_affine = not matrices[2, :2].any() and (matrices[2, 2] == 1).all()
    own = matrices[: 3 - is_affine].take(edges.objects(), -1)
    x, y, *depth = (row[0] * edges.x + row[1] * edges.y + row[2] for row in own)
    x, y = (x, y) if is_affine else (x / depth[0], y / depth[0])
    return Edges(x, y, edges.rings, edges.owners)


def clipped_edges(edges: Edges, lines: NDArray[Any]) -> tuple[Edges, NDArray[Any]]:
    """The outlines of the parts where a * x + b * y + c > 0, and the objects that lost
    a part, with repeats. `lines` is [3, N]: each object's a, b and c."""
    objects = edges.objects()
    a, b, c = lines.take(objects, 1)
    depths = a * edges.x + b * edges.y + c
    is_inside = depths > EDGE_SLACK
    at = np.flatnonzero(is_inside[0] != is_inside[1])
    inner, rings = is_inside[1, at].astype(np.intp), edges.rings[at]
    near, far = depths[inner, at], depths[1 - inner, at]
    share = np.minimum(near / (near - far), 1)
    starts = edges.x[inner, at], edges.y[inner, at]
    x = starts[0] + share * (edges.x[1 - inner, at] - starts[0])
    y = starts[1] + share * (edges.y[1 - inner, at] - starts[1])
    trimmed = Edges(np.stack([starts[0], x]), np.stack([starts[1], y]), rings, edges.owners)
    # Along the line, a ring is entered and left in turns.
    pairs = np.lexsort((a[at] * y - b[at] * x, rings)).reshape(-1, 2).T
    border = Edges(x[pairs], y[pairs], rings[pairs[0]], edges.owners)
    kept = joined_edges(edges.where(is_inside[0] & is_inside[1]), trimmed, border)
    return kept, objects[np.minimum(*depths) < -EDGE_SLACK]


def within_limits(
    edges: Edges, limits: NDArray[Any], is_near: NDArray[np.bool_]
) -> tuple[Edges, NDArray[np.bool_]]:
    """Clips by each of the lines in `limits` [K, 3, N] that `is_near` [K, N] flags.
    Also gives whether each object lost a part."""
    counts, order = is_near.sum(0), np.argsort(~is_near, 0, kind="stable")
    is_cut, done = np.zeros(len(counts), bool), []
    for turn in range(counts.max(initial=0)):
        if not (goes_on := counts[edges.objects()] > turn).all():
            done.append(edges.where(~goes_on))
            edges = edges.where(goes_on)
        lines = limits[order[turn], :, np.arange(len(counts))].T
        edges, losers = clipped_edges(edges, lines)
        is_cut[losers] = True
    return joined_edges(*done, edges), is_cut


def bounds_of(edges: Edges, count: int) -> NDArray[np.float64]:
    """[4, count]: the box around each object, which is all zeros if it has no edges."""
    objects, lows = edges.objects(), np.full((4, count), np.inf)
    for axis, (first, second) in enumerate([edges.x, edges.y]):
        np.minimum.at(lows[axis], objects, np.minimum(first, second))
        np.minimum.at(lows[axis + 2], objects, -np.maximum(first, second))
    return np.where(np.isfinite(lows), lows * [[1], [1], [-1], [-1]], 0)
