"""Slicing, filtering, splitting and balancing a data set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Columns
from ..errors import DataError
from ..plan.schedule import Numbers, samples_in, stable_hash, uniform_numbers
from .repeats import image_numbers
from .rows import unreadable
from .table import Table

MOST_RECORDS = 2**31


def fixed_draws(numbers: Numbers, *key: object) -> NDArray[np.float64]:
    """One in [0, 1) for each number, which is the same on every machine."""
    return uniform_numbers([stable_hash(*key)], [1], samples_in(numbers))[0][:, 0]


def selected(records: Table, places: Numbers, how: str) -> Table:
    if not len(places):
        raise DataError(f"{how} leaves none of the {len(records)} records.")
    return records.select(places)


def sliced(
    records: Table,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
) -> Table:
    places = np.arange(*slice(start, stop, step).indices(len(records)))
    return selected(records, places, "The slice")


def picked(records: Table, indices: Sequence[int]) -> Table:
    count = len(records)
    if outside := [index for index in indices if not -count <= index < count]:
        raise DataError(f"There is no record {outside[0]}. The data has {count}.")
    return selected(records, np.array(indices, np.int64) % count, "An empty list")


def split_part(records: Table, share: float, seed: int, part: int) -> Table:
    """Part 0 has the `share`, and part 1 the rest. An image's repeats stay together."""
    numbers = image_numbers(records)
    distinct = np.unique(numbers)
    if len(distinct) == 1 < len(records):
        raise DataError("All records have one image, which cannot be in both parts.")
    order = distinct[fixed_draws(distinct, "split", seed).argsort(kind="stable")]
    in_first = np.isin(numbers, order[: round(share * len(order))])
    return selected(records, np.flatnonzero(in_first != part), f"A split at {share}")


def all_rows(records: Table, name: str) -> Columns:
    if name not in records.fields:
        raise DataError("The data has no labels.")
    return records.indexed().rows(np.arange(len(records)), [name])


def labels_by_record(records: Table, columns: Columns) -> tuple[Numbers, Numbers]:
    """Every label of an object or a whole image, and the record of each."""
    labels, kind = columns["labels"], records.fields["labels"].kind
    if kind == "classes":
        owners, places = labels.nonzero()
        return np.array(sorted(records.classes))[places], owners
    return (labels, np.arange(len(labels))) if kind == "class" else (labels.values, labels.owners())


def chosen(records: Table, choose: Callable[[], Numbers]) -> Table:
    """The records that `choose` picks by their labels, which may later be edited."""
    places = choose()
    return watching_choice(records.select(places), choose, places)


def watching_choice(records: Table, choose: Callable[[], Numbers], choice: Numbers) -> Table:
    return replace(records, choices=(*records.choices, partial(is_chosen_alike, choose, choice)))


def is_chosen_alike(choose: Callable[[], Numbers], places: Numbers) -> bool:
    return np.array_equal(choose(), places)


def labels_named(records: Table, classes: Sequence[Any]) -> list[int]:
    known = [*records.classes, *records.classes.values()]
    if unknown := [each for each in classes if each not in known]:
        some = ", ".join(map(repr, list(records.classes.values())[:20])) or "none"
        raise DataError(f"There is no class {unknown[0]!r}. The data has {some}.")
    return [key for key, name in records.classes.items() if {key, name} & set(classes)]


def filtered(records: Table, classes: Sequence[Any] | None = None, min_objects: int = 0) -> Table:
    """A record that cannot be read stays, so that reading it still raises."""
    kept, field = records, records.fields.get("labels")
    whole_images = field is not None and field.kind == "class"
    if classes is not None:
        labels = labels_named(records, classes)
        names = {label: records.classes[label] for label in labels}
        kept = records.relabelled(names, {label: label for label in labels})
    if not min_objects and not (whole_images and classes is not None):
        return kept
    choose = partial(places_with_objects, records, classes and [*kept.classes], min_objects)
    return chosen(kept, choose)


def places_with_objects(records: Table, classes: Sequence[int] | None, min_objects: int) -> Numbers:
    if "labels" in records.fields or "boxes" not in records.fields:
        found, owners = labels_by_record(records, columns := all_rows(records, "labels"))
        owners = owners[np.isin(found, classes)] if classes else owners
        counts = np.bincount(owners, minlength=len(records))
    else:
        counts = (columns := all_rows(records, "boxes"))["boxes"].counts
    enough = (counts >= max(min_objects, 1)) | unreadable(columns)
    if not enough.any():
        raise DataError(f"The filter leaves none of the {len(records)} records.")
    return np.flatnonzero(enough)


def repeated_places(repeats: NDArray[Any], how: str) -> Numbers:
    if repeats.sum(dtype=float) >= MOST_RECORDS:
        raise DataError(f"{how} would give over {MOST_RECORDS:,} records.")
    return np.arange(len(repeats)).repeat(repeats.astype(int))


def balanced(records: Table, threshold: float) -> Table:
    return chosen(records, partial(balanced_places, records, threshold))


def balanced_places(records: Table, threshold: float) -> Numbers:
    """A class in a share f of the records has the factor sqrt(threshold / f), or 1 if
    that is less. A record has the largest of its classes', rounded at random."""
    labels, owners = labels_by_record(records, all_rows(records, "labels"))
    classes, numbers = np.unique(labels, return_inverse=True)
    owners, numbers = np.divmod(np.unique(owners * len(classes) + numbers), len(classes) or 1)
    shares = np.bincount(numbers) / len(records)
    factors = np.ones(len(records))
    np.maximum.at(factors, owners, np.sqrt(threshold / shares[numbers]))
    draws = fixed_draws(np.arange(len(records)), "balanced")
    return repeated_places(np.floor(factors + draws), "Balancing")
