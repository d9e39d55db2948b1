"""Imported pipelines against the originals, both run by DALI."""

from functools import cache

import numpy as np
import pytest

import dali_lab as dl
from dali_lab.export.module import object_keywords
from dali_lab.importers import from_dali
from dali_lab.runtime.compiler.lowering import lower
from dali_lab.runtime.graph.values import Supplied
from tests.helpers import assert_same_batch, exported, gpu_form, next_batch
from tests.importers import pipelines
from tests.importers.pipelines import BATCH

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|is not used)")
each_pipeline = pytest.mark.parametrize("make", pipelines.ALL, ids=lambda make: make.__name__)


def batch_of(pipeline, names):
    outputs = zip(names, pipeline.run(), strict=True)
    return {name: [np.array(sample) for sample in batch] for name, batch in outputs}


def objects_of(graph):
    return {
        node.name: value
        for node in graph._model.nodes.values()
        for value in node.args.values()
        if isinstance(value, Supplied)
    }


@each_pipeline
def test_export_gives_the_bytes_of_the_original(make, files, tmp_path):
    original = make(files, "cpu")
    graph = from_dali(original)
    module = exported(graph, tmp_path)
    keywords = object_keywords(lower(graph._analyse()))
    supplied = {keywords[node]: held.content for node, held in objects_of(graph).items()}
    copy = module.build(BATCH, device="cpu", num_threads=1, seed=99, **supplied)
    for _ in range(3):
        assert_same_batch(next_batch(module, copy), batch_of(original, module.OUTPUTS))


@cache
def gpu_import(make, files):
    original = make(files, "gpu")
    return original, from_dali(original)


@each_pipeline
def test_gpu_pipeline_keeps_its_devices(make, files):
    original, graph = gpu_import(make, files)
    form = gpu_form(graph)

    original._build_graph()
    outputs = [device for name, device in form if name.startswith("output ")]
    assert outputs == [node.device for node in original._graph_outputs]
    placed = {(each._op.schema.Name(), each._op.device) for each in original._ops}
    shared = {name for name, _ in placed} & {name for name, _ in form}
    shared = {name for name in shared if name[0] != "_"} - {"Constant", "Copy", "Cast", "Reshape"}
    assert {p for p in form if p[0] in shared} == {p for p in placed if p[0] in shared}


# The two largest policies take DALI seconds to trace, so they are left out.
@pytest.mark.parametrize("make", pipelines.ALL[:-2], ids=lambda make: make.__name__)
def test_gpu_pipeline_previews_on_the_cpu(make, files):
    batch = gpu_import(make, files)[1].run(range(BATCH), device="cpu")
    assert_same_batch(batch, batch_of(make(files, "cpu"), batch))


@each_pipeline
def test_survives_saving_and_code(make, files, tmp_path):
    _, graph = gpu_import(make, files)
    held = objects_of(graph)
    graph.save(tmp_path / "graph.dalilab")
    objects = {name: each.content for name, each in held.items()}
    assert dl.load(tmp_path / "graph.dalilab", objects=objects) == graph

    namespace = {each.label.replace("<lambda>", "source"): each.content for each in held.values()}
    exec(graph.to_code(), namespace)
    assert namespace["graph"] == graph
