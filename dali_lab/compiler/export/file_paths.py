"""Rewrites the paths of DALI's own readers and of plugins, so that an export can be shared."""

import os
from dataclasses import replace
from pathlib import Path

from dali_lab.compiler.export.destination import Destination
from dali_lab.compiler.ir.expressions import Expression, Literal, Name, PathLiteral, call
from dali_lab.compiler.ir.operations import Definition, Function, rewritten
from dali_lab.compiler.ir.printer import printed
from dali_lab.runtime.data.data_paths import beside_module, reader_path
from dali_lab.runtime.ops.plugins import load_plugin_once

_MODULE = Name("__file__")


def readers_folder(function: Function) -> str | None:
    """The folder that holds all the paths given to DALI's operators, if there are any."""
    paths = [str(each.value) for each in function.expressions() if isinstance(each, PathLiteral)]
    if not paths:
        return None
    common = Path(os.path.commonpath(paths))
    is_leaf = str(common) in paths and not os.path.isdir(common)  # noqa: PTH112
    return str(common.parent if is_leaf else common)


def with_portable_paths(function: Function, destination: Destination) -> Function:
    """Names each reader's path from the module's constant FILES, which is `readers_folder`."""
    folder, module = readers_folder(function), [_MODULE] * bool(destination.path)

    def changed(expression: Expression) -> Expression:
        if isinstance(expression, PathLiteral):
            name = os.path.relpath(str(expression.value), folder)
            return call(reader_path, Name("FILES"), Literal(name), *module)
        operands = tuple(map(changed, expression.operands))
        return expression.with_operands(operands) if operands else expression

    def loaded(definition: Definition) -> Definition:
        if not definition.plugin:
            return definition
        if (path := destination.portable(definition.plugin)) == definition.plugin:
            return definition
        start = call(load_plugin_once, call(beside_module, Literal(path), _MODULE))
        return replace(definition, start=printed(start))

    body = rewritten(function.body, lambda each: replace(each, value=changed(each.value)))
    return replace(function, body=body, definitions=tuple(map(loaded, function.definitions)))
