"""Names, sources and refusals of `from_dali`."""

import numpy as np
import pytest
from nvidia.dali import Pipeline, fn, ops, pipeline_def, types
from nvidia.dali.pipeline import experimental

import dali_lab as dl
from dali_lab.importers import from_dali
from tests.helpers import assert_same_batch, run_standalone
from tests.importers import pipelines
from tests.importers.pipelines import BATCH, SETTINGS, branching, plain

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|is not used)")


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (pipelines.classification, ["image", "labels"]),
        (pipelines.Legacy, ["image", "labels", "output_2"]),
        (pipelines.detection, ["image", "encoded_boxes", "encoded_labels"]),
        (pipelines.from_tfrecord, ["image", "image_object_bbox_xmin", "image_height"]),
        (pipelines.guarded, ["image", "image_2"]),
    ],
)
def test_outputs_are_named_for_what_they_hold(make, names, files):
    assert list(from_dali(make(files, "gpu")).run([0])) == names


@pytest.mark.parametrize(
    ("options", "name"),
    [({"ltrb": True}, "boxes"), ({}, "bboxes"), ({"ltrb": True, "ratio": True}, "bboxes")],
)
def test_only_corners_in_pixels_are_called_boxes(options, name, files):
    @plain
    def coco():
        encoded, boxes, labels = fn.readers.coco(
            file_root=str(files), annotations_file=str(files / "coco.json"), **options
        )
        return fn.decoders.image(encoded), boxes, labels

    batch = from_dali(coco()).run([0, 1])
    assert list(batch) == ["image", name, "labels"]
    assert batch.plot().axes[0].images[0].get_array().shape == (48, 64, 3)


def test_given_names_reach_nodes_and_outputs(files):
    graph = from_dali(pipelines.classification(files, "gpu"), outputs=["x", "y"])
    assert list(graph.run([0])) == ["x", "y"]
    assert graph.inspect("shrink", [0]).outputs["output"][0].shape == (32, 32, 3)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["x"], "2 names"),
        ("xy", "2 names"),
        (["x", "x"], "twice"),
        (["x", "a b"], "'a b'"),
        (["x", "sample"], "'sample'"),
    ],
)
def test_bad_output_names(outputs, message, files):
    with pytest.raises(dl.GraphError, match=message):
        from_dali(pipelines.classification(files, "cpu"), outputs=outputs)


@pytest.mark.parametrize("make", [pipelines.Legacy, pipelines.seeded_as_a_whole])
def test_a_pipeline_that_has_run_gives_the_same_graph(make, files):
    pipeline = make(files, "cpu")
    before = from_dali(pipeline)
    pipeline.run()
    assert from_dali(pipeline) == before


def test_a_pipeline_for_device_0_imports_without_a_driver(files):
    graph = from_dali(pipelines.classification(files, "gpu", device_id=0))
    assert graph == from_dali(pipelines.classification(files, "gpu"))


def test_the_export_stands_alone(files, tmp_path):
    graph = from_dali(pipelines.logic_and_nesting(files, "gpu"), outputs=["image", "either"])
    image, either = pipelines.logic_and_nesting(files, "cpu").run()
    wanted = {"image": list(map(np.array, image)), "either": list(map(np.array, either))}
    assert_same_batch(run_standalone(graph, tmp_path, BATCH), wanted)


def test_unseeded_input_sets_keep_drawing_alike(files):
    @plain
    def pair():
        image, _ = pipelines.read(files, "cpu")
        return (*fn.random_resized_crop([image, fn.copy(image)], size=[9, 9]), fn.random.uniform())

    graph = from_dali(pair(), outputs=["first", "second", "dice"])
    batch = graph.run()
    np.testing.assert_array_equal(batch["first"], batch["second"])
    assert graph.run(seed=1)["dice"] != batch["dice"]


def test_inspecting_a_branch_shows_who_took_it(files):
    seen = from_dali(pipelines.guarded(files, "gpu")).inspect("crop", range(BATCH))
    images = pipelines.plain(pipelines.read)(files, "cpu").run()[0]
    assert [each is not None for each in seen.outputs["output"]] == [
        width >= 76 for _, width, _ in images.shape()
    ]


class Fed(Pipeline):
    def define_graph(self):
        self.numbers = ops.ExternalSource()()
        return self.numbers * 2


def test_a_fed_source_takes_its_data_from_objects():
    with pytest.raises(dl.GraphError, match=r"objects=\{'external_source': "):
        from_dali(Fed(**SETTINGS))
    with pytest.raises(dl.GraphError, match="Did you mean 'external_source'"):
        from_dali(Fed(**SETTINGS), objects={"external": []})
    with pytest.raises(dl.GraphError, match="a callable or an iterable, not 3"):
        from_dali(Fed(**SETTINGS), objects={"external_source": 3})
    graph = from_dali(Fed(**SETTINGS), objects={"external_source": [np.int32([1, 2, 3])]})
    assert graph.run()["output_0"] == [2, 4, 6]


def test_a_parallel_source_stays_parallel():
    @plain
    def parallel():
        return fn.external_source(pipelines.one_sample, 3, batch=False, parallel=True)[1]

    graph = from_dali(parallel())
    assert "parallel=True" in graph.to_code()
    seen = graph.inspect("external_source", [0, 4])
    np.testing.assert_array_equal(seen.outputs["output_1"], [[0], [4]])


def test_a_function_made_inside_a_branching_pipeline_previews():
    @branching
    def local():
        def doubled(value):
            return value * 2

        counted = fn.external_source(lambda info: np.int32([info.idx_in_epoch]), batch=False)
        return fn.python_function(counted, function=doubled)

    np.testing.assert_array_equal(from_dali(local()).run([1, 3])["output_0"], [[2], [6]])


def test_a_side_effect_is_left_out_with_a_warning():
    @plain
    def logging():
        value = types.Constant([1, 2])
        fn.python_function(value, function=print, num_outputs=0)
        return value + 1

    with pytest.warns(UserWarning, match="fn.python_function feeds no output"):
        graph = from_dali(logging())
    assert graph.run([0])["output_0"][0].tolist() == [2, 3]


@plain
def old_crop():
    return fn.ssd_random_crop(np.zeros((4, 4, 3), np.uint8), np.ones((1, 4)), [1], name="old")[0]


@plain
def never_merged():
    return fn._conditional.split(fn.random.uniform(), predicate=fn.random.coin_flip())[0]


@plain
def merged_crosswise():
    flag = fn.random.coin_flip()
    taken, rest = fn._conditional.split(fn.random.uniform(), predicate=flag)
    return fn._conditional.merge(rest, taken, predicate=flag)


@branching
def permuted_in_a_branch():
    value = fn.random.uniform()
    if value > 0:
        value = fn.permute_batch(value, indices=fn.batch_permutation())
    return value


@plain
def out_of_range():
    return fn.crop(np.zeros((4, 4, 3), np.uint8), crop=[2, 2], crop_pos_x=3.0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (old_crop, "old: fn.ssd_random_crop cannot be imported.*fn.random_bbox_crop"),
        (never_merged, "split.*never merged"),
        (merged_crosswise, "merge.*not the two sides"),
        (permuted_in_a_branch, "fn.batch_permutation cannot be imported"),
        (out_of_range, "fn.crop cannot be imported: crop_pos_x must be"),
        (experimental.pipeline_def(lambda: 1, debug=True, **SETTINGS), "debug mode"),
        (lambda: old_crop, r"Call it: dl.from_dali\(old_crop\(...\)\)"),
        (lambda: "pipeline.py", "needs a DALI Pipeline, not a str"),
        (lambda: Pipeline(**SETTINGS), "no outputs"),
        (lambda: Pipeline.deserialize(out_of_range().serialize()), "deserialised"),
        (pipeline_def(lambda: fn.cast(fn.random.uniform()), **SETTINGS), "dtype"),
    ],
)
def test_refusals_name_their_cause(make, message):
    with pytest.raises(dl.GraphError, match=message):
        from_dali(make())
