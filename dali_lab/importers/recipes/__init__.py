"""`dl.from_albumentations`."""

from collections.abc import Mapping
from typing import Any, Literal

from dali_lab.importers.recipes.assembly import Assembly
from dali_lab.importers.recipes.entries import read_recipe
from dali_lab.importers.recipes.report import graded
from dali_lab.importers.recipes.result import Compose, finished
from dali_lab.runtime.errors import GraphError


def from_albumentations(
    compose_or_path: Any,
    *,
    unsupported: Literal["error", "skip", "wrap"] = "error",
    metadata: Mapping[str, Any] | None = None,
) -> Compose:
    """An Albumentations recipe as a `T.Compose`, whose `report` lists each transform as exact,
    approximate or unsupported. It takes a Compose, or the JSON or YAML file that `A.save` wrote.

    `unsupported="skip"` leaves out the transforms that have no translation, and "wrap" runs them
    in Albumentations, as array operators. `metadata` has the further inputs that some of those
    need, such as `{"fda_metadata": [image]}`.
    """
    if unsupported not in ("error", "skip", "wrap"):
        raise GraphError(f'unsupported must be "error", "skip" or "wrap", not {unsupported!r}.')
    root, version = read_recipe(compose_or_path)
    assembly = Assembly(unsupported, metadata or {})
    if version and version.startswith(("0.", "1.")):
        how = f"saved by Albumentations {version}, and translated as 2.0.8 would run it"
        assembly.rows.append(graded(root.name, [how]))
    steps = assembly.recipe(root)
    remedy = 'Pass unsupported="skip" to leave these out, or "wrap" to run them in Albumentations.'
    refuses = unsupported == "error"
    return finished(steps, assembly.rows, assembly.for_uint8, remedy if refuses else None)
