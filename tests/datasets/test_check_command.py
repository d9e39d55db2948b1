import pytest
from typer.testing import CliRunner

import dali_lab as dl
from dali_lab.cli import app
from tests.datasets.sets import edit, put, write_csv, write_yolo


def check(*arguments):
    result = CliRunner().invoke(app, ["check", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.output.splitlines()


def test_clean_data(tmp_path):
    assert check(write_csv(tmp_path)) == (0, ["Images: 3. Errors: 0. Warnings: 0."])


def test_problems_are_listed_by_file_and_line(tmp_path):
    path = write_csv(tmp_path)
    edit(path, ",80,40\n", ",200,40\n")
    assert check(path)[0] == 0
    (tmp_path / "images/b.png").unlink()
    code, (far, missing, total) = check(path)
    assert far.startswith(f"warning: {path}, line 3: box (40, 10, 200, 40) reaches far outside")
    assert missing == f"error: {tmp_path}/images/b.png: the image is missing"
    assert (code, total) == (1, "Images: 3. Errors: 1. Warnings: 1.")


def test_a_message_names_the_option_to_pass(tmp_path):
    write_yolo(tmp_path)
    write_yolo(tmp_path, "val")
    code, (message,) = check(tmp_path)
    assert (code, message.partition(". ")[2]) == (1, "Pass --split='train' or --split='val'.")
    assert check(tmp_path, "--split=val")[0] == 0


def test_a_graph_is_checked_with_its_data(tmp_path):
    dl.Graph(dl.read(dl.open_dataset(write_csv(tmp_path)))).save(tmp_path / "a.dalilab")
    put(tmp_path / "images/b.png", "")
    code, lines = check(tmp_path / "a.dalilab")
    assert lines[0].endswith("are valid.")
    assert (code, lines[1].endswith("the file is empty")) == (1, True)


@pytest.mark.parametrize("name", ["gone", "gone.dalilab", "bad.dalilab"])
def test_mistakes_end_with_a_message(tmp_path, name):
    put(tmp_path / "bad.dalilab", "{")
    code, lines = check(tmp_path / name)
    assert code == 1
    assert lines[0].startswith("error: ")
    assert name in lines[0]
