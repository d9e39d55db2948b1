"""Class labels and their names."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import DataError
from ..storage.files import bad_data

ClassNames = Mapping[Any, str] | Sequence[str]


def class_table(classes: ClassNames) -> dict[int, str]:
    """Label to name, from such a mapping or from names in the order of their labels."""
    pairs = classes.items() if isinstance(classes, Mapping) else enumerate(classes)
    table = names_by_id((whole_number(label), str(name)) for label, name in pairs)
    if isinstance(classes, str) or not all(map(fits_label, table)):
        raise DataError("classes must be a list of names, or a dict from integer labels to names")
    return dict(sorted(table.items()))


def names_by_id(pairs: Iterable[tuple[Any, str]]) -> dict[Any, str]:
    """An id may repeat, as in merged files, but not under another name."""
    names: dict[Any, str] = {}
    for key, name in pairs:
        if (first := names.setdefault(key, name)) != name:
            raise DataError(f"class {key!r} has two names: {first!r} and {name!r}")
    return names


def whole_number(value: Any) -> Any:
    """7 for 7, 7.0, "7", "7.0" and "7E+00"; any other value as text."""
    if type(value) is int:
        return value
    text = str(value).strip()
    if re.fullmatch(r"[-+]?\d{1,30}", text):
        return int(text)
    is_decimal = re.fullmatch(r"[-+]?\d+(\.\d*([eE][-+]?\d+)?|[eE]\+\d+)", text)
    return int(float(text)) if is_decimal and float(text).is_integer() else text


def fits_label(value: Any) -> bool:
    return isinstance(value, int) and -(2**31) <= value < 2**31


def plain_name(name: str) -> str:
    """One form for names that look the same, whichever program wrote them."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ")


def check_one_spelling(source: Path, names: Iterable[str]) -> None:
    """For names that are typed anew for each object, so that a slip makes a class."""
    first: dict[str, str] = {}
    for name in sorted(set(map(plain_name, names))):
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if len(key) > 2 and (other := first.setdefault(key, name)) != name:
            raise bad_data(
                source,
                f"has the classes {other!r} and {name!r}. If they are one, spell it in "
                "one way. If they are two, list both in classes=",
            )


def named_classes(names: Iterable[str], classes: ClassNames | None) -> dict[int, str]:
    """The classes of data that has only names."""
    return class_table(sorted({*map(plain_name, names)}) if classes is None else classes)


def labels_by_name(classes: Mapping[int, str]) -> dict[Any, int]:
    plain = {plain_name(name): label for label, name in classes.items()}
    return plain | {name: label for label, name in classes.items()}


def joined_splits(splits: Sequence[Mapping[Any, str]]) -> dict[Any, str]:
    """The classes of all splits. A name keeps the id that the first split to have it
    gives it, unless another name has that id. It then gets the next free one."""
    joined: dict[Any, str] = {}
    for split in splits:
        known, displaced = set(joined.values()), []
        for key, name in split.items():
            if name == str(key):
                joined.setdefault(key, name)
            elif name not in known and joined.get(key, str(key)) == str(key):
                joined[key] = name
            elif name not in known:
                displaced.append(name)
        last = max((key for key in joined if isinstance(key, int)), default=-1)
        joined |= dict(enumerate(displaced, last + 1))
    return joined


def relabel(
    own: Mapping[Any, str],
    classes: ClassNames | None,
    contiguous: bool = False,
    splits: Sequence[Mapping[Any, str]] = (),
) -> tuple[dict[int, str], dict[Any, int]]:
    """The classes of data that has ids, and the label for each id that gets one.
    `splits` has the classes of all of the data set's splits, which then agree."""
    if splits:
        joined = joined_splits([*splits, own])
        table, shared = relabel(joined, classes, contiguous)
        by_name = {name: key for key, name in joined.items()}
        moved = {
            key: key if name in (joined.get(key), str(key)) else by_name[name]
            for key, name in own.items()
        }
        return table, {key: shared[x] for key, x in moved.items() if x in shared}
    keys = sorted(own, key=lambda key: (isinstance(key, str), key))
    keep = not contiguous and all(map(fits_label, keys))
    labels = {key: key if keep else place for place, key in enumerate(keys)}
    default = {label: own[key] for key, label in labels.items()}
    if classes is None or (table := class_table(classes)) == default:
        return default, labels
    by_name = labels_by_name(table)
    # An id stays if it has no name to go by, or if its name stays.
    labels = {key: key for key, name in own.items() if key in table and name == str(key)}
    labels |= {key: by_name[name] for key, name in own.items() if name in by_name}
    return table, labels | {k: k for k, name in own.items() if table.get(k) == name}
