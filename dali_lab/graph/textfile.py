"""Reading and writing the user's text files, with errors that name the file."""

import os
import secrets
import shutil
from pathlib import Path

from dali_lab.errors import GraphError, LabError


def read_text(path: Path, max_bytes: int) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise GraphError(f"{path} is larger than the limit of {max_bytes // 2**20} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise GraphError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise GraphError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def write_atomically(path: Path, text: str) -> None:
    """Whatever happens meanwhile, `path` holds either its old content or all of the new."""
    target = path.resolve()  # through a link, not over it
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("x", encoding="utf-8", newline="\n") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise LabError(f"Cannot write {path}: {error.strerror}.") from None
