"""The few records that a job needs, so that the worker never opens a data set."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dali_lab.runtime.columns import Columns, as_object_array, taken
from dali_lab.runtime.data.lazy_pixels import LazyPixels
from dali_lab.runtime.data.rows import Span
from dali_lab.runtime.data.schema import IMAGE_DATA, Schema
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.graph.values import is_url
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
        for name in columns.keys() & {"mask", IMAGE_DATA}:
            columns[name] = as_object_array([_for_worker(name, each) for each in columns[name]])
        return cls(schema, len(table), indices, columns, names)

    def name(self, row: int) -> str:
        return self.names[self.indices.searchsorted(row)]

    def read(self, rows: Numbers, _fields: Collection[str]) -> Columns:
        return taken(self.columns, self.indices.searchsorted(rows))


def _for_worker(name: str, item: Any) -> Any:
    """The worker reads a tile's or a clip's image itself, unless that is remote, since the worker
    has no credentials."""
    if not isinstance(item, LazyPixels):
        return item
    is_remote = isinstance(item.source, Span) and is_url(item.source.path)
    return item.read() if is_remote or name != IMAGE_DATA else item
