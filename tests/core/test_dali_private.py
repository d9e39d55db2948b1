"""What dali_lab expects of DALI's private names."""

import re
from pathlib import Path

import numpy as np
import pytest
from nvidia import dali
from nvidia.dali import Pipeline, fn, pipeline_def, tfrecord, types

import dali_lab as dl
from dali_lab.runtime import dali_private as private

OPTIONS = {"batch_size": 4, "num_threads": 1, "device_id": None}


def schema_names(instances):
    return [private.operator_of(each).schema.Name() for each in instances]


def test_a_changed_name_gives_one_message_with_the_supported_versions():
    class Changed:
        """As a later DALI's pipeline might be."""

    with pytest.raises(
        dl.LabError, match=rf"supports DALI 2\.4, and DALI {dali.__version__} .*_graph_out"
    ):
        private.output_nodes(Changed())
    with pytest.raises(dl.LabError, match=r"supports DALI 2\.4.*_gone"):
        private._private("_gone", "name")


def test_no_other_module_imports_a_private_name_of_dalis():
    private_import = re.compile(r"^\s*(from|import) nvidia\.dali.*[ .]_\w", re.MULTILINE)
    attribute = re.compile(r"\._(op|ops|graph_out|group|sinks|conditionals\w*)\b")
    for path in set(Path(dl.__file__).parent.rglob("*.py")) - {Path(private.__file__)}:
        text = path.read_text()
        assert not private_import.search(text), path
        assert not attribute.search(text), path


def test_the_graph_of_a_pipeline_is_listed_without_building_it():
    pipeline = Pipeline(**OPTIONS, seed=5)
    assert not private.is_defined(pipeline)
    with pipeline:
        before = private.next_operator_id(pipeline)
        _, second = fn.external_source(lambda: [np.zeros(4)] * 2, num_outputs=2)
        copied = fn.copy(second, name="mine")
        called = fn.python_function(copied, function=abs, output_layouts=[""])
        pipeline.set_outputs(called)
    assert before <= copied.source.id < private.next_operator_id(pipeline)
    assert private.output_nodes(pipeline)[0] is called

    graph = private.defined_graph(pipeline)
    assert schema_names(graph.instances)[:2] == ["ExternalSource", "Copy"]
    assert (graph.seed, len(graph.outputs)) == (5, 1)
    assert (private.output_index(second), private.output_index(copied)) == (1, 0)
    assert len(private.source_group(second.source).instances) == 2
    assert private.source_group(copied.source) is None
    assert private.instance_names(copied.source)[:2] == ("fn.copy", "mine")
    assert private.instance_names(called.source)[1] is None
    assert private.python_function_settings(called.source)[1] == [""]
    pipeline.set_outputs(copied)  # which a built pipeline would not take
    assert len(pipeline.run()[0]) == 4


def test_kinds_of_pipeline_and_of_operator_are_told_apart():
    def define():
        return types.Constant(1, device="cpu", shape=[])

    plain = pipeline_def(define)(**OPTIONS)
    debugged = dali.pipeline.experimental.pipeline_def(define)(**OPTIONS, debug=True)
    restored = Pipeline.deserialize(plain.serialize(), **OPTIONS)
    assert [private.is_in_debug_mode(each) for each in (plain, debugged)] == [False, True]
    assert [private.is_deserialized(each) for each in (plain, restored)] == [False, True]
    assert private.function_name("decoders__ImageSlice") == "decoders.image_slice"
    assert callable(private.autograph_helpers().converted_call)
    assert hasattr(private.empty_backend_pipeline(), "SerializeToProtobuf")

    features = {"a": tfrecord.FixedLenFeature([], tfrecord.int64, 0)}
    with Pipeline(**OPTIONS):
        read = fn.readers.tfrecord(path="a", index_path="b", features=features)["a"]
        assert private.tfrecord_features(read.source) == features
        assert private.tfrecord_features(fn.copy(read).source) is None


@pytest.mark.parametrize("enabled", [False, True])
def test_tracing_puts_the_place_of_an_operator_into_its_error(enabled):
    private.set_tracing(enabled=enabled)
    try:
        pipeline = pipeline_def(lambda: fn.reshape(np.zeros(3, "f4"), shape=[2]))(**OPTIONS)
    finally:
        private.set_tracing(enabled=True)
    with pytest.raises(RuntimeError) as caught:
        pipeline.run()
    assert (Path(__file__).name in str(caught.value)) == enabled
