"""Gives records other labels, and leaves out the objects of some classes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..columns import Columns, Ragged, as_object_array
from .changes import Change
from .object_rows import with_objects
from .schema import Schema
from .windows import Window


class Relabelling(Change):
    """`labels` has the new label for each old one that stays, and `classes` the new names."""

    def __init__(self, before: Schema, classes: dict[int, str], labels: Mapping[Any, int]) -> None:
        self.fields, self.before, self.classes = before.fields, before.classes, classes
        self.old = np.array(sorted(labels), np.int64)
        self.new = np.array([labels[key] for key in sorted(labels)], np.int32)
        self.form = form = before.form
        if form.mask_ids == "labels":
            background, void = (labels.get(x, x) for x in (form.background, form.void))
            self.form = form._replace(background=background, void=void)

    def needs(self, fields: set[str]) -> set[str]:
        return fields | ({"labels"} & self.fields.keys())

    def __call__(self, columns: Columns, _rows: Any) -> Columns:
        changed = dict(columns)
        if "mask" in columns:
            masks = [x if x is None else self.renamed_mask(x) for x in columns["mask"]]
            changed["mask"] = as_object_array(masks)
        if (labels := columns.get("labels")) is None:
            return changed
        if self.fields["labels"].kind == "classes":
            return changed | {"labels": self.renamed_flags(labels)}
        if not isinstance(labels, Ragged):
            return changed | {"labels": self.renamed(labels)[0]}
        new, kept = self.renamed(labels.values)
        changed["labels"] = replace(labels, values=new)
        flags = replace(labels, values=kept)
        return changed if kept.all() else with_objects(self.fields, changed, flags)

    def renamed(self, labels: Any) -> tuple[Any, Any]:
        """The new labels, and flags for those that are kept."""
        places = self.old.searchsorted(labels).clip(max=len(self.old) - 1)
        return np.asarray(self.new[places]), self.old[places] == labels

    def renamed_flags(self, flags: Any) -> Any:
        """For vectors with a 0 or a 1 for each class."""
        new, kept = self.renamed(sorted(self.before))
        moves = (new[:, None] == sorted(self.classes)) & kept[:, None]
        return np.minimum(flags @ moves.astype(np.float32), 1)

    def renamed_mask(self, ids: Any) -> Any:
        """Dropped classes become the ignore index if the mask is a stored one and there is such an
        index, and else the background."""
        if self.form.mask_ids == "own":
            return ids
        if isinstance(ids, Window):
            return replace(ids, labels=self.renamed_mask(ids.labels))
        form, drawn = self.form, self.form.mask_ids == "objects"
        has_background = form.ignore_index is None and form.background is not None
        dropped = form.background if has_background else form.mask_fill
        before, after = (int(drawn and 0 in x) for x in (self.before, self.classes))
        new, kept = self.renamed(ids - before)
        is_class = np.isin(ids - before, list(self.before))
        others = np.where(is_class, 0 if drawn else dropped or 0, ids)
        return np.where(kept, new + after, others).astype(np.int32)
