"""A data set tells keypoints without sides from those whose pairs are not known."""

import json

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.datasets import sets
from tests.datasets.sets import picture, put

POINTS = [[[6, 10, 2], [27, 10, 2]]]


def pairing(data):
    return data._table.form.flip_pairs_known, data._table.flip_order


def yolo(root, settings, **options):
    picture(root / "images/train/a.png")
    put(root / "labels/train/a.txt", "0 0.5 0.5 0.8 0.5 0.2 0.5 2 0.9 0.5 2\n")
    text = f"train: images/train\nnames: [dog]\nkpt_shape: [2, 3]\n{settings}"
    return dl.open_dataset(put(root / "data.yaml", text), **options)


@pytest.mark.parametrize(
    ("settings", "options", "expected"),
    [
        ("", {}, (False, [])),
        ("flip_idx: [0, 1]", {}, (True, [])),
        ("flip_idx: [1, 0]", {}, (True, [1, 0])),
        ("flip_idx: [[0, 1]]", {}, (True, [1, 0])),
        ("kpt_names: {0: [left_eye, right_eye]}", {}, (True, [1, 0])),
        ("kpt_names: {0: [tip, base]}", {}, (False, [])),
        ("kpt_names: {0: [left_eye, right_eye], 1: [tip, base]}", {}, (False, [])),
        ("flip_idx: [1, 0]", {"flip_pairs": []}, (True, [])),
        ("", {"flip_pairs": [(0, 1)]}, (True, [1, 0])),
    ],
)
def test_yolo(tmp_path, settings, options, expected):
    data = yolo(tmp_path, settings, **options)
    assert pairing(data) == pairing(dl.concat([data, data[:1]])) == expected


def test_a_bad_flip_idx_is_named(tmp_path):
    with pytest.raises(dl.DataError, match="flip_idx must"):
        yolo(tmp_path, "flip_idx: [1, 1]")


@pytest.mark.parametrize(("pairs", "xs"), [([], [24, 3]), ([(0, 1)], [3, 24])])
@pytest.mark.parametrize("kind", ["yolo", "shard", "records", "items"])
def test_given_pairs_reach_an_export(tmp_path, kind, pairs, xs):
    record = {"image": np.zeros((20, 30, 3), "u1"), "keypoints": POINTS}
    members = [
        ("a.png", sets.encode(record["image"])),
        ("a.json", json.dumps({"keypoints": POINTS})),
    ]
    data = {
        "yolo": lambda **given: yolo(tmp_path / "data", "", **given),
        "shard": lambda **given: dl.open_dataset(
            sets.put_shard(tmp_path / "a.tar", members), **given
        ),
        "records": lambda **given: dl.from_records([record], **given),
        "items": lambda **given: dl.from_dataset([record], **given),
    }[kind]
    assert pairing(data()) == (False, [])
    batch = sets.everywhere(data(flip_pairs=pairs), tmp_path, steps=[T.Flip(horizontal=True)])
    np.testing.assert_allclose(batch["keypoints"][0][0, :, 0], xs, atol=1e-4)
