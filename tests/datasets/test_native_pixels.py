"""pixels="native" keeps an image's depth and channels."""

import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from tests.datasets import sets
from tests.helpers import gpu_form


def bands(channels, dtype="u2"):
    top = 250 if dtype == "u1" else 30000
    return np.random.default_rng(0).integers(0, top, (20, 36, channels)).astype(dtype)


def as_pages(path, pixels, **options):
    first, *others = (Image.fromarray(x.copy()) for x in pixels.transpose(2, 0, 1))
    first.save(path, save_all=True, append_images=others, **options)


def as_tiff(path, pixels, planes=False, **options):
    layout = {"planarconfig": "separate" if planes else "contig", "photometric": "minisblack"}
    tifffile.imwrite(path, pixels.transpose(2, 0, 1) if planes else pixels, **layout, **options)


def as_png(path, pixels):
    cv2.imwrite(
        path, pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.shape[2] > 2 else pixels
    )


@pytest.mark.parametrize(
    ("name", "pixels", "write"),
    [
        ("a.png", bands(1), as_png),
        ("a.png", bands(1, "u1"), as_png),
        ("a.png", bands(3), as_png),
        ("a.png", bands(4, "u1"), as_png),
        ("a.png", bands(2, "u1"), lambda path, x: Image.fromarray(x).save(path)),
        ("a.tif", bands(13), as_tiff),
        ("a.tif", bands(13), lambda *x: as_tiff(*x, compression="zlib", tile=(16, 16))),
        ("a.tif", bands(5, "f4"), lambda *x: as_tiff(*x, planes=True)),
        ("a.tif", bands(5, "i2") - 9000, as_tiff),
        ("a.tif", bands(10, "u1"), as_pages),
        ("a.tif", bands(10), lambda *x: as_pages(*x, compression="tiff_lzw")),
    ],
)
def test_the_values_are_the_files(tmp_path, name, pixels, write):
    write(tmp_path / name, pixels)
    data = dl.open_dataset(tmp_path, pixels="native")
    (found,) = sets.epoch_of(dl.Graph(dl.read(data)))["image"]
    assert_array_equal(found, pixels.astype("f4") if pixels.dtype == "i2" else pixels, strict=True)
    assert data.problems == []
    assert "<img" in data._repr_html_()


@pytest.fixture
def native(tmp_path):
    def opened(pixels):
        (tmp_path / "data").mkdir(exist_ok=True)
        as_tiff(tmp_path / "data/a.tif", pixels)
        return dl.open_dataset(tmp_path / "data", pixels="native")

    return opened


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_each_band_moves_as_it_would_alone(native, tmp_path, dtype):
    pad = T.Pad(left=2, fill_value=np.iinfo(dtype).max // 20)
    steps = {
        "turned": T.Compose([T.Rotate(20), T.RandomResizedCrop(16), pad]),
        "resized": T.Resize((10, 50)),
        "tilted": T.Perspective(0.3),
    }
    pixels = bands(6, dtype)
    alone = dl.from_records([{"image": pixels[..., 4].astype("f4")}])
    graphs = [
        dl.Graph(**{name: step(sample).image for name, step in steps.items()})
        for sample in (dl.read(native(pixels)), dl.read(alone))
    ]
    found, expected = (graph.run() for graph in graphs)
    for name in steps:
        assert (found[name][0].dtype, found[name][0].shape[2]) == (dtype, 6)
        # The two warps place a pixel alike within 1/32, and these are noise.
        gaps = np.abs(found[name][0][..., 4] - expected[name][0][..., 0])
        assert np.median(gaps) < 0.02 * pixels.max(), name
    assert gpu_form(graphs[0])
    graphs[0].run().plot().savefig(tmp_path / "batch.png")


def test_normalising_and_brightness_go_by_the_bands_and_the_depth(native, tmp_path):
    data = native(pixels := bands(5))
    mean = [1000.0, 2000.0, 3000.0, 4000.0, 5000.0]
    for step, expected in [
        (T.Normalize(mean, 100), (pixels - np.array(mean)) / 100),
        (T.ToTensor(), pixels.transpose(2, 0, 1) / 65535),
        (T.Brightness(brightness=1.5, brightness_shift=0.1), np.rint(pixels * 1.5 + 6553.5)),
    ]:
        found = sets.everywhere(data, tmp_path, steps=[step])["image"][0]
        assert_allclose(found, expected, rtol=2e-4, atol=1e-5)
    with pytest.raises(dl.GraphError, match="mean needs 1 or 5 values, not 3"):
        T.Normalize(mean[:3], 100)(dl.read(data))


@pytest.mark.parametrize(
    "step", [T.Hue(hue=5), T.Grayscale(), T.RandAugment(), T.Pad(left=1, fill_value=(1, 2, 3))]
)
def test_a_transform_that_needs_rgb_says_so(native, step):
    with pytest.raises(dl.GraphError, match="needs RGB images, but image has 5 channels"):
        step(dl.read(native(bands(5, "u1"))))


def test_bands_that_are_lost_or_differ_are_reported(tmp_path):
    as_pages(tmp_path / "a.tif", bands(10, "u1"))
    assert "has 10 bands or pages" in str(dl.open_dataset(tmp_path).problems[0])
    as_png(tmp_path / "b.png", bands(1))
    (problem,) = dl.open_dataset(tmp_path, pixels="native").problems
    assert "1 channels of uint16, and the first image 10 channels of uint8" in problem.message


def test_a_tiff_that_lacks_rows_is_not_filled_up(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((6, 7), "u2"), rowsperstrip=2, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages[0].tags["ImageLength"].overwrite(60)
    with pytest.raises(dl.DataError, match=r"a\.tif.*fewer strips"):
        dl.open_dataset(tmp_path, pixels="native")
