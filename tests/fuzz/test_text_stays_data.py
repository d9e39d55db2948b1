"""Each awkward text, in each place where a graph holds text, comes back from all three forms."""

import numpy as np
import pytest
from nvidia.dali import tfrecord

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.documents import edits
from dali_lab.runtime.graph.values import Supplied
from dali_lab.ui.canvas.editing import Editing
from tests.datasets import sets
from tests.fixtures import built
from tests.fuzz import graphs
from tests.fuzz.mutations import TEXTS
from tests.helpers import assert_same_batch, exported, next_batch

DATA = dl.from_records(built.RECORDS[:1])


def accepted(make):
    """What `make` gives for each text that it does not refuse."""
    made = []
    for text in TEXTS:
        try:
            made.append(make(text))
        except dl.LabError:
            continue
    assert len(made) > len(TEXTS) / 4
    return made


def all_of(wires):
    return dl.Graph(**{f"out_{number}": wire for number, wire in enumerate(wires)})


def assert_round_trips(graph, folder):
    graph.save(folder / "graph.dalilab")
    assert dl.load(folder / "graph.dalilab") == graph
    graphs.assert_code_rebuilds(graph, data=DATA)
    assert graphs.assert_export_carries(graph, folder)


def assert_export_runs_as_the_preview(graph, folder, **options):
    module = exported(graph, folder)
    pipeline = module.build(1, device="cpu", shuffle=False, **options)
    assert_same_batch(next_batch(module, pipeline), graph.run([0], device="cpu"))
    return module


def test_names_of_nodes(tmp_path):
    index = dl.read(DATA).index
    graph = all_of(accepted(lambda text: dl.math.add(index, dl.Uniform(0, 1), name=text)))
    assert_round_trips(graph, tmp_path)
    assert_export_runs_as_the_preview(graph, tmp_path, data=DATA)


def test_names_of_draws_and_scopes(tmp_path):
    sample = dl.read(DATA)
    draws = accepted(lambda text: sample.index + dl.Choice([1, np.inf, np.nan], name=text))
    scoped = accepted(lambda text: T.Flip(vertical=True)(sample, scope=text).index)
    assert_round_trips(all_of([*draws, *scoped]), tmp_path)


@pytest.mark.parametrize("node", ["sample", "output"])
def test_names_of_fields(node, tmp_path):
    sample = dl.read(DATA, ["image"])
    plain = dl.Graph(sample.replace(one=sample.index), two=sample.index)._model
    editor = Editing(plain, lambda _: None)

    def add(text):
        editor.connect(("read", "index"), (node, text))
        if not graphs.is_whole(dl.Graph._of(editor.history.now.model)):
            editor.undo()
        elif node == "sample" and text != "sample":
            editor.connect((node, text), ("output", f"copy_{TEXTS.index(text)}"))

    accepted(add)
    graph = dl.Graph._of(editor.history.now.model)
    assert_round_trips(graph, tmp_path)
    assert_export_runs_as_the_preview(graph, tmp_path, data=DATA)


def test_arguments_paths_and_features(tmp_path):
    def feature(text):
        features = {text: tfrecord.FixedLenFeature((), tfrecord.string, ascii(text))}
        return dl.fn.readers.tfrecord(path=path, index_path=path, features=features)[text]

    path = sets.write_tfrecord(tmp_path)
    texts = accepted(lambda text: dl.fn.readers.file(file_root=tmp_path, file_filters=[text])[0])
    paths = accepted(lambda text: dl.fn.readers.file(files=[f"{tmp_path}/{text}"])[0])
    assert_round_trips(all_of([*texts, *paths, *accepted(feature)]), tmp_path)


def test_the_path_and_classes_of_a_data_set(tmp_path):
    document = sets.coco_document()
    named = [{"id": 10 + number, "name": text} for number, text in enumerate(TEXTS)]
    document["categories"] += [each for each in named if each["name"] != "\udc80"]
    path = sets.write_coco(tmp_path / "'''\"\"\"\n\\\udc80{0}#", document=document)
    graph = dl.Graph(dl.read(dl.open_dataset(path, classes=["cat", "dog", *TEXTS])))
    assert_round_trips(graph, tmp_path)
    module = assert_export_runs_as_the_preview(graph, tmp_path)
    assert list(module.CLASSES.values()) == ["cat", "dog", *TEXTS]


def test_labels_of_python_objects():
    model = dl.Graph(fed=dl.fn.external_source(built.numbers, name="feed"))._model
    for text in TEXTS:
        graph = dl.Graph._of(edits.set_arg(model, "feed", "source", Supplied(text)))
        code = graph.to_code()
        graphs.assert_text_stayed_data(code)
        variables = {code.split("`")[1]: built.numbers}
        exec(code, variables)
        assert variables["graph"]._model.nodes["feed"].args["source"].content is built.numbers
