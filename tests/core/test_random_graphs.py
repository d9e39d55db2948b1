"""Seeded random graphs: each round-trips, and its export gives what the preview gave."""

import os
import random

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import assert_same_batch, exported, next_batch, read_all
from tests.transforms.test_chains import STEPS as GEOMETRY
from tests.transforms.test_grid import record

RECORDS = [record(40, 60, 0), record(50, 36, 3), record(9, 70, 1), record(1, 1, 1)]
NAMES = ["class", "fn", "np", "pipeline", "source", "2 turns", "a'b\"c", "x\ny", "é", "_", "build"]
NAMES += ["\0", '"""', "\\"]
OTHERS = [
    lambda **more: T.ColorTwist(hue=(-9, 9), **more),
    lambda **more: T.Brightness(brightness=lambda s: s.index / 4 + dl.Uniform(0, 1), **more),
    lambda **more: T.GaussianNoise(**more),
    lambda **more: T.FilterBoxes(min_side=(0, 4), **more),
    lambda **more: T.Rotate(dl.Normal(0, 9, name="tilt"), box_fit="ellipse", **more),
    lambda **more: T.Rotate(7, box_fit="quad", interp_type="INTERP_NN", fill_value=50, **more),
    lambda **more: T.Resize(33, interp_type="INTERP_CUBIC", **more),
    lambda **more: T.Flip(vertical=True, targets=["image"], **more),
    lambda **_: lambda s: s.replace(image=dl.fn.flip(s.image, horizontal=s.index % 2)),
    lambda **_: lambda s: s.replace(boxes=s.boxes * 1.0, labels=s.labels + 1),
    lambda **more: (
        lambda s: s.replace(image=dl.fn.gaussian_blur(s.image, sigma=(1, 2), name=more["name"]))
    ),
    lambda **more: lambda s: dl.select(s.index % 2, s, T.Transpose()(s), name=more["name"]),
]


def random_step(rng, depth):
    def several():
        return [random_step(rng, depth - 1) for _ in range(2)]

    more = {"p": rng.choice([1, 0.5]), "name": rng.choice([None, *NAMES])}
    match rng.randrange(7) if depth else rng.choice([0, 1]):
        case 0:
            return rng.choice(GEOMETRY)()
        case 1 | 2:
            return rng.choice(OTHERS)(**more)
        case 3:
            return rng.choice([T.Compose, T.OneOf])(several(), **more)
        case 4:
            return T.SomeOf(several(), (0, 2), **more)
        case 5:
            return T.Repeat(random_step(rng, depth - 1), (0, 2), **more)
    return T.When(lambda s: s.boxes.shape()[0] > 0, *several(), **more)


@pytest.mark.parametrize("seed", range(int(os.environ.get("DALI_LAB_RANDOM_GRAPHS", "8"))))
@pytest.mark.slow
def test_round_trips(seed, tmp_path):
    rng = random.Random(seed)
    data = dl.from_records(RECORDS, flip_pairs=[(0, 1)])
    steps = [random_step(rng, depth) for depth in rng.sample([0, 1, 2], 3)]
    graph = dl.Graph(T.Compose(steps)(dl.read(data, [*RECORDS[0], "matrix"])))

    graph.save(tmp_path / "graph.dalilab")
    variables = {"data": data}
    exec(graph.to_code(), variables)
    assert dl.load(tmp_path / "graph.dalilab") == variables["graph"] == graph

    batch = graph.run(device="cpu")
    module = exported(graph, tmp_path)
    pipeline = module.build(4, data=data, device="cpu", shuffle=False)
    assert_same_batch(next_batch(module, pipeline), batch)
    for place in range(4):
        rows = {
            len(batch[name][place]) for name in ("boxes", "labels", "quads", "keypoints", "masks")
        }
        assert len(rows) == 1
    graph.inspect(rng.choice(list(graph._model.nodes)))


@pytest.mark.slow
def test_a_long_chain(tmp_path):
    steps = [T.Flip(horizontal=True), T.Pad(left=1), T.Slice(start=(1, 0)), T.Transpose()] * 64
    graph = dl.Graph(
        T.Compose(steps)(read_all([{"image": RECORDS[1]["image"], "boxes": [(1, 2, 8, 9)]}]))
    )
    module = exported(graph, tmp_path)
    loaded = next(iter(module.loader(1, data=[RECORDS[1]], device="cpu", framework="numpy")))
    for batch in (graph.run(), loaded):
        np.testing.assert_array_equal(batch["image"][0], RECORDS[1]["image"])
    np.testing.assert_allclose(graph.run()["boxes"][0], [(1, 2, 8, 9)], atol=1e-3)
