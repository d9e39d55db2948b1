"""`dl.from_torchvision`."""

from typing import Any, Literal

from dali_lab.importers.recipes.result import Compose, finished
from dali_lab.importers.torchvision_recipes.assembly import Assembly, steps_in
from dali_lab.runtime.errors import GraphError

_REMEDY = 'Pass unsupported="skip" to leave these out, or call them in a dl.array_operator.'


def from_torchvision(transform: Any, *, unsupported: Literal["error", "skip"] = "error") -> Compose:
    """A transform or Compose of torchvision, v1 or v2, as a `T.Compose`. Its `report` lists each
    transform as exact, approximate or unsupported.

    It also takes what timm's `create_transform` gives, the `transforms()` of pretrained weights,
    and the presets of torchvision's references. `unsupported="skip"` leaves out the transforms
    that have no translation.
    """
    if unsupported not in ("error", "skip"):
        raise GraphError(f'unsupported must be "error" or "skip", not {unsupported!r}.')
    if isinstance(transform, type) or not callable(transform):
        raise GraphError(f"from_torchvision needs a transform or a Compose, not {transform!r:.60}.")
    assembly = Assembly(skips=unsupported == "skip")
    steps = assembly.recipe(steps_in(transform))
    return finished(steps, assembly.rows, (), _REMEDY if unsupported == "error" else None)
