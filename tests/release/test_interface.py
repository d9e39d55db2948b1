"""What is public stays as it is."""

import difflib
from pathlib import Path

import pytest

from tests.release import interface

SNAPSHOT = Path(__file__).with_name("interface.txt")


def test_the_interface_is_as_recorded():
    recorded, found = SNAPSHOT.read_text().split("\n"), interface.lines()
    if found != recorded:
        diff = difflib.unified_diff(recorded, found, SNAPSHOT.name, "now", n=8, lineterm="")
        pytest.fail(
            "\n".join(diff)
            + "\n\nThe public interface differs. If that is meant, give CHANGELOG.md the upgrade "
            "step for whatever users' code has to change, and run\n"
            "python -m tests.release.interface > tests/release/interface.txt",
            pytrace=False,
        )
