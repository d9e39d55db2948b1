"""Text goes through a pipeline as numbers, since DALI has no strings.

Each number names a field, a record, and a place among that record's strings. So text follows
filters and mixing like any other field of the objects, and is looked up when a batch is handed
over. The number 0, which padding gives, stands for an empty string.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..columns import Columns, Ragged, ranges_of, texts_in
from ..plan.schedule import Numbers
from .schema import TEXT
from .table import Table

_PLACES, _FIELDS = 2**20, 2**10


def text_fields(records: Table) -> list[str]:
    return [name for name, field in records.fields.items() if field.dtype == TEXT]


def with_numbered_text(records: Table, indices: Numbers, columns: Columns) -> Columns:
    """A field of the objects gets a number for each, and any other one number for each record."""
    numbered = dict(columns)
    for number, name in enumerate(text_fields(records)):
        if (column := columns.get(name)) is None:
            continue
        if records.form.is_fetched:  # To look it up would fetch the item again.
            own = enumerate(indices.tolist())
            records.recent_texts.update({(name, x): texts_in(column, n) for n, x in own})
        numbered[name] = firsts = ((indices + 1) * _FIELDS + number) * _PLACES
        if records.fields[name].is_per_object:
            numbered[name] = Ragged(column.offsets, ranges_of(firsts, column.counts))
    return numbered


def looked_up(records: Table, samples: Sequence[Any]) -> list[Any]:
    """Each array of numbers as a string, or as a list of strings."""
    arrays, names = [np.asarray(each) for each in samples], text_fields(records)
    keys = np.unique(np.concatenate([each.ravel() for each in arrays]) // _PLACES)
    indices, numbers = np.divmod(keys[keys > 0], _FIELDS)
    found: dict[tuple[str, int], list[str]] = {}
    for number in np.unique(numbers).tolist():
        name, own = names[number], (indices[numbers == number] - 1).tolist()
        found |= {(name, x): texts for x in own if (texts := records.recent_texts.get((name, x)))}
        if missing := [index for index in own if (name, index) not in found]:
            column = records.rows(np.array(missing), [name])[name]
            found |= {(name, x): texts_in(column, n) for n, x in enumerate(missing)}

    def text_of(value: Any) -> Any:
        if isinstance(value, list):
            return [text_of(each) for each in value]
        if not value:
            return ""
        index, number = divmod(value // _PLACES, _FIELDS)
        field, texts = records.fields[names[number]], found[names[number], index - 1]
        return list(texts) if field.rank and not field.is_per_object else texts[value % _PLACES]

    return [text_of(each.tolist()) for each in arrays]
