"""Gives generated code its imports and its layout."""

import ast
import subprocess
from collections.abc import Mapping

from ruff import find_ruff_bin

WIDTH = 88
"""Ruff's default, so that formatting a repository leaves an export as it is."""

IMPORTS = {
    **{name: f"import {name}" for name in ("hashlib", "os", "re", "sys", "warnings")},
    **{name: f"from typing import {name}" for name in ("Any", "NamedTuple")},
    "np": "import numpy as np",
    **{
        name: f"from nvidia.dali import {name}"
        for name in "Pipeline backend fn math newaxis pipeline_def tfrecord types".split()  # noqa: SIM905
    },
}


def with_imports(source: str, more: Mapping[str, str] | None = None) -> str:
    """The formatted module, with the imports that it needs after its docstring, if it has one.
    `more` has the lines that import further names."""
    tree = ast.parse(source)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    imports = [line for name, line in {**IMPORTS, **(more or {})}.items() if name in used]
    lines, start = source.split("\n"), tree.body[0].end_lineno if ast.get_docstring(tree) else 0
    return _formatted("\n".join([*lines[:start], *imports, "", *lines[start:], ""]))


def _formatted(source: str) -> str:
    for command in (["check", "--select=I", "--fix-only", "--quiet"], ["format"]):
        source = subprocess.run(
            [find_ruff_bin(), *command, "--isolated", "--no-cache", "-"],
            input=source, capture_output=True, encoding="utf-8", check=True,
        ).stdout  # fmt: skip
    return source
