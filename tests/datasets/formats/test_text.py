"""Text is read from every format that can hold it, from its files and from the index alike."""

import csv
import io
import json

import numpy as np
import pytest

import dali_lab as dl
from dali_lab.runtime.columns import texts_in
from dali_lab.runtime.data.formats import coco_table
from tests.datasets.sets import coco_document, encode, picture, put, put_shard, write_coco

ODD = ' 京A·007 "x"\0'
PIXELS = np.zeros((20, 30, 3), np.uint8)


def texts(data, name, rank):
    """Each record's strings."""
    table, found = data._table, []
    assert table.fields[name][:2] == ("str", rank)
    assert table.form.is_fetched or table.indexed().prepare([name])
    for each in (table, table.indexed()):
        column = each.rows(np.arange(len(data)), [name])[name]
        found.append([texts_in(column, n) for n in range(len(data))])
    assert found[0] == found[1]
    return found[0]


def messages(data):
    return " ".join(problem.message for problem in data.problems)


def table_with(folder, text, names="abc"):
    for name in names:
        picture(folder / "images" / f"{name}.jpg")
    return put(folder / "table.csv", text)


@pytest.mark.parametrize("cached", [False, True])
def test_coco_objects_and_images_have_text(tmp_path, monkeypatch, cached):
    monkeypatch.setattr(coco_table, "COCO_CACHE_BYTES", 0 if cached else 2**20)
    document = coco_document()
    cat, dog, last = document["annotations"]
    cat |= {"text": ODD, "score": 0.5, "attributes": {"Coat colour": "red", "occluded": False}}
    last["text"] = 123
    dropped = [cat | {"bbox": [5, 5, 0, 0], "text": "flat"}, cat | {"iscrowd": 1, "text": "crowd"}]
    document["annotations"] = [last, *dropped, cat, dog]
    document["images"][1] |= {"name": "fog", "tags": ["a", "b"], "altitude": 3}
    data = dl.open_dataset(write_coco(tmp_path, document=document))
    assert texts(data, "object_text", 1) == [[ODD, ""], [], ["123"]]
    assert texts(data, "object_coat_colour", 1) == [["red", ""], [], [""]]
    assert texts(data, "name", 0) == [[""], ["fog"], [""]]
    assert texts(data, "tags", 1) == [[], ["a", "b"], []]
    assert data.files == ["a.png", "b.png", "café 1.png"]
    assert "images are not read: 'altitude'" in messages(data)
    assert "annotations are not read: 'score', 'attributes.occluded'" in messages(data)


def test_a_coco_file_of_captions_has_text_and_no_objects(tmp_path):
    captions = [(2, "third"), (0, "one"), (0, "two")]
    annotations = [{"id": n, "image_id": i, "caption": x} for n, (i, x) in enumerate(captions)]
    document = {"images": coco_document()["images"], "annotations": annotations}
    path = write_coco(tmp_path, document=document)
    path.rename(path.with_name("captions_train.json"))
    data = dl.open_dataset(tmp_path)
    assert list(data._table.fields) == ["image", "text"]
    assert texts(data, "text", 1) == [["one", "two"], [], ["third"]]
    assert data.problems == []


def test_shards_have_text_in_txt_and_json(tmp_path):
    image, boxes = encode(PIXELS), [[1, 1, 1, 1], [1, 1, 9, 9]]
    about = {"boxes": boxes, "object_text": ["flat", "007"], "url": "u", "alts": ["x", "y"]}
    put_shard(tmp_path / "0.tar", [("a.png", image), ("a.json", json.dumps(about))])
    members = [("b.png", image), ("b.txt", "two\r\nlines\n"), ("b.de.txt", "Grüße")]
    put_shard(tmp_path / "1.tar", [*members, ("b.json", '{"alts": "z", "url": null}')])
    data = dl.open_dataset(tmp_path)
    assert texts(data, "object_text", 1) == [["007"], []]
    assert texts(data, "text", 0) == [[""], ["two\nlines"]]
    assert texts(data, "de", 0) == [[""], ["Grüße"]]
    assert texts(data, "url", 0) == [["u"], [""]]
    assert texts(data, "alts", 1) == [["x", "y"], ["z"]]


def test_a_sample_with_too_few_texts_is_a_fault(tmp_path):
    about = json.dumps({"boxes": [[1, 1, 5, 5]] * 2, "object_text": ["a"]})
    path = put_shard(tmp_path / "0.tar", [("a.png", encode(PIXELS)), ("a.json", about)])
    assert "'object_text' has 1 rows for 2 objects" in messages(dl.open_dataset(path))


def test_a_table_of_boxes_has_text_for_each_object(tmp_path):
    rows = ["a.jpg,1,1,1,1,1,x,.5", "a.jpg,1,1,9,9,007,NA,.5", "b.jpg,,,,,,,"]
    header = "filename,xmin,ymin,xmax,ymax,text,State,score"
    data = dl.open_dataset(table_with(tmp_path, "\n".join([header, *rows, "c.jpg,1,1,9,9,,NY,1"])))
    assert texts(data, "object_text", 1) == [["007"], [], [""]]
    assert texts(data, "object_state", 1) == [["NA"], [], ["NY"]]
    assert "columns are not read: 'score'" in messages(data)


@pytest.mark.parametrize("cells", [["007", "12", ""], ["0", "1", "1"], ["a; b", "1.5", "NaN"]])
def test_a_table_of_text_has_no_classes(tmp_path, cells):
    rows = [f"{name}.jpg,{cell}\n" for name, cell in zip("abc", cells, strict=True)]
    table_with(tmp_path, "".join(["filename,text\n", *rows]))
    data = dl.open_dataset(tmp_path)
    assert (data.classes, list(data._table.fields)) == ({}, ["image", "text"])
    assert texts(data, "text", 0) == [[cell] for cell in cells]


def test_a_table_has_labels_beside_several_captions(tmp_path):
    text = 'image,caption,label\na.jpg,"one, ""1""",cat\nb.jpg,"x\ny",dog\na.jpg,two,cat\n'
    data = dl.open_dataset(table_with(tmp_path, text))
    assert data.classes == {0: "cat", 1: "dog"}
    assert texts(data, "caption", 1) == [['one, "1"', "two"], ["x\ny"]]


def test_a_class_may_be_called_text(tmp_path):
    data = dl.open_dataset(table_with(tmp_path, "filename,text,logo\na.jpg,1,0\nb.jpg,1,1\n"))
    assert data.classes == {0: "logo", 1: "text"}


def test_a_quote_that_is_not_closed_is_refused(tmp_path):
    path = table_with(tmp_path, 'filename\ttext\na.jpg\t"oh\nb.jpg\tno\n')
    with pytest.raises(dl.DataError, match='line 2: has a " that is not closed'):
        dl.open_dataset(path)


def test_columns_names_the_columns_of_a_table_of_boxes(tmp_path):
    table_with(tmp_path, "photo,l,t,r,b,kind,name,place\na.jpg,1,2,9,8,car,42,Oslo\n")
    columns = {"image": "photo", "boxes": ("l", "t", "r", "b"), "labels": "kind"}
    data = dl.open_dataset(tmp_path, columns=columns | {"object_text": "name", "city": "place"})
    assert data.classes == {0: "car"}
    assert data._table.rows(np.arange(1), ["boxes"])["boxes"][0].tolist() == [[1, 2, 9, 8]]
    assert (texts(data, "object_text", 1), texts(data, "city", 0)) == ([["42"]], [["Oslo"]])


def test_columns_opens_the_choices_of_label_studio(tmp_path):
    lines = [
        "annotation_id,annotator,choice,created_at,id,image,lead_time",
        "1,1,Cat,2024-01-01T10:00:00Z,7,/data/upload/1/0a1b2c3d-a.jpg,1.5",
        '2,1,"{""choices"": [""Cat"", ""Dog""]}",2024-01-01T10:00:00Z,8,'
        "/data/local-files/?d=images/b%20c.jpg,2.5",
    ]
    path = table_with(tmp_path, "\n".join(lines), ["a", "b c"])
    data = dl.open_dataset(tmp_path, columns={"labels": "choice"})
    assert data.classes == {0: "Cat", 1: "Dog"}
    assert data._table.rows(np.arange(2), ["labels"])["labels"].tolist() == [[1, 0], [1, 1]]
    assert not any(problem.fatal for problem in data.problems)
    with pytest.raises(dl.DataError, match=r"no column 'choise'\. Did you mean 'choice'"):
        dl.open_dataset(path, columns={"labels": "choise"})
    with pytest.raises(dl.DataError, match="columns needs a dict of names"):
        dl.open_dataset(path, columns=["choice"])


@pytest.mark.parametrize("rotation", [0, 90])
def test_the_rectangles_of_label_studio_are_boxes(tmp_path, rotation):
    size = {"original_width": 30, "original_height": 20, "rectanglelabels": ["car"]}
    regions = [{"x": 50, "y": 25, "width": 20, "height": 50, "rotation": rotation} | size] * 2
    rows = [["id", "image", "label", "transcription"], [1, "/data/upload/1/0a1b2c3d-a.jpg"]]
    rows[1] += [json.dumps(regions), '["AB", "007"]']
    csv.writer(text := io.StringIO()).writerows([*rows, [2, "b.jpg", "", ""]])
    table_with(tmp_path, text.getvalue())
    data = dl.open_dataset(tmp_path)
    assert (data.classes, len(data[1]["boxes"])) == ({0: "car"}, 0)
    assert data[0]["boxes"].tolist() == [[5, 5, 15, 11] if rotation else [15, 5, 21, 15]] * 2
    assert ("quads" in data[0]) == bool(rotation)
    assert "not read: 'id', 'transcription'" in messages(data)
    data = dl.open_dataset(tmp_path, columns={"boxes": "label", "object_text": "transcription"})
    assert texts(data, "object_text", 1) == [["AB", "007"], []]


@pytest.mark.parametrize("make", [dl.from_records, dl.from_dataset])
def test_dicts_have_text(make):
    boxes = [[1, 1, 1, 1], [1, 1, 9, 9]]
    data = make(
        [
            {"image": PIXELS, "object_text": [], "name": float("nan"), "alts": []},
            {"image": PIXELS, "boxes": boxes, "object_text": np.array(["a", "b"]), "name": ODD},
            {"image": PIXELS, "boxes": boxes[1:], "alts": ("x", None)},
        ]
    )
    assert texts(data, "object_text", 1) == [[], ["b"], [""]]
    assert texts(data, "name", 0) == [[""], [ODD], [""]]
    assert texts(data, "alts", 1) == [[], [], ["x", ""]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"object_text": ["a", "b"]}, "'object_text' has 2 rows for 1 objects"),
        ({"text": 5}, "'text' holds numbers, and elsewhere text"),
        ({"text": [["a"], ["b"]]}, "'text' must hold"),
    ],
)
def test_text_that_does_not_fit_is_refused(given, message):
    first = {"image": PIXELS, "boxes": [[1, 1, 9, 9]], "text": "a"}
    with pytest.raises(dl.DataError, match=f"record 1: {message}"):
        dl.from_records([first, first | given])


def test_records_that_differ_only_in_text_are_other_data():
    a, b, again = (dl.from_records([{"image": PIXELS, "text": x * 2}]) for x in "aba")
    assert a._ref == again._ref != b._ref
