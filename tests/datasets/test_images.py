import json
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from dali_lab.runtime.data.opening import from_records, open_dataset
from dali_lab.runtime.data.readers.mask_images import decode_mask
from dali_lab.runtime.errors import DataError
from tests.datasets.sets import SCENES, box_of, coco_document, decode, encode, paint, put, read_all

SIZE, OBJECTS = SCENES["a.png"]
PIXELS = paint(SIZE, OBJECTS)
LOSSLESS = {"JPEG": {"quality": 100, "subsampling": 0}, "WEBP": {"lossless": True}}


def oriented(kind, orientation):
    """PIXELS as stored, with a tag that says how to turn them."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encode(PIXELS, kind, exif=exif, **LOSSLESS.get(kind, {}))


def upright(orientation):
    image = Image.fromarray(PIXELS)
    image.getexif()[0x0112] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_labels_on_the_upright_image(tmp_path, kind, orientation):
    expected = upright(orientation)
    box = box_of(expected[..., 0])
    put(tmp_path / "a.png", oriented(kind, orientation))
    document = coco_document({"a.png": (expected.shape[:2], [("cat", [int(n) for n in box])])})
    (record,) = read_all(open_dataset(put(tmp_path / "a.json", json.dumps(document))))
    np.testing.assert_allclose(decode(record["image"]), expected, atol=4)
    assert record["boxes"].tolist() == [box]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_on_the_stored_image(tmp_path, orientation):
    put(tmp_path / "a.png", oriented("JPEG", orientation))
    document = coco_document({"a.png": SCENES["a.png"]})
    document["categories"][2]["keypoints"] = ["left", "right"]
    document["annotations"][0]["keypoints"] = [10.5, 5.5, 2, 79.5, 39.5, 2]
    # The size gives the frame away only where the image is turned on its side.
    frame = "upright" if orientation > 4 else "stored"
    path = put(tmp_path / "a.json", json.dumps(document))
    (record,) = read_all(open_dataset(path, frame=frame))
    image = decode(record["image"]) > 128
    assert record["boxes"].tolist() == [box_of(image[..., 0]), box_of(image[..., 1])]
    np.testing.assert_array_equal(record["masks"], image.transpose(2, 0, 1)[:2])
    assert record["polygons"][0].min(0).tolist() == box_of(image[..., 0])[:2]
    colours = [image[int(y), int(x)].argmax() for x, y, _ in record["keypoints"][0]]
    assert colours == ([1, 0] if orientation in (2, 4, 5, 7) else [0, 1])


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("JPEG", "CMYK"),
        ("JPEG", "L"),
        ("PNG", "P"),
        ("PNG", "RGBA"),
        ("PNG", "LA"),
        ("PNG", "1"),
        ("GIF", "P"),
        ("BMP", "RGB"),
        ("WEBP", "RGBA"),
        ("TIFF", "RGBA"),
        ("TIFF", "CMYK"),
        ("TIFF", "P"),
        ("TIFF", "1"),
        ("TIFF", "LA"),
        ("JPEG2000", "RGB"),
    ],
)
def test_any_colour_mode_under_a_wrong_extension(tmp_path, kind, mode):
    path = tmp_path / "a.JPG"
    Image.fromarray(PIXELS).convert(mode).save(path, kind, **LOSSLESS.get(kind, {}))
    (record,) = read_all(open_dataset(tmp_path))
    with Image.open(path) as expected:
        np.testing.assert_allclose(decode(record["image"]), expected.convert("RGB"), atol=4)


@pytest.mark.parametrize("orientation", [1, 3])
@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled_to_eight(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    grey = np.full((8, 8), 100 * 257, np.uint16)
    (record,) = read_all(from_records([{"image": encode(grey, kind, exif=exif)}]))
    np.testing.assert_allclose(decode(record["image"]), np.full((8, 8, 3), 100), atol=1)


def noise(kind):
    return encode(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8), kind)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF"])
@pytest.mark.parametrize("share", [0, 0.005, 0.6])
@pytest.mark.filterwarnings("ignore:::PIL")
def test_a_cut_image_is_a_problem(tmp_path, kind, share):
    whole = noise(kind)
    path = put(tmp_path / "a.jpg", whole[: int(len(whole) * share)])
    (problem,) = open_dataset(tmp_path).problems
    assert (problem.file, problem.fatal) == (str(path), True)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_damage_in_the_middle_is_a_problem(tmp_path, kind):
    whole = noise(kind)
    put(tmp_path / "a.jpg", whole[:1500] + b"\xff\xc0" * 20 + whole[1540:])
    assert [problem.fatal for problem in open_dataset(tmp_path).problems] == [True]


def test_a_jpeg_with_a_bad_table_is_a_problem(tmp_path):
    whole = noise("JPEG")
    table = whole.index(b"\xff\xc4") + 5
    put(tmp_path / "a.jpg", whole[:table] + b"\xc8" * 8 + whole[table + 8 :])
    assert [problem.fatal for problem in open_dataset(tmp_path).problems] == [True]


def test_float_samples_are_refused():
    data = from_records([{"image": encode(np.ones((4, 4), np.float32), "TIFF")}])
    assert "32-bit" in data.problems[0].message


def test_bytes_after_the_end_of_a_jpeg_are_no_problem(tmp_path):
    put(tmp_path / "a.jpg", noise("JPEG") + b"\xff\xc0 a video follows")
    assert open_dataset(tmp_path).problems == []


def test_too_many_pixels_are_refused_by_the_header(tmp_path):
    small = noise("JPEG")
    at = small.index(b"\xff\xc0") + 5
    put(tmp_path / "a.jpg", small[:at] + struct.pack(">HH", 50_000, 50_000) + small[at + 4 :])
    assert "1,000,000,000 pixels" in open_dataset(tmp_path).problems[0].message


def test_a_gif_that_is_cut_short_in_its_second_frame_is_a_problem(tmp_path):
    first_frame = encode(PIXELS, "GIF").removesuffix(b";")
    put(tmp_path / "a.gif", first_frame + b"," + struct.pack("<4HB", 0, 0, 4, 4, 0))
    (problem,) = open_dataset(tmp_path).problems
    assert problem.fatal
    assert "the image is unreadable: it is damaged" in problem.message


def test_a_mask_with_a_short_header_is_refused_by_name():
    damaged = encode(PIXELS, "PNG").replace(b"\x0dIHDR", b"\x05IHDR")
    with pytest.raises(DataError, match=r"m\.png: the mask is not a readable PNG"):
        decode_mask(damaged, SIZE, "m.png")
