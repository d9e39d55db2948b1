"""Where an export looks for its data, on any machine."""

import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from dali_lab.runtime.storage.cache import cache_folder
from dali_lab.runtime.storage.records import BadDataError

# The number changes with the drawing, so that older pictures are not reused.
DEMO_FOLDER = "demo-1"


def find_data(path: str, variable: str, module_file: str = "") -> str:
    """The environment variable if it is set, or `path` from the module's folder."""
    given = os.environ.get(variable)
    found = given or os.path.normpath(Path(module_file).absolute().parent / path)
    is_pattern = re.search(r"[*?{@\[]", found)
    if not is_pattern and not Path(found).exists():
        raise BadDataError(
            f"The data is not at {found}. Pass its path as data=, or set the "
            f"environment variable {variable}."
        )
    return found


def find_demo_data(variable: str) -> str:
    """It lies in the cache folder, where dali_lab, if installed, draws it again."""
    if not os.environ.get(variable) and not is_demo_drawn():
        with suppress(ImportError):
            import_module("dali_lab").demo_dataset()
    return find_data(str(cache_folder() / DEMO_FOLDER / "annotations.json"), variable)


def is_demo_drawn() -> bool:
    folder = cache_folder() / DEMO_FOLDER
    return (folder / "annotations.json").exists() and any(folder.glob("images/*"))
