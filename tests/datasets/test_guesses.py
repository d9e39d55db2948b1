"""A guess is taken only when it is the only candidate, and what is left out is reported."""

import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dali_lab as dl
from tests.datasets import sets
from tests.datasets.sets import picture, put, read_all
from tests.helpers import noise

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LINE = "{} 0.5 0.5 0.4 0.4\n"
CLIPS = {"day": 200, "night": 20}


def levels(data):
    return [int(sets.decode(record["image"])[0, 0, 0]) for record in read_all(data, ["image"])]


def levels_and_names(data):
    labels = [record["labels"].tolist() for record in read_all(data, ["labels"])]
    return [
        (x, [data.classes[n] for n in own]) for x, own in zip(levels(data), labels, strict=True)
    ]


def faults(data):
    return " ".join(str(problem) for problem in data.problems if problem.fatal)


def listing(kind, root, names):
    """A file in that format that gives each name one box."""
    if kind == "csv":
        return put(root / "a.csv", "file,x1,y1,x2,y2\n" + "".join(f"{x},1,1,9,9\n" for x in names))
    if kind == "labels":
        return put(root / "a.csv", "file,label\n" + "".join(f"{x},cat\n" for x in names))
    if kind == "yolo":
        return put(root / "list.txt", "\n".join(names))
    images = [{"id": n, "file_name": name} for n, name in enumerate(names)]
    return put(root / "a.json", json.dumps({"images": images}))


@pytest.mark.parametrize("kind", ["csv", "labels", "coco", "yolo"])
@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["1.png"], ["1.png", "night/1.png"]),
        (["day/0.png", "1.png"], ["day/0.png", "night/1.png"]),
        (["0.png", "1.png"], ["0.png", "night/1.png"]),
        (["day/0.png", "1.png"], ["/old/day/0.png", "/old/night/1.png"]),
        (["0.png", "1.png"], ["old/0.png", "day/1.png", "night/1.png"]),
        (["1.png"], ["1.png", "1.jpg"]),
        (["0.png", "frame.png"], ["0.png", "frame.001"]),
    ],
)
def test_a_missing_image_takes_no_other_file(tmp_path, kind, files, names):
    for name in files:
        picture(tmp_path / name)
    problems = faults(dl.open_dataset(listing(kind, tmp_path, names)))
    assert f"{names[-1]}: the image is missing" in problems
    assert f"{tmp_path / files[0]}:" not in problems


@pytest.mark.parametrize("kind", ["csv", "labels", "coco", "yolo"])
def test_moved_images_are_found_with_their_folders(tmp_path, kind):
    for clip, level in CLIPS.items():
        picture(tmp_path / clip / "0.png", level)
    names = [f"C:\\old\\set\\{clip}\\0.png" for clip in CLIPS]
    assert levels(dl.open_dataset(listing(kind, tmp_path, names))) == [200, 20]


def test_two_folders_that_both_fit_are_not_chosen_between(tmp_path):
    picture(tmp_path / "images/0.png", 1)
    picture(tmp_path / "data/0.png", 2)
    with pytest.raises(dl.DataError, match=r"may be in .*images or in .*data"):
        dl.open_dataset(path := listing("coco", tmp_path, ["0.png"]))
    assert levels(dl.open_dataset(path, images=tmp_path / "data")) == [2]


@pytest.mark.parametrize("val", ["../valid/images", "/old/other/images"])
def test_a_missing_split_is_not_replaced_by_another(tmp_path, val):
    picture(tmp_path / "set/images/train/0.png")
    path = put(tmp_path / "set/data.yaml", f"train: images\nval: {val}\nnames: [a]")
    assert len(dl.open_dataset(path, split="train")) == 1
    with pytest.raises(dl.DataError, match="is not found"):
        dl.open_dataset(path, split="val")


def test_a_yolo_path_may_start_above_the_file_and_then_holds_for_all_splits(tmp_path):
    picture(tmp_path / "sets/rods/images/train/0.png", 1)
    picture(tmp_path / "trainer/data/images/val/0.png", 2)
    text = "path: ../sets/rods\ntrain: images/train\nval: images/val\nnames: [a]"
    path = put(tmp_path / "trainer/data/rods.yaml", text)
    assert levels(dl.open_dataset(path, split="train")) == [1]
    with pytest.raises(dl.DataError, match="is not found"):
        dl.open_dataset(path, split="val")


@pytest.mark.parametrize("opened", ["train.txt", "data.yaml"])
def test_a_yolo_list_limits_a_larger_folder(tmp_path, opened):
    for number in range(6):
        picture(tmp_path / f"all/{number}.png", number)
    put(tmp_path / "set/labels/4.txt", LINE.format(0))
    put(tmp_path / "set/train.txt", "/old/images/4.png\n/old/images/2.png\n")
    put(tmp_path / "set/data.yaml", "train: train.txt\nnames: [a]")
    data = dl.open_dataset(tmp_path / "set" / opened, images=tmp_path / "all")
    assert levels_and_names(data) == [(4, ["a"]), (2, [])]


@pytest.mark.parametrize("kind", ["voc", "voc list", "yolo", "dota", "csv"])
def test_frames_of_two_clips_keep_their_own_labels(tmp_path, kind):
    for number, (clip, level) in enumerate(CLIPS.items()):
        picture(tmp_path / "JPEGImages" / clip / "0.png", level)
        if kind.startswith("voc"):
            text = sets.voc_xml("0.png", (20, 30), [(clip, (1, 1, 9, 9))])
            put(tmp_path / "Annotations" / clip / "0.xml", text)
        elif kind != "csv":
            line = LINE.format(number) if kind == "yolo" else f"1 1 9 1 9 9 1 9 {clip} 0"
            put(tmp_path / "texts" / clip / "0.txt", line)
    if kind == "voc list":
        put(tmp_path / "ImageSets/Main/train.txt", "day/0\nnight/0\n")
    if kind == "csv":
        rows = "".join(f"{clip},0.png,{clip},1,1,9,9\n" for clip in CLIPS)
        put(tmp_path / "a.csv", f"folder,filename,class,x1,y1,x2,y2\n{rows}")
    data = dl.open_dataset(tmp_path, classes=list(CLIPS))
    assert levels_and_names(data) == [(200, ["day"]), (20, ["night"])]


def test_one_label_file_for_two_clips_is_a_fault(tmp_path):
    for clip in CLIPS:
        picture(tmp_path / "pictures" / clip / "0.png")
    put(tmp_path / "texts/0.txt", LINE.format(0))
    data = dl.open_dataset(tmp_path / "texts", images=tmp_path / "pictures")
    assert faults(data).count("cannot be told from another's") == 2


@pytest.mark.parametrize("points", ["0.4 0.4 1 0.6 0.6 1", "0.4 0.4 0 0.6 0.6 1.0"])
def test_keypoints_without_their_shape_are_no_polygon(tmp_path, points):
    picture(tmp_path / "images/a.png")
    put(tmp_path / "labels/a.txt", f"0 0.5 0.5 0.4 0.4 {points}")
    assert "give kpt_shape" in faults(dl.open_dataset(tmp_path))
    assert not dl.open_dataset(tmp_path, format="yolo-seg").problems


def coco_with(root, annotation, **category):
    picture(root / "a.png", size=(80, 100))
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, **annotation}],
        "categories": [{"id": 1, "name": "rod", **category}],
    }
    return dl.open_dataset(put(root / "set.json", json.dumps(document)))


def voc_with(root, inner):
    picture(root / "a.png", size=(80, 100))
    put(root / "a.xml", f"<annotation><object><name>rod</name>{inner}</object></annotation>")
    return dl.open_dataset(root, classes=["rod"])


def tags(**values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


def dota_with(root, line):
    picture(root / "train/images/a.png", size=(80, 100))
    put(root / "train/labelTxt/a.txt", f"imagesource:GoogleEarth\ngsd:0.1\n{line}\n")
    return dl.open_dataset(root)


def csv_with(root, text):
    picture(root / "a.png", size=(80, 100))
    return dl.open_dataset(put(root / "a.csv", text))


# 60 by 10 about (50, 40), turned clockwise by the angle whose sine is 0.6.
ANGLE = np.degrees(np.arcsin(0.6))
QUAD = [[29, 18], [77, 54], [71, 62], [23, 26]]
NUMBERS = [str(each) for point in QUAD for each in point]
BNDBOX = tags(bndbox=tags(xmin=20, ymin=35, xmax=80, ymax=45))


@pytest.mark.parametrize(
    "make",
    [
        lambda x: coco_with(x, {"bbox": [20, 35, 60, 10], "attributes": {"rotation": ANGLE}}),
        lambda x: voc_with(
            x, BNDBOX + tags(attributes=tags(attribute=tags(name="rotation", value=ANGLE)))
        ),
        lambda x: voc_with(x, tags(robndbox=tags(cx=50, cy=40, w=60, h=10, angle=np.arcsin(0.6)))),
        lambda x: dota_with(x, f"{' '.join(NUMBERS)} small vehicle 1"),
        lambda x: csv_with(x, f"file,x1,y1,x2,y2,x3,y3,x4,y4\na.png,{','.join(NUMBERS)}"),
    ],
)
def test_a_turned_box_gives_a_quad_and_the_box_around_it(tmp_path, make):
    data = make(tmp_path)
    batch = sets.everywhere(data, tmp_path)
    assert_allclose(batch["quads"][0], [QUAD], atol=1e-3)
    assert_allclose(batch["boxes"][0], [[23, 18, 77, 62]], atol=1e-3)
    assert data.problems == []


def test_dota_names_its_classes_flags_and_faults(tmp_path):
    data = dota_with(tmp_path, "1 1 9 1 9 9 1 9 ship 0\n2 2 9 2 9 9 2 9 small-vehicle 1")
    assert data.classes == {0: "ship", 1: "small-vehicle"}
    assert read_all(data)[0]["difficult"].tolist() == [0, 1]
    assert read_all(dl.open_dataset(tmp_path, difficult=False))[0]["labels"].tolist() == [0]
    assert "a.txt, line 3: 'x' is not a number" in faults(dota_with(tmp_path, "1 1 9 x 9 9 1 9 a"))


@pytest.mark.parametrize(
    "make",
    [
        lambda x: coco_with(x, {"segmentation": [[10, 10, 40, 10, 40, 30]]}),
        lambda x: coco_with(
            x, {"bbox": [], "segmentation": [[10, 10, 20, 10, 10, 12], [30, 30, 40, 30, 40, 20]]}
        ),
        lambda x: coco_with(
            x, {"segmentation": {"size": [80, 100], "counts": [810, *[20, 60] * 29, 20, 4850]}}
        ),
        lambda x: coco_with(x, {"keypoints": [10, 10, 2, 40, 30, 1, 0, 0, 0]}),
        lambda x: voc_with(x, tags(polygon=tags(x1=10, y1=10, x2=40, y2=10, x3=40, y3=30))),
    ],
)
def test_an_object_without_a_box_gets_the_one_around_its_shape(tmp_path, make):
    assert read_all(make(tmp_path))[0]["boxes"].tolist() == [[10, 10, 40, 30]]


def test_a_lone_keypoint_stays_through_a_crop(tmp_path):
    data = coco_with(tmp_path, {"bbox": [20, 35, 0, 0], "keypoints": [20, 35, 2]})
    batch = dl.Graph(dl.transforms.Slice(start=(5, 10))(dl.read(data))).run()
    assert batch["keypoints"][0].tolist() == [[[15, 25, 2]]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: coco_with(x, {"bbox": [1, 1, 9, 9], "rbox": [1]}), "'rbox', which is not read"),
        (lambda x: voc_with(x, BNDBOX + tags(polygon=tags(x1=1, y1=1))), "polygons are read only"),
        (
            lambda x: (
                put(x / "metadata.jsonl", '{"file_name": "a.png", "label": 1}')
                and dl.open_dataset(picture(x / "a.png").parent)
            ),
            "names some of the images, but is not read",
        ),
    ],
)
def test_what_is_left_out_is_reported(tmp_path, make, message):
    (problem,) = make(tmp_path).problems
    assert message in str(problem)
    assert not problem.fatal


def test_an_xml_file_that_names_another_image_is_a_fault_unless_that_has_its_own(tmp_path):
    for name in "ab":
        picture(tmp_path / f"{name}.png")
    text = sets.voc_xml("b.png", (20, 30), [("rod", (1, 1, 9, 9))])
    put(tmp_path / "a.xml", text)
    assert "is named like a.png, but names b.png" in faults(dl.open_dataset(tmp_path))
    put(tmp_path / "b.xml", text)
    assert [problem.fatal for problem in dl.open_dataset(tmp_path).problems] == [False]


def test_a_label_map_that_contradicts_the_records_is_not_used(tmp_path):
    path = sets.write_tfrecord(tmp_path)
    put(tmp_path / "map.pbtxt", "item { id: 1 name: 'dog' }\nitem { id: 2 name: 'cat' }")
    sets.assert_boxes_fit_pixels(data := dl.open_dataset(path))
    assert "calls class 1 'dog', and the records 'cat'" in str(data.problems[0])


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "RGBA", "I;16", "CMYK", "1"])
def test_every_way_of_passing_an_image_gives_the_same_pixels(tmp_path, mode):
    deep = Image.fromarray(noise(6, 9)[..., 0].astype("u2") * 250)
    image, exif = (
        deep if mode == "I;16" else Image.fromarray(noise(6, 9)).convert(mode),
        Image.Exif(),
    )
    exif[0x0112] = 6
    image.save(path := tmp_path / ("a.jpg" if mode in ("RGB", "CMYK") else "a.png"), exif=exif)
    ways = [dl.from_records([{"image": x}]) for x in (path, path.read_bytes(), Image.open(path))]
    ways += [dl.from_dataset([{"image": Image.open(path)}]), dl.open_dataset(path)]
    first, *others = (sets.decode(read_all(data)[0]["image"]) for data in ways)
    assert first.shape == (9, 6, 3)
    for other in others:
        assert_allclose(other.astype(int), first, atol=mode == "CMYK")


@pytest.mark.parametrize("stray", [b"\0\0", b"\xff\0", b"\xff\xff"])
def test_a_jpeg_with_stray_bytes_is_read(tmp_path, stray):
    whole = sets.encode(noise(16, 24), "JPEG")
    put(tmp_path / "a.jpg", whole.replace(b"\xff\xdb", stray + b"\xff\xdb", 1))
    found = sets.epoch_of(dl.Graph(dl.read(dl.open_dataset(tmp_path))))["image"][0]
    assert_array_equal(found, Image.open(io.BytesIO(whole)))


@pytest.mark.parametrize("kind", ["coco", "voc", "csv", "yolo"])
def test_an_encoding_is_taken_as_given(tmp_path, kind):
    scenes = {"猫.png": sets.SCENES["a.png"]}
    path = sets.WRITERS[kind](tmp_path / "data", scenes=scenes)
    if kind == "yolo":
        path = put(tmp_path / "data/list.txt", "images/train/猫.png")
    for file in (tmp_path / "data").rglob("*.*"):
        if file.suffix != ".png":
            file.write_bytes(file.read_text().encode("shift_jis"))
    data = dl.open_dataset(path, encoding="shift_jis")
    assert sets.everywhere(data, tmp_path)["boxes"][0].shape == (2, 4)
    for given in (None, "utf-8"):
        try:
            message = faults(dl.open_dataset(path, encoding=given))
        except dl.DataError as error:
            message = str(error)
        assert "encoding=" in message
    with pytest.raises(dl.DataError, match="encoding='hex' is no text encoding"):
        dl.open_dataset(path, encoding="hex")
