"""Finds the other splits of a data set, so that all of them can agree on the labels."""

import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from .files import SPLIT_WORD, find_files
from .paths import is_url
from .watching import watch_for

SPLIT_SPELLINGS = (
    ("train", "training"),
    ("trainval",),
    ("val", "valid", "validation"),
    ("eval",),
    ("test", "testing", "test-dev"),
)
"""Where splits number their classes differently, the earlier one here decides."""

# Matches a split in a name such as "train2017", "Val" or "annotationsTest".
SPLIT_IN_NAME = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"((?i:train(?:val|ing)?|val(?:idation|id)?|eval|test(?:ing|-dev)?))(?![a-z])"
)


def split_rank(word: str) -> int:
    return next(n for n, each in enumerate(SPLIT_SPELLINGS) if word.lower() in each)


def is_test_split(name: Path | str) -> bool:
    """Of the splits that a path names, the last one counts."""
    return any(split_rank(x) == split_rank("test") for x in SPLIT_IN_NAME.findall(str(name))[-1:])


def in_case_of(model: str, word: str) -> str:
    return word.upper() if model.isupper() else word.title() if model.istitle() else word


def all_splits(path: Path) -> list[Path]:
    """The path and those that differ from it only by a split, such as `val/labels.csv`
    for `train/labels.csv`. Each of them gives the same list."""
    # A bucket or a host whose name has "train" in it is no split.
    parents = [x for x in path.parents if is_url(x) or not is_url(path)]
    top = parents[:4][-1] if parents else path
    pieces = SPLIT_IN_NAME.split(str(path.relative_to(top)))
    if len(pieces) == 1:
        return [path]
    own = split_rank(pieces[-2])
    places = [n for n in range(1, len(pieces), 2) if split_rank(pieces[n]) == own][-3:]
    found = []
    for rank, words in enumerate(SPLIT_SPELLINGS):
        choices = [[piece] for piece in pieces]
        for n in places if rank != own else ():
            # A folder above may be named for a split and yet hold all of them.
            choices[n] = [in_case_of(pieces[n], word) for word in words]
            if n != places[-1]:
                choices[n].append(pieces[n])
        paths = (top / "".join(each) for each in product(*choices))
        found += [each for each in paths if each == path or watch_for(each)]
    return found


def shard_family(file: Path) -> str:
    """What the shards of all splits have in common."""
    return re.sub(r"\d+", "", SPLIT_WORD.sub("", file.name.lower()))


def shards_by_split(files: Sequence[Path]) -> list[list[Path]]:
    """The shards of each split of the data set that these belong to."""
    families, groups = set(map(shard_family, files)), dict[int, list[Path]]()
    own = dict.fromkeys(file.parent for file in files)
    for folder in dict.fromkeys(x for each in own for x in all_splits(each)):
        for file in find_files(folder, depth=0):
            if shard_family(file) in families:
                words = SPLIT_IN_NAME.findall(f"{folder.name}/{file.name}")
                groups.setdefault(split_rank(words[-1]) if words else 0, []).append(file)
    return [groups[rank] for rank in sorted(groups)]
