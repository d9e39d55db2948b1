"""The few records that a job needs, so that the worker never opens a data set."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from dali_lab.runtime.columns import Columns, as_object_array, taken
from dali_lab.runtime.data.schema import Schema
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.plan.schedule import Numbers


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A store that has some rows of a table, under their indices there."""

    schema: Schema
    count: int
    indices: Numbers
    """In ascending order."""
    columns: Columns
    names: list[str]

    @classmethod
    def of(cls, table: Table, indices: Numbers, fields: Collection[str]) -> "Excerpt":
        indices = np.unique(indices)
        schema = Schema(**{name: getattr(table, name) for name in Schema.__dataclass_fields__})
        form = table.form._replace(indexed=False, is_fetched=False)
        schema = replace(schema, form=form, mask_labels=None)
        names = list(map(table.file, indices.tolist()))
        columns = table.rows(indices, fields)
        if "mask" in columns:  # A tile's is only read now.
            masks = [each if each is None else np.asarray(each) for each in columns["mask"]]
            columns["mask"] = as_object_array(masks)
        return cls(schema, len(table), indices, columns, names)

    def name(self, row: int) -> str:
        return self.names[self.indices.searchsorted(row)]

    def read(self, rows: Numbers, _fields: Collection[str]) -> Columns:
        return taken(self.columns, self.indices.searchsorted(rows))
