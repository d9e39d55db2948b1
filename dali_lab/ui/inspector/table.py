"""The table of a batch at one node: its shapes, arguments, outputs and inputs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

import numpy as np

from dali_lab.preview.process.job import Column
from dali_lab.preview.report.accounts import Span
from dali_lab.preview.report.choices import arguments_of, taken
from dali_lab.preview.report.probe import Report
from dali_lab.preview.report.wording import class_shares, describe, dtype_name, is_listed
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.types import TRACKED_ROWS


def columns_of(analysis: Analysis, report: Report, span: Span) -> Iterator[dict[str, Any]]:
    sections = report.nodes[span.end]
    outputs = _own(sections["outputs"])
    for name, column in list(outputs.items())[:1]:
        yield _column("shape", [_shape(value) for value in column.values], name)
        yield _column("dtype", [None if v is None else dtype_name(v) for v in column.values], name)
        yield _column("layout", [None if v is None else column.layout for v in column.values], name)
    for name, values, is_drawn in arguments_in(analysis, report, span):
        yield _column(name, values, "argument", drawn=is_drawn)
    for name, column in outputs.items():
        if name != next(iter(outputs)) or all(v is None or v.ndim < 2 for v in column.values):
            yield _column(name, _comparable(name, column.values, report), "output")
    for name, column in _own(sections["inputs"] if len(span.members) == 1 else {}).items():
        if "." not in name:
            yield _column(name, _comparable(name, column.values, report), "input")


def arguments_in(
    analysis: Analysis, report: Report, span: Span
) -> Iterator[tuple[str, list[Any], bool]]:
    """Each argument's name, its values, and whether it is drawn. In a group, the name starts with
    that of the node."""
    for node in span.members:
        prefix = f"{node}." * (len(span.members) > 1)
        if (branches := taken(analysis, report, node)) is not None:
            yield f"{prefix}branch", branches, True
        for name, values in arguments_of(analysis, report, node).items():
            yield prefix + name, values, any(isinstance(x, np.ndarray | Enum) for x in values)


def _comparable(name: str, values: list[Any], report: Report) -> list[Any]:
    """Labels as their classes. Other values are all listed, or all given by their shapes."""
    arrays = [each for each in values if each is not None]
    if name == "labels" and all(x.dtype.kind in "iu" and x.ndim < 2 for x in arrays):
        return [None if x is None else _counted(x.ravel().tolist(), report.classes) for x in values]
    if name == "labels" and all(class_shares(x, report.classes) for x in arrays):
        return [class_shares(x, report.classes) or None for x in values]
    if all(map(is_listed, arrays)):
        return values
    return [None if x is None else f"{_shape(x)} {x.dtype}" for x in values]


def _counted(labels: list[int], classes: Mapping[int, str]) -> str:
    counts = Counter(classes.get(label, str(label)) for label in labels).most_common()
    return ", ".join(f"{count} {name}" if count > 1 else name for name, count in counts) or "none"


def _own(columns: Mapping[str, Column]) -> dict[str, Column]:
    return {name: column for name, column in columns.items() if name not in {TRACKED_ROWS, "index"}}


def _shape(value: np.ndarray | None) -> str | None:
    return None if value is None else "x".join(map(str, value.shape)) or "scalar"


def _column(name: str, values: list[Any], role: str, *, drawn: bool = False) -> dict[str, Any]:
    return {"name": name, "role": role, "drawn": drawn, "cells": list(map(describe, values))}
