"""Finding, checking and describing data, on top of the runtime's readers."""

from dali_lab.datasets.dataset import Dataset, concat
from dali_lab.datasets.demo.tfrecord import demo_tfrecord
from dali_lab.datasets.deriving import deriver_of
from dali_lab.datasets.formats import arguments_of, opener_of
from dali_lab.datasets.keeping import key_of
from dali_lab.datasets.opening import (
    demo_dataset,
    from_dataset,
    from_records,
    open_dataset,
    resolve,
)

__all__ = [
    "Dataset",
    "arguments_of",
    "concat",
    "demo_dataset",
    "demo_tfrecord",
    "deriver_of",
    "from_dataset",
    "from_records",
    "key_of",
    "open_dataset",
    "opener_of",
    "resolve",
]
