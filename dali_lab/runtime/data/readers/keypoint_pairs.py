"""Which keypoints swap their places in a mirror."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from ...errors import DataError

OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
# Matches the words that have their side joined on, such as "lefteye", "lhip" and "tl".
JOINED_SIDE = re.compile(
    r"(left|right)(.+)|(top|bottom|upper|lower|front|back|rear|eye|ear|mouth)(left|right)"
    r"|([lr])((?:eye|sho|elb|wri|hip|kne|ank|hand|foot|heel|toe|arm|leg).*|[fh])"
    r"|([tbf])([lr])"
)


def words_of_keypoint(name: str) -> list[str]:
    """The words of a name in lower case, in which a side is a word of its own."""
    words = []
    for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\da-zA-Z_]+", name):
        joined = JOINED_SIDE.fullmatch(word.lower())
        words += [*filter(None, joined.groups())] if joined else [word.lower()]
    return words


def mirror_order(names: Sequence[str]) -> list[int] | None:
    """For each name, the place of its mirror image, such as right_eye for left_eye. It
    is None if some name has a side but no single partner."""
    words = list(map(words_of_keypoint, names))
    if ["lear"] in words:  # "rear" is the right ear only where there is a left one.
        words = [[x[0][0], "ear"] if x in (["lear"], ["rear"]) else x for x in words]
    order = []
    for place, own in enumerate(words):
        mirrored = [OTHER_SIDE.get(word, word) for word in own]
        if mirrored != own and not words.count(mirrored) == words.count(own) == 1:
            return None
        order.append(place if mirrored == own else words.index(mirrored))
    return order


def order_of_names(lists: Iterable[Sequence[str]], count: int) -> list[int] | None:
    """The order for `count` keypoints, given their names in each class. It is None if
    the names pair nothing, or if two classes would swap differently."""
    orders = list(map(mirror_order, lists))
    known = [order for order in orders if order is not None]
    longest = max(known, key=len, default=[])
    if len(known) < len(orders) or any(x != longest[: len(x)] for x in known):
        return None
    if longest == sorted(longest) and count > 1:
        return None
    return [*longest, *range(len(longest), count)]


def order_of_pairs(pairs: Iterable[Sequence[int]], count: int) -> list[int]:
    order = list(range(count))
    for pair in pairs:
        if np.shape(pair) != (2,) or not all(n in order and order[n] == n for n in pair):
            raise DataError(
                f"flip_pairs: {pair} must be two of the {count} keypoints, counted "
                "from 0, that are in no other pair"
            )
        order[pair[0]], order[pair[1]] = int(pair[1]), int(pair[0])
    return order
