"""Branches in plain Python, which DALI does not rewrite."""

import numpy as np
import pytest
from nvidia.dali import fn

import dali_lab as dl
from dali_lab.runtime.plan import branching

OPTIONS = {"conditionals": True, "batch_size": 4, "num_threads": 1, "device_id": None}


def test_a_branch_splits_its_inputs_and_merges_its_results():
    def doubled_if_large(value):
        if value > 2:
            return value * 2
        return value

    def outputs():
        numbers = fn.external_source(lambda: np.arange(4))
        assert branching.in_this_branch(numbers) is numbers

        def taken():
            assert branching.in_this_branch(numbers) is not numbers
            return numbers + 10

        merged = branching.if_else(numbers < 2, taken, lambda: -numbers)
        return merged, branching.call_with_branches(doubled_if_large, numbers)

    merged, doubled = branching.new_pipeline(outputs, **OPTIONS).run()
    assert merged.as_array().tolist() == [10, 11, -2, -3]
    assert doubled.as_array().tolist() == [0, 1, 2, 6]


def test_an_error_keeps_its_class_and_its_text():
    def outputs():
        raise dl.DataError("as it was")

    with pytest.raises(dl.DataError, match=r"^as it was$"):
        branching.new_pipeline(outputs, **OPTIONS)
