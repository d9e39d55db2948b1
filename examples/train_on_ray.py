"""Trains a small classifier with Ray Train, on images in a bucket.

    python train_on_ray.py s3://bucket/pets --storage s3://bucket/runs --workers 2

The data is anything that `dl.open_dataset` reads with one label for each image. The workers share
each epoch's records. If one dies, Ray starts them again from the latest checkpoint, which holds the
loader's state. Running the command again goes on from there too, also with other `--workers`.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import ray
import torch
from ray import train
from ray.train.torch import TorchTrainer, get_device, prepare_model
from torch import nn

import dali_lab as dl
from dali_lab import transforms as T


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, batch: dict[str, Any]) -> float:
    images, labels = (batch[name].to(get_device()) for name in ("image", "labels"))
    losses = nn.functional.cross_entropy(model(images), labels, reduction="none")
    if "is_padding" in batch:  # A resumed epoch may have fewer records left than workers.
        losses = losses * ~batch["is_padding"].to(losses.device)
    optimizer.zero_grad()
    (loss := losses.mean()).backward()
    optimizer.step()
    return loss.item()


def report(metrics: dict[str, Any], parts: dict[str, Any]) -> None:
    """Every worker has to call this. Their states are the same, so only the first saves them."""
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = None
        if train.get_context().get_world_rank() == 0:
            states = {name: part.state_dict() for name, part in parts.items()}
            torch.save(states, Path(folder, "states.pt"))
            checkpoint = train.Checkpoint.from_directory(folder)
        train.report(metrics, checkpoint)


def train_worker(config: dict[str, Any]) -> None:
    data = dl.open_dataset(config["data"], split=config["split"], on_error="skip")
    augment = T.Compose([T.RandomResizedCrop(64), T.Flip(horizontal=True, p=0.5), T.ToTensor()])
    graph = dl.Graph(augment(dl.read(data)))
    # The loader takes its shard and its GPU from the process group that Ray has started.
    loader = graph.loader(config["batch_size"], device="gpu" if config["gpu"] else "cpu")

    network = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, max(data.classes) + 1)),
    )
    model = prepare_model(network)
    optimizer = torch.optim.Adam(model.parameters())
    parts: dict[str, Any] = {"model": network, "optimizer": optimizer, "loader": loader}
    if checkpoint := train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            for name, state in torch.load(Path(folder, "states.pt"), map_location="cpu").items():
                parts[name].load_state_dict(state)

    for epoch in range(loader.epoch, config["epochs"]):
        loader.set_epoch(epoch)  # In the epoch of a loaded state, this keeps the place.
        for step, batch in enumerate(loader, 1):
            loss = train_step(model, optimizer, batch)
            if step % config["save_every"] == 0:
                report({"epoch": epoch, "loss": loss}, parts)
    report({"epoch": config["epochs"]}, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", help="a URL, or a path that every machine has")
    parser.add_argument("--storage", required=True, help="a URL or a shared folder for checkpoints")
    parser.add_argument("--name", default="classifier", help="the run to start, or to go on with")
    parser.add_argument("--split")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--gpu", action="store_true", help="give each worker a GPU")
    parser.add_argument("--batch-size", type=int, default=32, help="for each worker")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--save-every", type=int, default=100, help="steps between checkpoints")
    options = parser.parse_args()

    ray.init(include_dashboard=False, ignore_reinit_error=True)  # or the cluster at RAY_ADDRESS
    result = TorchTrainer(
        train_worker,
        train_loop_config=vars(options),
        scaling_config=train.ScalingConfig(num_workers=options.workers, use_gpu=options.gpu),
        run_config=train.RunConfig(
            name=options.name,
            storage_path=options.storage,
            failure_config=train.FailureConfig(max_failures=3),
            checkpoint_config=train.CheckpointConfig(num_to_keep=2),
        ),
    ).fit()
    print(f"The latest checkpoint is in {result.checkpoint.path}")


if __name__ == "__main__":
    main()
