"""`dl.from_albumentations`."""

import warnings
from typing import Any, Literal

from dali_lab import transforms as T
from dali_lab.importers.recipes.assembly import Assembly
from dali_lab.importers.recipes.entries import read_recipe
from dali_lab.importers.recipes.report import Report, graded
from dali_lab.runtime.authoring.wires import Sample
from dali_lab.runtime.errors import GraphError


class Compose(T.Compose):
    """A `T.Compose` that also has the `report` on its translation."""

    report: Report
    _for_uint8: tuple[str, ...] = ()

    def _apply(self, sample: Sample) -> Sample:
        for field in sample._type.named("picture") if self._for_uint8 else ():
            if (count := sample._type.fields[field].channels) not in {3, None}:
                message = f"it is translated for RGB images, but {field} has {count} channels."
                raise GraphError(message, node=self._for_uint8[0])
            if (dtype := sample._type.fields[field].dtype) not in {"uint8", None}:
                raise GraphError(
                    f"it is translated for uint8, and {field} is {dtype}. Convert the images "
                    "to uint8, from 0 to 255.",
                    node=self._for_uint8[0],
                )
        return super()._apply(sample)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, T.Compose) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((T.Compose, self.name))


def from_albumentations(
    compose_or_path: Any, *, unsupported: Literal["error", "skip", "wrap"] = "error"
) -> Compose:
    """An Albumentations recipe as a `T.Compose`, whose `report` lists each transform as exact,
    approximate or unsupported. It takes a Compose, or the JSON or YAML file that `A.save` wrote.

    `unsupported="skip"` leaves out the transforms that have no translation, and "wrap" runs them
    in Albumentations, as array operators.
    """
    if unsupported not in ("error", "skip", "wrap"):
        raise GraphError(f'unsupported must be "error", "skip" or "wrap", not {unsupported!r}.')
    root, version = read_recipe(compose_or_path)
    assembly = Assembly(unsupported)
    if version and version.startswith(("0.", "1.")):
        how = f"saved by Albumentations {version}, and translated as 2.0.8 would run it"
        assembly.rows.append(graded(root.name, [how]))
    compose = Compose(assembly.recipe(root))
    compose.report, compose._for_uint8 = Report(assembly.rows), tuple(assembly.for_uint8)

    missing = Report(row for row in compose.report if row.status == "unsupported")
    if missing and unsupported == "error":
        raise GraphError(
            f"The recipe cannot be translated whole:\n{missing!r}\n"
            'Pass unsupported="skip" to leave these out, or "wrap" to run them in Albumentations.'
        )
    if rough := dict.fromkeys(r.transform for r in compose.report if r.status == "approximate"):
        message = f"Translated approximately: {', '.join(rough)}. The result's .report says how."
        warnings.warn(message, stacklevel=2)
    return compose
