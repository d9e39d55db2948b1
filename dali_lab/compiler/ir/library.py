"""The runtime's definitions as text, for exports to carry."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dali_lab import runtime

_PACKAGE = runtime.__name__

PRELUDE = {
    "np": "import numpy as np",
    "Any": "from typing import Any",
    "tfrecord": "from nvidia.dali import tfrecord",
    **{
        name: f"from nvidia.dali import {name}"
        for name in ("Pipeline", "fn", "math", "newaxis", "pipeline_def", "types")
    },
}
"""What generated code may use besides the runtime."""


@dataclass(frozen=True)
class Definition:
    module: str
    source: str
    needs: tuple[str, ...]
    """The other definitions that it uses."""
    imports: Mapping[str, str]
    """The line that imports each name that it takes from another library."""


@cache
def definitions() -> dict[str, Definition]:
    root = Path(runtime.__file__).parent
    found: dict[str, Definition] = {}
    for path in sorted(root.rglob("*.py")):
        module = ".".join([_PACKAGE, *path.relative_to(root).with_suffix("").parts])
        for name, definition in _read(module, path.read_text(encoding="utf-8")):
            if found.setdefault(name, definition) is not definition:
                raise RuntimeError(f"{module} and {found[name].module} both define {name}.")
    return found


@cache
def callers_of(name: str) -> frozenset[str]:
    """The definitions that reach this one, however indirectly."""
    found = [name]
    for callee in found:
        found += [n for n, each in definitions().items() if callee in each.needs and n not in found]
    return frozenset(found)


def names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


@cache
def reserved_names() -> frozenset[str]:
    """Every name that may be global in a generated module."""
    imports = {line for each in definitions().values() for line in each.imports.values()}
    modules = (line.split()[-1].partition(".")[0] for line in imports)
    return frozenset({*definitions(), *PRELUDE, *modules})


def imported(names: Iterable[str]) -> list[str]:
    """Lines that import these names, taking the runtime's from dali_lab."""
    known = definitions()
    return [
        PRELUDE.get(name) or f"from {known[name].module} import {name}"
        for name in sorted(names)
        if name in PRELUDE or name in known
    ]


def whole() -> tuple[list[str], list[str]]:
    """The import lines and the definitions of the whole runtime, each after those that it needs."""
    known = definitions()
    seen: set[str] = set()
    sources = []

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for need in known[name].needs:
                visit(need)
            sources.append(known[name].source)

    for name in sorted(known):
        visit(name)
    return sorted({line for each in known.values() for line in each.imports.values()}), sources


def _read(module: str, text: str) -> Iterable[tuple[str, Definition]]:
    body, lines = ast.parse(text).body, text.splitlines()
    imports: dict[str, str] = {}
    ours: set[str] = set()
    spans: dict[str, list[ast.stmt]] = {}
    for statement in body:
        match statement:
            case ast.ImportFrom(module=str(origin)) if origin.startswith(_PACKAGE):
                ours.update(alias.name for alias in statement.names)
            case ast.Import() | ast.ImportFrom():
                start = (
                    "import"
                    if isinstance(statement, ast.Import)
                    else f"from {statement.module} import"
                )
                for alias in statement.names:
                    bound = alias.asname or alias.name.partition(".")[0]
                    imports[bound] = f"{start} {ast.unparse(alias)}"
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
            ):
                spans[name] = [statement]
            case ast.Expr(value=ast.Constant()) if spans:  # the docstring of a constant
                spans[next(reversed(spans))].append(statement)
    for name, statements in spans.items():
        first = min(
            node.lineno for node in [statements[0], *getattr(statements[0], "decorator_list", [])]
        )
        while lines[first - 2].startswith("#"):
            first -= 1
        used = dict.fromkeys(n.id for n in ast.walk(statements[0]) if isinstance(n, ast.Name))
        yield (
            name,
            Definition(
                module,
                "\n".join(lines[first - 1 : statements[-1].end_lineno]),
                tuple(
                    other for other in used if other != name and (other in ours or other in spans)
                ),
                {other: imports[other] for other in used if other in imports},
            ),
        )
