"""The commands of the dialog that chooses a data set."""

import ast
import os
from itertools import islice
from pathlib import Path
from typing import Any

from dali_lab.runtime.data.choices import CHECKED_RECORDS, choices_for, some_problems
from dali_lab.runtime.data.dataset import Dataset
from dali_lab.runtime.data.opening import demo_dataset, open_dataset
from dali_lab.runtime.data.options import arguments_of
from dali_lab.runtime.data.storage.files import IMAGE_SUFFIXES
from dali_lab.runtime.errors import DataError, LabError
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.textfile import typed_path
from dali_lab.ui.messages import command

_MOST_LISTED = 500
_MOST_SCANNED = 20_000
_MOST_PROBLEMS = 50
_MOST_BYTES_UNASKED = 32 * 2**20
_LITERALS = ("label_map", "ignore_index", "features", "flip_pairs")


def open_arguments(typed: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `dl.open_dataset` for what the dialog's fields hold."""
    given = {name: value for name, value in typed.items() if value != ""}
    lists_classes = str(given.get("classes")).startswith(("[", "{"))
    for name in given.keys() & {*_LITERALS, *(["classes"] if lists_classes else [])}:
        try:
            given[name] = ast.literal_eval(given[name])
        except (ValueError, SyntaxError, TypeError, RecursionError):
            raise DataError(
                f"{name} is written as in Python, and {given[name]!r} is not."
            ) from None
    return given


def chosen_data(path: str | None, typed: dict[str, Any]) -> Dataset:
    return open_dataset(path, **open_arguments(typed)) if path else demo_dataset()


def typed_arguments(ref: DataRef) -> dict[str, Any]:
    """The reverse of `open_arguments`."""
    given = {} if ref.path is None else arguments_of(ref)
    return {k: v if isinstance(v, str | bool) else repr(v) for k, v in given.items()}


class DataPicker:
    @command
    def describe_data(self, path: str, options: dict[str, Any], thorough: bool) -> dict[str, Any]:
        """Unless `thorough`, a large folder or file is left alone: the user may be passing by."""
        target = typed_path(path)
        if not thorough and _is_large(target):
            return {"large": True, "formats": [], "splits": [], "options": [], "problems": []}
        found = choices_for(target, open_arguments(options))
        view = {name: getattr(found, name) for name in ("formats", "splits", "options", "refusal")}
        if not (data := found.data):
            return {**view, "problems": []}
        problems = some_problems(data)
        checked = min(len(data), CHECKED_RECORDS)
        summary = (
            f"{len(data):,} images, {len(data.classes):,} classes. "
            f"Fields: {', '.join(data._table.fields)}. "
            f"Problems{f' in {checked} of them' if checked < len(data) else ''}: {len(problems):,}."
        )
        folder = f"{target if target.is_dir() else target.parent}{os.sep}"
        listed = [{"text": str(x).replace(folder, ""), "fatal": x.fatal} for x in problems]
        return {**view, "summary": summary, "problems": listed[:_MOST_PROBLEMS]}

    @command
    def browse(self, path: str) -> dict[str, Any]:
        """A folder as the kernel sees it, which may be on another machine than the browser."""
        folder = typed_path(path)
        try:
            while not folder.is_dir():
                folder = folder.parent
            found = [p for p in islice(folder.iterdir(), _MOST_SCANNED) if p.name[0] != "."]
            others = [each for each in found if each.suffix.lower() not in IMAGE_SUFFIXES]
            listed = sorted((not each.is_dir(), each.name) for each in others)
        except OSError as error:
            raise LabError(f"Cannot list {folder}: {error.strerror}.") from None
        return {
            "folder": str(folder),
            "parent": str(folder.parent),
            "images": len(found) - len(others),
            "unlisted": max(len(listed) - _MOST_LISTED, 0),
            "entries": [
                {"name": name, "path": str(folder / name), "folder": not is_file}
                for is_file, name in listed[:_MOST_LISTED]
            ],
        }


def _is_large(path: Path) -> bool:
    if path.is_file():
        return path.stat().st_size > _MOST_BYTES_UNASKED
    count = 0
    for _, folders, files in os.walk(path):
        if (count := count + 10 * len(folders) + len(files)) > _MOST_SCANNED:
            return True
    return False
