"""What an exported `build` does with its `data` argument."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from importlib import import_module
from typing import Any

from ..errors import DataError
from ..graph.data_ref import DataRef
from ..graph.values import is_url
from .dataset import Dataset
from .keeping import key_of
from .opening import from_items, from_records, open_anew, resolve
from .places import named_places, opening_errors, trust_places
from .storage.remote.access import decoded, trust
from .store import cached_index


def given_dataset(data: Any, classes: Mapping[int, str]) -> Dataset | None:
    """`data` as a data set of this runtime, if dali_lab has opened it. None for anything else."""
    if not hasattr(data, "_ref"):
        return None
    if classes and not data.classes.items() <= classes.items():
        raise DataError("The data has other classes. Open it with classes=CLASSES.")
    if isinstance(data, Dataset):
        return data
    # The runtime that opened it holds the secrets of its URLs.
    theirs = import_module(".storage.remote.access", type(data).__module__.rpartition(".")[0])
    for url in data._ref.urls():
        trust(*theirs.access_to(theirs.decoded(url))[1])
        trust(url)
    trust_places(ref := _own_reference(data._ref))
    return resolve(ref)


def _own_reference(ref: Any) -> DataRef:
    """A copy of the runtime has classes of its own, so it cannot use dali_lab's objects."""
    values = {each.name: getattr(ref, each.name) for each in fields(DataRef)}
    values["parts"] = tuple(map(_own_reference, ref.parts))
    return DataRef(**values)


def open_as(
    format: str,
    data: Any,
    classes: Mapping[int, str],
    images: Any = None,
    split: Any = None,
    masks: Any = None,
    layout: dict[str, str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """Opens `data` in a known format, with its classes mapped to these by name."""
    if given := given_dataset(data, classes):
        return given
    if format == "records":
        return from_records(data, classes=classes or None, **options)
    if classes:
        options["classes"] = {str(label): name for label, name in classes.items()}
    if format == "items":
        is_pair = isinstance(data, tuple) and len(data) == 2 and callable(data[1])
        return from_items(data if is_pair else (data, None), options)
    given_places = data, images, masks, options.get("index")
    path, images, masks, place = named_places(storage_options, *given_places)
    # An export of remote data may be given a local copy of it.
    place = options["index"] = place if any(map(is_url, (path, images, masks))) else None
    split = None if split is None else str(split)
    ref = DataRef(format, path, images, split, options, masks=masks, layout=layout)
    # If the data has these classes by itself, the index that dali_lab built for it serves here too.
    own = replace(ref, options={name: x for name, x in options.items() if name != "classes"})
    with opening_errors():
        index = cached_index(key_of(own), layout, place and decoded(place))
    return open_anew(own if index and dict(index.facts["classes"]) == classes else ref)


def data_for_parts(data: Any, count: int) -> Sequence[Any]:
    """For a pipeline on several data sets, each one's data or None."""
    given = [None] * count if data is None else data
    if not isinstance(given, list | tuple) or len(given) != count:
        raise DataError(
            f"The pipeline reads {count} data sets, so data is a list of that many, "
            "in which None stands for the one at export."
        )
    return given
