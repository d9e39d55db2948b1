"""Makes one data set of several."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..columns import starts_of
from ..errors import DataError
from .schema import DataForm, Field
from .subsets import fixed_draws, repeated_places
from .table import OBJECT_FLAGS, Table

NEEDED_IN_ALL = ("image", "boxes", "labels", "quads", "keypoints")
"""`dl.read` gives these unasked, so leaving one out would go unnoticed."""


def agreed(parts: Sequence[Table], what: str, value_of: Callable[[Table], Any]) -> Any:
    values = list(map(value_of, parts))
    for number, value in enumerate(values):
        if value != values[0]:
            raise DataError(
                f"The data sets differ in {what}: set 0 has {values[0]}, and set "
                f"{number} has {value}."
            )
    return values[0]


def field_kind(records: Table, name: str) -> str:
    if name not in records.fields:
        return "none"
    kind = "{} of rank {}".format(*records.fields[name])
    if name == "image" and records.form.channels:
        return f"{kind}, with {records.form.channels} native channels"
    if name == "keypoints":
        count = records.rows(np.arange(min(len(records), 64)), [name])[name].values.shape[1]
        return f"{count} for each object, which a mirror orders as {records.flip_order}"
    ids = {"objects": "drawn objects", "labels": "labels", "own": "its own ids"}
    return f"{kind}, with {ids[records.form.mask_ids]}" if name == "mask" else kind


def shared_fields(parts: Sequence[Table]) -> dict[str, Field]:
    """A field that is read only on request is left out if some part lacks it."""
    fields = {}
    for name, kind in {k: v for part in parts for k, v in part.fields.items()}.items():
        kinds = {field_kind(part, name) for part in parts}
        is_target = name == "mask" and any(x.form.mask_ids == "labels" for x in parts)
        if name in NEEDED_IN_ALL or is_target or (name != "mask" and "none" not in kinds):
            agreed(parts, f"the field {name!r}", partial(field_kind, name=name))
        if len(kinds) == 1 or name in OBJECT_FLAGS:
            fields[name] = kind
    return fields


def joined_classes(parts: Sequence[Table]) -> dict[int, str]:
    """The first part keeps its labels, and each further name gets the next one."""
    classes = dict(parts[0].classes)
    known = set(classes.values())
    others = dict.fromkeys(name for part in parts for name in part.classes.values())
    new = [name for name in others if name not in known]
    return classes | dict(enumerate(new, max(classes, default=-1) + 1))


def with_classes(records: Table, classes: dict[int, str]) -> Table:
    if records.classes == classes:
        return records
    by_name = {name: label for label, name in reversed(classes.items())}
    labels = {
        label: label if classes.get(label) == name else by_name[name]
        for label, name in records.classes.items()
    }
    return records.relabelled(classes, labels)


def first_given(labels: Sequence[int | None]) -> int | None:
    return next((label for label in labels if label is not None), None)


def in_turn(numbers: Sequence[Any], counts: Any) -> Any:
    """Numbers that each count from 0, as numbers that go on from one part to the next."""
    return np.concatenate([x + start for x, start in zip(numbers, starts_of(counts), strict=True)])


def joined(parts: Sequence[Table], weights: Sequence[float] | None = None) -> Table:
    """With `weights`, records repeat until each part has that share of the whole."""
    fields, classes = shared_fields(parts), joined_classes(parts)
    agreed(parts, "their classes", lambda x: "names" if x.classes else "none")
    if parts[0].form.channels:  # An array of such pixels cannot pass for a file.
        agreed(parts, "being tiles", lambda x: x.form.cut_into == "tiles")
    parts = [with_classes(part, classes) for part in parts]
    masks = [part.mask_labels for part in parts]
    shares_masks = all(x is not None and np.array_equal(x, masks[0]) for x in masks)
    form = DataForm(
        parts[0].form.channels,
        agreed(parts, "ignore_index", lambda x: x.form.ignore_index),
        parts[0].form.mask_ids,
        mask_files=shares_masks,
        numbered_ids=all(part.form.numbered_ids for part in parts),
        indexed=all(part.form.indexed for part in parts),
        flip_pairs_known=all(part.form.flip_pairs_known for part in parts),
        background=first_given([part.form.background for part in parts]),
        void=first_given([part.form.void for part in parts]),
        is_fetched=any(part.form.is_fetched for part in parts),
        is_remote=any(part.form.is_remote for part in parts),
        is_video=agreed(parts, "being videos", lambda x: x.form.is_video),
        frames=agreed(parts, "their number of frames", lambda x: x.form.frames),
        cut_into=max(part.form.cut_into for part in parts),
    )
    counts = np.array([sum(each.count for each in part.parts) for part in parts])
    identities = [part.all_identities() for part in parts]
    whole = replace(
        parts[0],
        storage=parts[0].storage if len({part.storage for part in parts}) == 1 else "bytes",
        fields=fields,
        form=form,
        mask_labels=masks[0] if shares_masks else None,
        parts=tuple(each for part in parts for each in part.parts),
        places=in_turn([part.all_places() for part in parts], counts),
        identities=in_turn(identities, np.array([each.max() + 1 for each in identities])),
        choices=tuple(each for part in parts for each in part.choices),
    )
    if weights is None:
        return whole
    sizes, shares = np.array([len(part) for part in parts]), np.array(weights, float)
    repeats = []
    for size, count in zip(sizes, np.rint(shares * (sizes / shares).max()), strict=True):
        ranks = fixed_draws(np.arange(size), "weights").argsort(kind="stable").argsort()
        repeats.append(count // size + (ranks < count % size))
    return whole.select(repeated_places(np.concatenate(repeats), "These weights"))
