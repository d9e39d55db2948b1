"""The canvas as the browser draws it."""

from collections.abc import Iterator, Mapping
from typing import Any

from dali_lab import datasets
from dali_lab.catalog.analysis import Analysis
from dali_lab.catalog.registry import specs
from dali_lab.catalog.spec import type_of_value
from dali_lab.catalog.types import SampleType, Type
from dali_lab.compiler.lowering import lower
from dali_lab.compiler.scopes import by_branch
from dali_lab.custom.trust import untrusted
from dali_lab.errors import LabError
from dali_lab.graph.data_ref import DataRef
from dali_lab.graph.encoding import encode
from dali_lab.graph.model import OUTPUT, Node
from dali_lab.graph.values import CODE, Code, Value
from dali_lab.runtime.records import SOURCE_FIELDS
from dali_lab.ui import groups, ports
from dali_lab.ui.data_picker import typed_arguments
from dali_lab.ui.history import Canvas
from dali_lab.ui.palette import family_of


def graph_view(canvas: Canvas) -> dict[str, Any]:
    analysis = canvas.analysis
    devices = _devices(analysis)
    used: dict[str, set[str]] = {name: set() for name in canvas.drawn.nodes}
    for node in canvas.drawn.nodes.values():
        for _, ref in node.wires():
            used[ref.node].add(ref.port)
    nodes = canvas.drawn.upstream(canvas.drawn.nodes)
    view = {
        "nodes": [_node(canvas, node, used[node.name], devices) for node in nodes],
        "wires": list(_wires(nodes)),
        "untrusted": [
            {"op": op, "text": described(code)} for op, code in untrusted(canvas.drawn).items()
        ],
        "branches": list(_branches(analysis)),
    }
    return view | groups.collapsed(view, canvas.drawn)


def described(code: Code) -> str:
    return f"A compiled plugin: {code.path}" if code.kind == "plugin" else code.source


def _wires(nodes: list[Node]) -> Iterator[dict[str, Any]]:
    """A sample wire skips if its source also reaches its target by way of other samples."""
    earlier: dict[str, set[str]] = {}
    for node in nodes:
        sources = {ref.node for _, ref in node.wires() if ref.port == "sample"}
        passed = set[str]().union(*(earlier[name] for name in sources))
        earlier[node.name] = passed | sources
        for key, ref in dict.fromkeys(node.wires()):
            ends = {"source": ref.node, "port": ref.port, "target": node.name, "key": key}
            yield {**ends, "skips": ref.port == "sample" and ref.node in passed}


def _node(canvas: Canvas, node: Node, used: set[str], devices: Mapping[str, str]) -> dict[str, Any]:
    analysis, name, spec = canvas.analysis, node.name, specs().get(node.op)
    inputs: dict[str, str] = {param.name: param.kind for param in ports.inputs_of(node)}
    for key, ref in node.wires():
        inputs.setdefault(key, "sample" if ref.port == "sample" else "argument")
    outputs: dict[str, Type | None] = {**ports.outputs_of(analysis, name)}
    outputs |= dict.fromkeys(sorted(used - outputs.keys()))
    packed = isinstance(outputs.get("sample"), SampleType)
    problem = analysis.problems.get(name)
    return {
        "name": name,
        "op": node.op,
        "family": family_of(spec) if spec else "tensor",
        "place": canvas.drawn.layout.get(name),
        "args": {key: _value(value) for key, value in node.args.items() if key != CODE},
        "inputs": [{"key": key, "kind": kind} for key, kind in inputs.items()],
        "outputs": [
            {
                "key": port,
                "kind": "sample" if isinstance(found, SampleType) else "tensor",
                "type": str(found or ""),
                "tucked": packed and port != "sample" and port not in used,
            }
            for port, found in outputs.items()
        ],
        "gives": _gives(analysis, name),
        "device": None if name in canvas.bypassed else devices.get(name),
        "problem": None if name in canvas.bypassed else problem and problem.message,
        "runs": name in analysis.nodes and name not in canvas.bypassed,
        "bypassed": name in canvas.bypassed,
        "python": bool(spec and spec.runs_python),
        "group": None,
        "permanent": name == OUTPUT,
    }


def _gives(analysis: Analysis, name: str) -> list[tuple[str, str]]:
    """Each tensor that comes out of the node, or of the graph, with its type."""
    types = dict(analysis.ports.get(name, {}))
    if name == OUTPUT and name in analysis.nodes:
        for key, value in analysis.nodes[name].args.items():
            found = type_of_value(value, analysis.type_of)
            types |= found.fields if isinstance(found, SampleType) else {key: found}
    return [(key, str(found)) for key, found in types.items() if not isinstance(found, SampleType)]


def _value(value: Value) -> Any:
    if not isinstance(value, DataRef):
        return encode(value)
    source = {"format": value.format, "path": value.path, "split": value.split}
    try:
        data = datasets.resolve(value)
    except LabError:  # which the node shows
        given = {"split": value.split, "images": value.images}
        options = {name: text for name, text in given.items() if text}
        return {"data": {**source, "options": options, "summary": "", "fields": []}}
    summary = f"{len(data):,} images, {len(data.classes):,} classes"
    fields = [
        *data._records.fields,
        *(x for x in (*SOURCE_FIELDS, "sources") if x not in data._records.fields),
    ]
    options = typed_arguments(value)
    return {"data": {**source, "options": options, "summary": summary, "fields": fields}}


def _devices(analysis: Analysis) -> Mapping[str, str]:
    """As in the export. Nodes that it does not hold yet are placed as a preview would."""
    whole = OUTPUT in analysis.nodes
    try:
        exported = lower(analysis).devices if whole else {}
        loose = analysis.nodes.keys() - exported.keys()
        return {**(lower(analysis, dict.fromkeys(loose, ())).devices if loose else {}), **exported}
    except LabError:  # the preview meets it too, and reports it
        return {}


def _branches(analysis: Analysis) -> Iterator[dict[str, Any]]:
    """The nodes that run only for the samples which take a branch, inner branches included."""
    if OUTPUT not in analysis.nodes:
        return
    nodes = [analysis.nodes[node.name] for node in analysis.model.upstream([OUTPUT])]
    branches = {key: inner for key, inner in by_branch(analysis, nodes, [OUTPUT]).items() if key}
    within: dict[str, list[str]] = {}
    depths: dict[str, int] = {}
    order = {node.name: number for number, node in enumerate(nodes)}
    for (choice, option), inner in sorted(branches.items(), key=lambda item: order[item[0][0]]):
        names = [name for node in inner for name in (node.name, *within.get(node.name, ()))]
        depth = max(depths.get(node.name, 0) for node in inner)
        within.setdefault(choice, []).extend(names)
        depths[choice] = max(depths.get(choice, 0), depth + 1)
        yield {"choice": choice, "option": option, "nodes": names, "depth": depth}
