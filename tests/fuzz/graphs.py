"""What has to hold of any graph, whole or not."""

import ast
import json

import dali_lab as dl
from dali_lab.documents import file
from dali_lab.runtime.catalog.analysis import analyse
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.graph.values import Supplied
from dali_lab.ui.canvas.detaching import outline
from dali_lab.ui.canvas.graph_view import graph_view
from tests.fuzz.mutations import CANARY


def assert_drawable(canvas):
    view = graph_view(canvas)
    json.dumps(view, allow_nan=False)
    names = {node["name"] for node in view["nodes"]}
    assert all({wire["source"], wire["target"]} <= names for wire in view["wires"])


def assert_survives_its_file(model, folder):
    """Loose nodes and places too."""
    text = file.dumps(model, folder)
    loaded = file.loads(text.encode().decode(), folder)
    assert file.dumps(loaded, folder) == text
    assert outline(analyse(loaded).normalized()) == outline(analyse(model).normalized())


def is_whole(graph):
    return "output" in graph._analyse().nodes


def needs_objects(graph):
    """Its code then asks the user for them, and does not run as it stands."""
    nodes = graph._model.nodes.values()
    return any(isinstance(value, Supplied) for node in nodes for value in node.args.values())


def assert_code_rebuilds(graph, **variables):
    code = graph.to_code()
    assert_text_stayed_data(code)
    exec(code, variables)
    assert variables["graph"] == graph, code


def assert_export_carries(graph, folder):
    """False if the export is refused, since DALI knows more rules than the catalog does. Then
    running the graph has to be refused too."""
    path = folder / "pipeline.py"
    try:
        graph.export(path)
    except dl.LabError as refusal:
        assert not path.exists()
        try:
            graph.run([0], device="cpu")
        except dl.LabError:
            return False
        raise AssertionError("The graph runs, but its export is refused.") from refusal
    assert_text_stayed_data(path.read_text())
    refs = {n.name: n.args["data"] for n in graph._model.upstream(["output"]) if n.op == "read"}
    objects = {name: resolve(ref) for name, ref in refs.items() if ref.records}
    assert dl.load(path, objects=objects) == graph
    path.unlink()
    return True


def assert_text_stayed_data(code):
    """A variable may be called after a node, but none is read that was never assigned."""
    names = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
    uses = {type(name.ctx) for name in names if name.id == CANARY}
    assert uses != {ast.Load}, code
    compile(code, "generated", "exec")
