"""WebDataset's tar shards."""

import json
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dali_lab as dl
from dali_lab.runtime.data.store import Store
from tests.datasets import sets
from tests.datasets.sets import encode, everywhere, put_shard
from tests.helpers import flat

IMAGE = encode(flat(6, 8))


def write_shards(root):
    for number in range(3):
        members = []
        for level in (2 * number, 2 * number + 1):
            image = encode(flat(6, 8, level), "GIF" if level == 3 else "PNG")
            mask = encode(np.full((6, 8), 10 + level, "u1"))
            key = f"v1.0/{level}"
            members += [
                (f"{key}.png", image),
                (f"{key}.cls", f"{level % 2}\n"),
                (f"{key}.seg.png", mask),
            ]
        put_shard(root / f"train-{number + 8:02}.tar", members)


@pytest.mark.parametrize("name", ["", "train-{08..10}.tar", "train-{08,09,10}.tar", "*.tar"])
def test_shards_are_found(tmp_path, name):
    write_shards(tmp_path)
    assert dl.open_dataset(tmp_path / name).files == [f"v1.0/{n}" for n in range(6)]


def test_images_labels_and_masks_come_from_the_index(tmp_path, monkeypatch):
    write_shards(tmp_path / "data")
    data, fields = dl.open_dataset(tmp_path / "data"), ["image", "labels", "mask"]
    batch = everywhere(data, tmp_path, fields)
    assert [int(each.mean()) for each in batch["image"]] == list(range(6))
    assert [int(each.mean()) for each in batch["mask"]] == list(range(10, 16))
    assert [int(each) for each in batch["labels"]] == [0, 1] * 3
    monkeypatch.delattr(Store, "read")
    assert_array_equal(
        sets.epoch_of(dl.Graph(dl.read(data[::-1], fields)))["mask"], batch["mask"][::-1]
    )


def test_objects_come_from_json_and_the_rest_is_reported(tmp_path):
    members = []
    for name, (size, objects) in sets.SCENES.items():
        given = {"boxes": [x for _, x in objects], "labels": [x for x, _ in objects], "url": ""}
        key = name.removesuffix(".png")
        members += [(name, encode(sets.paint(size, objects))), (f"{key}.json", json.dumps(given))]
    path = put_shard(tmp_path / "a.tar", [*members, ("a.npy", "an array")])
    with pytest.warns(UserWarning, match=r"not read: \.npy$|not read: \.npy \("):
        data = dl.open_dataset(path)
    sets.assert_boxes_fit_pixels(data)


def test_a_grey_png_beside_a_jpeg_is_its_mask(tmp_path):
    members = [("a.jpg", encode(flat(6, 8), "JPEG")), ("a.png", encode(np.ones((6, 8), "u1")))]
    data = dl.open_dataset(put_shard(tmp_path / "a.tar", members), label_map={1: 5})
    assert_array_equal(dl.Graph(dl.read(data)).run()["mask"][0], 5)


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_a_member_never_leads_outside_its_shard(tmp_path, kind):
    outside = sets.put(tmp_path / "outside.png", IMAGE)
    path = put_shard(tmp_path / "data/a.tar", [("../../a.png", IMAGE), ("../../a.cls", "1")])
    with tarfile.open(path, "a") as shard:
        link = tarfile.TarInfo("b.png")
        link.type, link.linkname = kind, str(outside)
        shard.addfile(link)
    (problem,) = dl.open_dataset(path).problems
    assert str(problem).endswith("a.tar, sample b: its member b.png is a link or a special file")
    assert sorted(x.name for x in tmp_path.rglob("*.*")) == ["a.tar", "outside.png"]


@pytest.mark.parametrize(
    ("length", "message"),
    [
        (2048 + 530, "b.png is cut short"),
        (2048 + 100, "damaged after byte 2,048"),
        (2048, "no end mark"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_shard_that_is_cut_short_is_refused(tmp_path, length, message):
    path = put_shard(tmp_path / "a.tar", [("a.png", IMAGE), ("a.cls", "0"), ("b.png", IMAGE)])
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(dl.DataError, match="cut short"):
        dl.open_dataset(path, format="webdataset")
    assert message in str(dl.open_dataset(path, format="webdataset", on_error="skip").problems)


def test_a_missing_shard_is_named(tmp_path):
    write_shards(tmp_path)
    with pytest.raises(dl.DataError, match=r"train-11\.tar: does not exist"):
        dl.open_dataset(tmp_path / "train-{08..11}.tar")


def test_a_bare_label_beside_one_box_is_that_boxs(tmp_path):
    annotations = json.dumps({"boxes": [[1, 1, 5, 5]], "labels": 3})
    members = [("a.png", sets.encode(sets.paint((8, 8), []))), ("a.json", annotations)]
    data = dl.open_dataset(sets.put_shard(tmp_path / "a.tar", members))
    assert dl.Graph(dl.read(data)).run()["labels"][0].tolist() == [3]
