"""An S3 bucket, through the client that s3fs sets up from the user's options and credentials.

The methods of s3fs drop the ETag of what they read, and cannot stop a listing after one page.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import aiohttp
from botocore import exceptions
from fsspec.asyn import sync

from .over_http import status_in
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

CONFIG = {
    "max_pool_connections": MOST_REQUESTS,
    "connect_timeout": TIMEOUT_SECONDS,
    "read_timeout": TIMEOUT_SECONDS,
    "retries": {"total_max_attempts": 1},
}
"""For botocore. The caller tries again, for all protocols alike."""
_TRANSIENT = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    aiohttp.ClientError,
    ConnectionError,
    TimeoutError,
)


@contextmanager
def _translating_errors() -> Iterator[None]:
    """Only an error's code is passed on, since S3's messages quote the access key."""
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
    except _TRANSIENT as error:
        raise TransientError(type(error).__name__) from None


class S3Server:
    def __init__(self, files: Any) -> None:
        self.files = files
        files.connect()

    def call(self, method: str, url: str, **arguments: Any) -> dict[str, Any]:
        """The response, with its body read."""
        bucket = url.split("/")[2]

        async def ask() -> dict[str, Any]:
            client = await self.files.get_s3(bucket)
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
                found = self.call("head_object", url, Key=key)
                return status_in(found["ResponseMetadata"]["HTTPHeaders"])
        page = self.call("list_objects_v2", url, Prefix=key and f"{key}/", MaxKeys=1)
        if key and not page.get("Contents"):
            raise FileNotFoundError
        return FOLDER

    def page(self, url: str, token: str | None) -> tuple[Listing, str | None]:
        prefix = _key_of(f"{url}/")
        more = {"ContinuationToken": token} if token else {}
        page = self.call("list_objects_v2", url, Prefix=prefix, Delimiter="/", **more)
        found = {x["Prefix"][len(prefix) : -1]: FOLDER for x in page.get("CommonPrefixes", ())}
        for each in page.get("Contents", ()):
            found[each["Key"][len(prefix) :]] = Status.of_file(each["Size"], each.get("ETag"))
        found.pop("", None)  # Some tools mark a folder by an empty object.
        return found, page.get("NextContinuationToken") if page.get("IsTruncated") else None

    def short_listing(self, url: str) -> Listing | None:
        found, token = self.page(url, None)
        return None if token else found

    def read(self, url: str, start: int, size: int) -> tuple[bytes, Status]:
        found = self.call(
            "get_object", url, Key=_key_of(url), Range=f"bytes={start}-{start + size - 1}"
        )
        return found["Body"], status_in(found["ResponseMetadata"]["HTTPHeaders"])

    def upload(self, file: Path, url: str) -> None:
        try:
            self.files.put_file(str(file), url)
        except OSError as error:  # s3fs raises one from the client's error
            with _translating_errors():
                raise error.__cause__ or error from None


def _key_of(url: str) -> str:
    return "".join(url.split("/", 3)[3:])
