"""What an importer of recipes gives."""

import warnings
from collections.abc import Sequence

from dali_lab import transforms as T
from dali_lab.importers.recipes.base import Step
from dali_lab.importers.recipes.report import Report, Row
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


def finished(
    steps: Sequence[Step], rows: Sequence[Row], for_uint8: Sequence[str], remedy: str | None
) -> Compose:
    """With a `remedy`, which the error then gives, any unsupported transform is an error."""
    compose = Compose(steps)
    compose.report, compose._for_uint8 = Report(rows), tuple(for_uint8)
    missing = Report(row for row in rows if row.status == "unsupported")
    if missing and remedy:
        raise GraphError(f"The recipe cannot be translated whole:\n{missing!r}\n{remedy}")
    if rough := dict.fromkeys(row.transform for row in rows if row.status == "approximate"):
        message = f"Translated approximately: {', '.join(rough)}. The result's .report says how."
        warnings.warn(message, stacklevel=3)
    return compose
