"""The paths and URLs that users give for their data, and which of them may be contacted."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import DataError
from ..graph.data_ref import DataRef
from ..graph.values import is_url, plain_path
from .deriving import as_data_error
from .formats.hugging_face import arrow_view, is_hugging_face
from .storage.failures import StorageError
from .storage.remote.access import is_named, is_trusted, trust
from .storage.remote.statuses import asked_status, forget


def named_places(
    storage_options: Any, path: Any, images: Any = None, masks: Any = None, index: Any = None
) -> list[Any]:
    """Each as an absolute path, or as a URL without its secrets. The others may be None. Since the
    user has named them, they may be contacted from now on, and are looked at afresh."""
    if not isinstance(storage_options, Mapping | None):
        raise DataError('storage_options needs a dict, such as {"anon": True}.')
    given = [
        _absolute(path),
        *(None if each is None else _absolute(each) for each in (images, masks, index)),
    ]
    urls = [each for each in given if each and is_url(each)]
    if storage_options and not urls:
        raise DataError("storage_options= is for data at a URL, such as s3://bucket/pets.")
    places: list[Any] = []
    for each in given:
        # The options are those of one file system.
        is_own = each and urls and each.partition(":")[0] == urls[0].partition(":")[0]
        options = dict(storage_options) if is_own and storage_options is not None else None
        is_guarded = is_url(each) or len(places) == 3  # A local index is written to.
        places.append(trust(each, options) if each and is_guarded else each)
        forget(places[-1] or "")
    return places


def _absolute(path: Any) -> str:
    if is_hugging_face(path):
        path = arrow_view(path)
    if not isinstance(path, str | os.PathLike):
        hint = "For dicts in memory, use dl.from_records."
        raise DataError(f"Expected a path, not a {type(path).__name__}. {hint}")
    if "\0" in (text := os.fsdecode(path)):
        raise DataError(f"{text.partition('?')[0]!r} is no file's name.")
    if re.match(r"[\w+]+(://[^:?\[]*)?::\w.*://", text):
        raise DataError("A chain of URLs, as in zip://a::s3://b, is not read. Unpack the archive.")
    if is_url(text.strip()) and not text.startswith("file://"):
        return text.strip()
    # Not `resolve`: images are often found beside a link, and not beside its target.
    return plain_path(os.path.expanduser(text.removeprefix("file://")))  # noqa: PTH111


def untrusted_places(ref: DataRef) -> list[str]:
    """Those that the reference would contact or write to, and that the user has not named."""
    indexes = (leaf.options.get("index") for leaf in ref.leaves())
    urls = [url for url in ref.urls() if not is_trusted(url)]
    return urls + [x for x in indexes if isinstance(x, str) and not is_named(x)]


def trust_places(ref: DataRef) -> None:
    for place in untrusted_places(ref):
        trust(place)


def check_access(root: Path) -> None:
    """Raises if access to remote data is refused. Readers would only find nothing there."""
    if is_url(root) and not any(mark in str(root) for mark in "*?[{@"):
        asked_status(str(root))


@contextmanager
def opening_errors() -> Iterator[None]:
    """Whatever keeps data from being opened is a DataError."""
    try:
        with as_data_error():
            yield
    except StorageError as error:
        raise DataError(str(error)) from None
