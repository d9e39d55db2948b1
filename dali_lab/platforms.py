"""Where DALI runs. The package's build runs this file too, so it imports nothing of ours."""

import platform
import sys
from importlib.util import find_spec
from typing import NamedTuple

# What DALI's wheels are made for. The markers in pyproject.toml say the same.
_MACHINES = ("x86_64", "aarch64")
_OLDEST_GLIBC = (2, 28)
_NEWEST_PYTHON = (3, 15)


class Platform(NamedTuple):
    system: str
    machine: str
    glibc: tuple[int, ...]
    """Empty with any other C library."""
    python: tuple[int, ...]


def this_platform() -> Platform:
    library, version = platform.libc_ver()
    glibc = tuple(map(int, version.split(".")[:2])) if library == "glibc" else ()
    return Platform(platform.system(), platform.machine(), glibc, sys.version_info[:2])


def refusal(here: Platform) -> str:
    """Why DALI cannot be installed here and what to do, or empty text if it can."""
    if here.system == "Windows":
        what, remedy = "Windows", "Install dali-lab inside WSL2, where the GPU works too."
    elif here.system != "Linux":
        what = "macOS" if here.system == "Darwin" else here.system
        remedy = "Use a Linux machine or container; it needs no GPU."
    elif here.machine not in _MACHINES:
        what, remedy = f"{here.machine} processors", f"Use {' or '.join(_MACHINES)}."
    elif here.glibc < _OLDEST_GLIBC:
        what = f"glibc {_dotted(here.glibc)}" if here.glibc else "Linux without glibc, like Alpine"
        remedy = f"Use a system with glibc {_dotted(_OLDEST_GLIBC)} or later, such as Debian 12."
    elif here.python > _NEWEST_PYTHON:
        what = f"Python {_dotted(here.python)}"
        remedy = f"Use Python 3.11 to {_dotted(_NEWEST_PYTHON)}."
    else:
        return ""
    return f"dali-lab needs NVIDIA DALI, which does not support {what}. {remedy}"


def require_dali() -> None:
    """Any DALI will do, also one that was built for a platform that has no wheels."""
    if not (find_spec("nvidia") and find_spec("nvidia.dali")):
        missing = "dali-lab needs NVIDIA DALI. Install it with `pip install nvidia-dali-cuda120`."
        raise ModuleNotFoundError(refusal(this_platform()) or missing, name="nvidia.dali")


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
