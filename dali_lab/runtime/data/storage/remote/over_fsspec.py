"""Any other file system of fsspec's, through the methods that all of them have."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .access import access_to, scrubbed
from .protocol import FOLDER, DeniedError, Listing, Status, TransientError

_VERSION_KEYS = ("etag", "ETag", "generation", "blob_id", "sha", "mtime", "modify", "created")


def _status_of(info: Mapping[str, Any]) -> Status:
    if info["type"] == "directory":
        return FOLDER
    tag: Any = next((info[key] for key in _VERSION_KEYS if info.get(key)), None)
    return Status.of_file(int(info["size"]), tag.timestamp() if hasattr(tag, "timestamp") else tag)


@contextmanager
def _translating_errors(url: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError from None
    except Exception as error:  # Each file system has errors of its own.
        said = f"{type(error).__name__}: {scrubbed(str(error), access_to(url)[1])}"
        # Above a data set's own folder, a path may be no valid one, as hf://datasets is not.
        is_final = isinstance(error, PermissionError | NotImplementedError | ValueError)
        raise (DeniedError if is_final else TransientError)(said) from None


class FsspecServer:
    def __init__(self, files: Any) -> None:
        self.files = files

    def status(self, url: str) -> Status:
        with _translating_errors(url):
            return _status_of(self.files.info(url))

    def page(self, url: str, token: str | None) -> tuple[Listing, None]:  # noqa: ARG002
        with _translating_errors(url):
            if self.files.info(url)["type"] != "directory":
                raise NotADirectoryError
            entries = self.files.ls(url, detail=True)
            # What fsspec remembers would hide a change. The Hub limits requests too much for that.
            if not url.startswith("hf:"):
                self.files.invalidate_cache()
            return {x["name"].rstrip("/").rpartition("/")[2]: _status_of(x) for x in entries}, None

    def short_listing(self, url: str) -> None:  # noqa: ARG002
        return None

    def read(self, url: str, start: int, size: int) -> tuple[bytes, Status]:
        with _translating_errors(url):
            data = bytes(self.files.cat_file(url, start=start, end=start + size))
        return data, self.status(url)

    def upload(self, file: Path, url: str) -> None:
        with _translating_errors(url):
            self.files.makedirs(url.rpartition("/")[0], exist_ok=True)
            self.files.put_file(str(file), url)
