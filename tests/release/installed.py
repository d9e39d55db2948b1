"""The built wheel, in an environment that has only what it declares, and no Node.js on PATH.

`make test-wheel` makes both, with the newest versions of the dependencies, and runs this file.
`make test-oldest` does so with the lowest versions that we allow.
"""

import json
import os
import re
import secrets
import socket
import subprocess
import tarfile
import time
import urllib.request
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
BUILT = Path(os.environ["DALI_LAB_BUILT"])
BIN = BUILT / "venv/bin"
BUNDLES = ("dali_lab/ui/static/", "dali_lab/labextension/")


@pytest.fixture
def home(tmp_path):
    """Where a user's commands run, and their environment."""
    return {"cwd": tmp_path, "env": {"PATH": str(BIN), "HOME": str(tmp_path)}, "text": True}


@pytest.fixture
def run(home):
    def output_of(program, *arguments):
        command = [BIN / program, *arguments]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False, **home
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return output_of


def test_the_archives_hold_the_sources_and_nothing_else():
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    sources = set(subprocess.check_output(listing, cwd=ROOT, text=True).splitlines())
    with tarfile.open(next(BUILT.glob("*.tar.gz"))) as sdist:
        packed = {name.partition("/")[2] for name in sdist.getnames()}
    assert packed == {name for name in sources if not name.startswith(".ci/")} | {"PKG-INFO"}

    with zipfile.ZipFile(next(BUILT.glob("*.whl"))) as wheel:
        packed = {n for n in wheel.namelist() if not n.startswith(("dali_lab-", *BUNDLES))}
    assert packed == {name for name in sources if name.startswith(("dali_lab/", "_dali_lab"))}


def test_doctor(run):
    found = {
        each["subject"]: each["status"] for each in json.loads(run("dali-lab", "doctor", "--json"))
    }
    assert [found[name] for name in ("DALI", "CuPy", "Editor", "Extension")] == ["ok"] * 4


FIRST_GRAPH = """
import importlib, importlib.util, pkgutil
import dali_lab as dl
from dali_lab import transforms as T

assert "site-packages" in dl.__file__ and not importlib.util.find_spec("pytest")
for module in pkgutil.walk_packages(dl.__path__, "dali_lab."):
    # These extend the trainers of other libraries, and are imported only when asked for.
    if not module.name.endswith((".transformers_trainer", ".yolo_feed", ".yolo_trainer")):
        importlib.import_module(module.name)

graph = dl.Graph(T.Flip(horizontal=True)(dl.read(dl.open_dataset("boxes.csv"))))
graph.save("flow.dalilab")
dl.Lab(graph).close()
"""
TRAINING = """
import sys
sys.modules["dali_lab"] = None  # importing it now fails
import pipeline

(batch,) = pipeline.loader(1, framework="numpy", device="cpu")
assert batch["boxes"][0].tolist() == [[75, 10, 95, 40]], batch["boxes"]
assert (batch["image"][0, 10:40, 75:95] == (255, 0, 0)).all()
"""


def test_from_data_to_a_running_export(run, tmp_path):
    pixels = np.full((60, 100, 3), 90, np.uint8)
    pixels[10:40, 5:25] = (255, 0, 0)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    (tmp_path / "boxes.csv").write_text(
        "filename,class,xmin,ymin,xmax,ymax\na.png,brick,5,10,25,40"
    )
    run("python", "-c", FIRST_GRAPH)

    run("dali-lab", "preview", "flow.dalilab", "-o", "batch.png")
    picture = np.array(Image.open(tmp_path / "batch.png").convert("RGB"))
    _, columns = np.nonzero((picture == (255, 0, 0)).all(axis=2))
    assert np.median(columns) > 0.7 * picture.shape[1]

    run("dali-lab", "export", "flow.dalilab", "-o", "pipeline.py")
    run("python", "-c", TRAINING)


WITHOUT_JUPYTER = """
import sys
for name in ("jupyterlab", "jupyter_core", "IPython", "ipywidgets", "anywidget", "bokeh"):
    sys.modules[name] = None  # importing it now fails
import dali_lab as dl
import dali_lab.cli

graph = dl.Graph(dl.read(dl.demo_dataset()))
graph.export("pipeline.py")
assert dl.load("pipeline.py") == graph
assert next(iter(graph.loader(2, framework="numpy", device="cpu")))["boxes"][0].shape[1] == 4
"""


def test_the_demo_is_drawn_exported_and_loaded_without_jupyter(run):
    run("python", "-c", WITHOUT_JUPYTER)


def test_the_extension_is_enabled(run):
    listed = re.sub(r"\x1b\[\d+m", "", run("jupyter", "labextension", "list"))
    assert re.search(r"dali-lab v\S+ enabled +OK", listed), listed


def test_the_command_starts_jupyterlab_with_the_extension(home, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex()
    home["env"] |= {"JUPYTER_PORT": str(port), "JUPYTER_TOKEN": token}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(path):
        try:
            with direct.open(f"http://127.0.0.1:{port}/{path}?token={token}", timeout=60) as reply:
                return reply.read().decode()
        except OSError:
            return ""

    log = tmp_path / "server.log"
    with log.open("w") as file:
        server = subprocess.Popen([BIN / "dali-lab"], stdout=file, stderr=file, **home)
    try:
        deadline = time.monotonic() + 120
        while not (page := fetch("lab")):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        config = json.loads(re.search(r'id="jupyter-config-data".*?>(.*?)</script>', page, re.S)[1])
        scripts = {each["name"]: each["load"] for each in config["federated_extensions"]}
        assert "dali-lab" in fetch(f"lab/extensions/dali-lab/{scripts['dali-lab']}")
    finally:
        server.terminate()
        server.wait(60)
