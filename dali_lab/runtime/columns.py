"""Columns: arrays with an item for each record, which may be a list of any length."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Ragged:
    """A list for each record, laid out as Arrow's lists are."""

    offsets: NDArray[np.int64]
    """Where each list starts in `values`, and at last where the final one ends."""
    values: Any
    """An array or another `Ragged`, with the items of all the lists."""

    @classmethod
    def of(cls, counts: Any, values: Any) -> "Ragged":
        return cls(np.concatenate([[0], np.cumsum(counts, dtype=np.int64)]), values)

    @classmethod
    def joining(cls, lists: Sequence[NDArray[Any]], empty: NDArray[Any]) -> "Ragged":
        """`empty` gives the type and the shape of the values if there are none."""
        return cls.of([*map(len, lists)], concatenated([*lists, empty]))

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, place: int) -> Any:
        """One record's list. If its items are lists too, they must be of one length."""
        start, stop = self.offsets[place : place + 2]
        if not isinstance(inner := self.values, Ragged):
            return inner[start:stop]
        items = inner.values[inner.offsets[start] : inner.offsets[stop]]
        return items.reshape(stop - start, -1 if stop > start else 4, *items.shape[1:])

    def take(self, places: NDArray[Any], axis: int = 0) -> "Ragged":
        starts = self.offsets[places]
        counts = self.offsets[places + 1] - starts
        return Ragged.of(counts, self.values.take(ranges_of(starts, counts), axis))

    def where(self, flags: NDArray[np.bool_]) -> "Ragged":
        """Keeps the flagged ones of the items of all the lists."""
        before = np.concatenate([[0], flags.cumsum()])
        return Ragged(before[self.offsets], self.values.take(np.flatnonzero(flags), 0))

    def owners(self) -> NDArray[np.int64]:
        """The record of each item."""
        return np.arange(len(self)).repeat(self.counts)


Columns = dict[str, Any]
"""Each is a `Ragged` or an array. An array of objects holds what has no common shape."""


def as_text_array(texts: Iterable[str]) -> NDArray[np.bytes_]:
    return np.array([os.fsencode(each) for each in texts], np.bytes_)


def text_column(lists: Sequence[Sequence[str]]) -> Ragged:
    encoded = [text.encode(errors="surrogatepass") for own in lists for text in own]
    texts = Ragged.of([*map(len, encoded)], np.frombuffer(b"".join(encoded), np.uint8))
    return Ragged.of([*map(len, lists)], texts)


def texts_in(column: Ragged, place: int) -> list[str]:
    """One record's strings, from a `text_column`."""
    rows = range(*column.offsets[place : place + 2].tolist())
    return [column.values[row].tobytes().decode(errors="surrogatepass") for row in rows]


def as_object_array(items: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(items, object, len(items))


def starts_of(counts: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(counts.cumsum() - counts)


def ranges_of(starts: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """Concatenates `range(start, start + count)` for each start and count."""
    return np.asarray((starts - starts_of(counts)).repeat(counts) + np.arange(counts.sum()))


def concatenated(parts: Sequence[Any]) -> Any:
    """One column of several. The shape of an empty array does not count."""
    if isinstance(parts[0], Ragged):
        counts = np.concatenate([each.counts for each in parts])
        return Ragged.of(counts, concatenated([each.values for each in parts]))
    return np.concatenate([each for each in parts if len(each)] or parts[-1:])


def joined_columns(parts: Sequence[Columns]) -> Columns:
    """The parts are emptied on the way, so that only one column exists twice at a time."""
    return {name: concatenated([each.pop(name) for each in parts]) for name in list(parts[0])}


def taken(columns: Mapping[str, Any], places: NDArray[Any]) -> Columns:
    return {name: column.take(places, 0) for name, column in columns.items()}
