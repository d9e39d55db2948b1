"""Where an export looks for its data, on any machine."""

import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from nvidia.dali.pipeline import do_not_convert

from dali_lab.runtime.storage.cache import cache_folder
from dali_lab.runtime.storage.records import BadDataError

# The number changes with the drawing, so that older pictures are not reused.
DEMO_FOLDER = "demo-1"


def data_variable(name: str, module_file: str) -> str:
    """Each export has its own environment variables, such as TRAIN_DATA for train.py,
    so that one for training never redirects one for validation."""
    stem = Path(module_file).stem or "pipeline"
    return re.sub(r"[^A-Z0-9]|^(?=\d)", "_", f"{stem}_{name}".upper())


@do_not_convert
def beside_module(path: str, module_file: str) -> str:
    """Makes a path absolute, if it is relative to the module's folder."""
    return os.path.normpath(Path(module_file).absolute().parent / path)


def find_data(path: str, name: str, module_file: str = "") -> str:
    """Returns the environment variable if it is set, and else `path`, which may be
    relative to the module's folder."""
    variable = data_variable(name, module_file)
    found = os.environ.get(variable) or beside_module(path, module_file)
    is_pattern = re.search(r"[*?{@\[]", found)
    if not is_pattern and not Path(found).exists():
        raise BadDataError(
            f"The data is not at {found}. Pass its path as data=, or set the "
            f"environment variable {variable}."
        )
    return found


@do_not_convert
def reader_path(folder: str, name: str, module_file: str = "") -> str:
    """A path for one of DALI's readers. An environment variable may move `folder`."""
    variable = data_variable("FILES", module_file)
    found = os.environ.get(variable) or beside_module(folder, module_file)
    if not Path(found).exists():
        raise BadDataError(
            f"The files of DALI's readers are not at {found}. Set the environment "
            f"variable {variable} to their folder."
        )
    return str(Path(found, name))


def find_demo_data(name: str, module_file: str = "") -> str:
    """It lies in the cache folder, where dali_lab, if installed, draws it again."""
    path = cache_folder() / DEMO_FOLDER / "annotations.json"
    is_drawn = path.exists() and any(path.parent.glob("images/*"))
    if not is_drawn and not os.environ.get(data_variable(name, module_file)):
        with suppress(ImportError):
            import_module("dali_lab").demo_dataset()
    return find_data(str(path), name, module_file)
