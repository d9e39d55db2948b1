"""`dl.trainers.transformers()`, in real training runs of tiny models."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import dali_lab as dl
from dali_lab import transforms as T
from tests.helpers import exported, noise

COUNT = 23


def graph_of(*steps, **fields):
    records = [{"image": noise(20, 24, n), "labels": n, **fields} for n in range(COUNT)]
    return dl.Graph(T.Compose([*steps, T.ToTensor()])(dl.read(dl.from_records(records))))


def classifier():
    torch.manual_seed(0)
    config = transformers.ConvNextConfig(
        num_stages=1, hidden_sizes=[8], depths=[1], num_labels=COUNT
    )
    return transformers.ConvNextForImageClassification(config)


def trainer_for(folder, model, train, evaluate=None, options=None, **settings):
    sizes = {"per_device_train_batch_size": 3, "per_device_eval_batch_size": 5}
    quiet = {"report_to": [], "disable_tqdm": True, "use_cpu": True}
    args = transformers.TrainingArguments(str(folder), **sizes, **quiet, **settings)
    return dl.trainers.transformers()(
        model, args, train_dataset=train, eval_dataset=evaluate, **options or {}
    )


def resumed_and_evaluated(folder):
    """The gap between an unbroken run and one from its checkpoint, and what an evaluation saw."""
    train, evaluate = graph_of(T.RandomResizedCrop(16)), graph_of(T.CenterCrop(16))
    settings = {"num_train_epochs": 3, "save_steps": 5, "learning_rate": 0.01}
    runs = [trainer_for(folder, classifier(), train, evaluate, **settings) for _ in range(2)]
    runs[0].train()
    runs[1].train(resume_from_checkpoint=f"{folder}/checkpoint-{10 // runs[0].args.world_size}")
    pairs = zip(*(each.model.parameters() for each in runs), strict=True)
    found = runs[1].predict(evaluate)
    pixels = torch.from_numpy(np.array(evaluate.run(range(COUNT), device="cpu")["image"]))
    logits = runs[1].model(pixels).logits.detach().numpy()
    return {
        "gap": max((one - other).abs().max().item() for one, other in pairs),
        "labels": found.label_ids.tolist(),
        "logit gap": float(np.abs(found.predictions - logits).max()),
        "loss": runs[1].evaluate()["eval_loss"],
    }


def assert_right(found):
    assert found["gap"] < 1e-6
    assert found["labels"] == [*range(COUNT)]
    assert found["logit gap"] < 1e-4
    assert 0 < found["loss"] < 5


def test_it_resumes_from_the_middle_of_an_epoch_and_evaluates_each_record_once(tmp_path):
    assert_right(resumed_and_evaluated(tmp_path))


@pytest.mark.slow
def test_it_does_so_under_accelerate_on_two_processes(tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    root = Path(__file__).parents[2]
    module = "tests.training.test_transformers_trainer"
    subprocess.run([*command, "-m", module, tmp_path], check=True, cwd=root, timeout=600)
    for rank in (0, 1):
        assert_right(json.loads((tmp_path / f"{rank}.json").read_text()))


def test_a_detector_trains_on_an_export(tmp_path):
    graph = dl.Graph(
        dl.recipes.detr(48)(dl.read(dl.demo_dataset()[:7], ["image", "boxes", "labels"]))
    )
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.YolosConfig(
        image_size=[48, 80], intermediate_size=8, num_labels=3, **sizes
    )
    module, counts = exported(graph, tmp_path), []

    def metrics(results):
        counts.extend(len(each) for each in results.label_ids)
        return {}

    model, options = transformers.YolosForObjectDetection(config), {"compute_metrics": metrics}
    settings = {"num_train_epochs": 1, "eval_do_concat_batches": False}
    trainer = trainer_for(tmp_path, model, module, module, options, **settings)
    assert np.isfinite(trainer.train().training_loss)
    assert np.isfinite(trainer.evaluate()["eval_loss"])
    assert counts == [5, 2]


def test_a_function_makes_the_model_s_inputs(tmp_path):
    def inputs(batch):
        return {"pixel_values": batch["image"], "labels": batch["labels"] * 0}

    graph = graph_of(T.CenterCrop(16))
    trainer = trainer_for(tmp_path, classifier(), graph, graph, {"collate": inputs})
    assert trainer.predict(graph).label_ids.tolist() == [0] * COUNT


if __name__ == "__main__":
    results = resumed_and_evaluated(sys.argv[1])
    Path(sys.argv[1], f"{torch.distributed.get_rank()}.json").write_text(json.dumps(results))
