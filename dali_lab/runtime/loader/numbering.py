"""Numbers the classes as a trainer needs them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .spec import PipelineSpec


def is_background(name: str) -> bool:
    return name.strip("_ ").lower() in ("background", "bg")


class ClassNumbering:
    """Maps the data's labels to those in the batches."""

    def __init__(
        self,
        spec: PipelineSpec,
        classes: Mapping[int, str],
        collate: Any,
        first_label: int | None,
    ) -> None:
        old = sorted(classes)
        # Classes without names are the numbers that these records happen to have. The
        # user chose them, and other records may have others, so their gaps stay.
        are_numbers = all(classes[label] == str(label) for label in old)
        detects = collate == "torchvision" and {"boxes", "labels"} <= {*spec.outputs}
        if first_label is not None:
            check_first_label(spec, classes, first_label)
            new = [*range(first_label, first_label + len(old))]
        elif collate == "yolo" and not are_numbers:
            new = [*range(len(old))]
        elif detects and not is_background(classes.get(0, "background")):
            check_first_label(spec, classes, 1)
            new = [n + 1 for n in (old if are_numbers else range(len(old)))]
        else:
            new = old
        self.classes = {x: classes[label] for x, label in zip(new, old, strict=True)}
        if detects and not is_background(name := self.classes.get(0, "background")):
            raise ValueError(
                "torchvision's detectors take label 0 for the background, so they "
                f"would never learn the class {name!r}. Leave out first_label."
            )
        if collate == "yolo":  # whose model has an output for each number
            every = range(max(new, default=-1) + 1)
            self.classes = {label: str(label) for label in every} | self.classes
        self.old, self.new = np.array(old, np.int64), np.array(new, np.int64)
        self.first_label = first_label or 0
        self.changes_labels = new != old or bool(first_label)

    def renumbered(self, tensor: Any) -> Any:
        """Padding stays -1."""
        labels = np.asarray(tensor.as_cpu() if hasattr(tensor, "as_cpu") else tensor)
        if labels.dtype.kind == "f":  # a column for each class
            return np.pad(labels, [(0, 0)] * (labels.ndim - 1) + [(self.first_label, 0)])
        places = self.old.searchsorted(labels).clip(max=len(self.old) - 1)
        known = self.old[places] == labels
        if len(unknown := labels[~known & (labels != -1)]):
            raise ValueError(
                f"The loader cannot renumber the label {unknown[0]}: it is none of the "
                "data's classes. Change classes with classes= when the data is opened."
            )
        return np.where(known, self.new[places], labels).astype(labels.dtype)


def check_first_label(spec: PipelineSpec, classes: Mapping[int, str], first: int) -> None:
    if not isinstance(first, int) or first < 0:
        raise ValueError(f"first_label is a whole number from 0, not {first!r}.")
    if not classes or "labels" not in spec.outputs:
        raise ValueError("first_label needs data with classes, and a labels output.")
    if spec.encodes_labels:
        raise ValueError(
            "Renumbering comes too late for BoxEncoder, which gives the background "
            "label 0. Open the data with classes={1: ..., 2: ...} instead."
        )
