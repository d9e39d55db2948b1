"""Makes a request of the server that a URL names, and tries again if it fails in passing."""

import os
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from ....graph.values import is_http
from ..failures import StorageError
from .access import Access, access_to, origin_of, scrubbed
from .protocol import DeniedError, Server, TransientError, UnusableError

WAITS = (0.05, 0.1, 0.2, 0.5, 1, 2, 4, 8, 15, 30)
"""The seconds between attempts, each shortened at random by up to a half."""
_WAITS_AT_FIRST = 5
"""A host that has never answered is more likely misspelled than busy."""

_Result = TypeVar("_Result")


class _Connections:
    def __init__(self) -> None:
        self.servers: list[tuple[object, Server]] = []
        self.answered: set[str] = set()
        self.lock = threading.Lock()


_connections = [_Connections()]
# Closing a parent's connections in a child would wait for a thread that is not there.
os.register_at_fork(after_in_child=lambda: _connections.append(_Connections()))


def _connected(url: str, access: Access) -> Server:
    import fsspec

    options = {**access.options, "skip_instance_cache": True}
    if is_http(url):
        from .over_http import HttpServer

        return HttpServer(fsspec.filesystem("http", **options))
    if url.startswith(("s3:", "s3a:")):
        fsspec.get_filesystem_class("s3")  # It says what to install.
        from .over_s3 import CONFIG, S3Server

        configured = fsspec.config.conf.get("s3", {}) | options
        options["config_kwargs"] = CONFIG | configured.get("config_kwargs", {})
        options["cache_regions"] = configured.get("cache_regions", True)
        return S3Server(fsspec.filesystem("s3", **options), url.split("/")[2])
    from .over_fsspec import FsspecServer

    return FsspecServer(fsspec.url_to_fs(access.typed, **options)[0])


def _server_of(url: str, access: Access) -> Server:
    own, key = _connections[-1], (origin_of(access.typed.partition("?")[0]), access.options)
    with own.lock:
        if not (found := [server for made_for, server in own.servers if made_for == key]):
            own.servers.append((key, server := _connected(url, access)))
            return server
        return found[0]


def request(url: str, ask: Callable[[Server], _Result]) -> _Result:
    """Raises FileNotFoundError, DeniedError or StorageError."""
    access, answered, origin = access_to(url)[1], _connections[-1].answered, origin_of(url)
    attempts = 0
    while True:
        attempts += 1
        try:
            result = ask(_server_of(url, access))
            answered.add(origin)
            return result
        except TransientError as error:
            if attempts <= (len(WAITS) if origin in answered else _WAITS_AT_FIRST):
                time.sleep(WAITS[attempts - 1] * random.SystemRandom().uniform(0.5, 1))
                continue
            fault = f"the server still fails after {attempts} attempts ({error})"
        except (FileNotFoundError, DeniedError):
            answered.add(origin)
            raise
        except UnusableError as error:
            fault = str(error)
        except Exception as error:  # such as a missing package, or an unknown option
            fault = f"{type(error).__name__}: {scrubbed(str(error), access)}"
        # Raised here, it does not carry the library's own error, which may quote a secret.
        raise StorageError(f"{url}: {fault.rstrip('.')}.")


def denial(url: str, error: object) -> StorageError:
    hint = "Check that it exists, and the credentials, which storage_options= can give"
    if is_http(url):
        hint += ". A signed URL expires, and its query is never stored, so pass it again"
    return StorageError(f"{url}: access is refused ({error}). {hint}.")
