"""Pairs each image with the file of the same name that annotates it."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path

from .files import split_named_in

Folders = tuple[str, ...]


def telling_folders(images: Sequence[Path], others: Sequence[Path]) -> dict[Path, Folders]:
    """For each file's folder, those of its parts that the other side has too. Where
    both sides are in splits, a split always counts."""
    sides = [{file.parent for file in files} for files in (images, others)]
    levels = zip(*(folder.parts for folder in sides[0] | sides[1]), strict=False)
    depth = len([*takewhile(lambda names: len({*names}) == 1, levels)])
    parts = {
        folder: [split_named_in([x]) or x.lower() for x in folder.parts[depth:]]
        for folder in sides[0] | sides[1]
    }
    left, right = ({name for x in side for name in parts[x]} for side in sides)
    shared = left & right
    if split_named_in(left) and split_named_in(right):
        shared |= {name for name in left | right if split_named_in([name])}
    return {x: tuple(filter(shared.__contains__, names)) for x, names in parts.items()}


def files_for_images(
    images: Sequence[Path],
    others: Sequence[Path],
    name_of: Callable[[Path], str] = lambda file: file.stem,
) -> dict[Path, list[Path]]:
    """Each image's own file. Where that is not certain, the list has all the files that
    are involved. Files of one name are told apart by their folders."""
    if not images or not others:
        return {}
    folders = telling_folders(images, others)
    groups: dict[str, tuple[list[Path], list[Path]]] = {}
    for side, files in enumerate((images, others)):
        for file in files:
            groups.setdefault(name_of(file), ([], []))[side].append(file)
    found = {}
    for lefts, rights in groups.values():
        by_folder: dict[Folders, tuple[list[Path], list[Path]]] = {}
        for side, files in enumerate((lefts, rights)):
            for file in files:
                by_folder.setdefault(folders[file.parent], ([], []))[side].append(file)
        if len(lefts) == len(rights) == 1 and () in by_folder:
            by_folder = {(): (lefts, rights)}
        for own_images, own_files in by_folder.values():
            for image in own_images if own_files else ():
                rivals = [x for x in own_images[:3] if x != image]
                found[image] = own_files + rivals
    return found


def unclear_pairing(involved: Sequence[Path]) -> str:
    """Says what is wrong, given a list of several from `files_for_images`."""
    names = " and ".join(map(str, involved[:3]))
    return f"its annotations cannot be told from another's: see {names}"
