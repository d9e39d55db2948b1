"""Graphs to and from files: `.dalilab` documents and exported modules."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dali_lab.catalog.analysis import Analysis, analyse
from dali_lab.compiler import seal
from dali_lab.compiler.export import module_text
from dali_lab.compiler.lowering import lower
from dali_lab.compiler.verify import verify_program
from dali_lab.custom.trust import define_all
from dali_lab.datasets import Dataset
from dali_lab.errors import GraphError, LabError
from dali_lab.graph import edits, file
from dali_lab.graph.model import Model
from dali_lab.graph.textfile import read_text, write_atomically
from dali_lab.graph.values import Supplied


def export(analysis: Analysis, path: Path, *, overwrite: bool) -> None:
    program = lower(analysis)
    verify_program(program)
    text = seal.sealed(module_text(program), analysis.normalized())
    if not overwrite and not _is_replaceable(path):
        raise LabError(
            f"{path} was written or edited by hand. Export to another file, or pass overwrite=True."
        )
    write_atomically(path, text)


def _is_replaceable(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 (never raises; writing says what is wrong)
        return True
    try:
        old = read_text(path, file.MAX_BYTES)
    except GraphError:
        return False
    return not old.strip() or seal.is_intact(old)


def read_model(path: Path, objects: Mapping[str, Any], *, trust: bool) -> Model:
    model = _from_export(path) if path.suffix == ".py" else file.load(path)
    if trust:
        define_all(model)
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
        model = seal.graph_in(text)
    except GraphError as error:
        raise GraphError(f"{path}: {error}") from None
    if not seal.is_intact(text):
        message = f"{path} was edited after its export. The graph does not have those edits."
        warnings.warn(message, stacklevel=4)
    return model
