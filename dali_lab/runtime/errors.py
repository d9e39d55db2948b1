"""The exceptions users catch, and the wording they share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class LabError(Exception):
    """Base of every error that dali_lab raises on purpose."""

    def __init__(self, message: str, *, node: str | None = None) -> None:
        super().__init__(f"{node}: {message}" if node else message)
        self.message = message
        self.node = node


class GraphError(LabError):
    """A node, a wire or a graph file is wrong."""


class DataError(LabError, ValueError):
    """A data set cannot be read as it is. The message names the file and the record."""

    splits: Sequence[str] = ()
    """The splits to choose from, if that is what is wrong."""


class RunError(LabError):
    """DALI failed while running a graph."""


class UnknownNameError(GraphError, AttributeError):
    """A missing operator or field. Also an AttributeError, so that `hasattr` works."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, naming the nearest of `known`; empty if none is near."""
    folded = {_fold(name): name for name in known}
    near = get_close_matches(_fold(word), folded, n=1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 image" or "1,200 images"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _fold(name: str) -> str:
    return name.lower().replace("_", "")
