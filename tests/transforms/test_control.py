"""Control flow, sample by sample, and a Compose as plain data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from nvidia.dali import types

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import assert_same_batch, exported, flat, gpu_form, next_batch, read_all, run

MANY = [{"image": flat(4, 4)}] * 600


def widths(transform):
    """Each option in these tests pads by its own amount, so the width tells the path taken."""
    return np.array([image.shape[1] - 4 for image in run(transform, MANY)["image"]])


def shares(values):
    return {
        int(key): count / len(values)
        for key, count in zip(*np.unique(values, return_counts=True), strict=True)
    }


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (T.Pad(1, p=0.3), {0: 0.7, 1: 0.3}),
        (T.Compose([T.Pad(1), T.Pad(2)], p=0.5), {0: 0.5, 3: 0.5}),
        (T.OneOf([T.Pad(1), T.Pad(2), T.Pad(4)], [1, 0, 3]), {1: 0.25, 4: 0.75}),
        (T.OneOf([T.Pad(1)]), {1: 1}),
        (
            T.OneOf([T.Pad(1), T.OneOf([T.Pad(2), T.Pad(4, p=0.5)])]),
            {0: 1 / 8, 1: 0.5, 2: 0.25, 4: 1 / 8},
        ),
        (T.SomeOf([T.Pad(1), T.Pad(2), T.Pad(4)], 2), {3: 1 / 3, 5: 1 / 3, 6: 1 / 3}),
        (T.SomeOf([T.Pad(1), T.Pad(2)], (0, 2)), {0: 1 / 3, 1: 1 / 6, 2: 1 / 6, 3: 1 / 3}),
        (T.Repeat(T.Pad(1), (1, 3)), {1: 1 / 3, 2: 1 / 3, 3: 1 / 3}),
        (T.Repeat(T.Pad((0, 1)), 2), {0: 0.25, 1: 0.5, 2: 0.25}),
        (T.When(dl.Uniform(0, 1) < 0.2, T.Pad(1), T.Pad(2), p=0.5), {0: 0.5, 1: 0.1, 2: 0.4}),
        (T.When(lambda s: s.index % 2 * 0.25, T.Pad(1)), {0: 0.5, 1: 0.5}),
        (T.When(False, T.Pad(1)), {0: 1}),
    ],
)
def test_each_path_has_its_share(transform, expected):
    assert shares(widths(transform)) == pytest.approx(expected, abs=0.06)


def test_conditions_on_what_the_graph_computes():
    records = [
        {"image": flat(20, 20, level), "boxes": [(1, 1, 5, 5)] * count}
        for level, count in ((200, 1), (100, 4), (150, 5), (60, 0))
    ]
    steps = [
        T.When(lambda s: dl.fn.reductions.mean(s.image) > 140, T.Brightness(brightness=0.5)),
        T.When(lambda s: s.boxes.shape()[0] > 3, T.Pad(left=7), name="crowded"),
    ]
    graph = dl.Graph(T.Compose(steps)(read_all(records)))
    batch = graph.run()
    assert [image[0, -1, 0] for image in batch["image"]] == [100, 100, 75, 60]
    assert [boxes[:1, 0].tolist() for boxes in batch["boxes"]] == [[1], [8], [8], []]
    assert graph.inspect("crowded").args["condition"] == [False, True, True, False]
    assert [image is None for image in graph.inspect("brightness").outputs["image"]] == [
        False,
        True,
    ] * 2
    assert ("Brightness", "gpu") in gpu_form(graph)


def test_a_sample_does_none_of_the_work_of_a_branch_it_skips(tmp_path):
    seen = []

    def watch(image):
        seen.append(len(image))
        return image

    def watched(s):
        return s.replace(image=dl.fn.python_function(s.image, function=watch, output_layouts="HWC"))

    records = [{"image": flat(size, size)} for size in (8, 30, 9, 40)]
    big = T.When(lambda s: s.image.shape()[0] > 20, [T.Crop((20, 20)), watched])
    module = exported(dl.Graph(big(read_all(records))), tmp_path)
    pipeline = module.build(4, data=records, python_function=watch, device="cpu", shuffle=False)
    assert [len(image) for image in next_batch(module, pipeline)["image"]] == [8, 20, 9, 20]
    assert set(seen) == {20}


def test_branches_with_different_fills_and_filters():
    options = [
        T.Pad(2, fill_value=9),
        T.Pad(2, fill_value=77),
        T.Resize((4, 6), interp_type="INTERP_NN"),
    ]
    graph = dl.Graph(T.Compose([T.OneOf(options), T.Flip(vertical=True)])(read_all(MANY)))
    choices = graph.inspect("one_of", range(20)).args["choice"]
    corners = [image[0, 0, 0] for image in graph.run(range(20))["image"]]
    assert corners == [(9, 77, 200)[choice] for choice in choices]
    assert set(choices) == {0, 1, 2}


class TestSelect:
    @pytest.fixture
    def index(self):
        return read_all(MANY).index

    def test_shapes_may_differ_and_a_negative_index_is_empty(self, index):
        options = [np.ones((2, 3), np.float32), np.full((1, 5), 2, np.float32)]
        graph = dl.Graph(value=dl.select(index - 1, *options))
        values = graph.run(range(3))["value"]
        assert (values[0].shape, values[0].dtype) == ((0, 0), np.float32)
        assert_array_equal(values[1], options[0])
        assert_array_equal(values[2], options[1])
        with pytest.raises(
            dl.RunError, match=r"select: sample 3 \(record 3\): .*none of the inputs"
        ):
            graph.run(range(5))

    def test_samples(self, index):
        sample = read_all(MANY)
        graph = dl.Graph(dl.select(index % 3, sample, T.Pad(1)(sample), T.Resize((2, 9))(sample)))
        assert [image.shape[1] for image in graph.run(range(4))["image"]] == [4, 5, 9, 4]

    @pytest.mark.parametrize("other", [np.zeros(2, np.int32), np.zeros((2, 2), np.float32)])
    def test_a_mismatch_is_an_error_though_no_sample_takes_it(self, other):
        with pytest.raises(dl.GraphError, match=r"select: (dtype|rank) must be the same"):
            dl.select(0, np.zeros(2, np.float32), other)
        untyped = [
            dl.fn.external_source([[value] * 8]) for value in (np.zeros(2, np.float32), other)
        ]
        with pytest.raises(dl.RunError, match=r"select: .*(same type|differ in rank)"):
            dl.Graph(value=dl.select(0, *untyped)).run()

    def test_the_first_layout_wins_and_batches_may_vary(self, tmp_path):
        sizes = (3, 1, 4)
        feeds = {
            "which": [np.int32([1, 0, -1, 1][:size]) for size in sizes],
            "plain": [[np.zeros((2, 2), np.uint8)] * size for size in sizes],
            "laid": [[np.ones((1, 3), np.uint8)] * size for size in sizes],
        }
        wires = [
            dl.fn.external_source(feed, name=name, layout="HW" if name == "laid" else None)
            for name, feed in feeds.items()
        ]
        graph = dl.Graph(value=dl.select(*wires))
        gpu_form(graph)
        pipeline = exported(graph, tmp_path).build(4, device="cpu", **feeds)
        for size in sizes:
            (batch,) = pipeline.run()
            assert batch.layout() == "HW"
            assert batch.shape() == [(1, 3), (2, 2), (0, 0), (1, 3)][:size]


def darken(sample):
    return sample.replace(image=sample.image // np.uint8(2))


RECIPE = T.Compose(
    [
        T.Rotate(dl.Normal(0, 4, name="tilt") * 2, keep_in_frame=True, name="turn"),
        T.OneOf([T.Flip(horizontal=True), T.Hsv(hue=(-9, 9))], [2, 1], p=0.9),
        T.SomeOf([T.Grayscale(), T.WarpAffine(np.eye(2, 3))], (0, 2)),
        T.Repeat(T.Pad(left=(0, 3)), (1, 2)),
        T.When(lambda s: dl.fn.reductions.mean(s.image) > 100, darken),
        T.Crop(crop_h=lambda s: s.image.shape()[0] // 2),
        T.Resize((64, 64), interp_type=types.INTERP_CUBIC),
    ]
)


@pytest.mark.parametrize("suffix", [".json", ".yaml"])
def test_a_compose_saves_and_loads(tmp_path, suffix):
    path = (tmp_path / "recipe").with_suffix(suffix)
    RECIPE.save(path)
    loaded = T.Compose.load(path)
    sample = dl.read(dl.demo_dataset())
    assert dl.Graph(loaded(sample, scope="a")) == dl.Graph(RECIPE(sample, scope="a"))
    assert loaded == T.Compose.load(path)
    loaded.save(tmp_path / f"again{suffix}")
    assert (tmp_path / f"again{suffix}").read_text() == path.read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("transform: Flip", "lacks"),
        ("format: dali-lab-compose\nversion: 1\ntransform: flip", "Did you mean 'Flip'"),
        ("format: dali-lab-compose\nversion: 1\ntransform: Flip\nargs: {p: 2}", "p must be"),
        ("format: dali-lab-compose\nversion: 1\ntransform: OneOf", "OneOf: .*transforms"),
        (
            "format: dali-lab-compose\nversion: 1\ntransform: Flip\nargs: {p: {wire: [a, b]}}",
            "only within a function",
        ),
        ("a: !!python/object/apply:os.getcwd []", "tags are never run"),
        ("name: 2020-01-01", "need quotes"),
        ("a: &x [*x]", "aliases"),
    ],
)
def test_a_bad_config_is_explained(tmp_path, text, message):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(dl.GraphError, match=rf"recipe\.yaml: .*{message}"):
        T.Compose.load(tmp_path / "recipe.yaml")


def test_a_compose_is_built_from_a_dict_and_prints_as_code():
    config = {"Rotate": {"angle": [-5, 5]}, "Flip": {"horizontal": dl.Bernoulli(0.2), "p": 1}}
    compose = T.Compose([T.OneOf([getattr(T, name)(**args) for name, args in config.items()])])
    assert repr(compose) == (
        "T.Compose([\n"
        "    T.OneOf([\n"
        "        T.Rotate(angle=(-5, 5)),\n"
        "        T.Flip(horizontal=dl.Bernoulli(0.2)),\n"
        "    ]),\n"
        "])"
    )
    assert eval(repr(compose)) == compose


def test_two_views_of_one_image():
    sample = dl.read(dl.demo_dataset())
    view = T.RandomResizedCrop((32, 32))
    left, right = view(sample, scope="left"), view(sample, scope="right")
    both = dl.Graph(left, second=right.image).run()
    assert not np.array_equal(both["image"], both["second"])
    assert_same_batch({"image": both["second"]}, {"image": dl.Graph(right).run()["image"]})
    assert_allclose(both["boxes"][0], dl.Graph(left).run()["boxes"][0])


def test_a_chance_that_is_a_whole_sample_is_refused():
    with pytest.raises(dl.GraphError, match="compose: p needs a number or a tensor"):
        T.Compose([T.Grayscale()], p=lambda sample: sample)(dl.read(dl.demo_dataset()))
