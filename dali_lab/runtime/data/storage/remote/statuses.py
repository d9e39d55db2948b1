"""What this process has found out about remote files and folders.

Readers probe many paths, and each request takes tens of milliseconds. So answers are remembered,
and one listing answers for a whole folder. They are forgotten when data is opened, and when a read
shows that a file has changed.
"""

import errno
import os
import posixpath
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from operator import methodcaller

from ....graph.values import is_http
from .access import origin_of
from .protocol import FOLDER, DeniedError, Listing, Status, hashed
from .requesting import denial, request

_PROBES_BEFORE_LISTING = 64
"""A preview asks for a few files of a large folder, and an index for all of them."""


class _Known:
    """Of one host or bucket."""

    def __init__(self) -> None:
        self.statuses: dict[str, Status | None] = {}
        self.listings: dict[str, Listing] = {}
        self.denied: dict[str, str] = {}
        self.unlisted: set[str] = set()
        """The folders that may not be listed."""
        self.probes = Counter[str]()
        self.locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


_known: defaultdict[str, _Known] = defaultdict(_Known)
changed: set[str] = set()
"""The files that reads have found to be missing, or of another version than was expected."""


def _renew_locks() -> None:
    for each in _known.values():
        each.locks.clear()


os.register_at_fork(after_in_child=_renew_locks)


def plain_url(url: str) -> str:
    """Without "..", which only a local disk understands."""
    if "/." not in url:
        return url
    origin = origin_of(url)
    return origin + posixpath.normpath(url[len(origin) :]).rstrip("/")


def forget(url: str) -> None:
    """All that is known of its host or bucket."""
    _known.pop(origin_of(url), None)


def note_change(url: str) -> None:
    changed.add(url)
    forget(url)


def note_written(url: str) -> None:
    _known[origin_of(url)].statuses[url] = asked_status(url)


def asked_status(url: str) -> Status | None:
    """From the server itself, without listing the file's folder. Raises if access is refused."""
    try:
        return request(url, lambda server: server.status(plain_url(url)))
    except FileNotFoundError:
        return None
    except DeniedError as error:
        raise denial(url, error) from None


def listing_of(url: str) -> Listing:
    """Empty if it is no folder, or may not be listed."""
    if is_http(url) and (status := status_of_url(url)) and status != FOLDER:
        return {}
    known = _known[origin_of(url := plain_url(url))]
    with known.locks[url]:
        if url not in known.listings:
            known.listings[url] = _whole_listing(url, known)
    return known.listings[url]


def folders_and_files(url: str) -> list[tuple[str, bool]]:
    """The sorted names in a folder, each with whether it is a folder."""
    entries = listing_of(url).items()
    return sorted((name, status == FOLDER) for name, status in entries if name.strip("."))


def _whole_listing(url: str, known: _Known) -> Listing:
    found: Listing = {}
    token = None
    with suppress(FileNotFoundError):
        try:
            while True:
                page, token = request(url, methodcaller("page", url, token))
                found |= page
                if not token:
                    break
        except DeniedError as error:
            if found:  # A part of a folder must not pass for the whole.
                raise denial(url, error) from None
            known.unlisted.add(url)
    return found


def _telling_listing(folder: str, known: _Known) -> Listing | None:
    """The folder's listing, if it is worth its requests, and tells which files are not there."""
    with known.locks[folder]:
        known.probes[folder] += 1
        if known.probes[folder] == 1 and folder not in known.listings:
            with suppress(FileNotFoundError, DeniedError):
                short = request(folder, lambda server: server.short_listing(folder))
                if short is not None:
                    known.listings[folder] = short
    if known.probes[folder] > _PROBES_BEFORE_LISTING:
        listing_of(folder)
    return None if folder in known.unlisted else known.listings.get(folder)


def status_of_url(url: str) -> Status | None:
    """None if nothing is there, or if access is refused, as it may be to a path that is merely
    guessed. A URL that ends with "/" stands for the names in that folder."""
    if url.endswith("/"):
        names = "\n".join(sorted(listing_of(url[:-1])))
        return FOLDER._replace(st_mtime_ns=hashed(names))
    known = _known[origin := origin_of(url := plain_url(url))]
    if url in known.statuses:
        return known.statuses[url]
    folder, _, name = url.rpartition("/")
    # A web page may lack a link to a file that is there.
    is_listed = url != origin and not is_http(url)
    if is_listed and (listing := _telling_listing(folder, known)) is not None:
        return listing.get(name)
    status = None
    try:
        status = request(url, lambda server: server.status(url))
    except FileNotFoundError:
        pass
    except DeniedError as error:
        known.denied[url] = str(error)
    return known.statuses.setdefault(url, status)


def needed_status(url: str) -> Status:
    """For a file that has to be there. Raises FileNotFoundError, or else says what is refused."""
    if status := status_of_url(url):
        return status
    if said := _known[origin_of(url)].denied.get(plain_url(url)):
        raise denial(url, said)
    raise FileNotFoundError(errno.ENOENT, "No such file", url)
