"""The editor's previews reuse earlier results, and still show what the export gives."""

import numpy as np
import pytest
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.compiler.backends import operators_of
from dali_lab.compiler.loading import loaded
from dali_lab.compiler.lowering import SECTIONS
from dali_lab.preview import execute
from dali_lab.preview.cache import Cache
from dali_lab.preview.jobs import Selection
from dali_lab.preview.probe import probe
from dali_lab.preview.reuse import Reuse
from dali_lab.preview.taps import Taps
from dali_lab.preview.worker import shared_pool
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
    taps = Taps(len(job.indices), job.taps, None)
    with loaded(job.source, Reuse(job, job.records).execute, tap=taps.add) as module:
        pipeline = module["pipeline"](execute._source(job), "cpu", batch_size=1, device_id=None)
    pipeline.set_outputs(*taps.nodes.values())
    return {each._op.schema.Name() for each in operators_of(pipeline)}


def test_only_what_follows_an_edit_runs():
    class Watching:
        def run(self, work, job):
            self.operators = shared_pool().run(operators_run, job)
            return shared_pool().run(work, job)

    sample, runner = dl.read(dl.from_records([{"image": noise(9, 9)}])), Watching()
    seen = []
    for gain in (0.5, 0.6, 0.6):
        steps = T.Compose([T.GaussianBlur(sigma=1), T.Brightness(brightness=gain)])
        reused(dl.Graph(steps(sample)), runner=runner)
        seen.append({name for name in ("GaussianBlur", "Brightness") if name in runner.operators})
    assert seen == [{"GaussianBlur", "Brightness"}, {"Brightness"}, set()]


@pytest.mark.parametrize("through", ["read", "raw reader", "function", "operator"])
def test_a_file_that_changes_is_read_again(tmp_path, through):
    path = tmp_path / "grey.png"
    Image.fromarray(flat(8, 8, 1)).save(path)
    sample, name = dl.read(dl.from_records([{"image": flat(8, 8)}])), str(path)

    def opened(image):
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


def test_a_cache_keeps_within_its_bytes_and_drops_the_least_used():
    cache = Cache(10)
    for key, size in {"a": 4, "b": 4, "huge": 11}.items():
        cache.put(key, key, size)
    cache.get("a")
    cache.put("c", "c", 4)
    assert [key for key in ("a", "b", "c", "huge") if key in cache] == ["a", "c"]
