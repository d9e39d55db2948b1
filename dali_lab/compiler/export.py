"""Writes the standalone module."""

import re
import subprocess
from itertools import pairwise

from ruff import find_ruff_bin

from dali_lab.compiler import interface, library
from dali_lab.compiler.custom_nodes import PreviewOnly
from dali_lab.compiler.lowering import Program
from dali_lab.compiler.statements import names_in

_DOCSTRING = '''"""A DALI pipeline, exported by dali_lab. It does not need dali_lab to run.

`loader(batch_size)` goes into a training loop. `build(batch_size)` gives the pipeline
itself, whose outputs are named in OUTPUTS.
"""'''

_SUPPRESSION = re.compile(r" +# (noqa|type: ignore)\b.*")


def module_text(program: Program) -> str:
    """The user's pipeline, then `build` and `loader`, then the helpers that those reach."""
    for definition in program.definitions:
        if isinstance(definition, PreviewOnly):
            raise definition.error
    main, ending = _main(program)
    used = names_in(main + ending)
    in_order = [name for name in dict.fromkeys(re.findall(r"\w+", main + ending)) if name in used]
    imports, helpers = library.inlined(in_order)
    parts = [
        _DOCSTRING,
        "from __future__ import annotations",
        "\n".join(imports),
        main,
        "# What follows is dali_lab's runtime, as far as this pipeline uses it.",
        *(_SUPPRESSION.sub("", helper) for helper in helpers),
        ending,
    ]
    return formatted("\n\n".join(parts) + "\n")


def module_in_memory(program: Program) -> str:
    """The same module, but importing its helpers from dali_lab."""
    text = "".join(_main(program))
    return "\n".join([*library.imported(names_in(text)), text, ""])


def _main(program: Program) -> tuple[str, str]:
    """What comes before the helpers, and after: the last line of a definition needs them."""
    definitions = [each.rpartition("\n") for each in program.definitions]
    parts = [
        "\n".join(interface.constants(program)),
        _spaced(program),
        *(d[0] for d in definitions),
    ]
    main = "\n\n".join([*parts, "\n".join(interface.functions(program))])
    return main, "".join(f"\n{each[2]}" for each in definitions)


def formatted(source: str) -> str:
    """With its imports sorted and its layout as Ruff's defaults have it."""
    for command in (["check", "--select=I", "--fix-only", "--quiet"], ["format"]):
        source = subprocess.run(
            [find_ruff_bin(), *command, "--isolated", "--no-cache", "-"],
            input=source, capture_output=True, encoding="utf-8", check=True,
        ).stdout  # fmt: skip
    return source


def _spaced(program: Program) -> str:
    """The pipeline function, with an empty line around each node of more than one line."""
    groups: list[list[str]] = []
    previous = None
    for text, node in program.lines:
        nested = text.startswith((" " * 8, "    elif ", "    else:"))
        if node != previous and not nested:
            groups.append([])
            previous = node
        groups[-1].append(text)
    lines = [*groups[0], *groups[1]]
    for before, group in pairwise(groups[1:]):
        lines += [""] * (len(before) > 1 or len(group) > 1) + group
    return "\n".join(lines)
