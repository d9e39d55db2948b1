"""A Jupyter-first builder for NVIDIA DALI pipelines."""

from dali_lab import transforms
from dali_lab.api.graph import Graph, load
from dali_lab.authoring.namespaces import fn, math
from dali_lab.authoring.wires import Sample, read, select
from dali_lab.datasets import demo_dataset, from_records, open_dataset
from dali_lab.errors import DataError, GraphError, LabError, RunError
from dali_lab.graph.distributions import Bernoulli, Choice, Normal, Subset, Uniform

__all__ = [
    "Bernoulli", "Choice", "DataError", "Graph", "GraphError", "LabError", "Normal", "RunError",
    "Sample", "Subset", "Uniform", "demo_dataset", "fn", "from_records", "load", "math",
    "open_dataset", "read", "select", "transforms",
]  # fmt: skip
