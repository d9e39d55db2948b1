"""Parquet and Arrow files, and Hugging Face's data sets."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import feather

import dali_lab as dl
from dali_lab.runtime.data.formats import row_groups
from tests.datasets import sets
from tests.helpers import exported, flat, noise

datasets = pytest.importorskip("datasets")

PIXELS = [noise(40, 80, n % 9) for n in range(12)]  # The last three repeat the first.
PIXELS[5] = flat(40, 80)
CLASSES = ["cat", "dog", "eel"]
CORNERS = np.array([(0, 2, 30, 20), (44, 22, 80, 40), (4, 0, 76, 38)], float)
SIZES = CORNERS[:, 2:] - CORNERS[:, :2]
WRITTEN = {
    "ltrb": CORNERS,
    "xywh": np.hstack([CORNERS[:, :2], SIZES]),
    "cxcywh": np.hstack([CORNERS[:, :2] + SIZES / 2, SIZES]),
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def images(count=12, kind="PNG"):
    return [{"bytes": sets.encode(x, kind), "path": f"{n}.png"} for n, x in enumerate(PIXELS)][
        :count
    ]


def classified():
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=CLASSES)}
    columns = {"image": images(), "label": [n % 3 for n in range(12)]}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def written(path, count=4, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"image": images(count)} | columns), path, row_group_size=3)
    return path


def batch_of(data, fields=None):
    graph = dl.Graph(dl.read(data, fields))
    (batch,) = graph.loader(len(data), device="cpu", framework="numpy", shuffle=False)
    return batch


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 5)


WRITERS = {
    "plain.parquet": lambda x, path: pq.write_table(x, path, 5, compression=None),
    "pages.parquet": lambda x, path: pq.write_table(
        x, path, compression=None, use_dictionary=False, write_batch_size=2, data_page_size=99
    ),
    "snappy.parquet": lambda x, path: pq.write_table(x, path, 5),
    "zstd.parquet": lambda x, path: pq.write_table(x, path, compression="zstd"),
    "plain.feather": lambda x, path: feather.write_feather(x, path, "uncompressed", chunksize=5),
    "lz4.feather": lambda x, path: feather.write_feather(x, path, "lz4", chunksize=5),
    "stream.arrow": write_stream,
}


@pytest.mark.parametrize("name", WRITERS)
def test_random_order_reads_no_row_group(tmp_path, cache, monkeypatch, name):
    table = classified().data.table
    table = table.set_column(0, "image", pa.array(images(kind="BMP")))
    WRITERS[name](table.append_column("caption", pa.array(list("abcdefghijkl"))), tmp_path / name)
    data = dl.open_dataset(tmp_path / name)
    assert (data.classes, data.files[7]) == (dict(enumerate(CLASSES)), "7.png")
    graph = dl.Graph(dl.read(data, ["image", "labels", "caption", "index"]))
    assert_array_equal(graph.run([7], device="cpu")["image"][0], PIXELS[7])
    loader = graph.loader(12, device="cpu", framework="numpy")
    list(loader)
    monkeypatch.setattr(row_groups.GroupedFile, "naming_errors", None)
    list(loader)
    (batch,) = loader
    assert sorted(batch["index"]) == list(range(12)) != list(batch["index"])
    assert_array_equal(batch["image"], np.array(PIXELS)[batch["index"]])
    assert_array_equal(batch["labels"], batch["index"] % 3)
    assert batch["caption"] == ["abcdefghijkl"[n] for n in batch["index"]]
    assert any(cache.glob("*.unpacked")) == name.startswith(("snappy", "zstd", "lz4"))


def test_unpacked_images_come_back_after_the_cache_loses_them(tmp_path, cache):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"image": images(kind="BMP")}), path, compression="zstd")
    batch_of(dl.open_dataset(path))
    next(cache.glob("*.unpacked")).unlink()
    assert_array_equal(batch_of(dl.open_dataset(path))["image"], PIXELS)


def test_a_repository_of_the_hub_with_splits_and_an_export(tmp_path):
    data = classified()
    for name, rows in {
        "train-00000-of-00002": range(5),
        "train-00001-of-00002": range(5, 9),
    }.items():
        data.select(rows).to_parquet(tmp_path / f"repo/data/{name}.parquet")
    data.select(range(9, 12)).to_parquet(tmp_path / "repo/data/extra-00000-of-00001.parquet")
    sets.put(tmp_path / "repo/README.md", "# A data set")
    with pytest.raises(dl.DataError, match="several splits"):
        dl.open_dataset(tmp_path / "repo")
    assert dl.open_dataset(tmp_path / "repo", split="extra").files == ["9.png", "10.png", "11.png"]
    assert len(dl.open_dataset(tmp_path / "repo/data/train-*.parquet")) == 9
    module = exported(
        dl.Graph(dl.read(dl.open_dataset(tmp_path / "repo", split="train"))), tmp_path
    )
    (batch,) = module.loader(9, device="cpu", framework="numpy", shuffle=False)
    assert_array_equal(batch["image"], PIXELS[:9])
    (tmp_path / "repo/data/train-00000-of-00002.parquet").unlink()
    with pytest.raises(dl.DataError, match="holds 1 of 2 shards"):
        dl.open_dataset(tmp_path / "repo", split="train")


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_data_set_of_hugging_face(tmp_path, cache, on_disk):
    data = classified()
    if on_disk:
        data.save_to_disk(tmp_path / "saved", num_shards=2)
        assert_array_equal(batch_of(dl.open_dataset(tmp_path / "saved"))["image"], PIXELS)
        data = datasets.load_from_disk(tmp_path / "saved")
    data = data.select(range(2, 12)).rename_column("image", "photo").select([8, 0, 5, 0])
    opened = dl.open_dataset(data)
    batch = batch_of(opened)
    assert_array_equal(batch["image"], [np.asarray(row["photo"]) for row in data])
    assert batch["labels"].tolist() == [1, 2, 1, 2]
    assert (opened.classes[2], opened.files[0]) == ("eel", "10.png")
    (view,) = cache.glob("*/dataset.arrow")
    assert (b"\x89PNG" in view.read_bytes()) != on_disk


def test_data_sets_of_hugging_face_that_cannot_be_read_say_why():
    data = classified()
    for given, message in [
        (datasets.DatasetDict(train=data), r"data\['train'\]"),
        (data.to_iterable_dataset(), "without streaming=True"),
        (data.with_transform(dict), "has a transform"),
    ]:
        with pytest.raises(dl.DataError, match=message):
            dl.open_dataset(given)


@pytest.mark.parametrize("as_rows", [False, True])
@pytest.mark.parametrize("box_format", WRITTEN)
def test_objects_in_the_box_format_that_only_fits(tmp_path, box_format, as_rows):
    own = {"bbox": WRITTEN[box_format].tolist(), "category": [2, 0, 1], "text": ["a", "b", "c"]}
    feature = {
        "bbox": datasets.List(datasets.Value("float32"), 4),
        "category": datasets.ClassLabel(names=CLASSES),
        "text": datasets.Value("string"),
    }
    if as_rows:
        rows = [dict(zip(own, each, strict=True)) for each in zip(*own.values(), strict=True)]
        objects, feature = [rows, [], rows], datasets.List(feature)
    else:
        objects = [own, {name: [] for name in own}, own]
        feature = {name: datasets.List(each) for name, each in feature.items()}
    features = {"image": datasets.Image(), "image_id": datasets.Value("int64"), "objects": feature}
    columns = {"image": images(3), "image_id": [7, 8, 9], "objects": objects}
    datasets.Dataset.from_dict(columns, datasets.Features(features)).to_parquet(tmp_path / "a.pq")
    data = dl.open_dataset(tmp_path / "a.pq")
    batch = batch_of(data, ["boxes", "labels", "object_text", "source_id"])
    assert [x.tolist() for x in batch["boxes"]] == [CORNERS.tolist(), [], CORNERS.tolist()]
    assert (batch["labels"][2].tolist(), batch["object_text"][2]) == ([2, 0, 1], ["a", "b", "c"])
    assert (data.classes[2], batch["source_id"].tolist()) == ("eel", [7, 8, 9])


def test_boxes_that_fit_several_formats_are_asked_about(tmp_path):
    path = written(tmp_path / "a.parquet", boxes=[[[10, 10, 16, 18]]] * 4, labels=[["cat"]] * 4)
    with pytest.raises(dl.DataError, match=r"\(10, 10, 16, 18\).*'xywh'.*'ltrb'.*'cxcywh'"):
        dl.open_dataset(path)
    for box_format, box in {"xywh": [10, 10, 26, 28], "cxcywh": [2, 1, 18, 19]}.items():
        assert dl.open_dataset(path, box_format=box_format)[0]["boxes"].tolist() == [box]
    with pytest.raises(dl.DataError, match="box_format is one of"):
        dl.open_dataset(path, box_format="corners")
    path = written(tmp_path / "b.parquet", boxes=[[[10, 10, 16, 18]]] * 4, area=[[48]] * 4)
    assert dl.open_dataset(path)[0]["boxes"].tolist() == [[10, 10, 16, 18]]


def test_boxes_as_shares_and_in_four_columns(tmp_path):
    shares = (CORNERS / (80, 40, 80, 40))[:, [1, 0, 3, 2]].tolist()
    path = written(tmp_path / "a.parquet", bbox=[shares] * 4)
    with pytest.raises(dl.DataError, match=r"'ltrb'.*'tlbr'"):
        dl.open_dataset(path)
    assert_allclose(dl.open_dataset(path, box_format="tlbr")[1]["boxes"], CORNERS, atol=1e-4)
    rows = [{"box": {"xmin": 1, "ymin": 2, "xmax": 9, "ymax": 8}, "label": "dog"}]
    data = dl.open_dataset(written(tmp_path / "b.parquet", faces=[rows] * 4))
    assert (data[0]["boxes"].tolist(), data.classes) == ([[1, 2, 9, 8]], {0: "dog"})


def test_crowds_polygons_and_keypoints(tmp_path):
    objects = {
        "bbox": [[0, 0, 9, 9], [10, 10, 20, 10]],
        "category_id": [3, 5],
        "iscrowd": [1, 0],
        "segmentation": [[], [[10, 10, 20, 10, 20, 20, 10, 20]]],
        "keypoints": [[], [12, 13, 2]],
    }
    path = written(tmp_path / "a.parquet", objects=[objects] * 4)
    data = dl.open_dataset(path, box_format="xywh")
    batch, mask = batch_of(data, ["labels", "masks", "keypoints"]), np.zeros((1, 40, 80))
    mask[0, 10:20, 10:20] = 1
    assert_array_equal(batch["masks"][0], mask)
    assert (batch["labels"][0].tolist(), batch["keypoints"][0].tolist()) == ([5], [[[12, 13, 2]]])
    assert dl.open_dataset(path, box_format="xywh", crowds=True)[0]["crowd"].tolist() == [1, 0]


def test_class_masks(tmp_path):
    masks = [PIXELS[n][..., 0] % 4 for n in range(4)]
    path = written(tmp_path / "a.parquet", annotation=[sets.encode(x) for x in masks])
    assert_array_equal(batch_of(dl.open_dataset(path), ["image", "mask"])["mask"], masks)


def test_columns_names_what_cannot_be_guessed(tmp_path):
    data = classified().rename_column("label", "fine")
    data = data.add_column("coarse", [1] * 12, feature=datasets.ClassLabel(names=["a", "b"]))
    data.add_column("note", ["x"] * 12).to_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(dl.DataError, match=r"columns=\{'labels': 'fine'\} or .*'coarse'"):
        dl.open_dataset(path)
    opened = dl.open_dataset(path, columns={"labels": "coarse", "text": "note"})
    assert (opened.classes, opened[3]["labels"], opened[3]["text"]) == ({0: "a", 1: "b"}, 1, "x")
    assert ["'fine'" in each.message for each in opened.problems] == [True]
    for columns, message in [
        ({"labels": "corse"}, "Did you mean 'coarse'"),
        ({"image": "fine"}, "'fine' does not hold an encoded image"),
        ({"boxes": "note"}, "'note' does not hold boxes"),
    ]:
        with pytest.raises(dl.DataError, match=message):
            dl.open_dataset(path, columns=columns)


def test_splits_agree_on_labels_that_are_names(tmp_path):
    written(tmp_path / "set/train.parquet", label=["dog", "cat", "eel", "dog"])
    written(tmp_path / "set/val.parquet", label=pa.array(["eel"] * 4).dictionary_encode())
    data = dl.open_dataset(tmp_path / "set", split="val")
    assert (data.classes, data[0]["labels"]) == (dict(enumerate(CLASSES)), 2)


def test_a_column_of_splits_and_lists_of_labels(tmp_path):
    path = written(
        tmp_path / "all.parquet",
        split=["train", "val", "train", "val"],
        labels=[["cat"], ["dog", "eel"], [], None],
    )
    with pytest.raises(dl.DataError, match="several splits"):
        dl.open_dataset(path)
    data = dl.open_dataset(path, split="val")
    assert data.files == ["1.png", "3.png"]
    assert batch_of(data)["labels"].tolist() == [[0, 1, 1], [0, 0, 0]]
    with pytest.raises(dl.DataError, match="a flag for each class"):
        dl.open_dataset(written(tmp_path / "flags.parquet", labels=[[0, 1, 0]] * 4))


def test_a_split_without_labels_has_none(tmp_path):
    with pytest.warns(UserWarning, match="no labels"):
        data = dl.open_dataset(written(tmp_path / "test.parquet", label=[-1] * 4))
    assert "labels" not in data[0]


def test_a_table_of_paths_beside_its_images(tmp_path):
    for number in range(2):
        sets.put(tmp_path / f"set/pictures/{number}.png", sets.encode(PIXELS[number]))
    table = pa.table({"file_name": ["pictures/1.png", "pictures/0.png"], "text": ["b", "a"]})
    pq.write_table(table, tmp_path / "set/metadata.parquet")
    batch = batch_of(dl.open_dataset(tmp_path / "set"), ["image", "text"])
    assert_array_equal(batch["image"], PIXELS[1::-1])
    assert batch["text"] == ["b", "a"]


def test_bad_rows_are_named_or_skipped(tmp_path):
    cells = [*images(3), None, {"bytes": b"no image", "path": None}]
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"image": cells, "label": [0, None, 1, 1, 1]}), path)
    problems = [str(each) for each in dl.open_dataset(path).problems]
    faults = {1: "it has no label", 3: "it has no image", 4: "the image is unreadable"}
    for problem, (row, fault) in zip(problems, faults.items(), strict=True):
        assert problem.startswith(f"{path}, row {row}: {fault}")
    with pytest.warns(UserWarning, match="skipped 3 of 5"):
        batch = batch_of(dl.open_dataset(path, on_error="skip"))
    assert_array_equal(batch["image"], PIXELS[:3:2])


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda data: data[:-50], "is cut short or damaged"),
        (lambda _: b"", "is empty"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_a_bad_file_among_good_ones(tmp_path, harm, message):
    first, _ = (written(tmp_path / f"set/{name}.parquet") for name in "ab")
    first.write_bytes(harm(first.read_bytes()))
    with pytest.raises(dl.DataError, match=rf"a\.parquet: .*{message}.*on_error='skip'"):
        dl.open_dataset(tmp_path / "set")
    with pytest.warns(UserWarning, match=message):
        assert len(dl.open_dataset(tmp_path / "set", on_error="skip")) == 4


def test_files_that_differ_and_subsets_are_not_joined(tmp_path):
    written(tmp_path / "set/a.parquet", label=[0] * 4)
    written(tmp_path / "set/b.parquet")
    with pytest.raises(dl.DataError, match=r"differs from a\.parquet in the column 'label'"):
        dl.open_dataset(tmp_path / "set")
    written(tmp_path / "set/small/a.parquet")
    with pytest.raises(dl.DataError, match="several subsets"):
        dl.open_dataset(tmp_path / "set")
