"""Every rank gets its own samples, under each launcher, from a loader that was made beforehand."""

import json
import os
import pickle
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime import devices
from dali_lab.runtime.loader import pipelines, ranks
from tests.helpers import assert_same_batch, exported, flat

RECORDS = [{"image": flat(9, 9, 9 * n), "labels": n % 2} for n in range(9)]

PRELUDE = """
import importlib, json, os, sys, numpy as np, torch
sys.modules["dali_lab"] = None
PORT = int(os.environ["MASTER_PORT"])

def make():
    records = [{"image": np.full((9, 9, 3), 9 * n, np.uint8), "labels": n % 2} for n in range(9)]
    return importlib.import_module(sys.argv[1]).loader(2, data=records, device="cpu")

def real(batch):
    return batch["index"][~batch["is_padding"]].tolist()

def report(rank, loader, seen=None):
    seen = [real(batch) for batch in loader] if seen is None else seen
    with open(f"rank{rank}.json", "w") as file:
        json.dump([len(loader), seen], file)
"""

LIGHTNING = """
import lightning

class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.seen, self.validated = torch.nn.Parameter(torch.zeros(1)), [], []
    def training_step(self, batch):
        self.seen.append(real(batch))
        return self.weight.sum()
    def validation_step(self, batch):
        self.validated.append(real(batch))
    def on_train_end(self):
        assert self.validated == self.seen
        report(self.global_rank, self.trainer.train_dataloader, self.seen)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

if __name__ == "__main__":
    quiet = dict(logger=False, enable_progress_bar=False, enable_checkpointing=False)
    quiet["num_sanity_val_steps"] = 0
    lightning.Trainer(
        accelerator="cpu", devices=2, strategy="STRATEGY", max_epochs=1, **quiet
    ).fit(Task(), make(), make())
"""

SPAWN = """
def work(rank, loader):
    torch.distributed.init_process_group("gloo", rank=rank, world_size=2)
    loader.set_epoch(0)
    report(rank, loader)
    torch.distributed.barrier()

if __name__ == "__main__":
    loader = make()
    next(iter(loader))
    torch.multiprocessing.start_processes(work, [loader], nprocs=2, start_method="METHOD")
"""

ACCELERATE = """
import accelerate
loader = make()
accelerator = accelerate.Accelerator(cpu=True)
report(accelerator.process_index, accelerator.prepare(loader))
accelerator.end_training()
"""

IGNITE = """
import ignite.distributed as idist

def work(rank, loader):
    report(idist.get_rank(), loader)

if __name__ == "__main__":
    with idist.Parallel("gloo", nproc_per_node=2, master_port=PORT) as parallel:
        parallel.run(work, make())
"""

JAX = """
def work(rank, loader):
    import jax
    address = f"127.0.0.1:{PORT}"
    jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
    report(rank, loader)

if __name__ == "__main__":
    torch.multiprocessing.spawn(work, [make()], nprocs=2)
"""

TORCHRUN = (
    *("-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"),
    *("--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
)
SCRIPTS = {
    "lightning ddp": LIGHTNING.replace("STRATEGY", "ddp"),
    "lightning ddp_spawn": LIGHTNING.replace("STRATEGY", "ddp_spawn"),
    "torch spawn": SPAWN.replace("METHOD", "spawn"),
    "torch fork": SPAWN.replace("METHOD", "fork"),
    "accelerate under torchrun": ACCELERATE,
    "ignite": IGNITE,
    "jax": JAX,
}


@pytest.fixture(scope="module")
def graph():
    return dl.Graph(T.RandomResizedCrop(4, p=0.5)(dl.read(dl.from_records(RECORDS))))


@pytest.fixture(scope="module")
def module(graph, tmp_path_factory):
    return exported(graph, tmp_path_factory.mktemp("export"))


@pytest.fixture
def make(module):
    defaults = {"data": RECORDS, "device": "cpu", "framework": "numpy", "shuffle": False}
    return lambda **options: module.loader(2, **defaults | options)


def indices(loader):
    return [int(index) for batch in loader for index in batch["index"]]


@pytest.mark.parametrize("name", SCRIPTS)
@pytest.mark.slow
def test_two_processes_share_the_records(graph, tmp_path, name):
    pytest.importorskip(name.split()[0])
    module = exported(graph, tmp_path, "separate")
    (tmp_path / "train.py").write_text(PRELUDE + SCRIPTS[name])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    settings = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [sys.executable, *TORCHRUN * ("torchrun" in name), "train.py", module.__name__],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    reports = [json.loads((tmp_path / f"rank{n}.json").read_text()) for n in (0, 1)]
    assert [(length, len(seen)) for length, seen in reports] == [(3, 3)] * 2
    assert sorted(index for _, seen in reports for batch in seen for index in batch) == [*range(9)]


SRUN = {"SLURM_NTASKS": "3", "SLURM_STEP_NUM_TASKS": "3", "SLURM_JOB_NAME": "train"}
ALL, FIRST_OF_3, SECOND_OF_3 = list(range(9)), [0, 3, 6], [1, 4, 7]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (SRUN | {"SLURM_PROCID": "0"}, FIRST_OF_3),
        (SRUN | {"SLURM_PROCID": "1"}, SECOND_OF_3),
        (SRUN | {"SLURM_PROCID": "1", "SLURM_NTASKS": "8"}, SECOND_OF_3),
        (SRUN | {"SLURM_PROCID": "0", "RANK": "1", "WORLD_SIZE": "9"}, [1]),
        (SRUN | {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}, ALL),
        ({"SLURM_ARRAY_TASK_ID": "2", "SLURM_NTASKS": "1", "SLURM_PROCID": "0"}, ALL),
        ({"SLURM_NTASKS": "3", "SLURM_PROCID": "0"}, None),
        (SRUN | {"SLURM_PROCID": "0", "SLURM_JOB_NAME": "bash"}, None),
        ({"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "3"}, SECOND_OF_3),
    ],
)
def test_the_variables_of_a_launcher(make, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    loader = make(last_batch="partial")
    if expected:
        assert indices(loader) == expected
    else:
        with pytest.raises(ValueError, match=r"SLURM has 3 tasks.*num_shards=1"):
            indices(loader)
    assert indices(make(num_shards=1)) == ALL


@pytest.mark.parametrize(
    ("variables", "gpu"),
    [
        ({}, 0),
        ({"LOCAL_RANK": "2", "RANK": "7", "WORLD_SIZE": "8"}, 2),
        ({"RANK": "7", "WORLD_SIZE": "8"}, 3),
        (SRUN | {"SLURM_PROCID": "2", "SLURM_LOCALID": "1"}, 1),
    ],
)
def test_the_gpu_of_a_rank_on_a_host_with_four(monkeypatch, variables, gpu):
    monkeypatch.setattr(ranks, "gpu_count", lambda: 4)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert ranks.local_device_id() == gpu


@pytest.mark.parametrize(
    ("current", "reserved", "gpu"), [(0, {}, 0), (0, {0: 9}, 0), (0, {2: 9}, 2), (1, {2: 9}, 1)]
)
def test_pytorch_s_choice_of_a_gpu_holds_on_any_rank(monkeypatch, current, reserved, gpu):
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        current_device=lambda: current,
        memory_reserved=lambda device: reserved.get(device, 0),
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(ranks, "gpu_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert ranks.local_device_id() == gpu


def test_cuda_is_started_by_the_first_pass_and_no_sooner(graph, monkeypatch):
    calls = []
    monkeypatch.setattr(pipelines, "has_driver", lambda: True)
    for owner in (devices, ranks):
        monkeypatch.setattr(owner, "gpu_count", lambda: calls.append(1) or 0)
    loader = graph.loader(2, framework="numpy")
    loader.load_state_dict(loader.state_dict())
    assert (len(loader), calls) == (5, [])
    with pytest.warns(UserWarning, match="No GPU was found"):
        assert len(indices(loader)) == 9
    assert calls


@pytest.mark.parametrize("kind", ["export", "graph", "files"])
def test_a_pickled_loader_goes_on_as_the_original(kind, make, graph, tmp_path):
    options = {"device": "cpu", "framework": "numpy", "seed": 4}
    on_files = dl.Graph(T.Resize(8)(dl.read(dl.demo_dataset())))
    loader = {
        "export": lambda: make(**options, shuffle=True),
        "graph": lambda: graph.loader(2, **options),
        "files": lambda: exported(on_files, tmp_path).loader(32, **options),
    }[kind]()
    next(iter(loader))
    copy = pickle.loads(pickle.dumps(loader))
    for one, other in zip(loader, copy, strict=True):
        assert_same_batch(one, other)
