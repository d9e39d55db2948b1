"""Notices that some of a data set's shards are missing."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..readers.reader import Reader
from ..storage.files import find_files
from ..storage.splits import shard_family

SHARDS_AT_ONCE = 8
"""So many remote shards are surveyed at a time, each with a block of 8 MiB."""
SHARD_OF_COUNT = re.compile(r"(.*?)(\d+)([-_]of[-_](\d+).*)")
NUMBERED_SHARD = re.compile(r"(.*?)(0\d+)(\.\D+|)")


def check_no_shard_is_missing(reader: Reader, root: Path, files: Sequence[Path]) -> None:
    """The user may choose some of the shards by a pattern, so this looks at all that
    their folders hold. Names give either their count or a run of numbers."""
    if root.is_file() or "{" in str(root):
        return
    for folder in dict.fromkeys(file.parent for file in files):
        names = [file.name for file in find_files(folder, depth=0)]
        chosen = [file.name for file in files if file.parent == folder]
        if fault := missing_of_count(chosen, names) or gap_in_numbers(chosen, names):
            reader.refuse(folder, fault)


def missing_of_count(chosen: Sequence[str], names: Sequence[str]) -> str:
    found = [each for name in names if (each := SHARD_OF_COUNT.fullmatch(name))]
    own = set(chosen)
    for start, end, count in sorted({x.group(1, 3, 4) for x in found if x[0] in own}):
        there = sum(each.group(1, 3) == (start, end) for each in found)
        if there < int(count):
            return f"holds {there} of {int(count)} shards {start}*{end}. Fetch the others"
    return ""


def gap_in_numbers(chosen: Sequence[str], names: Sequence[str]) -> str:
    """Splits may share one run of numbers, so a shard of any split fills a place."""
    first = NUMBERED_SHARD.fullmatch(chosen[0])
    if not first or SHARD_OF_COUNT.fullmatch(chosen[0]):
        return ""
    start, width, end = first[1], len(first[2]), first[3]
    number = re.compile(rf"(.*?)(\d{{{width}}}){re.escape(end)}")
    family = [x for x in names if shard_family(Path(x)) == shard_family(Path(chosen[0]))]
    found = [each for name in family if (each := number.fullmatch(name))]
    own = {int(each[2]) for each in found if each[1] == start}
    others = {int(each[2]) for each in found if each[1] != start}
    there = own | others if own.isdisjoint(others) else own
    gap = next((n + 1 for n in sorted(there) if n + 1 not in there), 0)
    is_inside = min(own) < gap < max(own)
    return f"lacks the shard {start}{gap:0{width}}{end}. Fetch it" if is_inside else ""
