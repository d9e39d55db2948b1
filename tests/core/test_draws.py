"""A transform's draws depend on (seed, epoch, record, node name), and on nothing else."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import exported, flat, next_batch

RECORDS = [{"image": flat(8, 8)}] * 2000
TILT = T.Rotate((-30, 30), name="tilt")


@pytest.fixture(scope="module")
def sample():
    return dl.read(dl.from_records(RECORDS))


def angles(sample, indices=range(8), name="tilt", **options):
    return dl.Graph(sample).inspect(name, indices, **options).args["angle"]


def test_draws_ignore_the_batch_and_the_other_nodes(sample):
    alone = angles(TILT(sample))
    assert angles(TILT(sample), [5, 2]) == [alone[5], alone[2]]
    assert angles(TILT(T.Rotate((-9, 9))(T.GaussianNoise()(sample)))) == alone
    in_branch = angles(T.When(sample.index % 2 == 1, TILT)(sample))
    assert in_branch == [None if index % 2 == 0 else alone[index] for index in range(8)]


def test_draws_follow_seed_epoch_and_name(sample):
    renamed = angles(T.Rotate((-30, 30))(sample), name="rotate")
    others = [angles(TILT(sample), **change) for change in ({}, {"seed": 1}, {"epoch": 1})]
    assert len({*renamed, *others[0], *others[1], *others[2]}) == 32


def test_shards_and_epochs_differ_and_any_sample_replays(tmp_path):
    sample = dl.read(dl.from_records(RECORDS[:16]), fields=["image", "matrix"])
    graph = dl.Graph(TILT(sample))
    module = exported(graph, tmp_path)

    def seen(batch_size, threads):
        found = {}
        for shard in range(2):
            options = {"shard_id": shard, "num_shards": 2, "num_threads": threads, "seed": 7}
            pipeline = module.build(batch_size, data=RECORDS[:16], device="cpu", **options)
            batches = [next_batch(module, pipeline) for _ in range(6)]
            pairs = [p for b in batches for p in zip(b["index"], b["matrix"], strict=True)][:16]
            found |= {(place // 8, int(i)): m.tobytes() for place, (i, m) in enumerate(pairs)}
        return found

    first = seen(3, 1)
    assert len(first) == len(set(first.values())) == 32
    assert seen(5, 3) == first
    assert graph.run([11], seed=7, epoch=1)["matrix"][0].tobytes() == first[1, 11]


def test_distributions_have_their_shapes(sample):
    draws = {
        "uniform": dl.Uniform(2, 6),
        "normal": dl.Normal(3, 2),
        "flag": dl.Bernoulli(0.3),
        "choice": dl.Choice([10, 20, 30], [1, 0, 3]),
        "sum": dl.Uniform(0, 1) - dl.Uniform(0, 1),
        "subset": dl.Subset(4, (1, 2), [1, 1, 1, 0]),
    }
    batch = dl.Graph(index=sample.index, **draws).run(range(2000))
    drawn = {name: np.array(batch[name]) for name in draws}
    assert_allclose(np.quantile(drawn["uniform"], [0, 0.25, 0.5, 1]), [2, 3, 4, 6], atol=0.15)
    assert_allclose([drawn["normal"].mean(), drawn["normal"].std()], [3, 2], atol=0.15)
    assert drawn["flag"].mean() == pytest.approx(0.3, abs=0.04)
    assert set(drawn["choice"]) == {10, 30}
    assert (drawn["choice"] == 30).mean() == pytest.approx(0.75, abs=0.04)
    assert drawn["sum"].std() == pytest.approx(6**-0.5, abs=0.03)
    assert_allclose(drawn["subset"].mean(axis=0), [0.5, 0.5, 0.5, 0], atol=0.04)
    assert abs(np.corrcoef(drawn["uniform"], drawn["normal"])[0, 1]) < 0.08


def test_the_arguments_type_decides_between_floats_and_integers(sample):
    steps = T.Compose([T.Rotate((1, 3)), T.JpegCompressionDistortion(quality=(1.0, 3.0))])
    graph = dl.Graph(steps(sample))
    quality = graph.inspect("jpeg_compression_distortion", range(600)).args["quality"]
    assert_allclose(np.bincount(quality) / 600, [0, 1 / 3, 1 / 3, 1 / 3], atol=0.07)
    assert len(set(graph.inspect("rotate", range(50)).args["angle"])) == 50


def test_normal_draws_stay_within_the_arguments_bounds(sample):
    graph = dl.Graph(T.GridMask(ratio=dl.Normal(0.5, 1))(sample))
    ratio = graph.inspect("grid_mask", range(100)).args["ratio"]
    assert (min(ratio), max(ratio)) == (0, 1)


def test_a_name_or_a_wire_shares_a_draw(sample):
    tilt, loose, wire = dl.Uniform(-9, 9, name="shared"), dl.Uniform(-9, 9), sample.index * 1.5
    values = [tilt, tilt, tilt * -2, loose, loose, wire, wire]
    result = T.Compose([T.Rotate(value, name=f"r{n}") for n, value in enumerate(values)])(sample)
    drawn = [np.array(angles(result, name=f"r{n}")) for n in range(len(values))]
    assert_array_equal(drawn[0], drawn[1])
    assert_array_equal(drawn[0] * -2, drawn[2])
    assert (drawn[3] != drawn[4]).all()
    assert_array_equal(drawn[5], drawn[6])
    with pytest.raises(dl.GraphError, match=r"shared: .*share this name"):
        dl.Graph(T.Rotate(dl.Uniform(0, 1, name="shared"))(result))


def test_dalis_own_random_operators_are_seeded_by_name_and_warn_on_replay(sample):
    def drawn(*others, seed=None, **options):
        noise = dl.fn.random.uniform(name="noise", seed=seed)
        wires = {f"other_{n}": other for n, other in enumerate(others)}
        return list(dl.Graph(sample, **wires, noise=noise).run(**options)["noise"])

    assert drawn() == drawn(dl.fn.random.normal()) != drawn(epoch=1)
    assert drawn(seed=3) == drawn(seed=3, epoch=1)
    with pytest.warns(UserWarning, match="random numbers of noise by batch"):
        drawn(indices=[3])
