"""What a user is told where DALI does not run."""

import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from dali_lab.platforms import Platform, refusal, this_platform

ROOT = Path(__file__).parents[2]
DEBIAN = Platform("Linux", "x86_64", (2, 36), (3, 12))
CASES = [
    (DEBIAN, ""),
    (Platform("Linux", "aarch64", (2, 28), (3, 15)), ""),
    (Platform("Darwin", "arm64", (), (3, 12)), "macOS. Use a Linux machine"),
    (Platform("Darwin", "x86_64", (), (3, 12)), "macOS"),
    (Platform("Windows", "AMD64", (), (3, 12)), "Windows. Install dali-lab inside WSL2"),
    (Platform("FreeBSD", "amd64", (), (3, 12)), "FreeBSD"),
    (DEBIAN._replace(machine="ppc64le"), "ppc64le processors. Use x86_64 or aarch64"),
    (DEBIAN._replace(glibc=()), "Linux without glibc"),
    (DEBIAN._replace(glibc=(2, 17)), "glibc 2.17. Use a system with glibc 2.28"),
    (DEBIAN._replace(python=(3, 16)), "Python 3.16. Use Python 3.11 to 3.15"),
]


@pytest.mark.parametrize(("here", "reason"), CASES)
def test_the_reason_is_named(here, reason):
    assert f"does not support {reason}" in refusal(here) if reason else refusal(here) == ""


@pytest.mark.parametrize("here", [here for here, _ in CASES])
def test_cuda_packages_are_required_only_where_they_exist(here):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    cuda = [Requirement(each) for each in project["dependencies"] if "cuda" in each]
    facts = {
        "sys_platform": here.system.lower(),
        "platform_machine": here.machine,
        "python_version": "{}.{}".format(*here.python),
    }
    supported = not refusal(here._replace(glibc=DEBIAN.glibc))  # no marker sees the C library
    assert [each.marker.evaluate(facts) for each in cuda] == [supported] * 3


def test_those_with_their_own_cuda_packages_get_all_the_others():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    others = [x for x in project["dependencies"] if "cuda" not in x and "jupyterlab" not in x]
    assert (ROOT / "requirements-own-cuda.txt").read_text().splitlines()[1:] == others


def test_what_is_accepted_has_a_dali_wheel():
    dali = metadata.distribution("nvidia-dali-cuda120")
    assert refusal(this_platform()) == ""
    assert f"manylinux_2_28_{this_platform().machine}" in dali.read_text("WHEEL")
    assert "3.15" in SpecifierSet(dali.metadata["Requires-Python"])


def fails(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    return done.stderr


# Without `site`, Python has its standard library and the checkout, and so no DALI.
BARE = (sys.executable, "-S", "-c")
COMMAND = "import _dali_lab_command; _dali_lab_command.main()"


def test_without_dali():
    message = "dali-lab needs NVIDIA DALI. Install it with `pip install nvidia-dali-cuda120`.\n"
    assert fails(*BARE, "import dali_lab").endswith(f"ModuleNotFoundError: {message}")
    assert fails(*BARE, COMMAND) == f"error: {message}"


@pytest.mark.skipif(
    this_platform().machine != "x86_64" or not shutil.which("linux32"),
    reason="needs linux32, under which the kernel names a 32-bit processor",
)
def test_on_another_processor(tmp_path):
    message = (
        "dali-lab needs NVIDIA DALI, which does not support i686 processors. "
        "Use x86_64 or aarch64.\n"
    )
    assert fails("linux32", *BARE, COMMAND) == f"error: {message}"
    build = ["-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    assert fails("linux32", sys.executable, *build) == message
