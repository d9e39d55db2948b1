"""A Jupyter-first builder for NVIDIA DALI pipelines."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from dali_lab.platforms import require_dali as _require_dali

_require_dali()

from dali_lab import recipes, trainers, transforms
from dali_lab.api.graph import Graph, load
from dali_lab.runtime.authoring.namespaces import fn, math
from dali_lab.runtime.authoring.pending_nodes import bypassed
from dali_lab.runtime.authoring.wires import Sample, read, select
from dali_lab.runtime.data.dataset import concat
from dali_lab.runtime.data.demo.tfrecord import demo_tfrecord
from dali_lab.runtime.data.opening import demo_dataset, from_dataset, from_records, open_dataset
from dali_lab.runtime.errors import DataError, GraphError, LabError, RunError
from dali_lab.runtime.geometry.source_frame import to_source
from dali_lab.runtime.graph.distributions import Bernoulli, Choice, Normal, Subset, Uniform
from dali_lab.runtime.graph.distributions import Epoch as _Epoch
from dali_lab.runtime.graph.values import Vector

if TYPE_CHECKING:
    from dali_lab.custom import array_operator, load_plugin, operator
    from dali_lab.importers import from_albumentations, from_dali, from_torchvision
    from dali_lab.ui.lab import Lab

epoch = _Epoch(name="epoch")

# Imported on first use: neither the preview's worker nor a training script needs them.
_LAZY = {
    "Lab": "ui.lab",
    "from_albumentations": "importers",
    "from_dali": "importers",
    "from_torchvision": "importers",
    "array_operator": "custom",
    "load_plugin": "custom",
    "operator": "custom",
}

__all__ = [
    "Bernoulli", "Choice", "DataError", "Graph", "GraphError", "Lab", "LabError", "Normal",
    "RunError", "Sample", "Subset", "Uniform", "Vector", "array_operator", "bypassed", "concat",
    "demo_dataset", "demo_tfrecord", "epoch", "fn", "from_albumentations", "from_dali",
    "from_dataset", "from_records", "from_torchvision", "load", "load_plugin", "math",
    "open_dataset", "operator", "read", "recipes", "select", "to_source", "trainers", "transforms",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in dir(transforms):
        hint = "after `from dali_lab import transforms as T`"
        raise AttributeError(f"{name} is a transform. Write T.{name}, {hint}.")
    if name not in _LAZY:
        raise AttributeError(f"module 'dali_lab' has no attribute {name!r}")
    return getattr(_import_module(f"dali_lab.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
