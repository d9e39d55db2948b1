"""Code and URLs that came with a graph file. Nothing runs or is contacted before the user trusts
the file, and its code never replaces an operator that this process has already."""

import filecmp
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count

from dali_lab.custom.plugins import load_plugin
from dali_lab.custom.sources import renamed
from dali_lab.runtime.authoring.signatures import spec_for
from dali_lab.runtime.catalog.foreign_urls import untrusted_urls
from dali_lab.runtime.catalog.operators.custom_op import Captured, PluginOp, defined
from dali_lab.runtime.catalog.registry import register, specs
from dali_lab.runtime.data.places import trust_places, untrusted_places
from dali_lab.runtime.data.storage.remote.access import origin_of, trust
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.model import Model, Node
from dali_lab.runtime.graph.values import CODE, Code


def untrusted(model: Model) -> dict[str, Code]:
    """What would run, by operator."""
    carried = {node.op: node.args[CODE] for node in model.nodes.values() if CODE in node.args}
    return {op: code for op, code in carried.items() if not _is_defined(op, code)}


def untrusted_data(model: Model) -> list[str]:
    """The places that would be contacted or written to."""
    places = [place for ref in _data_of(model) for place in untrusted_places(ref)]
    hosts = [origin_of(url) for node in model.nodes.values() for url in untrusted_urls(node)]
    return list(dict.fromkeys([*places, *hosts]))


def trusted(model: Model) -> Model:
    """Allows the graph's places and runs its code. An operator whose name is taken gets another,
    such as `blur_2`."""
    for ref in _data_of(model):
        trust_places(ref)
    for host in untrusted_data(model):
        trust(host)
    model = _renaming(model, lambda node: node.op in specs())
    for op, code in untrusted(model).items():
        try:
            _define(op, code)
        except GraphError as error:
            raise GraphError(f"{op}: {error}") from None
    return model


def with_own_operators(model: Model) -> Model:
    """Drops the code that came for operators which this process defines too."""
    return _with_nodes(model, lambda node: _without_code(node) if node.op in specs() else node)


def told_apart(model: Model) -> Model:
    """A file has one definition for each name. So where a paste has brought two together, the one
    that is not trusted gets another name. Code that is defined already is no longer carried."""

    def settled(node: Node) -> Node:
        is_known = CODE in node.args and _is_defined(node.op, node.args[CODE])
        return _without_code(node) if is_known else node

    model = _with_nodes(model, settled)
    nodes = sorted(model.nodes.values(), key=lambda node: CODE in node.args)
    first = {node.op: node.args.get(CODE) for node in reversed(nodes)}
    return _renaming(model, lambda node: first[node.op] != node.args[CODE])


def _renaming(model: Model, clashes: Callable[[Node], bool]) -> Model:
    codes = {node.op: node.args.get(CODE) for node in model.nodes.values()}

    def candidates(node: Node) -> Iterator[tuple[str, Code]]:
        name = node.op.removeprefix("custom.")
        for number in count(2):
            yield f"{node.op}_{number}", renamed(node.args[CODE], name, f"{name}_{number}")

    def apart(node: Node) -> Node:
        is_python = CODE in node.args and node.args[CODE].kind != "plugin"
        if not is_python or _is_defined(node.op, node.args[CODE]) or not clashes(node):
            return node
        op, code = next(
            (op, code)
            for op, code in candidates(node)
            if _is_defined(op, code) or (op not in specs() and codes.get(op, code) == code)
        )
        codes[op] = code
        return replace(node, op=op, args={**node.args, CODE: code})

    return _with_nodes(model, apart)


def _data_of(model: Model) -> list[DataRef]:
    return [
        x for node in model.nodes.values() for x in node.args.values() if isinstance(x, DataRef)
    ]


def _with_nodes(model: Model, change: Callable[[Node], Node]) -> Model:
    return Model(map(change, model.nodes.values()), model.layout)


def _without_code(node: Node) -> Node:
    return replace(node, args={key: value for key, value in node.args.items() if key != CODE})


def _is_defined(op: str, code: Code) -> bool:
    with suppress(GraphError):  # No file can hold the present definition, so it is another one.
        return op in specs() and specs()[op].code() == code
    return False


def _define(op: str, code: Code) -> None:
    if code.kind == "plugin":
        _check_same_library(op, code.path)
        load_plugin(code.path)
        return
    made = defined(code.source)
    function = getattr(made, "function", made)
    if f"custom.{getattr(function, '__name__', '')}" != op:
        raise GraphError("its source defines some other function.")
    register(spec_for(code.kind, function, lambda: Captured(code.source)))


def _check_same_library(op: str, path: str) -> None:
    """A compiled operator cannot be renamed."""
    with suppress(OSError):  # Loading reports a library that is missing.
        if isinstance(spec := specs().get(op), PluginOp) and not filecmp.cmp(spec.library, path):
            raise GraphError(
                f"it is loaded from {spec.library} already, and the file names another library. "
                f"To use that in every graph, call dl.load_plugin({path!r})."
            )
