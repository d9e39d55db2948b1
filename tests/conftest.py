import os
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import pytest

# Kept between runs, so that the demo data is drawn once, but apart from the user's own cache.
os.environ.setdefault("DALI_LAB_CACHE", str(Path(tempfile.gettempdir(), "dali-lab-test-cache")))
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
# botocore must never look for credentials at a cloud's metadata address.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# The tests run side by side, and PyTorch's threads spin while they wait for a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Ultralytics and Hugging Face's libraries stay off the network, install nothing, and keep their
# settings apart from the user's own. The processes that the tests start inherit this.
_peer_settings = tempfile.TemporaryDirectory(prefix="dali-lab-peers-")
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", HF_HUB_OFFLINE="1")
os.environ.update(YOLO_CONFIG_DIR=_peer_settings.name, HF_HOME=_peer_settings.name)
# Even offline, Ultralytics' trainer downloads a font unless it finds one among its settings.
_font = Path(_peer_settings.name, "Ultralytics", "Arial.ttf")
_font.parent.mkdir()
_font.symlink_to(
    distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
)


@pytest.fixture(autouse=True)
def _undo_patches_of_ultralytics():
    """Importing Ultralytics changes how NumPy prints, and makes Pillow raise an ImportError for a
    file that it cannot identify. Neither may reach the later tests of the process."""
    import numpy as np
    from PIL import Image

    original = Image.open
    with np.printoptions():
        yield
    Image.open = original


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
    found = item.config.option.markexpr == "gpu" and any(Path("/dev").glob("nvidia[0-9]*"))
    if item.get_closest_marker("gpu") and not found:
        pytest.skip("needs an NVIDIA GPU, and `-m gpu`")
