"""Hands out the names of variables."""

import builtins
import keyword
import re

PYTHON_NAMES = frozenset({*keyword.kwlist, *keyword.softkwlist, *dir(builtins)})
GLOBAL_NAMES = frozenset(
    {"np", "fn", "math", "newaxis", "tfrecord", "types", "source", "device", "checking_only"}
)
"""What a pipeline function may use, besides the functions that it calls by name."""


class Namer:
    """Hands out `stem`, `stem_2` and so on, never one that is `taken`."""

    def __init__(self, taken: set[str]) -> None:
        self.taken = taken
        self._last: dict[str, int] = {}

    def take(self, stem: str) -> str:
        name = stem
        while name in self.taken:
            self._last[stem] = self._last.get(stem, 1) + 1
            name = f"{stem}_{self._last[stem]}"
        self.taken.add(name)
        return name


def stem_of(hint: str) -> str:
    stem = re.sub(r"[^a-z0-9]+", "_", hint.lower()).strip("_")[:60] or "value"
    return f"node_{stem}" if stem[0].isdigit() or stem == "l" else stem
