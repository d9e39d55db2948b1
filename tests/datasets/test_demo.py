import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_dilation, binary_erosion

from dali_lab.runtime.data.demo import demo_file
from dali_lab.runtime.data.demo.car import PLATE_YELLOW
from dali_lab.runtime.data.demo.light import NOON
from dali_lab.runtime.data.demo.scene import STREETS, blank_canvas, place_cars
from dali_lab.runtime.data.demo.tfrecord import demo_tfrecord
from dali_lab.runtime.data.opening import demo_dataset, open_dataset
from dali_lab.runtime.graph.data_ref import DataRef
from tests.datasets.sets import box_of, read_all, read_record

SOME = range(0, 200, 7)


def scene(index):
    record = read_record(demo_dataset(), index)
    with Image.open(io.BytesIO(record["image"])) as image:
        return record, np.asarray(image).astype(int)


def test_it_is_clean_and_varied():
    data = demo_dataset()
    assert (len(data), data.classes, data.problems) == (200, {1: "car", 2: "plate"}, [])
    assert data._ref == DataRef("demo")
    images = [scene(index)[1] for index in range(16)]
    assert len({image.shape for image in images}) >= 5
    assert 4 <= sum(image.mean() > 140 for image in images) <= 12


@pytest.mark.slow
@pytest.mark.parametrize("index", SOME)
def test_a_car_drawn_alone_covers_its_box_and_mask(index):
    record, _ = scene(index)
    cars = np.flatnonzero(record["labels"] == 1)
    for place, row in enumerate(cars):
        canvas = blank_canvas(index % STREETS)
        canvas.image.paste((255, 0, 255), (0, 0, *canvas.image.size))
        place_cars(canvas, index)[place].draw(NOON)
        fine = (np.asarray(canvas.image) != (255, 0, 255)).any(2)
        np.testing.assert_allclose(np.divide(box_of(fine), 3), record["boxes"][row], atol=0.4)
        covered, mask = fine[1::3, 1::3], record["masks"][row] > 0
        assert not (covered & ~binary_dilation(mask)).any()
        assert covered[binary_erosion(mask)].all()


@pytest.mark.parametrize("index", SOME)
def test_plates_and_lamps_are_where_the_picture_has_them(index):
    record, image = scene(index)
    for car, plate in np.arange(len(record["labels"])).reshape(-1, 2):
        yellow = (np.abs(image - PLATE_YELLOW).max(2) < 55) & (record["masks"][car] > 0)
        quad, mask = record["quads"][plate], record["masks"][plate] > 0
        np.testing.assert_allclose(box_of(yellow), record["boxes"][plate], atol=1.25)
        points = np.argwhere(yellow)[:, ::-1] + 0.5
        assert np.linalg.norm(points[:, None] - quad, axis=2).min(0).max() < 2.2
        assert not (yellow & ~binary_dilation(mask)).any()
        assert (record["mask"][mask] == 2).all()
        left, right = record["keypoints"][car, :2]
        assert left[0] < right[0]
        for x, y, _ in (left, right):
            red, green, _ = image[int(y), int(x)]
            assert red > 235
            assert green < 90 or green > 225


@pytest.mark.slow
def test_two_processes_draw_the_same_files_once(tmp_path, monkeypatch):
    expected = demo_file().parent
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path))
    code = "from dali_lab import demo_dataset as d; assert not d().problems"
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]
    (folder,) = filter(Path.is_dir, tmp_path.iterdir())
    for name in ("annotations.json", "images/street_0199.jpg"):
        assert (folder / name).read_bytes() == (expected / name).read_bytes()


def test_the_tfrecord_holds_the_same_scenes():
    packed = open_dataset(demo_tfrecord())
    assert packed.classes == demo_dataset().classes
    for index, record in enumerate(read_all(packed)[:4]):
        np.testing.assert_allclose(record["boxes"], scene(index)[0]["boxes"], atol=1e-3)
