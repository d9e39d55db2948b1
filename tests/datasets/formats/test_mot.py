"""MOT's file of tracks, as spreadsheets save it."""

import pytest
from PIL import Image

from dali_lab.runtime.data.opening import open_dataset
from dali_lab.runtime.errors import DataError
from tests.datasets.sets import put


def one_frame(root, tracks):
    (root / "a/img1").mkdir(parents=True)
    Image.new("RGB", (100, 80)).save(root / "a/img1/000001.jpg")
    put(root / "a/gt/gt.txt", tracks)
    return root


@pytest.mark.parametrize(
    "tracks",
    [
        "1,7,11.5,12,20,30,1,1,1.0",
        "1, 7, 11.5, 12, 20, 30, 1, 1, 1.0\n,,,,,,,,\n",
        '"1","7","11.5","12","20","30"',
        "frame;id;x;y;w;h\n1;7;11,5;12;20;30;1;1;1,0\n;;;;;;;;",
        "1\t7\t11,5\t12\t20\t30\t1\t1\t1,0",
        "1 7 11.5 12 20 30",
    ],
)
def test_any_delimiter_and_decimal_mark_gives_the_same_box(tmp_path, tracks):
    record = open_dataset(one_frame(tmp_path, tracks))[0]
    assert record["boxes"].tolist() == [[11.5, 12, 31.5, 42]]
    assert record["object_track"].tolist() == [7]


@pytest.mark.parametrize("left", ["inf", "nan", "", "n/a"])
def test_a_box_that_is_not_numbers_is_refused_by_its_line(tmp_path, left):
    with pytest.raises(DataError, match=r"gt\.txt, line 2: needs the numbers"):
        open_dataset(one_frame(tmp_path, f"1,1,0,0,5,5\n1,7,{left},12,20,30"))
