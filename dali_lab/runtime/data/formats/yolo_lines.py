"""The lines of YOLO's label files, and what kind of object they seem to hold."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import DataError
from ..readers.classes import whole_number
from ..readers.keypoint_pairs import order_of_pairs
from ..storage.files import read_lines
from ..storage.threads import for_each_file


def yolo_lines(file: Path | None) -> list[tuple[int, list[str]]]:
    """Each line's number and words. Among spaces, a comma may be a decimal point."""
    lines = []
    for number, line in read_lines(file) if file else ():
        text = line.partition("#")[0].replace(";", " ").strip()
        text = re.sub(r",\s|,$" if len(text.split()) > 1 else ",", " ", text)
        lines.append((number, text.split()))
    return [(number, words) for number, words in lines if words]


def object_lines(files: Iterable[Path]) -> Iterator[list[str]]:
    """The words of each line that starts with a class."""

    def lines_of(file: Path) -> list[list[str]]:
        with suppress(DataError):  # Reading its record says so.
            return [x for _, x in yolo_lines(file) if isinstance(whole_number(x[0]), int)]
        return []

    return chain.from_iterable(for_each_file(lines_of, list(files)))


def looks_like_keypoints(lines: list[list[str]]) -> bool:
    """Whether all lines are a box and equally many (x, y, visibility)."""
    flags = {whole_number(word) for words in lines for word in words[7::3]}
    lengths = {len(words) for words in lines}
    return len(lengths) == 1 and min(lengths) % 3 == 2 and flags <= {0, 1, 2}


def looks_like_points_in_boxes(lines: list[list[str]]) -> bool:
    """Whether most lines are a box and equally many (x, y) that fill much of it."""
    try:
        rows = np.array([words[1:] for words in lines], float).reshape(len(lines), -1, 2)
    except ValueError:
        return False
    centres, sides, points = rows[:, :1], rows[:, 1:2], rows[:, 2:]
    inside = (np.abs(points - centres) <= sides / 2 + 0.01) | (points == 0)
    spread = np.ptp(points, axis=1) > 0.3 * sides[:, 0]
    return bool((inside.all((1, 2)) & spread.any(1)).mean() > 0.5)


def order_of_flip_idx(written: Any, count: int) -> list[int] | None:
    """`flip_idx` has each keypoint's mirror image, or lists the pairs that swap."""
    if not written:
        return None
    with suppress(TypeError, ValueError, OverflowError, IndexError):
        numbers = np.array(written, int)
        order = order_of_pairs(numbers, count) if numbers.ndim == 2 else [*numbers]
        if min(order) >= 0 and [order[n] for n in order] == list(range(count)):
            return [*map(int, order)]
    raise ValueError(f"flip_idx must give each of 0 to {count - 1} its mirror image")
