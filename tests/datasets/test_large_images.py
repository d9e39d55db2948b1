"""Images and masks that are too large to decode at once."""

import io
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

import dali_lab as dl
from dali_lab.runtime.data.readers import large_masks
from dali_lab.runtime.data.rows import span_in
from dali_lab.runtime.data.schema import MASK_FILE
from tests.datasets.sets import picture, put


def test_a_tiff_past_the_limit_of_pillow_opens(tmp_path):
    side, tile = 15_360, 1024
    packed = zlib.compress(bytes(tile * tile))
    tiles = (packed for _ in range((side // tile) ** 2))
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, tiles, shape=(side, side), dtype="u1", tile=(tile, tile), compression=8)
    data = dl.open_dataset(tmp_path)
    assert (data[0]["size"], data.problems) == ((side, side), [])
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut short" in dl.open_dataset(tmp_path).problems[0].message


@pytest.mark.parametrize("form", ["grey", "shades", "deep", "flags", "palette", "small palette"])
def test_a_streamed_mask_gets_its_labels(tmp_path, monkeypatch, form):
    monkeypatch.setattr(large_masks, "LARGE_MASK_PIXELS", 10)
    monkeypatch.setattr("dali_lab.runtime.data.readers.mask_coding.mask_image", None)
    labels = np.arange(20 * 30, dtype=np.uint8).reshape(20, 30) % (2 if form == "flags" else 3)
    colours, options = [(0, 0, 0), (100, 100, 100), (200, 200, 200)], {}
    stored = {"shades": labels * 100, "deep": labels.astype(np.uint16), "flags": labels > 0}
    mask = Image.fromarray(stored.get(form, labels))
    if "palette" in form:
        colours = [(0, 0, 0), (255, 0, 0), (0, 0, 255)]
        mask = Image.fromarray(2 - labels)
        mask.putpalette(np.array(colours[::-1], np.uint8).tobytes())
        options = {"bits": 2 if "small" in form else 8}
    picture(tmp_path / "images/a.png")
    mask.save(put(tmp_path / "masks/a.png", b""), **options)
    lines = [f"c{n}:{r},{g},{b}::\n" for n, (r, g, b) in enumerate(colours)]
    put(tmp_path / "labelmap.txt", "".join(lines))
    table = dl.open_dataset(tmp_path)._table
    span = span_in(table.indexed().rows(np.arange(1), [MASK_FILE]), "mask", 0)
    ids = np.asarray(Image.open(io.BytesIO(span.read())))
    np.testing.assert_array_equal(table.mask_labels[ids], labels)
