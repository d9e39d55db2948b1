"""Writes a function, and all that it refers to, as source that stands alone."""

import ast
import builtins
import inspect
import io
import pickle
import symtable
import sys
import sysconfig
import tokenize
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from dali_lab.custom.kernels import is_kernel, kernel_source
from dali_lab.runtime.authoring import namespaces
from dali_lab.runtime.authoring.wires import Sample
from dali_lab.runtime.catalog.operators.custom_op import FACTORY, Captured
from dali_lab.runtime.compiler.ir.literals import literal
from dali_lab.runtime.compiler.ir.printer import printed
from dali_lab.runtime.errors import GraphError

MAX_ARRAY_ITEMS = 100_000
_LAB_NAMES = {"fn": namespaces.fn, "math": namespaces.math, "Sample": Sample}
_LIBRARIES = [Path(sysconfig.get_path(key)) for key in ("stdlib", "purelib", "platlib")]


class _UnwritableError(Exception):
    pass


def capture(functions: Mapping[str, Callable[..., Any]], result: str) -> Captured:
    """`result` is what the factory returns: an expression of these functions' names."""
    writer = _Writer()
    for name, function in functions.items():
        writer.bind(name, function, own=True)
    body = "\n".join([*sorted(writer.imports), *writer.statements, f"return {result}"])
    return Captured(f"def {FACTORY}():\n{_indented(body)}", next(iter(writer.problems), ""))


class _Writer:
    def __init__(self) -> None:
        self.bound: dict[str, Any] = {}
        self.imports: set[str] = set()
        self.statements: list[str] = []
        self.problems: list[str] = []

    def bind(self, name: str, value: Any, *, own: bool = False) -> None:
        if name in self.bound:
            if self.bound[name] is not getattr(value, "_plain_function", value):
                raise GraphError(
                    f"`{name}` means two things in the functions that it uses. Rename one."
                )
            return
        own = own or hasattr(value, "_plain_function")  # an operator inside another
        value = self.bound[name] = getattr(value, "_plain_function", value)
        inner = (
            inspect.unwrap(value) if callable(value) and hasattr(value, "__wrapped__") else value
        )
        if own or (isinstance(inner, FunctionType) and not _is_library(inner.__module__)):
            self.function(name, value if own else inner, own=own)
        elif line := _import_line(name, value):
            self.imports.add(line)
        else:
            self.statements.append(f"{name} = {self.value(name, value)}")

    def function(self, name: str, function: FunctionType, *, own: bool) -> None:
        try:
            source = _source_of(function, keep_decorators=not own)
        except (OSError, TypeError, SyntaxError, _UnwritableError):
            if own:
                raise GraphError(
                    "its source cannot be read. Define it with `def`, in a cell or a file."
                ) from None
            self.statements.append(f"{name} = {self.pickled(name, function)}")
            return
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        scope = {**function.__globals__, **{key: cell.cell_contents for key, cell in cells}}
        for used in _outside_names(source):
            if used in scope and used != function.__name__:
                _check_lab_use(source, used, scope[used])
                self.bind(used, scope[used])
            elif used != function.__name__ and not hasattr(builtins, used):
                raise GraphError(f"{function.__name__} uses `{used}`, which is not defined.")
        self.statements.append(source)
        if name != function.__name__:
            self.statements.append(f"{name} = {function.__name__}")

    def value(self, name: str, value: Any) -> str:
        try:
            return self.written(value)
        except _UnwritableError:
            return self.pickled(name, value)

    def pickled(self, name: str, value: Any) -> str:
        problem = (
            f"it refers to `{name}`, a {type(value).__name__}, which cannot be written as source."
        )
        self.problems.append(f"{problem} Make it inside the function, or import it from a package.")
        self.imports.add("import pickle")
        try:
            return f"pickle.loads({cloudpickle.dumps(value)!r})"
        except (pickle.PicklingError, TypeError):
            raise GraphError(problem) from None

    def written(self, value: Any) -> str:
        if value is sys.modules["dali_lab"]:
            return "lab_names"
        for name, member in _LAB_NAMES.items():
            if value is member:
                return f"lab_names.{name}"
        if isinstance(value, np.ndarray | np.generic):
            if value.size > MAX_ARRAY_ITEMS or value.dtype.kind not in "biuf":
                raise _UnwritableError
            self.imports.add("import numpy")
            array = f"numpy.array({printed(literal(value.tolist()))}, {value.dtype.name!r})"
            return array + (
                "[()]"
                if isinstance(value, np.generic)
                else (f".reshape({value.shape})" if not value.size else "")
            )
        if value is None or type(value) in (bool, int, float, str):
            return printed(literal(value))
        if type(value) is bytes or type(value) is range:
            return repr(value)
        if type(value) is dict:
            return (
                "{"
                + ", ".join(f"{self.written(k)}: {self.written(v)}" for k, v in value.items())
                + "}"
            )
        if type(value) in (list, tuple, set, frozenset):
            items = [self.written(item) for item in value]
            items = items if isinstance(value, list | tuple) else sorted(items)
            listed = ", ".join(items) + ("," if len(items) == 1 else "")
            spelled: dict[type, str] = {list: f"[{listed}]", tuple: f"({listed})"}
            return spelled.get(type(value), f"{type(value).__name__}([{listed}])")
        if isinstance(value, Path):
            self.imports.add("import pathlib")
            return f"pathlib.Path({str(value)!r})"
        if type(value).__name__ in {"DALIDataType", "DALIImageType", "DALIInterpType"}:
            self.imports.add("import nvidia.dali.types")
            return f"nvidia.dali.types.{value.name}"
        if is_kernel(value):
            self.imports.add("import cupy")
            return kernel_source(value)
        raise _UnwritableError


def _is_library(module: str | None) -> bool:
    if module in sys.builtin_module_names or (module or "").startswith("nvidia."):
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    installed = file and any(Path(file).is_relative_to(folder) for folder in _LIBRARIES)
    return bool(installed) and module != "__main__"


def _import_line(name: str, value: Any) -> str | None:
    is_module = isinstance(value, ModuleType)
    module = value.__name__ if is_module else getattr(value, "__module__", None)
    if not isinstance(module, str) or module.partition(".")[0] in {"dali_lab", "__main__"}:
        return None
    if is_module:
        package, _, last = module.rpartition(".")
    else:
        package, last = module, getattr(value, "__name__", "")
        if not _is_library(module) or getattr(sys.modules.get(module), last, None) is not value:
            return None
    alias = f" as {name}" if name != last else ""
    return f"from {package} import {last}{alias}" if package else f"import {last}{alias}"


def _check_lab_use(source: str, name: str, value: Any) -> None:
    """Inside an operator there are DALI's nodes, not wires, so most of dali_lab is of no use."""
    module = (
        value.__name__ if isinstance(value, ModuleType) else getattr(type(value), "__module__", "")
    )
    used = [
        f"{name}.{node.attr}"
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and getattr(node.value, "id", None) == name
        and not (module == "dali_lab" and node.attr in _LAB_NAMES)
    ]
    if module.startswith(("dali_lab.transforms", "dali_lab.runtime.transforms")) or (
        module == "dali_lab" and used
    ):
        raise GraphError(
            f"an operator cannot use {(used or [name])[0]}, only DALI's own operators. "
            "For transforms, write a plain function of a sample, with no decorator."
        )


def _source_of(function: FunctionType, *, keep_decorators: bool) -> str:
    text = inspect.getsource(function.__code__)
    margin = len(text) - len(text.lstrip(" \t"))
    lines = [
        line if verbatim else line[margin:] if not line[:margin].strip() else line
        for line, verbatim in _lines(text)
    ]
    statement = ast.parse("\n".join(lines)).body[0]
    if not isinstance(statement, ast.FunctionDef) or function.__name__ == "<lambda>":
        raise _UnwritableError
    return "\n".join(lines[0 if keep_decorators else statement.lineno - 1 : statement.end_lineno])


def _outside_names(source: str) -> list[str]:
    def walk(table: symtable.SymbolTable) -> Iterator[str]:
        yield from (
            each.get_name()
            for each in table.get_symbols()
            if each.is_global() and each.is_referenced()
        )
        for child in table.get_children():
            yield from walk(child)

    return sorted(set(walk(symtable.symtable(source, "<operator>", "exec"))))


def _indented(text: str) -> str:
    return "\n".join(
        line if verbatim or not line else f"    {line}" for line, verbatim in _lines(text)
    )


def _lines(text: str) -> list[tuple[str, bool]]:
    """Returns each line, and whether it is inside a multi-line string and must keep its indent."""
    inside: set[int] = set()
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        inside.update(range(token.start[0], token.end[0]))
    return [(line, number in inside) for number, line in enumerate(text.split("\n"))]
