"""Slicing, filtering, splitting and balancing a data set."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import DataError
from ..plan.schedule import Numbers, samples_in, stable_hash, uniform_numbers
from .indexed import LoaderRecords
from .repeats import image_numbers
from .storage.columns import OBJECT_COUNT, Columns, ranges_of
from .storage.records import MULTI_LABEL
from .views import ChosenRecords, RelabelledRecords, SelectedRecords

MOST_RECORDS = 2**31


def fixed_draws(numbers: Numbers, *key: object) -> NDArray[np.float64]:
    """One in [0, 1) for each number, which is the same on every machine."""
    return uniform_numbers([stable_hash(*key)], [1], samples_in(numbers))[0][:, 0]


def selected(records: LoaderRecords, places: Numbers, how: str) -> LoaderRecords:
    if not len(places):
        raise DataError(f"{how} leaves none of the {len(records)} records.")
    return SelectedRecords(records, places)


def sliced(
    records: LoaderRecords,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
) -> LoaderRecords:
    places = np.arange(*slice(start, stop, step).indices(len(records)))
    return selected(records, places, "The slice")


def picked(records: LoaderRecords, indices: Sequence[int]) -> LoaderRecords:
    count = len(records)
    if outside := [index for index in indices if not -count <= index < count]:
        raise DataError(f"There is no record {outside[0]}. The data has {count}.")
    return selected(records, np.array(indices, np.int64) % count, "An empty list")


def split_part(records: LoaderRecords, share: float, seed: int, part: int) -> LoaderRecords:
    """Part 0 has the `share`, and part 1 the rest. An image's repeats stay together."""
    numbers = image_numbers(records)
    distinct = np.unique(numbers)
    if len(distinct) == 1 < len(records):
        raise DataError("All records have one image, which cannot be in both parts.")
    order = distinct[fixed_draws(distinct, "split", seed).argsort(kind="stable")]
    in_first = np.isin(numbers, order[: round(share * len(order))])
    return selected(records, np.flatnonzero(in_first != part), f"A split at {share}")


def labels_by_record(records: LoaderRecords, index: Columns) -> tuple[Numbers, Numbers]:
    """Every label of an object or a whole image, and the record of each."""
    if "labels" not in records.fields:
        raise DataError("The data has no labels.")
    dtype, rank = records.fields["labels"]
    if ("labels", dtype) == MULTI_LABEL:
        owners, places = index["labels"].nonzero()
        return np.array(sorted(records.classes))[places], owners
    if rank == 0:
        return index["labels"], np.arange(len(records))
    rows = ranges_of(index["first rows"], index[OBJECT_COUNT])
    return index["labels"][rows], np.arange(len(records)).repeat(index[OBJECT_COUNT])


def unreadable(index: Columns) -> NDArray[np.bool_]:
    """Flags for the records that have a fatal problem."""
    fatal = np.concatenate([[0], index["problem is fatal"].cumsum()])
    starts = index["first problems"]
    return np.asarray(fatal[starts + index["problem count"]] > fatal[starts])


def labels_named(records: LoaderRecords, classes: Sequence[Any]) -> list[int]:
    known = [*records.classes, *records.classes.values()]
    if unknown := [each for each in classes if each not in known]:
        some = ", ".join(map(repr, list(records.classes.values())[:20])) or "none"
        raise DataError(f"There is no class {unknown[0]!r}. The data has {some}.")
    return [key for key, name in records.classes.items() if {key, name} & set(classes)]


def filtered(
    records: LoaderRecords, classes: Sequence[Any] | None = None, min_objects: int = 0
) -> LoaderRecords:
    """A record that cannot be read stays, so that reading it still raises."""
    kept, whole_images = records, records.fields.get("labels") == ("int32", 0)
    if classes is not None:
        labels = labels_named(records, classes)
        names = {label: records.classes[label] for label in labels}
        kept = RelabelledRecords(records, names, {label: label for label in labels})
    if not min_objects and not (whole_images and classes is not None):
        return kept
    choose = partial(places_with_objects, records, classes and [*kept.classes], min_objects)
    return ChosenRecords(kept, choose)


def places_with_objects(
    records: LoaderRecords, classes: Sequence[int] | None, min_objects: int
) -> Numbers:
    index = records.whole_index()
    counts = index[OBJECT_COUNT]
    if "labels" in records.fields or "boxes" not in records.fields:
        found, owners = labels_by_record(records, index)
        owners = owners[np.isin(found, classes)] if classes else owners
        counts = np.bincount(owners, minlength=len(records))
    enough = (counts >= max(min_objects, 1)) | unreadable(index)
    if not enough.any():
        raise DataError(f"The filter leaves none of the {len(records)} records.")
    return np.flatnonzero(enough)


def repeated_places(repeats: NDArray[Any], how: str) -> Numbers:
    if repeats.sum(dtype=float) >= MOST_RECORDS:
        raise DataError(f"{how} would give over {MOST_RECORDS:,} records.")
    return np.arange(len(repeats)).repeat(repeats.astype(int))


def balanced(records: LoaderRecords, threshold: float) -> LoaderRecords:
    return ChosenRecords(records, partial(balanced_places, records, threshold))


def balanced_places(records: LoaderRecords, threshold: float) -> Numbers:
    """A class in a share f of the records has the factor sqrt(threshold / f), or 1 if
    that is less. A record has the largest of its classes', rounded at random."""
    labels, owners = labels_by_record(records, records.whole_index())
    classes, numbers = np.unique(labels, return_inverse=True)
    owners, numbers = np.divmod(np.unique(owners * len(classes) + numbers), len(classes) or 1)
    shares = np.bincount(numbers) / len(records)
    factors = np.ones(len(records))
    np.maximum.at(factors, owners, np.sqrt(threshold / shares[numbers]))
    draws = fixed_draws(np.arange(len(records)), "balanced")
    return repeated_places(np.floor(factors + draws), "Balancing")
