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
from dali_lab.runtime.errors import DataError, LabError, counted
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.textfile import typed_path
from dali_lab.runtime.graph.values import is_url
from dali_lab.ui.messages import command

_MOST_LISTED = 500
_MOST_SCANNED = 20_000
_MOST_PROBLEMS = 50
_MOST_BYTES_UNASKED = 32 * 2**20
_LITERALS = ("label_map", "ignore_index", "features", "flip_pairs", "columns")
_CUTS = {
    "objects": (),
    "tiles": ("size", "overlap", "min_visibility", "keep_empty"),
    "clips": ("length", "step", "stride"),
}
"""The methods that the field `records` can name, each with its arguments."""
_OF_CUTS = {name for names in _CUTS.values() for name in names}
_DERIVING = {"only_classes", "records", *_OF_CUTS}


def open_arguments(typed: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `dl.open_dataset` for what the dialog's fields hold."""
    given = {name: x for name, x in typed.items() if x != "" and name not in _DERIVING}
    lists_classes = str(given.get("classes")).startswith(("[", "{"))
    for name in given.keys() & {*_LITERALS, *(["classes"] if lists_classes else [])}:
        given[name] = _literal(name, given[name])
    return given


def _literal(name: str, text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError):
        raise DataError(f"{name} is written as in Python, and {text!r} is not.") from None


def _derived(data: Dataset, typed: dict[str, Any]) -> Dataset:
    if text := typed.get("only_classes", "").strip():
        is_list = text.startswith("[")
        names = _literal("only_classes", text) if is_list else [x.strip() for x in text.split(",")]
        data = data.filter(classes=names)
    if (way := typed.get("records")) not in _CUTS:
        return data
    given = {name: _literal(name, typed[name]) for name in _CUTS[way] if typed.get(name)}
    for needed in {*_CUTS[way][:1]} - given.keys():
        raise DataError(f"Give the {needed} of the {way}.")
    cut: Dataset = getattr(data, way)(**given)
    return cut


def chosen_data(path: str | None, typed: dict[str, Any]) -> Dataset:
    return _derived(open_dataset(path, **open_arguments(typed)) if path else demo_dataset(), typed)


def typed_arguments(ref: DataRef) -> dict[str, Any]:
    """The dialog's fields for a data set. For a derived one they include the `path`, which is empty
    for the demo. They are empty if the dialog cannot make it."""
    given: dict[str, Any] = {}
    if ref.format in _CUTS:
        given, ref = {"records": ref.format, **ref.options}, ref.parts[0]
    if ref.format == "filter" and not ref.options.get("min_objects"):
        given, ref = given | {"only_classes": ref.options.get("classes", "")}, ref.parts[0]
    if ref.path is None and ref.format != "demo":
        return {}
    given |= {"path": ref.path or ""} if given else {}
    given |= arguments_of(ref) if ref.path else {}
    return {k: v if isinstance(v, str | bool) else repr(v) for k, v in given.items()}


class DataPicker:
    @command
    def describe_data(self, path: str, options: dict[str, Any], thorough: bool) -> dict[str, Any]:
        """Unless `thorough`, a URL or a large folder or file is left alone, since the user may be
        passing by."""
        target: Any = path if is_url(path) else typed_path(path)
        if not thorough and (is_url(path) or _is_large(target)):
            return {"large": True, "formats": [], "splits": [], "options": [], "problems": []}
        found = choices_for(target, open_arguments(options))
        view = {name: getattr(found, name) for name in ("formats", "splits", "options", "refusal")}
        if not (data := found.data):
            return {**view, "problems": []}
        problems = some_problems(data)
        within = f" in {CHECKED_RECORDS} of them" if len(data) > CHECKED_RECORDS else ""
        counts = [counted(len(data), data._table.form.record_name)]
        try:
            data = _derived(data, options)
        except DataError as error:
            return {**view, "refusal": str(error), "problems": []}
        counts += (
            [counted(len(data), data._table.form.record_name)] if options.get("records") else []
        )
        summary = (
            f"{' in '.join(counts[::-1])}, {len(data.classes):,} classes. "
            f"Fields: {', '.join(data._table.fields)}. "
            f"Problems{within}: {len(problems):,}."
        )
        folder = f"{target if is_url(path) or target.is_dir() else target.parent}{os.sep}"
        listed = [{"text": str(x).replace(folder, ""), "fatal": x.fatal} for x in problems]
        return {**view, "summary": summary, "problems": listed[:_MOST_PROBLEMS]}

    @command
    def browse(self, path: str) -> dict[str, Any]:
        """A folder as the kernel sees it, which may be on another machine than the browser."""
        folder = typed_path("" if is_url(path) else path)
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
