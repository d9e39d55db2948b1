"""Failures in the preview: they are explained, and the caller outlives them."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import flat, read_all

RECORDS = [{"image": flat(600, 600)}, {"image": flat(300, 400)}]


@pytest.fixture
def sample():
    return read_all(RECORDS)


def stuck(sample):
    """DALI's own crop tries for ever when no window can satisfy it."""
    crop = dl.fn.random_bbox_crop(
        np.float32([[0, 0, 0.01, 0.01]]),
        thresholds=[0.9],
        scaling=[0.5, 1],
        allow_no_crop=False,
        quiet=True,
    )
    return dl.Graph(sample, anchor=crop[0])


def assert_still_works(sample):
    assert dl.Graph(sample).run()["image"][1].shape == (300, 400, 3)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (T.Crop((512, 512)), r"crop: sample 1 \(record 1\) is 300x400: .*Resize first"),
        (T.Resize(lambda s: 9 / (1.0 - s.index)), r"resize: sample 1 .*not finite"),
        (T.WarpAffine([1, 1, 0, 1, 1, 0], inverse_map=False), "warp_affine: sample 0 .*flat"),
        (T.Resize(9, roi_start=(400, 0), roi_end=(500, 9)), "resize: sample 1 .*outside the image"),
        (
            lambda s: s.replace(image=dl.fn.crop(s.image, crop=(512, 512), name="raw")),
            r"raw: sample 1 \(record 1\) is 300x400: .*out of bounds",
        ),
    ],
)
def test_an_error_names_the_node_and_the_sample(sample, step, message):
    with pytest.raises(dl.RunError, match=message) as caught:
        dl.Graph(T.Hsv()(step(sample))).run()
    assert "\n" not in str(caught.value)
    assert_still_works(sample)


def test_a_crash_leaves_the_caller_alive(sample):
    graph = dl.Graph(image=dl.fn.resize(sample.image, size=dl.math.sqrt(sample.index - 9.0)))
    with pytest.raises(dl.RunError, match="DALI crashed"):
        graph.run()
    assert_still_works(sample)


def test_a_hang_is_stopped(sample, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("DALI_LAB_TIME_LIMIT", "2")
        with pytest.raises(dl.RunError, match="did not finish in 2 s"):
            stuck(sample).run()
    assert_still_works(sample)


def test_ctrl_c_stops_a_hang(sample):
    assert_still_works(sample)
    threading.Timer(1.5, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        stuck(sample).run()
    assert_still_works(sample)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"indices": [2]}, "no record 2. The data has 2"),
        ({"indices": 1}, "needs a list"),
        ({"indices": []}, "empty"),
        ({"seed": -1}, "seed must be"),
        ({"device": "cuda"}, "'auto', 'cpu' or 'gpu'"),
    ],
)
def test_bad_arguments_of_run(sample, options, message):
    with pytest.raises(dl.RunError, match=message):
        dl.Graph(sample).run(**options)


def test_a_failing_source_is_blamed():
    with pytest.raises(dl.RunError, match="external_source: its source raised ZeroDivisionError"):
        dl.Graph(value=dl.fn.external_source(lambda: 1 / 0)).run()


SCRIPT = """
import os, numpy as np, dali_lab as dl
print("started", flush=True)  # with no __main__ guard, this would show twice if it were imported
def pid(_):
    return np.int32([os.getpid()])
batch = dl.Graph(pid=dl.fn.python_function(dl.Uniform(0, 1), function=pid)).run()
print(batch["pid"][0][0], flush=True)
os.kill(os.getpid(), 9)
"""


def test_the_worker_is_a_process_of_its_own_that_ends_with_its_parent(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, check=False
    )
    started, worker = done.stdout.split()
    assert (started, int(worker) != os.getpid()) == (b"started", True)

    def alive():
        status = Path(f"/proc/{int(worker)}/stat")
        return status.exists() and status.read_text().rpartition(")")[2].split()[0] != "Z"

    for _ in range(300):
        time.sleep(0.1 * alive())
    assert not alive()
