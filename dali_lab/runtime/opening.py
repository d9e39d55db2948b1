"""What an exported `build` does with its `data` argument."""

from collections.abc import Callable, Mapping
from typing import Any

from dali_lab.runtime.records import BadDataError, Records


def open_records(
    reader: Callable[..., Records],
    data: Any,
    classes: Mapping[int, str],
    **options: Any,
) -> Records:
    """Opens `data` with its classes mapped to these by name."""
    records: Records | None = getattr(data, "_records", None)  # opened by dali_lab
    if records is None:
        return reader(data, classes=classes or None, **options)
    if classes and not records.classes.items() <= classes.items():
        raise BadDataError("The data has other classes. Open it with classes=CLASSES.")
    return records
