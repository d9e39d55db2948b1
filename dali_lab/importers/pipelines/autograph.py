"""An importable copy of the module that functions rewritten by DALI's AutoGraph call `ag__`.

A function defined inside a pipeline with conditionals is such a function. DALI assembles the
module in memory under the name of another, which the preview's worker would import in its place.
"""

from typing import Any

from dali_lab.runtime.dali_private import autograph_helpers


def make_picklable() -> None:
    autograph_helpers().__name__ = __name__


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(autograph_helpers(), name)
