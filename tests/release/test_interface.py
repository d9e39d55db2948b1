"""What is public stays as it is."""

import difflib
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dali_lab as dl
from tests.helpers import noise
from tests.release import interface

SNAPSHOT = Path(__file__).with_name("interface.txt")


def test_the_interface_is_as_recorded():
    recorded, found = SNAPSHOT.read_text().split("\n"), interface.lines()
    if found != recorded:
        diff = difflib.unified_diff(recorded, found, SNAPSHOT.name, "now", n=8, lineterm="")
        pytest.fail(
            "\n".join(diff)
            + "\n\nThe public interface differs. Lines may be added, but never changed or removed: "
            "users' code depends on them. If the new lines are meant to be public for good, run\n"
            "python -m tests.release.interface > tests/release/interface.txt",
            pytrace=False,
        )


@pytest.mark.parametrize("storage", ["path", "bytes", "array"])
def test_a_data_set_answers_as_the_first_exports_expect(storage, tmp_path):
    """They stay in users' repositories, and are handed data sets of later releases."""
    pixels, file = noise(6, 9), tmp_path / "a.png"
    Image.fromarray(pixels).save(file)
    image = {"path": file, "bytes": file.read_bytes(), "array": pixels}[storage]
    record = {"image": image, "boxes": [[1, 2, 3, 4]], "labels": ["cat"]}
    records = dl.from_records([record])._records

    assert (records.storage, len(records), records.classes) == (storage, 1, {0: "cat"})
    assert records.fields == {
        "image": ("uint8", 3),
        "boxes": ("float32", 2),
        "labels": ("int32", 1),
    }
    assert list(records.flip_order) == []
    row = records.record(0, ("image", "boxes", "labels", "index"))
    np.testing.assert_array_equal(row["boxes"], np.float32([[1, 2, 3, 4]]), strict=True)
    np.testing.assert_array_equal(row["labels"], np.int32([0]), strict=True)
    if storage == "array":
        np.testing.assert_array_equal(row["image"], pixels, strict=True)
    else:
        source = row["image"] if storage == "path" else io.BytesIO(row["image"])
        np.testing.assert_array_equal(Image.open(source), pixels)
