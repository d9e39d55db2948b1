"""The places that the user has named in this process, and the secrets that came with them.

Only this module holds a signed URL's query, a URL's password, or `storage_options`. Everything else
knows a file by its URL without them. No request goes to a host that is not listed here.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from ....errors import DataError
from ....graph.values import is_http, is_url, without_secrets
from ..failures import StorageError


class Access(NamedTuple):
    typed: str
    """The URL as the user gave it."""
    options: Mapping[str, Any]

    def __repr__(self) -> str:
        return "Access(...)"


_places: dict[str, Access] = {}
_SECRET_NAME = re.compile(r"(?i)key|secret|token|pass|auth|credential|sig|connection")


def decoded(url: str) -> str:
    """The form in which readers work with a URL: `a b.jpg`, and not `a%20b.jpg`."""
    return unquote(url, errors="surrogateescape") if is_http(url) else url


def origin_of(url: str) -> str:
    """The scheme, and the host or the bucket."""
    return "/".join(url.split("/", 3)[:3])


def trust(typed: str, options: Mapping[str, Any] | None = None) -> str:
    """Allows requests to this place, and gives it without its secrets. Secrets that were given for
    it earlier stay until others are given."""
    if re.match(r"[^/]*//[^/@\[]*:(?!\d+/)[^/@]*/.*@", typed):
        raise DataError('The URL has a password with a "/". Pass it in storage_options=.')
    public = without_secrets(typed)
    if is_url(public) and public.endswith("://"):
        raise DataError(f"{public} names no bucket or host.")
    earlier = _places.pop(decoded(public), None)
    if options is None:
        options = earlier.options if earlier else _options_near(decoded(public))
    has_own = typed.rstrip("/") != public
    _places[decoded(public)] = Access(earlier.typed if earlier and not has_own else typed, options)
    return public


def is_trusted(url: str) -> bool:
    """Whether the user has named any place at its host, or in its bucket."""
    return _nearest(decoded(url)) is not None


def is_named(place: str) -> bool:
    """Whether the user has named this very place."""
    return decoded(place) in _places


def _nearest(url: str) -> str | None:
    """The longest named place that the URL lies in, or else the latest one at its host."""
    origin, inside = origin_of(url), f"{url}/"
    near = [place for place in reversed(list(_places)) if origin_of(place) == origin]
    return max(near, key=lambda x: len(x) if inside.startswith(f"{x}/") else 0, default=None)


def _options_near(url: str) -> Mapping[str, Any]:
    return _places[place].options if (place := _nearest(url)) else {}


def access_to(url: str) -> tuple[str, Access]:
    """The named place that serves for a URL, and what came with it."""
    if (place := _nearest(url)) is None:
        raise StorageError(untrusted_message(url))
    return place, _places[place]


def untrusted_message(url: str) -> str:
    return (
        f"The data is at {url}, which is contacted only if you trust the graph's file: "
        "dl.load(path, trust=True), or --trust."
    )


def scrubbed(text: str, access: Access) -> str:
    """Another library's message, without anything that may be a secret."""
    variables = {name: x for name, x in os.environ.items() if _SECRET_NAME.search(name)}
    secrets = [*_strings_in([access.options, variables]), *re.split(r"[?&:@]", access.typed)[2:]]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) > 3 and secret not in without_secrets(access.typed):
            text = text.replace(secret, "***")
    return re.sub(r"\?\S+|(?<=//)[^/\s]*:[^/\s]*@", "", text)[:300]


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _strings_in(each)
