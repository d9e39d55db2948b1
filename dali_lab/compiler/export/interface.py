"""Writes what users call in an exported module: `build` and `loader`."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from dali_lab.compiler.export.data_code import DataCode
from dali_lab.compiler.export.destination import Destination
from dali_lab.compiler.export.file_paths import readers_folder
from dali_lab.compiler.ir.printer import call_text
from dali_lab.compiler.lowering import Program
from dali_lab.runtime.geometry.source_frame import to_source
from dali_lab.runtime.loader.epochs import Loader
from dali_lab.runtime.loader.spec import PipelineSpec


class Interface:
    """The keyword of one of the user's objects can be any name in lower case that is not among
    `NUMBERED_KEYWORDS`. So these functions use no such global, and give way to such a keyword."""

    def __init__(self, program: Program, destination: Destination) -> None:
        self._program, self._prefix = program, destination.prefix
        self.data = program.data and DataCode(program.data, destination)
        self.helpers = [to_source.__name__] if "matrix" in program.outputs else []
        """The runtime's functions that the module has for its user, and not for its pipeline."""
        folder = readers_folder(program.function)
        self.files = folder and destination.portable(folder)
        """The folder from which DALI's own readers read."""

    def constants(self) -> Iterator[str]:
        names = ["CLASSES"] * bool(self.data) + ["OUTPUTS", "build", "loader"]
        yield f"__all__ = {[*names, *self.helpers]!r}"
        yield f"OUTPUTS = {self._program.outputs!r}"
        yield from self.data.constants() if self.data else ()
        yield from [f"FILES = {self.files!r}"] if self.files else ()

    def functions(self) -> Iterator[str]:
        spec = f"{self._prefix}PipelineSpec"
        records = call_text("open_data", *self.data.parameters()) if self.data else "None"
        own = [records, "batch_size"]
        build = f"{call_text(spec, 'pipeline', 'OUTPUTS', **self._facts('arguments', 'gpu_only'))}"
        yield from self._function("build", "Pipeline", PipelineSpec.build, build, "spec.build", own)
        loader = f"{self._prefix}Loader"
        described = call_text(spec, "pipeline", "OUTPUTS", **self._facts())
        yield from self._function("loader", loader, Loader, described, loader, ["spec", *own])
        yield from self.data.open_data() if self.data else ()

    def _function(
        self,
        name: str,
        result: str,
        target: Callable[..., Any],
        spec: str,
        callee: str,
        positional: list[str],
    ) -> Iterator[str]:
        """It hands its arguments to `target`. An inline export spells out that one's keywords and
        docstring, and a separate one refers to them."""
        supplied = self._program.supplied
        keywords = [
            each
            for each in inspect.signature(target).parameters.values()
            if each.kind is each.KEYWORD_ONLY and each.name not in supplied and not self._prefix
        ]
        own = self.data.parameters() if self.data else {}
        own |= dict.fromkeys(supplied, "object")
        more = "options_" if "options" in supplied else "options"
        listed = [*map(str, keywords), *(f"{key}: {rest}" for key, rest in own.items())]
        parameters = ["batch_size: int", *["*"] * bool(listed), *listed, f"**{more}: Any"]
        yield f"def {name}({', '.join(parameters)}) -> {result}:"
        doc = inspect.getdoc(target.__init__ if target is Loader else target) or ""
        if self._prefix:
            doc = f"{doc.partition('.')[0]}. See `{self._prefix}{target.__qualname__}`."
        yield '    """' + doc.replace("\n", "\n    ") + "\n    " * ("\n" in doc) + '"""'
        yield f"    spec = {spec}"
        passed = [*(f"{each.name}={each.name}" for each in keywords), f"**{more}"]
        yield f"    return {call_text(callee, *positional, *passed)}"

    def _facts(self, *only: str) -> dict[str, str]:
        """The fields of the `PipelineSpec` that differ from their defaults."""
        program = self._program
        values = {
            "ragged": list(program.ragged),
            "gpu_only": list(program.gpu_only),
            "stateful": bool(program.stateful or program.has_sources),
            "has_sources": program.has_sources,
            "encodes_labels": program.encodes_labels,
            "box_format": program.box_format != "ltrb" and program.box_format,
        }
        facts = {name: repr(value) for name, value in values.items() if value}
        facts |= {"arguments": f"[{', '.join(program.supplied)}]"} if program.supplied else {}
        return {name: text for name, text in facts.items() if name in only or not only}
