"""Signs URLs for the objects of a bucket, many times faster than the client does.

The client works out the endpoint, the region and the query anew for each URL, which takes a third
of the time that a small file costs. Here it signs one URL a minute, and the others are made from
that one. This is done only where it reproduces the client's own URL.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

_SECONDS_USED = 60
"""A signature lasts an hour, and the client renews credentials ten minutes before they end."""


def _path_of(key: str) -> str:
    return quote(key, safe="/~")


def _signer_like(url: str, key: str, credentials: Any) -> Callable[[str], str]:
    """A function from any key to a URL like this one, which is that of `key`."""
    from botocore.auth import SigV4Auth  # It comes with s3fs, which is optional.

    scheme, host, path, query, _ = urlsplit(url)
    folder = path.removesuffix(_path_of(key))
    if not query:  # The bucket is public.
        return lambda key: f"{scheme}://{host}{folder}{_path_of(key)}"
    query, values = query.partition("&X-Amz-Signature=")[0], parse_qs(query)
    region, service = values["X-Amz-Credential"][0].split("/")[-3:-1]
    auth = SigV4Auth(credentials, service, region)
    request: Any = SimpleNamespace(context={"timestamp": values["X-Amz-Date"][0]})
    ordered = "&".join(sorted(query.split("&")))

    def signed(key: str) -> str:
        path = folder + _path_of(key)
        canonical = f"GET\n{path}\n{ordered}\nhost:{host}\n\nhost\nUNSIGNED-PAYLOAD"
        signature = auth.signature(auth.string_to_sign(request, canonical), request)
        return f"{scheme}://{host}{path}?{query}&X-Amz-Signature={signature}"

    return signed


class UrlSigner:
    def __init__(self, client: Any, bucket: str) -> None:
        self.client, self.bucket = client, bucket
        self.signer: Callable[[str], str] | None = None
        self.until = 0.0

    async def url_of(self, key: str) -> str:
        # This clock also counts the time for which a machine was suspended.
        if self.signer and self.until - _SECONDS_USED <= time.time() < self.until:
            return self.signer(key)
        place = {"Bucket": self.bucket, "Key": key}
        url: str = await self.client.generate_presigned_url("get_object", place)
        with suppress(AttributeError, KeyError, ValueError):  # for any other kind of signature
            credentials = self.client._get_credentials()
            frozen = credentials and await credentials.get_frozen_credentials()
            if (signer := _signer_like(url, key, frozen))(key) == url:
                self.signer, self.until = signer, time.time() + _SECONDS_USED
        return url
