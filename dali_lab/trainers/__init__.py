"""Trainers of other libraries, fed by dali_lab. Each library is imported only when asked for."""

from typing import Any as _Any

__all__ = ["transformers", "ultralytics"]


def ultralytics(graph: _Any = None) -> type:
    """A class for `YOLO(model).train(data=..., trainer=dl.trainers.ultralytics())`.

    It serves the tasks detect, segment, pose, obb and classify. Without a `graph` or an exported
    module, it builds one from the trainer's settings, and refuses any that it cannot honour. The
    graph is saved in the run's folder. Validation stays Ultralytics' own.
    """
    from dali_lab.trainers.yolo_trainer import trainer_class

    return trainer_class(graph)


def transformers() -> type:
    """A subclass of Transformers' `Trainer`, whose `train_dataset=` and `eval_dataset=` may be
    graphs or exported modules. It also takes `collate=` and `loader_options=`."""
    from dali_lab.trainers.transformers_trainer import Trainer

    return Trainer


def __dir__() -> list[str]:
    return __all__
