"""Code that came with a graph file. None of it runs before the user trusts the file."""

from dali_lab.custom.plugins import load_plugin
from dali_lab.runtime.authoring.signatures import spec_for
from dali_lab.runtime.catalog.operators.custom_op import Captured, defined
from dali_lab.runtime.catalog.registry import register
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.model import Model
from dali_lab.runtime.graph.values import CODE, Code


def untrusted(model: Model) -> dict[str, Code]:
    """What would run, by operator."""
    return {node.op: node.args[CODE] for node in model.nodes.values() if CODE in node.args}


def define_all(model: Model) -> None:
    for op, code in untrusted(model).items():
        try:
            _define(op, code)
        except GraphError as error:
            raise GraphError(f"{op}: {error}") from None


def _define(op: str, code: Code) -> None:
    if code.kind == "plugin":
        load_plugin(code.path)
        return
    made = defined(code.source)
    function = getattr(made, "function", made)
    if f"custom.{getattr(function, '__name__', '')}" != op:
        raise GraphError("its source defines some other function.")
    register(spec_for(code.kind, function, lambda: Captured(code.source)))
