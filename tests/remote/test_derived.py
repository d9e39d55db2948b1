"""Tiles and clips of data at a URL."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import dali_lab as dl
from tests.datasets.sets import epoch_of, put
from tests.derived.videos import frame_of, write_video
from tests.helpers import assert_same_batch, noise

pytestmark = pytest.mark.xdist_group("remote")


def tiles(root):
    Image.fromarray(noise(90, 70)).save(root / "a.png")
    tifffile.imwrite(root / "b.tif", noise(90, 70, 1), tile=(16, 16))
    return lambda data: data.tiles(48)


def videos(root):
    write_video(root / "run/a.mp4", 20)
    write_video(root / "walk/b.webm", 9, "vp9.webm")
    return lambda data: data.clips(4)


def tracks(root):
    put(root / "one/gt/gt.txt", "1,4,2,16,8,32,1,1,1\n3,4,6,16,8,32,1,1,1")
    (root / "one/img1").mkdir()
    for number in range(1, 5):
        Image.fromarray(frame_of(number)).save(root / f"one/img1/{number}.png")
    return lambda data: data.clips(2)


@pytest.mark.parametrize("write", [tiles, videos, tracks])
def test_they_are_those_of_the_files_on_a_disk(server, tmp_path, write):
    derive = write(tmp_path)
    data = derive(dl.open_dataset(server.serve(tmp_path), storage_options=server.options))
    graph, indices = dl.Graph(dl.read(data)), range(len(data))
    wanted = dl.Graph(dl.read(derive(dl.open_dataset(tmp_path)))).run(indices, device="cpu")
    assert np.ptp(wanted["image"][-1]) > 100
    assert_same_batch(epoch_of(graph), wanted)
    assert_same_batch(graph.run(indices, device="cpu"), wanted)
