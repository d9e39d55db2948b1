"""The editor's previews reuse earlier results, and still show what the export gives."""

import numpy as np
import pytest
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.preview.process.job import Column
from dali_lab.preview.process.job_builder import Selection, make_job
from dali_lab.preview.process.worker import shared_pool
from dali_lab.preview.report.probe import probe
from dali_lab.preview.run import execute, reuse
from dali_lab.preview.run.taps import Taps
from dali_lab.runtime.compiler.backends import operators_of
from dali_lab.runtime.compiler.loading import PipelineFactory
from dali_lab.runtime.compiler.lowering import SECTIONS, lower
from dali_lab.runtime.dali_private import operator_of
from tests.helpers import flat, noise

FIELDS = ["image", "boxes", "labels", "keypoints", "masks"]


def reused(graph, node="output", sections=("outputs",), runner=None, **selection):
    report = probe(graph._analyse(), Selection(**selection), {node: sections}, runner, reuse=True)
    return report.nodes[node]


def first_try(job):
    """A job that fails with reuse is run again without, which would hide the failure."""
    return execute._run(job)


class Strict:
    def run(self, _, job):
        return shared_pool().run(first_try, job)


def assert_same(columns, expected):
    assert columns.keys() == expected.keys()
    for name, column in columns.items():
        for value, right in zip(column.values, expected[name], strict=True):
            np.testing.assert_array_equal(value, right, strict=True, err_msg=name)


def recipe(angle=20, hue=10, side=48):
    steps = [
        T.Rotate((-angle, angle), p=0.7),
        T.RandomResizedCrop((side, side), scale=(0.02, 0.3)),
        T.OneOf([T.Hue(hue=(-hue, hue)), T.Flip(horizontal=True), T.GaussianNoise()]),
        T.Brightness(brightness=(0.5, 1.5)),
        T.ToTensor(),
    ]
    return dl.Graph(T.Compose(steps)(dl.read(dl.demo_dataset(), FIELDS)))


def test_any_order_of_edits_nodes_and_samples_gives_what_a_fresh_run_does():
    looks = [
        (recipe(), "output", {}),
        (recipe(), "output", {}),
        (recipe(hue=40), "output", {}),
        (recipe(hue=40), "hue", {}),
        (recipe(hue=40), "random_resized_crop", {}),
        (recipe(side=32), "brightness", {}),
        (recipe(angle=5), "output", {}),
        (recipe(), "output", {"seed": 1}),
        (recipe(), "output", {"epoch": 1}),
        (recipe(), "output", {"indices": range(7, -1, -1)}),
    ]
    for graph, node, selection in looks:
        found = reused(graph, node, SECTIONS, Strict(), **selection)
        if node == "output":
            assert_same(found["outputs"], dict(graph.run(**selection)))
        else:
            fresh = graph.inspect(node, **selection)
            for section in SECTIONS:
                assert_same(found[section], getattr(fresh, section))


def operators_run(job):
    taps = Taps(len(job.indices), job.taps, None, None)
    define = PipelineFactory(job.function, reuse.Reuse(job, job.records).execute, {"tap": taps.add})
    pipeline = define(execute._source(job), "cpu", batch_size=1, device_id=None)
    pipeline.set_outputs(*taps.nodes.values())
    return {operator_of(each).schema.Name() for each in operators_of(pipeline)}


class Watching:
    def run(self, work, job):
        self.operators = shared_pool().run(operators_run, job)
        return shared_pool().run(work, job)


def test_only_what_follows_an_edit_runs():
    sample, runner = dl.read(dl.from_records([{"image": noise(9, 9)}])), Watching()
    seen = []
    for gain in (0.5, 0.6, 0.6):
        steps = T.Compose([T.GaussianBlur(sigma=1), T.Brightness(brightness=gain)])
        reused(dl.Graph(steps(sample)), runner=runner)
        seen.append({name for name in ("GaussianBlur", "Brightness") if name in runner.operators})
    assert seen == [{"GaussianBlur", "Brightness"}, {"Brightness"}, set()]


def test_the_next_node_starts_from_the_pixels_of_one_whose_draws_were_shown():
    steps = T.Compose([T.GaussianBlur(sigma=(1, 2)), T.Brightness(brightness=0.5)])
    graph, runner = dl.Graph(steps(dl.read(dl.from_records([{"image": noise(9, 11)}])))), Watching()
    reused(graph, "gaussian_blur", ["args", "outputs"], runner)
    assert "GaussianBlur" in runner.operators
    found = reused(graph, "brightness", runner=runner)
    assert {"GaussianBlur", "Brightness"} & runner.operators == {"Brightness"}
    assert_same(found["outputs"], graph.inspect("brightness").outputs)


def test_two_random_operators_with_the_same_arguments_keep_their_own_numbers():
    sample = dl.read(dl.from_records([{"image": noise(9, 12)}]))
    first, second = (dl.fn.random.uniform() for _ in range(2))
    graph = dl.Graph(sample, first=first, second=second)
    for _ in range(2):
        found = reused(graph)["outputs"]
        assert found["first"].values != found["second"].values


@pytest.mark.parametrize("through", ["read", "raw reader", "function", "operator"])
def test_a_file_that_changes_is_read_again(tmp_path, through):
    path = tmp_path / "grey.png"
    Image.fromarray(flat(8, 8, 1)).save(path)
    sample, name = dl.read(dl.from_records([{"image": flat(8, 8)}])), str(path)

    def opened(_image):
        return np.asarray(Image.open(name))

    if through == "read":
        sample = dl.read(dl.from_records([{"image": path}]))
    image = {
        "read": lambda: sample.image,
        "raw reader": lambda: dl.fn.decoders.image(dl.fn.readers.file(files=[name])[0]),
        "function": lambda: dl.fn.python_function(sample.image, function=opened),
        "operator": lambda: dl.array_operator(opened)(sample.image),
    }[through]()
    graph = dl.Graph(sample, level=dl.fn.reductions.max(image))
    for level in (70, 200):
        Image.fromarray(flat(8, 8, level)).save(path)
        assert reused(graph)["outputs"]["level"].values == [level]


def test_what_is_kept_stays_within_its_bound():
    sample = dl.read(dl.from_records([{"image": flat(9, 9)}]))
    for side in (5000, 5001, 5002, 5003, 10_000):  # of 75 MB, and one that is too large
        graph = dl.Graph(T.Pad(size=(side, side))(sample))
        probe(graph._analyse(), Selection(), {"pad": ["outputs"]}, thumbnail=9, reuse=True)
    job = make_job(graph._analyse(), lower(graph._analyse()), Selection())
    assert 75e6 < shared_pool().run(bytes_kept, job) <= 256 * 2**20


def bytes_kept(_):
    columns = [each for each in reuse._cache.values() if isinstance(each, Column)]
    return sum(value.nbytes for column in columns for value in column.values)
