"""Runs generated source as a module."""

import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from dali_lab.catalog.custom_op import LAZY_HINTS

FILE_PREFIX = "<dali_lab pipeline "
_numbers = count()


@contextmanager
def loaded(source: str, **given: Any) -> Iterator[dict[str, Any]]:
    """The module's globals. DALI reads the source of a function to convert its `if` statements,
    so the text is on file, as far as Python can tell, until the block ends."""
    file = f"{FILE_PREFIX}{next(_numbers)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    try:
        module = {"__name__": __name__, "__file__": file, **LAZY_HINTS, **given}
        exec(compile(source, file, "exec"), module)
        yield module
    finally:
        linecache.cache.pop(file, None)
