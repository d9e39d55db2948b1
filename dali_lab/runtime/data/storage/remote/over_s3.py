"""An S3 bucket, through the client that s3fs sets up from the user's options and credentials.

The methods of s3fs drop the ETag of what they read, and cannot stop a listing after one page.
The client's own GET costs as much Python as decoding a photo takes. So aiohttp fetches a
signed URL instead.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import aiohttp
import fsspec
from fsspec.asyn import sync
from yarl import URL

from .over_http import TIMEOUT, proxy_for, raise_for_status, status_in
from .protocol import (
    FOLDER,
    MOST_REQUESTS,
    TIMEOUT_SECONDS,
    DeniedError,
    Listing,
    Status,
    TransientError,
    UnusableError,
)
from .s3_signing import UrlSigner

CONFIG = {
    "max_pool_connections": MOST_REQUESTS,
    "connect_timeout": TIMEOUT_SECONDS,
    "read_timeout": TIMEOUT_SECONDS,
    "signature_version": "s3v4",
    "retries": {"total_max_attempts": 1},
}
"""For botocore. The caller tries again, for all protocols alike."""


@contextmanager
def _translating_errors() -> Iterator[None]:
    """Only an error's code is passed on, since S3's messages quote the access key."""
    from botocore import exceptions  # It comes with s3fs, which is optional.

    own = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError
    transient = (*own, aiohttp.ClientError, ConnectionError, TimeoutError)
    try:
        yield
    except exceptions.ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        code = error.response.get("Error", {}).get("Code", "")
        said = f"HTTP {status} {code if code != str(status) else ''}".strip()
        if status in (404, 416):
            raise FileNotFoundError from None
        if status in (401, 403) or "Token" in code:
            raise DeniedError(said) from None
        is_transient = status in (408, 429) or status >= 500 or code == "RequestTimeout"
        raise (TransientError if is_transient else UnusableError)(said) from None
    except exceptions.NoCredentialsError:
        hint = 'For a public bucket, pass storage_options={"anon": True}'
        raise UnusableError(f"no credentials are found. {hint}") from None
    except exceptions.SSLError:
        raise UnusableError("its certificate is not accepted") from None
    except transient as error:
        raise TransientError(type(error).__name__) from None


class S3Server:
    def __init__(self, files: Any, bucket: str) -> None:
        self.files, self.bucket = files, bucket
        with _translating_errors():
            files.connect()
            self.client = sync(files.loop, files.get_s3, bucket)
            """It is for the bucket's own region."""
        # The client alone knows these settings of the connection, and these headers.
        own = {*files.client_kwargs, *files.config_kwargs} & {"verify", "proxies", "client_cert"}
        self.reads_directly = not (own or files.s3_additional_kwargs or files.req_kw)
        self.signer = UrlSigner(self.client, bucket)
        self.web = fsspec.filesystem("http")

    def call(self, method: str, **arguments: Any) -> dict[str, Any]:
        """The response, with its body read."""
        client, bucket = self.client, self.bucket

        async def ask() -> dict[str, Any]:
            model = client.meta.service_model.operation_model(
                client.meta.method_to_api_mapping[method]
            )
            further = self.files.s3_additional_kwargs | self.files.req_kw
            further = {k: x for k, x in further.items() if k in model.input_shape.members}
            response: dict[str, Any] = await getattr(client, method)(
                Bucket=bucket, **arguments, **further
            )
            if "Body" in response:
                async with response["Body"] as body:
                    response["Body"] = await body.read()
            return response

        with _translating_errors():
            return dict(sync(self.files.loop, ask))

    def status(self, url: str) -> Status:
        if key := _key_of(url):
            with suppress(FileNotFoundError):
                found = self.call("head_object", Key=key)
                return status_in(found["ResponseMetadata"]["HTTPHeaders"])
        page = self.call("list_objects_v2", Prefix=key and f"{key}/", MaxKeys=1)
        if key and not page.get("Contents"):
            raise FileNotFoundError
        return FOLDER

    def page(self, url: str, token: str | None) -> tuple[Listing, str | None]:
        prefix = _key_of(f"{url}/")
        more = {"ContinuationToken": token} if token else {}
        page = self.call("list_objects_v2", Prefix=prefix, Delimiter="/", **more)
        found = {x["Prefix"][len(prefix) : -1]: FOLDER for x in page.get("CommonPrefixes", ())}
        for each in page.get("Contents", ()):
            found[each["Key"][len(prefix) :]] = Status.of_file(each["Size"], each.get("ETag"))
        found.pop("", None)  # Some tools mark a folder by an empty object.
        return found, page.get("NextContinuationToken") if page.get("IsTruncated") else None

    def short_listing(self, url: str) -> Listing | None:
        found, token = self.page(url, None)
        return None if token else found

    def read(self, url: str, start: int, size: int) -> tuple[bytes, Status]:
        wanted = f"bytes={start}-{start + size - 1}"
        with _translating_errors():
            if self.reads_directly and (read := sync(self.files.loop, self.direct, url, wanted)):
                return read[0], read[1]
        found = self.call("get_object", Key=_key_of(url), Range=wanted)
        self.reads_directly = False  # A bucket's policy, for one, may refuse signed URLs.
        return found["Body"], status_in(found["ResponseMetadata"]["HTTPHeaders"])

    async def direct(self, url: str, wanted: str) -> tuple[bytes, Status] | None:
        """None if the server refuses, in which case the client may find out why."""
        signed = URL(await self.signer.url_of(_key_of(url)), encoded=True)
        session = await self.web.set_session()
        options = {"timeout": TIMEOUT, "allow_redirects": False, "auto_decompress": False}
        options["proxy"] = proxy_for(signed.scheme, signed.host)
        with suppress(aiohttp.ClientSSLError, DeniedError, UnusableError):
            async with session.get(signed, headers={"Range": wanted}, **options) as response:
                raise_for_status(response.status)
                if response.status != 416:
                    return await response.read(), status_in(response.headers)
        return None

    def upload(self, file: Path, url: str) -> None:
        try:
            self.files.put_file(str(file), url)
        except OSError as error:  # s3fs raises one from the client's error
            with _translating_errors():
                raise error.__cause__ or error from None


def _key_of(url: str) -> str:
    return "".join(url.split("/", 3)[3:])
