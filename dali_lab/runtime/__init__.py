"""All that it takes to build a graph and train on it. dali_lab's editor runs this same code.

An export lies beside an unchanged copy of this package, and imports the names below as `dl`. So
the package imports its own modules relatively, and nothing else of dali_lab. A library that only
some formats or features need is imported where it is used.
"""

from . import transforms
from .authoring.namespaces import fn, math
from .authoring.wires import Sample, read, select
from .data.dataset import Dataset, concat
from .data.export_paths import beside_module, find_data, find_demo_data, reader_path
from .data.exported import data_for_parts, given_dataset, open_as
from .errors import DataError, GraphError, LabError, RunError
from .exports import Graph, compiled, load_plugin, own_operator, plain_loader
from .geometry.source_frame import to_source
from .graph.distributions import Bernoulli, Choice, Normal, Subset, Uniform
from .graph.distributions import Epoch as _Epoch
from .graph.values import Vector
from .loader.epochs import Loader
from .ops.user_operators import ArrayFunction, lab_names

epoch = _Epoch(name="epoch")

__all__ = [
    "ArrayFunction", "Bernoulli", "Choice", "DataError", "Dataset", "Graph", "GraphError",
    "LabError", "Loader", "Normal", "RunError", "Sample", "Subset", "Uniform", "Vector",
    "beside_module", "compiled", "concat", "data_for_parts", "epoch", "find_data", "find_demo_data",
    "fn", "given_dataset", "lab_names", "load_plugin", "math", "open_as", "own_operator",
    "plain_loader", "read", "reader_path", "select", "to_source", "transforms",
]  # fmt: skip
