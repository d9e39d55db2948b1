"""Tells images without objects from images whose label files are misnamed."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..readers.reader import Reader
from ..storage.locate import image_stem, loose_name


def likeness_keys(file: Path) -> set[str]:
    """Names that share one of these are probably meant for each other, such as
    "IMG 7.jpg", "img_007.txt" and "img_7_gt.txt"."""
    name = loose_name(image_stem(file.stem))
    words = [x.lstrip("0") or "0" for x in re.findall(r"\d+|[^\W\d_]+", name)]
    whole = " ".join(words)
    shorter = ([words[1:]] if name[:1].isalpha() else []) + (
        [words[:-1]] if name[-1:].isalpha() else []
    )
    return {whole, *(" ".join(each) for each in shorter)} - {""}


def misnamed_images(
    reader: Reader, bare: Sequence[Path], orphans: Sequence[Path], paired: int
) -> set[Path]:
    """Given the images without a label file, the label files without an image and the
    number of pairs, returns the images whose objects are probably in an orphan."""
    keys = {key: file for file in orphans for key in likeness_keys(file)}
    wholes = {max(likeness_keys(file), key=len, default="") for file in orphans}
    doubtful = [
        image
        for image in (bare if orphans else ())
        if len(orphans) >= paired
        or max(own := likeness_keys(image), key=len, default="") in keys
        or not wholes.isdisjoint(own)
    ]
    if doubtful:
        reader.refuse(
            orphans[0],
            f"belongs to no image, and {doubtful[0].name} has no label file. Name each "
            "label file like its image, or delete those whose images are gone",
        )
    return set(doubtful)
