"""Picks from the runtime what one pipeline and its data can reach, for an export to carry."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from dali_lab.compiler.export.conditions import draws_shapes, known_conditions
from dali_lab.compiler.export.folding import Conditions, folded
from dali_lab.compiler.ir import library
from dali_lab.compiler.lowering import Program

_DRAWING = "rasterize"
"""The method by which a format adds masks and polygons to a record."""
_CALLED_BY_USERS = {"Loader"}
_OWN_BASES = {"NamedTuple", "Protocol"}


class _Part(NamedTuple):
    """A method, or all the rest of a definition."""

    method: str
    lines: range
    names: tuple[str, ...]
    attributes: frozenset[str]


def inlined(program: Program, text: str, roots: Iterable[str]) -> tuple[list[str], list[str]]:
    """The import lines and the definitions for these names, each after those that it needs. A
    method is left out if neither they nor `text` name it, and so is a branch that no run takes."""
    roots, attributes = list(roots), set(_part("", ast.parse(text).body).attributes)
    known = known_conditions(program, roots, attributes)
    draws = draws_shapes(program, attributes)
    while True:
        reached = _reached(roots, attributes, known, draws=draws)
        found = attributes.union(*(x.attributes for parts in reached.values() for x in parts))
        if found == attributes:
            break
        attributes = found
    imports = {library.PRELUDE[name] for name in roots if name in library.PRELUDE}
    sources = []
    for name, parts in reached.items():
        own = library.definitions()[name].imports
        imports.update(own[used] for part in parts for used in part.names if used in own)
        lines, every = _parts(name, *known.get(name, {}).items())
        dropped = {number for part in every if part not in parts for number in part.lines}
        sources.append("\n".join(x for number, x in enumerate(lines) if number not in dropped))
    return sorted(imports), sources


def _reached(
    roots: list[str], attributes: Collection[str], known: Mapping[str, Conditions], *, draws: bool
) -> dict[str, list[_Part]]:
    seen: set[str] = set()
    ordered: dict[str, list[_Part]] = {}

    def is_used(owner: str, method: str) -> bool:
        is_drawing = method == _DRAWING and owner.endswith("Records")
        return not method or (method in attributes and (draws or not is_drawing))

    def visit(name: str) -> None:
        if name in library.definitions() and name not in seen:
            seen.add(name)
            _, every = _parts(name, *known.get(name, {}).items())
            parts = [x for x in every if is_used(name, x.method)]
            for need in (used for part in parts for used in part.names):
                if need in library.definitions()[name].needs:
                    visit(need)
            ordered[name] = parts

    for name in roots:
        visit(name)
    return ordered


@cache
def _parts(name: str, *known: tuple[str, bool]) -> tuple[list[str], list[_Part]]:
    source = folded(library.definitions()[name].source, dict(known))
    body = ast.parse(source).body
    methods = list(_optional_methods(body[0]))
    if isinstance(body[0], ast.ClassDef):
        body[0].body = [each for each in body[0].body if each not in methods]
    own = [_part(each.name, [each], _lines_of(each)) for each in methods]
    return source.split("\n"), [_part("", body), *own]


def _optional_methods(node: ast.stmt) -> Iterator[ast.FunctionDef]:
    """Yields the methods that can be dropped if unused. A subclass of another library's class has
    none, since that library may call them."""
    if not isinstance(node, ast.ClassDef) or node.name in _CALLED_BY_USERS:
        return
    if {ast.unparse(base) for base in node.bases} <= {*_OWN_BASES, *library.definitions()}:
        for each in node.body[1:]:  # The first statement stays, so that the class has a body.
            if isinstance(each, ast.FunctionDef) and not each.name.startswith("__"):
                yield each


def _lines_of(node: ast.AST) -> range:
    assert isinstance(node, ast.stmt)
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
    return range(first - 1, node.end_lineno or first)


def _part(method: str, statements: list[ast.stmt], lines: range = range(0)) -> _Part:
    """Collects the names and attributes used. Strings count as attributes, for `getattr`."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    names = dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name))
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    texts = {x.value for x in nodes if isinstance(x, ast.Constant) and isinstance(x.value, str)}
    return _Part(method, lines, tuple(names), frozenset(attributes | texts))
