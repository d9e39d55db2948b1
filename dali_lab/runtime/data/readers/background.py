"""Which labels of a class map stand for no object, and so may fill padding."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from ..schema import DataForm

VOID_ID = 255
"""Pascal VOC, Cityscapes and COCO-Stuff all mark pixels that do not count by this."""

BACKGROUND_NAME = re.compile(r"(?i)[\W_]*(back[ _-]?ground|bg)[\W_]*")
VOID_NAME = re.compile(r"(?i)[\W_]*(void|ignored?|unlabell?ed)[\W_]*")
# These names mean the background only as class 0.
FIRST_CLASS_NAME = re.compile(r"(?i)[\W_]*(0|others?|none|unknown|undefined)[\W_]*")


def are_class_ids(levels: Collection[int]) -> bool:
    """Whether the other levels count classes, as 1, 2 and 3 do, so that 255 is void.
    Among levels that are spread out to be seen, such as 0 and 128, it is a class."""
    others = sorted({0, *levels} - {VOID_ID})
    return len(others) > 1 and others[-1] < VOID_ID and np.diff(others).min() < 32


def label_named(pattern: re.Pattern[str], names: Mapping[int, str]) -> int | None:
    return next((key for key, name in names.items() if pattern.fullmatch(name)), None)


def with_background(
    form: DataForm, names: Mapping[int, str], void: int | None, black: int = 0
) -> DataForm:
    """`void` is the label that the masks are seen to have for void pixels. `black` is
    the label of the id 0, which is the background if no names say otherwise."""
    background = label_named(BACKGROUND_NAME, names)
    if background is None and not names:
        background = black
    elif background is None and FIRST_CLASS_NAME.fullmatch(names.get(0, "0")):
        background = 0
    void = label_named(VOID_NAME, names) if void is None else void
    if void is None and background is None:
        void = -1 if VOID_ID in names else VOID_ID
    return form._replace(background=background, void=void)
