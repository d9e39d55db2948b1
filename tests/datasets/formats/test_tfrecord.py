import gzip
from pathlib import Path

import numpy as np
import pytest
from nvidia.dali import tfrecord

import dali_lab as dl
from dali_lab.runtime.data.formats.tfrecord_io import tfrecord_index
from dali_lab.runtime.data.opening import open_dataset
from dali_lab.runtime.errors import DataError
from tests.datasets.sets import (
    BOX,
    SCENES,
    assert_boxes_fit_pixels,
    decode,
    encode,
    examples,
    put,
    put_records,
    read_all,
    write_tfrecord,
)
from tests.helpers import exported

LABEL, TEXT = "image/object/class/label", "image/object/class/text"


def without(*names):
    return [{k: v for k, v in example.items() if k not in names} for example in examples()]


@pytest.mark.parametrize("pattern", ["train.record-*", "train.record@3", "*-0000?-of-00003", "."])
def test_shards(tmp_path, pattern):
    for number, example in enumerate(examples()):
        shard = put_records(tmp_path / f"train.record-{number:05}-of-00003", [example])
        put(Path(f"{shard}.idx"), "0 1\n")
    assert_boxes_fit_pixels(open_dataset(tmp_path / pattern))


def test_a_label_map_names_the_ids(tmp_path):
    path = put_records(tmp_path / "a.record", without(TEXT))
    assert open_dataset(path).classes == {1: "1", 2: "2"}
    text = r"""# id: 7
        item { name: "/m/01" id: 1 display_name: "cat" keypoints { id: 0 label: "nose" } }
        item: {
          id: 2,
          name: 'dog'
        }
        item { id: 2 name: "puppy" }
        item { id: 3 name: "caf\303\251 #1" }"""
    elsewhere = put(tmp_path / "maps/pets.pbtxt", text)
    assert_boxes_fit_pixels(open_dataset(path, classes=elsewhere))
    elsewhere.rename(tmp_path / "pets.pbtxt")
    assert open_dataset(path).classes == {1: "cat", 2: "dog", 3: "café #1"}


def test_names_without_ids(tmp_path):
    data = open_dataset(put_records(tmp_path / "a.record", without(LABEL)))
    assert data.classes == {0: "cat", 1: "dog"}
    assert_boxes_fit_pixels(data)


def test_features_under_other_names(tmp_path):
    renamed = [
        {key.replace(BOX, "box_").replace("image/encoded", "png"): v for key, v in example.items()}
        for example in examples()
    ]
    path = put_records(tmp_path / "data.bin", renamed)
    with pytest.raises(DataError, match=r"features=\{'image': \.\.\.\} with one of .*png"):
        open_dataset(path)
    with pytest.raises(DataError, match=r"features=\{'xmin': \.\.\.\} with one of box_xmax"):
        open_dataset(path, features={"image": "png"})
    corners = {corner: f"box_{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")}
    assert_boxes_fit_pixels(open_dataset(path, features={"image": "png", **corners}))


def test_empty_lists_are_no_objects(tmp_path):
    records = list(examples())
    records[1] |= {name: [] for name in records[0] if "object" in name}
    assert_boxes_fit_pixels(open_dataset(put_records(tmp_path / "a.record", records)))


def test_flags_and_masks(tmp_path):
    example = next(examples())
    masks = decode(example["image/encoded"][0]).transpose(2, 0, 1)[:2] // 255
    example |= {"image/object/is_crowd": [1, 0], "image/object/difficult": [0, 1]}
    example["image/object/mask"] = [encode(mask.copy()) for mask in masks]
    path = put_records(tmp_path / "a.record", [example])
    (record,) = read_all(open_dataset(path))
    assert (record["labels"].tolist(), record["difficult"].tolist()) == ([2], [1])
    np.testing.assert_array_equal(record["masks"], masks[1:])
    assert read_all(open_dataset(path, crowds=True))[0]["crowd"].tolist() == [1, 0]


def test_a_label_for_the_whole_image(tmp_path):
    example = list(examples())[1] | {"image/class/label": [281], "image/class/text": [b"cat"]}
    data = open_dataset(put_records(tmp_path / "a.record", [example]))
    assert (read_all(data)[0]["labels"].tolist(), data.classes) == (281, {281: "cat"})


def test_a_stale_or_foreign_index_is_never_used(tmp_path):
    path = write_tfrecord(tmp_path, scenes={"b.png": SCENES["b.png"]})
    assert len(open_dataset(path)) == 1
    put(Path(f"{path}.idx"), Path(tfrecord_index(path)).read_bytes())
    write_tfrecord(tmp_path)
    assert_boxes_fit_pixels(open_dataset(path))
    spans = np.loadtxt(tfrecord_index(path), int)
    assert (len(spans), spans[-1].sum()) == (3, path.stat().st_size)


def test_nothing_is_written_beside_the_data_even_without_a_cache_folder(tmp_path, monkeypatch):
    path = write_tfrecord(tmp_path / "set")
    monkeypatch.setenv("DALI_LAB_CACHE", str(put(tmp_path / "file", "") / "cache"))
    assert_boxes_fit_pixels(open_dataset(path))
    assert Path(tfrecord_index(path)).exists()
    assert list(path.parent.iterdir()) == [path]


def test_a_cut_file_keeps_its_whole_records(tmp_path):
    path = write_tfrecord(tmp_path)
    path.write_bytes(path.read_bytes()[:-30])
    assert [problem.place for problem in open_dataset(path).problems] == ["record 2"]
    with pytest.warns(UserWarning, match="skipped 1 of 3 records"):
        assert open_dataset(path, on_error="skip").files == ["a.png", "b.png"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({BOX + "xmax": [0.5]}, "lengths 2, 2, 1, 2"),
        ({LABEL: [1]}, "lengths 2, 2, 2, 2, 1"),
        ({BOX + "xmax": [30.0, 80.0]}, "shares of the image"),
        ({BOX + "xmax": [b"a", b"b"]}, "wrong type"),
        ({"image/encoded": [b"text"]}, "unreadable"),
        ({"image/height": [41]}, "the size given is 41x80"),
    ],
)
def test_bad_records_are_listed_by_number(tmp_path, change, message):
    good = next(examples())
    problem = open_dataset(put_records(tmp_path / "a.record", [good, good | change])).problems[0]
    assert "a.record, record 1" in str(problem)
    assert message in problem.message


def test_other_files_are_refused(tmp_path):
    packed = gzip.compress(write_tfrecord(tmp_path).read_bytes())
    with pytest.raises(DataError, match="is compressed"):
        open_dataset(put(tmp_path / "a.tfrecord.gz", packed))
    with pytest.raises(DataError, match="is not a TFRecord file"):
        open_dataset(put(tmp_path / "a.tfrecord", "version https://git-lfs"))


def test_dalis_own_reader_gets_a_right_index(tmp_path):
    path = write_tfrecord(tmp_path)
    stale = put(tmp_path / "stale.idx", "0 17\n")
    features = {"image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, "")}

    def graph(**index):
        record = dl.fn.readers.tfrecord(path=path, features=features, **index)
        return dl.Graph(image=dl.fn.decoders.image(record["image/encoded"]))

    for index in ({}, {"index_path": stale}):
        shapes = [image.shape[:2] for image in graph(**index).run()["image"][:3]]
        assert shapes == [size for size, _ in SCENES.values()]
    with pytest.warns(UserWarning, match=r"stale\.idx is not the index of"):
        exported(graph(index_path=stale), tmp_path).build(1, device="cpu")
