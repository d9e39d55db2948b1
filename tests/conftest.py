import os
import tempfile
import time
from pathlib import Path

import pytest

# Kept between runs, so that the demo data is drawn once, but apart from the user's own cache.
os.environ.setdefault("DALI_LAB_CACHE", str(Path(tempfile.gettempdir(), "dali-lab-test-cache")))
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
# The tests run side by side, and PyTorch's threads spin while they wait for a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SLOW_TESTS_END = float(os.environ.get("DALI_LAB_SLOW_TESTS_END", "inf"))
"""In seconds since 1970. CI has a time limit, and gives the slow tests what is left of it."""


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("DALI_LAB_TEST_DATA")
    if not folder:
        pytest.skip("DALI_LAB_TEST_DATA does not name the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def coco(shared_data):
    import dali_lab as dl

    return dl.open_dataset(shared_data / "coco_train50/annotations/instances_train2017.json")


def pytest_configure(config):
    """Most tests expect the CPU's exact pixels, so only a run of the GPU's tests sees a GPU."""
    if config.option.markexpr != "gpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and time.time() > SLOW_TESTS_END:
        pytest.skip("the time for slow tests, DALI_LAB_SLOW_TESTS_END, has passed")
    found = item.config.option.markexpr == "gpu" and any(Path("/dev").glob("nvidia[0-9]*"))
    if item.get_closest_marker("gpu") and not found:
        pytest.skip("needs an NVIDIA GPU, and `-m gpu`")
