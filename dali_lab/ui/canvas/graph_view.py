"""The canvas as the browser draws it."""

from collections.abc import Iterator, Mapping
from typing import Any

from dali_lab.custom.trust import untrusted, untrusted_data
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.bypassing import passed_through
from dali_lab.runtime.catalog.registry import specs
from dali_lab.runtime.catalog.spec import type_of_value
from dali_lab.runtime.catalog.types import SampleType, Type, sample_ports
from dali_lab.runtime.compiler.lower.scopes import by_branch
from dali_lab.runtime.compiler.lowering import lower
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.data.schema import SOURCE_FIELDS
from dali_lab.runtime.errors import LabError, counted
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.distributions import Distribution
from dali_lab.runtime.graph.encoding import encode
from dali_lab.runtime.graph.model import OUTPUT, Model, Node
from dali_lab.runtime.graph.values import CODE, Array, Code, Feature, Ref, Value, leaves
from dali_lab.ui.canvas import formulas, ports
from dali_lab.ui.canvas.data_picker import typed_arguments
from dali_lab.ui.canvas.group_view import with_groups
from dali_lab.ui.canvas.history import Canvas
from dali_lab.ui.canvas.palette import family_of
from dali_lab.ui.canvas.wording import input_label, output_label


def graph_view(canvas: Canvas) -> dict[str, Any]:
    analysis, model = canvas.analysis, canvas.model
    live = {node.name for node in analysis.model.upstream([OUTPUT]) if not node.bypassed}
    devices = {name: device for name, device in _devices(analysis).items() if name in live}
    used: dict[str, set[str]] = {name: set() for name in model.nodes}
    for node in model.nodes.values():
        for _, ref in node.wires():
            used[ref.node].add(ref.port)
    nodes = model.upstream(model.nodes)
    view = {
        "nodes": [
            _node(canvas, node, used[node.name])
            | {"live": node.name in live, "device": devices.get(node.name)}
            for node in nodes
        ],
        "wires": list(_wires(model, nodes, live)),
        "untrusted": [
            {"op": op, "text": described(code), "taken": op in specs()}
            for op, code in untrusted(model).items()
        ],
        "untrustedData": untrusted_data(model),
        "branches": list(_branches(analysis)),
    }
    return with_groups(view, analysis)


def described(code: Code) -> str:
    return f"A compiled plugin: {code.path}" if code.kind == "plugin" else code.source


def _wires(model: Model, nodes: list[Node], live: set[str]) -> Iterator[dict[str, Any]]:
    """A sample wire skips if its source also reaches its target by way of other samples. A
    bypassed choice gets a wire of its own from before its branches, which cannot be edited."""
    passes = set(_passes(model, live))
    earlier: dict[str, set[str]] = {}
    for node in nodes:
        sources = {ref.node for _, ref in node.wires() if ref.port == "sample"}
        passed = set[str]().union(*(earlier[name] for name in sources))
        earlier[node.name] = passed | sources
        own = list(dict.fromkeys(node.wires()))
        around = {ref for name, ref in passes if name == node.name} - {ref for _, ref in own}
        for key, ref in [*own, *((ports.inputs_of(node)[0].name, ref) for ref in around)]:
            yield {
                "source": ref.node, "port": ref.port, "target": node.name, "key": key,
                "skips": ref.port == "sample" and ref.node in passed,
                "live": node.name in live or (node.name, ref) in passes,
                "fixed": ref in around,
            }  # fmt: skip


def _passes(model: Model, live: set[str]) -> Iterator[tuple[str, Ref]]:
    """Each bypassed node on the way to a live one, with the wire that it passes on."""
    for ref in (ref for name in live for _, ref in model.nodes[name].wires()):
        while model.nodes[ref.node].bypassed and (source := passed_through(model, ref)):
            whole = passed_through(model, Ref(ref.node, "sample"))
            yield ref.node, whole or source
            ref = source  # noqa: PLW2901


def _node(canvas: Canvas, node: Node, used: set[str]) -> dict[str, Any]:
    analysis, name, spec = canvas.analysis, node.name, specs().get(node.op)
    inputs: dict[str, str] = {param.name: param.kind for param in ports.inputs_of(node)}
    for key, ref in node.wires():
        inputs.setdefault(key, "sample" if ref.port == "sample" else "argument")
    for (owner, key), value in canvas.set_aside.items():
        if owner == name and key not in node.args and formulas.hides_wires(value):
            inputs.setdefault(key, "argument")  # Its wire can be drawn again.
    outputs: dict[str, Type | None] = {**ports.outputs_of(analysis, name)}
    outputs |= dict.fromkeys(sorted(used - outputs.keys()))
    packed = isinstance(outputs.get("sample"), SampleType)
    problem = analysis.problems.get(name)
    return {
        "name": name,
        "op": node.op,
        "family": family_of(spec) if spec else "tensor",
        "place": canvas.model.layout.get(name),
        "args": {key: _value(value) for key, value in node.args.items() if key != CODE},
        "formulas": {k: formulas.written(x) for k, x in node.args.items() if _has_formula(x)},
        "inputs": [
            {"key": key, "label": _input_label(node, key), "kind": kind}
            for key, kind in inputs.items()
        ],
        "former": {key: encode(x) for (owner, key), x in canvas.former.items() if owner == name},
        "outputs": [
            {
                "key": port,
                "label": output_label(node.op, port),
                "kind": "sample" if isinstance(found, SampleType) else "tensor",
                "type": str(found or ""),
                "tucked": packed and port != "sample" and port not in used,
            }
            for port, found in outputs.items()
        ],
        "gives": _gives(analysis, name),
        "problem": problem and problem.message,
        "remedy": getattr(problem, "remedy", None),
        "runs": name in analysis.nodes,
        "bypassed": bool(node.bypassed),
        "home": node.group,
        "python": bool(spec and spec.runs_python),
        "group": None,
        "permanent": name == OUTPUT,
    }


def _has_formula(value: Value) -> bool:
    """Plain values read the same in the browser, and the others have controls of their own."""
    return any(isinstance(x, Distribution | Ref | Array | Feature) for x in leaves(value))


def _input_label(node: Node, key: str) -> str:
    """A port shows what is done to its wire."""
    value = node.args.get(key)
    return formulas.written(value) if formulas.hides_wires(value) else input_label(node.op, key)


def _gives(analysis: Analysis, name: str) -> list[tuple[str, str]]:
    """Each tensor that comes out of the node, or of the graph, with its type."""
    types = dict(analysis.ports.get(name, {}))
    if name == OUTPUT and name in analysis.nodes:
        for key, value in analysis.nodes[name].args.items():
            found = type_of_value(value, analysis.type_of)
            types |= sample_ports(found) if isinstance(found, SampleType) else {key: found}
    return [(key, str(found)) for key, found in types.items() if not isinstance(found, SampleType)]


def _value(value: Value) -> Any:
    if not isinstance(value, DataRef):
        return encode(value)
    source = {"format": value.format, "path": value.path, "split": value.split}
    try:
        data = resolve(value)
    except LabError:  # which the node shows
        given = {"split": value.split, "images": value.images}
        options = {name: text for name, text in given.items() if text}
        return {"data": {**source, "options": options, "summary": "", "fields": []}}
    records = counted(len(data), data._table.form.record_name)
    summary = f"{records}, {counted(len(data.classes), 'class', 'classes')}"
    fields = [
        *data._table.fields,
        *(x for x in (*SOURCE_FIELDS, "sources") if x not in data._table.fields),
    ]
    options = typed_arguments(value)
    return {"data": {**source, "options": options, "summary": summary, "fields": fields}}


def _devices(analysis: Analysis) -> Mapping[str, str]:
    """As in the export, or as in a preview while the output cannot run."""
    try:
        watch = None if OUTPUT in analysis.nodes else dict.fromkeys(analysis.nodes, ())
        return lower(analysis, watch).devices
    except LabError:  # the preview meets it too, and reports it
        return {}


def _branches(analysis: Analysis) -> Iterator[dict[str, Any]]:
    """The nodes that run only for the samples which take a branch, inner branches included."""
    if OUTPUT not in analysis.nodes:
        return
    nodes = [analysis.nodes[node.name] for node in analysis.model.upstream([OUTPUT])]
    branches = {key: inner for key, inner in by_branch(analysis, nodes, [OUTPUT]).items() if key}
    within: dict[str, list[str]] = {}
    order = {node.name: number for number, node in enumerate(nodes)}
    for (choice, option), inner in sorted(branches.items(), key=lambda item: order[item[0][0]]):
        names = [name for node in inner for name in (node.name, *within.get(node.name, ()))]
        within.setdefault(choice, []).extend(names)
        yield {"choice": choice, "option": option, "nodes": names}
