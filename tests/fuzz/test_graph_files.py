"""Damaged graph files, exports and saved recipes: each is refused, or opens and works."""

import json
from contextlib import suppress
from pathlib import Path

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.data.opening import resolve
from dali_lab.ui.canvas.editing import Editing
from tests.fixtures import built
from tests.fuzz import graphs
from tests.fuzz.mutations import damaged_json, damaged_text
from tests.fuzz.rounds import fuzzer

V1 = Path(built.__file__).with_name("v1")


def damaged(rng, content):
    if rng.random() < 0.3:
        return damaged_text(rng, content)
    return json.dumps(damaged_json(rng, json.loads(content))).encode()


def opened(load, path):
    """None if it is refused, by name."""
    try:
        return load(path)
    except dl.GraphError as error:
        message = str(error)
    assert str(path) in message
    return None


def assert_usable(rng, graph, folder):
    canvas = Editing(graph._model, print).history.now
    graphs.assert_drawable(canvas)
    graphs.assert_survives_its_file(graph._model, folder)
    if not graphs.is_whole(graph):
        with suppress(dl.LabError):
            graph.to_code()
        return
    refs = [node.args["data"] for node in graph._model.upstream(["output"]) if node.op == "read"]
    if not graphs.needs_objects(graph):
        graphs.assert_code_rebuilds(graph, data=refs and resolve(refs[0]))
    if rng.random() < 0.1:
        graphs.assert_export_carries(graph, folder)


@fuzzer(quick=50)
def test_graph_file(rng, folder):
    name = rng.choice(["control", "control", "tensors", "data", "data", "operators", "canvas"])
    document = json.loads((V1 / f"{name}.dalilab").read_text())
    if name == "data":
        built.write_data(folder)
        read = rng.choice([n for n in document["nodes"] if n["name"] not in {"demo", "output"}])
        output = {
            "name": "output",
            "op": "output",
            "args": {"i": {"wire": [read["name"], "index"]}},
        }
        document["nodes"] = [read, output]
    if name == "operators":  # which other tests define, and then they need no trust
        document = json.loads(json.dumps(document).replace("saved_", "other_"))
    path = folder / "graph.dalilab"
    path.write_bytes(damaged(rng, json.dumps(document, indent=1).encode()))
    if graph := opened(dl.load, path):
        assert_usable(rng, graph, folder)


@fuzzer(quick=60)
def test_graph_in_an_export(rng, folder):
    code, start, comment = (V1 / "export.txt").read_bytes().partition(b"# The graph that")
    path = folder / "export.py"
    path.write_bytes(code + damaged_text(rng, start + comment))
    if graph := opened(dl.load, path):
        assert_usable(rng, graph, folder)


@fuzzer(quick=50)
def test_saved_compose(rng, folder):
    path = folder / rng.choice(["compose.json", "compose.json", "compose.yaml"])
    content = (V1 / path.name).read_bytes()
    path.write_bytes((damaged if path.suffix == ".json" else damaged_text)(rng, content))
    if compose := opened(T.Compose.load, path):
        compose.save(path)
        assert T.Compose.load(path) == compose
        try:
            graph = dl.Graph(compose(built.read()))
        except dl.GraphError:
            return
        graphs.assert_survives_its_file(graph._model, folder)
