"""Where an export looks for its data, on any machine."""

import os
import re
from pathlib import Path

from ..errors import DataError
from ..graph.values import is_url
from .demo import demo_file


def data_variable(name: str, module_file: str) -> str:
    """Each export has its own environment variables, such as TRAIN_DATA for train.py,
    so that one for training never redirects one for validation."""
    stem = Path(module_file).stem or "pipeline"
    return re.sub(r"[^A-Z0-9]|^(?=\d)", "_", f"{stem}_{name}".upper())


def beside_module(path: str, module_file: str) -> str:
    """Makes a path absolute, if it is relative to the module's folder."""
    return os.path.normpath(Path(module_file).absolute().parent / path)


def find_data(path: str, name: str, module_file: str = "") -> str:
    """Returns the environment variable if it is set, and else `path`, which may be
    relative to the module's folder."""
    variable = data_variable(name, module_file)
    found = os.environ.get(variable) or (path if is_url(path) else beside_module(path, module_file))
    if is_url(found):
        return found
    is_pattern = re.search(r"[*?{@\[]", found)
    if not is_pattern and not Path(found).exists():
        raise DataError(
            f"The data is not at {found}. Pass its path as data=, or set the "
            f"environment variable {variable}."
        )
    return found


def reader_path(folder: str, name: str, module_file: str = "") -> str:
    """A path for one of DALI's readers. An environment variable may move `folder`."""
    variable = data_variable("FILES", module_file)
    found = os.environ.get(variable) or beside_module(folder, module_file)
    if not Path(found).exists():
        raise DataError(
            f"The files of DALI's readers are not at {found}. Set the environment "
            f"variable {variable} to their folder."
        )
    return str(Path(found, name))


def find_demo_data(name: str, module_file: str = "") -> str:
    """It lies in the cache folder, and is drawn again if it is missing."""
    return os.environ.get(data_variable(name, module_file)) or str(demo_file())
