"""`dl.load_plugin`."""

import os
from dataclasses import fields
from itertools import product
from pathlib import Path

from nvidia.dali import backend, plugin_manager

from dali_lab.processes.calls import call_in_new_process
from dali_lab.runtime.authoring.signatures import GROUP
from dali_lab.runtime.catalog.operators.custom_op import PluginOp
from dali_lab.runtime.catalog.operators.schemas import dali_operators
from dali_lab.runtime.catalog.registry import register, specs
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.values import plain_path

_DISTINCT_INPUTS = 8
"""Inputs past this many are taken to be like the last."""


def load_plugin(path: str | os.PathLike[str]) -> list[str]:
    """Adds the operators of a DALI plugin to `dl.fn`, and gives their names.

    Load it again after rebuilding it. The library itself is only ever loaded by the preview's
    worker and by exports, so this process is safe from it.
    """
    library = Path(path).expanduser().absolute()
    if not library.is_file():
        raise GraphError(f"There is no plugin {library}.")
    found = call_in_new_process(_describe, plain_path(library))
    for spec in found:
        register(spec)
    return [spec.path for spec in found]


def _describe(library: str) -> list[PluginOp]:
    known = set(specs())
    try:
        plugin_manager.load_library(library)
    except RuntimeError as error:
        raise GraphError(f"DALI cannot load {library}: {str(error).splitlines()[0]}") from None
    found = []
    for spec in dali_operators():
        if spec.op in known:
            continue
        count = min(spec.schema.MaxNumInput(), _DISTINCT_INPUTS)
        cases = product(range(count), ("cpu", "gpu"), ("cpu", "gpu", "mixed"))
        plain = {each.name: getattr(spec, each.name) for each in fields(spec)}
        plain |= {"function": None, "schema": None, "group": GROUP}
        found.append(
            PluginOp(
                **plain,
                library=library,
                outputs=spec.schema.CalculateOutputs(backend.OpSpec(spec.schema.Name())),
                input_devices={case: spec.input_device(*case) for case in cases},
            )
        )
    if not found:
        raise GraphError(f"{library} adds no operator to DALI.")
    return found
