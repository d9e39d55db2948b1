"""The example for Ray Train goes on from its checkpoint when a worker is killed."""

import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from tests.datasets import sets
from tests.helpers import flat

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("remote"),
    pytest.mark.skipif(not find_spec("ray"), reason="needs Ray"),
]

ROOT = Path(__file__).parents[2]
COUNT, STEPS = 33, 9

DRIVER = """
import json, os, signal, socket
import ray, train_on_ray as example

# Ray Train asks the dashboard about its actors, even if there is none. This port refuses it.
closed = socket.socket()
closed.bind(("127.0.0.1", 0))

def watched_worker(config):
    import train_on_ray as example
    rank, train_step = ray.train.get_context().get_world_rank(), example.train_step
    attempt, steps = "second" if ray.train.get_checkpoint() else "first", []

    def watched_step(model, optimizer, batch):
        steps.append(batch["index"][~batch["is_padding"]].tolist())
        with open(f"{os.environ['LOGS']}/{attempt} {rank}.json", "w") as file:
            json.dump(steps, file)
        if (attempt, rank, len(steps)) == ("first", 1, 8):
            os.kill(os.getpid(), signal.SIGKILL)
        return train_step(model, optimizer, batch)

    example.train_step = watched_step
    example.train_worker(config)

example.train_worker = watched_worker
ray.init(
    "local", num_cpus=2, num_gpus=0, resources={"TPU": 0}, include_dashboard=False,
    object_store_memory=100 * 2**20, dashboard_port=closed.getsockname()[1],
)
example.main()
"""

ON_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, the node's address is then loopback.
    "RAY_USAGE_STATS_ENABLED": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "GLOO_SOCKET_IFNAME": "lo",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "RAY_worker_niceness": "0",  # Otherwise its workers starve beside other tests.
}


def test_a_killed_worker_loses_and_repeats_no_record(tmp_path, s3):
    for number in range(COUNT):
        sets.put(tmp_path / f"data/{number % 2}/{number}.png", sets.encode(flat(8, 8, number)))
    url = s3.serve(tmp_path / "data")
    # Without this file, Ray asks the clouds' metadata services where it runs, even if it reports
    # no usage.
    sets.put(tmp_path / "ray_bootstrap_config.yaml", "{}")
    options = f"--storage={tmp_path}/runs", "--batch-size=2", "--epochs=2", "--save-every=3"
    with tempfile.TemporaryDirectory() as short:  # The paths of Ray's sockets have a limit.
        own = {"HOME": str(tmp_path), "LOGS": str(tmp_path), "RAY_TMPDIR": short}
        own["PYTHONPATH"] = f"{ROOT}:{ROOT / 'examples'}"
        done = subprocess.run(
            [sys.executable, "-c", DRIVER, url, *options],
            env=os.environ | ON_LOOPBACK | s3.environment | own,
            capture_output=True,
            text=True,
            check=False,
            timeout=900,
        )
    assert done.returncode == 0, done.stderr[-5000:]

    first, second = (
        [json.loads((tmp_path / f"{attempt} {rank}.json").read_text()) for rank in (0, 1)]
        for attempt in ("first", "second")
    )
    saved = 2 * STEPS - len(second[0])
    assert saved in (3, 6)
    # What the workers did after the checkpoint was undone with the model's weights.
    steps = [before[:saved] + after for before, after in zip(first, second, strict=True)]
    for start in (0, STEPS):
        seen = [index for own in steps for batch in own[start : start + STEPS] for index in batch]
        assert sorted(seen) == list(range(COUNT))
    states = torch.load(max(tmp_path.glob("runs/*/checkpoint_*/states.pt")))
    assert states["optimizer"]["state"][0]["step"] == 2 * STEPS
