"""The files of this package, which an export copies unchanged."""

import hashlib
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent


@cache
def runtime_files() -> dict[str, bytes]:
    """The content of each file, by its path within the package."""
    paths = sorted(FOLDER.rglob("*.py"))
    return {path.relative_to(FOLDER).as_posix(): path.read_bytes() for path in paths}


@cache
def runtime_digest() -> str:
    digest = hashlib.sha256()
    for name, content in runtime_files().items():
        digest.update(f"{name} {len(content)}\n".encode() + content)
    return digest.hexdigest()[:8]
