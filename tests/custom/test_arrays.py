"""The array operators' calling code on NumPy and CuPy. It runs where DALI is not installed."""

import runpy
from pathlib import Path

import numpy as np
import pytest

call_on_batch = runpy.run_path(Path(__file__).parents[2] / "dali_lab/runtime/ops/arrays.py")[
    "call_on_batch"
]


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def xp(request):
    return pytest.importorskip(request.param)


def test_one_function_serves_both_libraries_without_a_copy(xp):
    def brighter(image, gain, xp, rng):
        return image, xp.flatnonzero(image * gain > 4), rng.random(2)

    images = [xp.arange(4, dtype=xp.float32), xp.arange(6, dtype=xp.float32)]
    columns = {"image": images, "gain": [2.0, 1.0], "rng": [7, 7]}
    same, places, dice = call_on_batch(brighter, xp, columns, {}, 3, False)
    assert [each.tolist() for each in places] == [[3], [5]]
    assert all(xp.may_share_memory(one, other) for one, other in zip(same, images, strict=True))
    assert dice[0].tolist() == dice[1].tolist()


def test_results_must_agree_in_type(xp):
    def ragged(value):
        return value.astype(np.float32) if value.sum() else value

    with pytest.raises(RuntimeError, match="one type and rank"):
        call_on_batch(ragged, xp, {"value": [xp.zeros(1, int), xp.ones(1, int)]}, {}, 1, False)
