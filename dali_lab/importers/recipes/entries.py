"""A recipe as a tree of names and arguments, from a live Compose or from its file."""

import copy
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dali_lab.runtime.data.storage.yaml_text import load_yaml
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.textfile import read_text

MAX_BYTES = 4 * 2**20

_CLASS = "__class_fullname__"
_USUAL_P = {"Compose": 1.0, "ReplayCompose": 1.0, "Lambda": 1.0}


@dataclass(frozen=True)
class Entry:
    name: str
    p: float
    args: dict[str, Any]
    children: list["Entry"] | None
    saved: dict[str, Any]
    """All of it, as Albumentations saves it."""
    live: Any
    """Albumentations' own object, unless the recipe comes from a file."""


def read_recipe(source: Any) -> tuple[Entry, str | None]:
    """The recipe, and the version of Albumentations that saved it."""
    if isinstance(source, str | os.PathLike):
        return _from_file(Path(source).expanduser())
    if isinstance(source, type) or not hasattr(source, "to_dict_private"):
        raise GraphError(
            "from_albumentations needs a Compose, or the path of a file that A.save wrote, "
            f"not {source!r:.60}."
        )
    return _entry(_saved(source), source), None


def _saved(live: Any) -> dict[str, Any]:
    """As Albumentations saves it. It refuses to save some transforms, though they have arguments
    that say all about them."""
    if hasattr(live, "transforms") and hasattr(live, "__len__"):
        shell = copy.copy(live)
        shell.transforms = []
        return {**shell.to_dict_private(), "transforms": [*map(_saved, live.transforms)]}
    try:
        return dict(live.to_dict_private())
    except (NotImplementedError, ValueError):
        return {_CLASS: live.get_class_fullname(), **live.get_transform_init_args(), "p": live.p}


def _from_file(path: Path) -> tuple[Entry, str | None]:
    text = read_text(path, MAX_BYTES)
    try:
        # A.save writes JSON unless it is told otherwise, whatever the file is called.
        data = json.loads(text) if text.lstrip().startswith("{") else load_yaml(text)
        if not isinstance(data, dict) or "transform" not in data:
            raise GraphError('it has no "transform", so A.save did not write it.')
        return _entry(data["transform"], None), str(data.get("__version__") or "") or None
    except (GraphError, ValueError, RecursionError) as error:
        raise GraphError(f"{path}: {error}") from None


def _entry(data: Any, live: Any) -> Entry:
    if not isinstance(data, dict) or not isinstance(data.get(_CLASS), str):
        raise GraphError(f"{data!r:.60} is not a transform: it needs {_CLASS}.")
    args = dict(data)
    name = args.pop(_CLASS)
    name = name.rpartition(".")[2] if name.startswith("albumentations.") else name
    p = args.pop("p", getattr(live, "p", _USUAL_P.get(name, 0.5)))
    if not isinstance(p, int | float) or not 0 <= p <= 1:
        raise GraphError(f"{name}: p must be a number between 0 and 1, not {p!r}.")
    p = 1.0 if args.pop("always_apply", False) else float(p)
    if (listed := args.pop("transforms", None)) is None:
        return Entry(name, p, args, None, data, live)
    if not isinstance(listed, list):
        raise GraphError(f"{name}: transforms must be a list, not {listed!r:.60}.")
    objects = getattr(live, "transforms", [None] * len(listed))
    return Entry(name, p, args, list(map(_entry, listed, objects)), data, live)
