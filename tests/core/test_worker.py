"""Failures in the preview: they are explained, and the caller outlives them."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.preview.process.job_builder import Selection
from dali_lab.preview.process.worker import shared_pool
from dali_lab.preview.report.probe import probe
from dali_lab.ui.inspector.background import BackgroundRunner, Superseded
from tests.browser.driver import eventually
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


def test_ctrl_c_stops_a_hang(sample):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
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


def pid_graph(sample, then=lambda: None):
    """Gives the id of the worker and of its parent, and calls `then` there."""

    def pids(_):
        then()
        return np.int32([os.getpid(), os.getppid()])

    return dl.Graph(pids=dl.fn.python_function(sample.index, function=pids))


def alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"


def assert_ends(*pids):
    for _ in range(300):
        time.sleep(0.1 * any(map(alive, pids)))
    assert not any(map(alive, pids))


@pytest.mark.parametrize("victim", [os.getpid, os.getppid])
def test_a_worker_that_is_killed_in_a_run_is_replaced(sample, victim):
    def kill():
        os.kill(victim(), signal.SIGKILL)
        time.sleep(60)

    with pytest.raises(dl.RunError, match="worker was killed"):
        pid_graph(sample, kill).run()
    assert_still_works(sample)


def test_a_worker_that_is_killed_between_runs_is_not_missed(sample):
    worker, _ = pid_graph(sample).run()["pids"][0]
    os.kill(worker, signal.SIGKILL)
    assert_ends(worker)
    assert_still_works(sample)


def test_a_run_that_hangs_holds_up_no_other_and_is_stopped_alone(sample, tmp_path):
    flag, lane, ends = tmp_path / "running", BackgroundRunner(shared_pool()), []
    graph = pid_graph(sample, lambda: (flag.write_text(str(os.getpid())), time.sleep(600)))

    def task():
        with pytest.raises(Superseded):
            probe(graph._analyse(), Selection(), None, lane)
        ends.append("stopped")

    lane.submit(task)
    hung = int(eventually(lambda: flag.exists() and flag.read_text()))
    other, _ = pid_graph(sample).run()["pids"][0]
    lane.stop()
    assert eventually(lambda: ends) == ["stopped"]
    assert (bool(alive(hung)), alive(other)) == (False, True)


SCRIPT = """
import os, sys, numpy as np, dali_lab as dl
print("started", flush=True)  # with no __main__ guard, this would show twice if it were imported
def spin(_, kernel=os.getpid()):
    print(os.getpid(), os.getppid(), flush=True)
    os.kill(kernel, 9)
    sum(range(10**15))  # which holds the GIL
dl.Graph(pid=dl.fn.python_function(dl.Uniform(0, 1), function=spin)).run()
"""


def test_no_process_outlives_a_kernel_that_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE
    ) as kernel:
        started, pids = kernel.stdout.readline(), kernel.stdout.readline().split()
        assert (started, len({kernel.pid, *map(int, pids)})) == (b"started\n", 3)
    assert_ends(*map(int, pids))
