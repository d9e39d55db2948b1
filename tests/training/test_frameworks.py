"""Real training loops on an export."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import exported, flat

# Red images are class 0 and green ones class 1, which one linear layer learns in a few steps.
RECORDS = [
    {"image": flat(12 + n, 12) * np.uint8([1 - n % 2, n % 2, 0]), "labels": n % 2}
    for n in range(11)
]


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    steps = T.Compose([T.RandomResizedCrop(2), T.Brightness(brightness=(0.8, 1.2)), T.ToTensor()])
    graph = dl.Graph(steps(dl.read(dl.from_records(RECORDS))))
    return exported(graph, tmp_path_factory.mktemp("export"), "separate")


@pytest.fixture
def make(module):
    return lambda **options: module.loader(4, data=RECORDS, device="cpu", **options)


@pytest.fixture
def net():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(12, 2))


def loss_of(net, batch):
    return torch.nn.functional.cross_entropy(net(batch["image"]), batch["labels"].long())


def mean_loss(net, loader):
    with torch.no_grad():
        return np.mean([loss_of(net, batch) for batch in loader])


def descend(net, batch):
    net.zero_grad()
    loss_of(net, batch).backward()
    torch.optim.SGD(net.parameters(), 1.0).step()


def test_a_plain_loop(make, net):
    loader = make()
    assert mean_loss(net, loader) > 0.3
    for _ in range(3):
        for batch in loader:
            descend(net, batch)
    assert mean_loss(net, loader) < 0.1


def test_ignite(make, net):
    from ignite.engine import Engine

    state = Engine(lambda _, batch: descend(net, batch)).run(make(), max_epochs=3)
    assert state.iteration == 9
    assert mean_loss(net, make()) < 0.1


def test_lightning_trains_and_resumes(make, net, tmp_path):
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net, self.seen = net, []

        def training_step(self, batch):
            self.seen += batch["index"].tolist()
            return loss_of(self.net, batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 1.0)

    def fit(checkpoint=None):
        saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=4)
        quiet = {"logger": False, "enable_progress_bar": False, "accelerator": "cpu"}
        task = Task()
        lightning.Trainer(max_epochs=3, callbacks=saver, **quiet).fit(
            task, make(), ckpt_path=checkpoint
        )
        return task.seen

    loader = make()
    expected = [int(index) for _ in range(3) for batch in loader for index in batch["index"]]
    assert fit() == expected
    assert fit(tmp_path / "step=4.ckpt") == expected[15:]
    assert mean_loss(net, make()) < 0.1


def test_lightning_validates_tests_and_predicts(make, net):
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net, self.seen = net, []

        def training_step(self, batch):
            return loss_of(self.net, batch)

        def validation_step(self, batch):
            self.seen += batch["index"].tolist()

        test_step = validation_step

        def predict_step(self, batch):
            return batch["index"].tolist()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 1.0)

    quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    trainer, task = lightning.Trainer(accelerator="cpu", max_epochs=2, **quiet), Task()
    loader = make(shuffle=False)
    trainer.fit(task, make(), loader)
    trainer.validate(task, loader)
    trainer.test(task, loader)
    assert task.seen == [*range(8), *list(range(11)) * 4]  # a check of two batches comes first
    assert trainer.predict(task, loader) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10]]


def test_keras(make, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    import keras

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(2, "softmax")])
    model.compile(keras.optimizers.SGD(1.0), "sparse_categorical_crossentropy")
    loader = make(framework="numpy")
    pairs = ((batch["image"], batch["labels"]) for _ in range(6) for batch in loader)
    losses = model.fit(pairs, epochs=4, steps_per_epoch=len(loader), verbose=0).history["loss"]
    assert losses[-1] < 0.1 < losses[0]


def test_jax(make):
    jax = pytest.importorskip("jax")
    for ours, plain in zip(make(framework="jax"), make(framework="numpy"), strict=True):
        assert isinstance(ours["image"], jax.Array)
        np.testing.assert_allclose(
            jax.jit(jax.numpy.sum)(ours["image"]), plain["image"].sum(), 1e-5
        )


def test_tf_data(make):
    tf = pytest.importorskip("tensorflow")
    loader, plain = make(framework="tensorflow"), make(framework="numpy")
    signature = {
        "image": tf.TensorSpec((None, 3, 2, 2), tf.float32),
        "labels": tf.TensorSpec((None,), tf.int32),
        "index": tf.TensorSpec((None,), tf.int64),
    }
    dataset = tf.data.Dataset.from_generator(lambda: loader, output_signature=signature)
    for ours, expected in zip(dataset.repeat(2), [*plain, *plain], strict=True):
        np.testing.assert_array_equal(ours["image"], expected["image"])


PRELUDE = """
import importlib, json, os, sys, numpy as np, torch
sys.modules["dali_lab"] = None
records = [{"image": np.full((9, 9, 3), 9 * n, np.uint8), "labels": n % 2} for n in range(9)]
loader = lambda: importlib.import_module(sys.argv[1]).loader(2, data=records, device="cpu")
"""

DISTRIBUTED = """
torch.distributed.init_process_group("gloo")
net = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
seen = []
for batch in loader():
    real = ~batch["is_padding"]
    (net(batch["image"]).mean((1, 2, 3)) * real).sum().backward()
    seen += batch["index"][real].tolist()
with open(f"rank{torch.distributed.get_rank()}.json", "w") as file:
    json.dump([seen, net.module.weight.grad.tolist()], file)
torch.distributed.destroy_process_group()
"""

KILLED = """
batches, steps = loader(), 0
if os.path.exists("state.json"):
    batches.load_state_dict(json.load(open("state.json")))
for epoch in range(batches.epoch, 2):
    batches.set_epoch(epoch)
    for batch in batches:
        print(batch["index"].tolist(), float(batch["image"].sum()), flush=True)
        steps += 1
        if steps == int(sys.argv[2]):
            with open("state.json", "w") as file:
                json.dump(batches.state_dict(), file)
            os.kill(os.getpid(), 9)
"""


def launch(module, folder, script, *launcher, arguments=()):
    (folder / "train.py").write_text(PRELUDE + script)
    path = {"PYTHONPATH": os.path.dirname(module.__file__), "GLOO_SOCKET_IFNAME": "lo"}  # noqa: PTH120
    command = [sys.executable, *launcher, "train.py", module.__name__, *arguments]
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | path,
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
    )


@pytest.mark.slow
def test_two_ranks_take_the_same_number_of_steps(module, tmp_path):
    torchrun = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d")
    loopback = ("--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    done = launch(module, tmp_path, DISTRIBUTED, *torchrun, *loopback)
    assert done.returncode == 0, done.stderr
    ranks = [json.loads((tmp_path / f"rank{n}.json").read_text()) for n in (0, 1)]
    assert sorted(ranks[0][0] + ranks[1][0]) == list(range(9))
    assert ranks[0][1] == ranks[1][1]


@pytest.mark.slow
def test_a_killed_run_resumes_with_the_same_samples(module, tmp_path):
    alone, killed, resumed = (launch(module, tmp_path, KILLED, arguments=[n]) for n in "070")
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert len(alone.stdout.splitlines()) == 10
    assert killed.stdout + resumed.stdout == alone.stdout
