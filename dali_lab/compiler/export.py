"""Writes the standalone module."""

import re
import subprocess

from ruff import find_ruff_bin

from dali_lab.compiler import interface, library
from dali_lab.compiler.lowering import Program
from dali_lab.compiler.printer import function_text

_DOCSTRING = '''"""A DALI pipeline, exported by dali_lab. It does not need dali_lab to run.

`loader(batch_size)` goes into a training loop. `build(batch_size)` gives the pipeline
itself, whose outputs are named in OUTPUTS.
"""'''

_SUPPRESSION = re.compile(r" +# (noqa|type: ignore)\b.*")


def module_text(program: Program) -> str:
    """The user's pipeline, then `build` and `loader`, then the helpers that those reach."""
    for definition in program.function.definitions:
        if definition.refusal:
            raise definition.refusal
    main, ending = _main(program)
    used = library.names_in(main + ending)
    in_order = [name for name in dict.fromkeys(re.findall(r"\w+", main + ending)) if name in used]
    imports, helpers = library.inlined([*in_order, *interface.helpers_offered(program)])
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


def _main(program: Program) -> tuple[str, str]:
    """What comes before the helpers, and after."""
    definitions = program.function.definitions
    parts = [
        "\n".join(interface.constants(program)),
        function_text(program.function),
        *(each.source for each in definitions),
        "\n".join(interface.functions(program)),
    ]
    return "\n\n".join(parts), "".join(f"\n{each.start}" for each in definitions)


def formatted(source: str) -> str:
    """With its imports sorted and its layout as Ruff's defaults have it."""
    for command in (["check", "--select=I", "--fix-only", "--quiet"], ["format"]):
        source = subprocess.run(
            [find_ruff_bin(), *command, "--isolated", "--no-cache", "-"],
            input=source, capture_output=True, encoding="utf-8", check=True,
        ).stdout  # fmt: skip
    return source
