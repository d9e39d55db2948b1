"""A record for each object."""

from functools import partial

import numpy as np

from ..columns import Columns, Ragged, ranges_of
from ..errors import DataError
from ..plan.schedule import Numbers
from .changes import Change
from .object_rows import check_is_whole, place_fields, with_objects
from .rows import unreadable
from .subsets import all_rows, watching_choice
from .table import Table


class OneObject(Change):
    def __init__(self, before: Table, sources: Numbers, objects: Numbers) -> None:
        """`objects` has the number of each row's object among those of its image."""
        self.fields, self.sources, self.objects = before.fields, sources, objects
        self.lead = place_fields(before.fields)[0]

    def needs(self, fields: set[str]) -> set[str]:
        return fields | {self.lead}

    def __call__(self, columns: Columns, rows: Numbers) -> Columns:
        counts = columns[self.lead].counts
        flags = ranges_of(0 * counts, counts) == self.objects[rows].repeat(counts)
        return with_objects(self.fields, columns, Ragged.of(counts, flags))


def object_counts(records: Table) -> Numbers:
    """A record that cannot be read counts as one, so that reading it still raises."""
    columns = all_rows(records, lead := place_fields(records.fields)[0])
    return np.asarray(np.maximum(columns[lead].counts, unreadable(columns)))


def objects_of(records: Table) -> Table:
    if records.form.cut_into != "tiles":
        check_is_whole(records.form, "objects()")
    if not place_fields(records.fields):
        raise DataError("objects() needs boxes, quads or keypoints, and the data has none.")
    if not (counts := object_counts(records)).any():
        raise DataError(f"None of the {len(records)} records has an object.")
    objects = ranges_of(0 * counts, counts)
    result = records.regrouped(
        np.arange(len(records)).repeat(counts)[:, None],
        lambda _, own, sources: OneObject(records, sources, objects[own]),
        form=records.form._replace(cut_into=records.form.cut_into or "objects"),
    )
    return watching_choice(result, partial(object_counts, records), counts)
