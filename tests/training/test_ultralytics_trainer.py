"""`dl.trainers.ultralytics()`, in real training runs of small models."""

import os
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from ultralytics import YOLO

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import flat
from tests.training.test_yolo_targets import NAMES, RECORDS, write_set

MODELS = {"detect": "", "segment": "-seg", "pose": "-pose", "obb": "-obb", "classify": "-cls"}
QUICK = {"imgsz": 64, "batch": 16, "epochs": 1, "device": "cpu", "plots": False, "amp": False}


def write_classes(root):
    for split, count in (("train", 8), ("val", 2)):
        for label, name in enumerate(("dark", "light", "white")):
            (root / split / name).mkdir(parents=True)
            for number in range(count):
                Image.fromarray(flat(40, 50, 40 + 100 * label)).save(
                    root / split / name / f"{number}.png"
                )
    return root


def data_for(task, root):
    if task == "classify":
        return write_classes(root / "data")
    about = write_set(root / "data", task)
    (root / "data/data.yaml").write_text(yaml.safe_dump(about | {"val": about["train"]}))
    return root / "data/data.yaml"


def train(folder, task="detect", graph=None, model=None, **settings):
    """The trainer, and every batch that its model got."""
    batches, trainer = [], dl.trainers.ultralytics(graph)
    model = model or YOLO(f"yolo11n{MODELS[task]}.yaml")

    def watch(trainer):
        prepare = trainer.preprocess_batch
        trainer.preprocess_batch = lambda x: batches.append(prepare(x)) or deepcopy(batches[-1])

    model.add_callback("on_train_start", watch)
    data = settings.pop("data", None) or data_for(task, folder)
    model.train(data=str(data), trainer=trainer, project=folder, **QUICK | settings)
    return model.trainer, batches


@pytest.mark.parametrize("task", [*MODELS])
def test_each_task_trains_and_leaves_its_graph(task, tmp_path):
    trainer, batches = train(tmp_path, task, plots=True, degrees=10, close_mosaic=0)
    assert np.isfinite(trainer.loss.item())
    assert (trainer.save_dir / "train_batch0.jpg").exists()
    seen = sorted(index for batch in batches for index in batch["index"].tolist())
    assert seen == [*range(24 if task == "classify" else RECORDS)]
    graph, batch = dl.load(trainer.save_dir / "pipeline.dalilab"), batches[0]
    again = graph.run(batch["index"].tolist(), device="cpu")["image"]
    np.testing.assert_allclose(again, batch["img"], atol=1e-5)


def test_the_settings_decide_the_batches(tmp_path):
    still = {"mosaic": 0, "scale": 0, "translate": 0, "hsv_h": 0, "hsv_s": 0, "hsv_v": 0}
    settings = {"fliplr": 1, "classes": [1, 3], "fraction": 0.5, "cache": True}
    trainer, batches = train(tmp_path, **still, **settings)
    labels = {each["im_file"]: each for each in trainer.train_loader.dataset.labels}
    assert sorted(name for batch in batches for name in batch["im_file"]) == sorted(labels)
    assert len(labels) == RECORDS // 2
    assert set(torch.cat([batch["cls"] for batch in batches]).ravel().tolist()) == {1, 3}
    for place, name in enumerate((batch := batches[0])["im_file"]):
        (height, width), boxes = labels[name]["shape"], labels[name]["bboxes"]
        across = 0.5 - (boxes[:, 0] - 0.5) * width / max(height, width)
        for x in batch["bboxes"][batch["batch_idx"] == place, 0].tolist():
            assert np.abs(across - x).min() < 0.02


def test_a_resumed_run_goes_on_with_its_epoch_and_closes_the_mosaic(tmp_path):
    def stop(trainer):
        if trainer.epoch == 1:
            raise KeyboardInterrupt

    model, data = YOLO("yolo11n.yaml"), data_for("detect", tmp_path)
    model.add_callback("on_train_epoch_start", stop)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, model=model, data=data, epochs=3, close_mosaic=1, val=False, seed=4)
    _, batches = train(tmp_path, model=YOLO(model.trainer.last), data=data, resume=True)
    assert len(batches) == 2 * RECORDS // 16
    graph = dl.load(model.trainer.save_dir / "pipeline.dalilab")
    for epoch, batch in ((1, batches[0]), (2, batches[-1])):
        indices = batch["index"].tolist()
        again = graph.run(indices, seed=4, epoch=epoch, device="cpu")["image"]
        np.testing.assert_allclose(again, batch["img"], atol=1e-5)
        centres = graph.inspect("mosaic", indices, seed=4, epoch=epoch).args["center"]
        assert all((each is None) == (epoch == 2) for each in centres)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("detect", {"rect": True, "cutmix": 0.5, "cache": "disk"}),
        ("segment", {"mask_ratio": 2, "overlap_mask": False}),
        ("segment", {"copy_paste": 0.3}),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused_by_name(task, settings, tmp_path):
    with pytest.raises(dl.GraphError, match="cannot honour") as raised:
        train(tmp_path, task, **settings)
    assert all(f"{key}={value!r}" in str(raised.value) for key, value in settings.items())


def test_a_graph_of_the_user_s_feeds_the_run(tmp_path):
    path = data_for("detect", tmp_path)
    data = dl.open_dataset(path, split="train", classes=NAMES[::-1]).filter(classes=[NAMES[0]])
    graph = dl.Graph(T.Resize(96)(dl.read(data)))
    with pytest.raises(dl.GraphError, match="degrees=5: the graph that you passed"):
        train(tmp_path, graph=graph, data=path, degrees=5)
    _, batches = train(tmp_path, graph=graph, data=path)
    assert batches[0]["img"].shape == (16, 3, 96, 96)
    assert set(batches[0]["cls"].ravel().tolist()) == {0}


ON_A_RANK = """
import os, sys, torch
from ultralytics.utils import DEFAULT_CFG_DICT
from ultralytics.utils.patches import torch_load

state = torch_load(sys.argv[1], map_location="cpu")
torch.distributed.init_process_group("gloo")
trainer = state["trainer"](cfg=DEFAULT_CFG_DICT | {"save_dir": ""}, overrides=state["args"])
trainer.setup_model()
trainer.world_size, trainer.epoch = 2, 0
feed = trainer.get_dataloader(trainer.data["train"], 5, rank=-1)
found = [(batch["index"].tolist(), float(batch["img"].max())) for batch in feed]
torch.save(found, f"{sys.argv[1]}.{os.environ['RANK']}")
"""


@pytest.mark.slow
def test_the_processes_of_several_gpus_share_the_records(tmp_path):
    """They get the trainer's class as Ultralytics hands it to them. The rest of its distributed
    training needs GPUs."""
    from ultralytics.utils.dist import generate_ddp_file

    @dl.array_operator(layouts=["HWC"])
    def darkened(image):
        return image // 4

    path = data_for("detect", tmp_path)
    sample = T.Resize(32)(dl.read(dl.open_dataset(path, split="train")))
    graph = dl.Graph(sample.replace(image=darkened(sample.image)))
    settings = {"model": "yolo11n.yaml", "data": str(path), "project": str(tmp_path), **QUICK}
    state = generate_ddp_file(dl.trainers.ultralytics(graph)(overrides=settings))[:-2] + "pt"
    (tmp_path / "rank.py").write_text(ON_A_RANK)
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    subprocess.run([*command, tmp_path / "rank.py", state], check=True, env=os.environ)
    first, second = (torch.load(f"{state}.{rank}") for rank in (0, 1))
    assert len(first) == len(second)
    assert {index for own, _ in first + second for index in own} == {*range(RECORDS)}
    assert max(level for _, level in first + second) <= 0.25
