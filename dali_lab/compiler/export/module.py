"""Writes the standalone module, with its runtime inside or in a file beside it."""

import ast
import re
import subprocess
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ruff import find_ruff_bin

from dali_lab.compiler.export.checksum import code_digest
from dali_lab.compiler.export.destination import Destination
from dali_lab.compiler.export.file_paths import with_portable_paths
from dali_lab.compiler.export.inlining import inlined
from dali_lab.compiler.export.interface import Interface
from dali_lab.compiler.ir import library
from dali_lab.compiler.ir.expressions import is_call_of
from dali_lab.compiler.ir.names import Namer
from dali_lab.compiler.ir.printer import function_text
from dali_lab.compiler.lowering import Program
from dali_lab.runtime.ops.gathering import gather_tiles

_PURPOSE = """A DALI pipeline, exported by dali_lab. It does not need dali_lab to run.

`loader(batch_size)` goes into a training loop. `build(batch_size)` gives the pipeline
itself, whose outputs are named in OUTPUTS."""
_EFFECTS = (
    "Importing it changes nothing. A run sets DALI_MALLOC_POOL_THRESHOLD=64k unless that is set, "
    "and DALI writes the Python that it generates to the temporary folder."
)
_CACHE = (
    "The data's index, and copies of images that DALI cannot decode, go to DALI_LAB_CACHE or else "
    "~/.cache/dali_lab."
)
_RUNTIME_DOCSTRING = '''"""dali_lab's runtime, which the exported pipelines in this folder share.

It is generated, and named for its content. Do not edit it.
"""'''
_FUTURE = "from __future__ import annotations"
_SUPPRESSION = re.compile(r" +# (noqa|type: ignore)\b.*")
_WIDTH = 88


def module_text(program: Program, path: Path | None = None, *, separate: bool = False) -> str:
    """The user's pipeline, then `build` and `loader`, then any runtime that it carries."""
    function = with_portable_paths(program.function, Destination(path))
    definitions = function.definitions
    for definition in definitions:
        if definition.refusal:
            raise definition.refusal
    pipeline = function_text(function)
    operators = [each.source for each in definitions]
    ending = "\n".join(each.start for each in definitions if each.source)
    taken = {*program.supplied, *library.names_in("\n".join([pipeline, *operators, ending]))}
    alias = Namer(taken).take("rt")
    interface = Interface(program, Destination(path, f"{alias}." if separate else ""))
    if separate:
        pipeline = _qualified(pipeline, alias)
    parts = ["\n".join(interface.constants()), pipeline, *operators, *interface.functions()]
    main = "\n".join(parts)
    used = library.names_in(f"{main}\n{ending}")
    names = [*(x for x in dict.fromkeys(re.findall(r"\w+", main + ending)) if x in used)]
    names += interface.helpers
    if separate:
        imports = [library.PRELUDE[name] for name in names if name in library.PRELUDE]
        imports += _runtime_imports(alias, [x for x in names if x in library.definitions()])
        helpers = []
    else:
        imports, sources = inlined(program, f"{main}\n{ending}", names)
        helpers = ["# What follows is dali_lab's runtime, as far as this pipeline uses it."]
        helpers += [_SUPPRESSION.sub("", source) for source in sources]
    head = [_docstring(program, interface), _FUTURE, "\n".join(imports)]
    return formatted("\n\n".join([*head, main, *helpers, ending]) + "\n")


@cache
def shared_runtime() -> tuple[str, str]:
    """The name and the text of the module that holds the whole runtime."""
    imports, sources = library.whole()
    body = [_RUNTIME_DOCSTRING, _FUTURE, "\n".join(imports), *sources]
    text = formatted(_SUPPRESSION.sub("", "\n\n".join(body)) + "\n")
    return f"dali_lab_runtime_{code_digest(text)[:8]}", text


def _packages(program: Program) -> Iterator[str]:
    """Names what it needs beyond DALI, NumPy and what its images' formats need."""
    if any(is_call_of(x, gather_tiles.__name__) for x in program.function.expressions()):
        yield "On a GPU, its mosaic is fastest with CuPy."
    if program.data and any(leaf.format == "tfrecord" for leaf in program.data.leaves()):
        yield "It needs the package google-crc32c."


def _docstring(program: Program, interface: Interface) -> str:
    variables = interface.data.variables() if interface.data else []
    places = [f"If the data has moved, pass `data=` or set {', '.join(variables)}"] * bool(
        variables
    )
    places += ["If the folder FILES has moved, set <NAME>_FILES"] * bool(interface.files)
    moving = f"{'. '.join(places)}, where <NAME> is this file's name in capitals, without .py."
    notes = [*_packages(program), _EFFECTS, _CACHE * bool(interface.data), moving * bool(places)]
    return f'"""{_PURPOSE}\n\n{textwrap.fill(" ".join(filter(None, notes)), _WIDTH)}\n"""'


def _runtime_imports(alias: str, names: list[str]) -> list[str]:
    """The export may be a script's neighbour, or part of a package. The user's own code knows
    these `names` of the runtime without the alias."""
    imported = f"import {shared_runtime()[0]} as {alias}"
    either = f"if __package__:\n    from . {imported}\nelse:\n    {imported}\n"
    return [either, *(f"{name} = {alias}.{name}" for name in names)]


def _qualified(source: str, alias: str) -> str:
    """With the runtime's names as attributes of its module. No variable has such a name."""
    lines = source.encode().split(b"\n")
    names = (x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Name))
    places = [(x.lineno - 1, x.col_offset) for x in names if x.id in library.definitions()]
    for row, column in sorted(places, reverse=True):
        lines[row] = lines[row][:column] + f"{alias}.".encode() + lines[row][column:]
    return b"\n".join(lines).decode()


def formatted(source: str) -> str:
    """With its imports sorted and its layout as Ruff's defaults have it."""
    for command in (["check", "--select=I", "--fix-only", "--quiet"], ["format"]):
        source = subprocess.run(
            [find_ruff_bin(), *command, "--isolated", "--no-cache", "-"],
            input=source, capture_output=True, encoding="utf-8", check=True,
        ).stdout  # fmt: skip
    return source
