"""Graphs to and from files: `.dalilab` documents and exported modules."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dali_lab.custom.trust import trusted
from dali_lab.documents import edits, file
from dali_lab.export import footer
from dali_lab.export.destination import Destination
from dali_lab.export.module import module_text
from dali_lab.export.runtime_copy import is_intact, write_runtime
from dali_lab.export.verify import verify_program
from dali_lab.runtime.catalog.analysis import Analysis, analyse
from dali_lab.runtime.compiler.lowering import lower
from dali_lab.runtime.contents import runtime_files
from dali_lab.runtime.data.dataset import Dataset
from dali_lab.runtime.errors import GraphError, LabError
from dali_lab.runtime.graph.model import Model
from dali_lab.runtime.graph.textfile import read_text, write_atomically
from dali_lab.runtime.graph.values import Supplied


def export(analysis: Analysis, path: Path, *, runtime: str, overwrite: bool) -> None:
    if runtime not in {"separate", "installed"}:
        raise GraphError(f"runtime is 'separate' or 'installed', not {runtime!r}.")
    program, destination = lower(analysis), Destination(path, runtime == "installed")
    verify_program(program)
    module = module_text(analysis, program, destination)
    text = footer.with_footer(module, analysis.normalized(), path)
    if not overwrite and _is_edited(path):
        raise LabError(
            f"{path} was written or edited by hand. Export elsewhere, or pass overwrite=True."
        )
    if not destination.installed:
        write_runtime(path.parent / destination.package, overwrite=overwrite)
    write_atomically(path, text)


def edited_by_hand(destination: Destination) -> list[Path]:
    """The files that an export replaces only with `overwrite`."""
    assert destination.path
    folder = destination.path.parent / destination.package
    copied = [] if destination.installed else [x for x in runtime_files() if (folder / x).exists()]
    edited = [folder / name for name in copied if not is_intact(folder, name)]
    return [destination.path, *edited] if _is_edited(destination.path) else edited


def _is_edited(module: Path) -> bool:
    return bool((text := _text_in(module)).strip()) and not footer.is_intact(text)


def _text_in(path: Path) -> str:
    """Empty if there is no such file. If it cannot be read, the reason stands for its text."""
    try:
        return read_text(path, file.MAX_BYTES) if os.path.isfile(path) else ""  # noqa: PTH113
    except GraphError as error:
        return str(error)


def read_model(path: Path, objects: Mapping[str, Any], *, trust: bool) -> Model:
    model = _from_export(path) if path.suffix == ".py" else file.load(path)
    if trust:
        model = trusted(model)
    for name, content in objects.items():
        node = model.node(name)
        held: dict[str, Any] = {
            k: replace(v, content=content) for k, v in node.args.items() if isinstance(v, Supplied)
        }
        if node.op == "read" and isinstance(content, Dataset):
            held = {"data": content._ref}
        if not held:
            raise GraphError(f"it takes no {type(content).__name__}.", node=name)
        for key, value in held.items():
            model = edits.set_arg(model, name, key, value)
    return analyse(model).normalized()


def _from_export(path: Path) -> Model:
    text = read_text(path, file.MAX_BYTES)
    try:
        model = footer.graph_in(text, path.absolute().parent)
    except GraphError as error:
        raise GraphError(f"{path}: {error}") from None
    if not footer.is_intact(text):
        message = f"{path} was edited after its export. The graph does not have those edits."
        warnings.warn(message, stacklevel=4)
    return model
