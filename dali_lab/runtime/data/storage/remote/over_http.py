"""A web server, through the session of fsspec's HTTP file system.

That file system's own methods report a 503 as a missing file, and drop the ETag of what they read.
"""

import html
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from fsspec.asyn import sync
from yarl import URL

from .access import access_to, decoded
from .protocol import (
    FOLDER,
    LISTED_FILE,
    TIMEOUT_SECONDS,
    DeniedError,
    Listing,
    Status,
    TransientError,
    UnusableError,
)

TIMEOUT = aiohttp.ClientTimeout(sock_connect=TIMEOUT_SECONDS, sock_read=TIMEOUT_SECONDS)
_MOST_SKIPPED_BYTES = 2**24
"""From a server that sends only whole files, this much is downloaded to reach a part."""
_MOST_LISTING_BYTES = 2**28
_LINK = re.compile(r"""(?i)href=(["'])([^<>]*?)\1[^<>]*>([^<]*)""")


def raise_for_status(status: int) -> None:
    if status in (404, 410):
        raise FileNotFoundError
    if status in (401, 403):
        raise DeniedError(f"HTTP {status}")
    if status in (408, 429) or status >= 500:
        raise TransientError(f"HTTP {status}")
    if status >= 300 and status != 416:
        raise UnusableError(f"HTTP {status}")


def status_in(headers: Mapping[str, str]) -> Status:
    size = headers.get("content-range", "").rpartition("/")[2] or headers.get("content-length", "")
    if not size.isdecimal():
        raise UnusableError("the server does not say how large the file is")
    return Status.of_file(int(size), headers.get("etag") or headers.get("last-modified"))


@cache
def proxy_for(scheme: str, host: str) -> str | None:
    """From the usual variables. With `trust_env`, aiohttp would read them for each request."""
    return None if proxy_bypass(host) else getproxies().get(scheme)


def _encoded(url: str) -> str:
    scheme, _, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host}{slash}{quote(path, errors='surrogateescape')}"


def _signed(url: str) -> URL:
    """With the password of the place that the user named, and its query if the URL lies in it."""
    place, access = access_to(url)
    typed = urlsplit(access.typed)
    is_inside = f"{url}/".startswith(f"{place}/")
    path = typed.path if url == place else urlsplit(_encoded(url)).path
    path = quote(path, safe="/%:@!$&'()*+,;=~")
    query = quote(typed.query, safe="/%:@!$&'()*+,;=~?") if is_inside else ""
    return URL(typed._replace(path=path, query=query, fragment="").geturl(), encoded=True)


class HttpServer:
    def __init__(self, files: Any) -> None:
        self.files = files

    @asynccontextmanager
    async def get(self, url: str, **headers: str) -> AsyncIterator[aiohttp.ClientResponse]:
        signed = _signed(url)
        proxy = proxy_for(signed.scheme, signed.host)
        options = {"timeout": TIMEOUT, "proxy": proxy, **self.files.kwargs}
        options["headers"] = options.get("headers", {}) | headers | {"Accept-Encoding": "identity"}
        session = await self.files.set_session()
        try:
            async with session.get(signed, **options) as response:
                raise_for_status(response.status)
                yield response
        except (aiohttp.ClientSSLError, aiohttp.InvalidURL, aiohttp.TooManyRedirects) as error:
            raise UnusableError(type(error).__name__) from None
        except (aiohttp.ClientError, TimeoutError, EOFError) as error:
            raise TransientError(type(error).__name__) from None

    def status(self, url: str) -> Status:
        """It asks for a byte, since a URL that is signed for GET does not allow HEAD."""

        async def ask() -> Status:
            async with self.get(url, Range="bytes=0-0") as response:
                if response.status == 206:
                    await response.read()  # so that the connection can be used again
                if response.status == 416:
                    return Status.of_file(0, None)
                is_page = response.content_type == "text/html"
                return FOLDER if is_page else status_in(response.headers)

        return Status(*sync(self.files.loop, ask))

    def page(self, url: str, token: str | None) -> tuple[Listing, None]:  # noqa: ARG002
        """The links of the folder's page that lead to its own entries."""

        async def ask() -> str:
            data = bytearray()
            async with self.get(f"{url}/") as response:
                while response.content_type == "text/html" and len(data) < _MOST_LISTING_BYTES:
                    if not (more := await response.content.readany()):
                        break
                    data += more
            return data.decode(errors="replace")

        found, folder = {}, f"{url}/"
        for _, link, text in _LINK.findall(sync(self.files.loop, ask)):
            target = decoded(urljoin(_encoded(folder), re.split(r"[?#]", html.unescape(link))[0]))
            name, slash, below = target.removeprefix(folder).partition("/")
            if target.startswith(folder) and name not in ("", ".", "..") and not below:
                found[name] = FOLDER if slash or text.rstrip().endswith("/") else LISTED_FILE
        return found, None

    def short_listing(self, url: str) -> None:  # noqa: ARG002
        return None

    def read(self, url: str, start: int, size: int) -> tuple[bytes, Status]:
        async def ask() -> tuple[bytes, Status]:
            async with self.get(url, Range=f"bytes={start}-{start + size - 1}") as response:
                if response.status == 416:
                    return b"", Status.of_file(0, None)
                status = status_in(response.headers)
                if response.status == 206:
                    return await response.read(), status
                if start > _MOST_SKIPPED_BYTES:
                    raise UnusableError("the server does not send byte ranges, which it needs")
                end = min(start + size, status.st_size)
                return (await response.content.readexactly(end))[start:], status

        data, status = sync(self.files.loop, ask)
        return data, status

    def upload(self, file: Path, url: str) -> None:  # noqa: ARG002
        raise UnusableError("nothing is written to a web server")
