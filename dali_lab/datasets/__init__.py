"""Finding, checking and describing data, on top of the runtime's readers."""

from dali_lab.datasets.dataset import Dataset
from dali_lab.datasets.demo.tfrecord import demo_tfrecord
from dali_lab.datasets.formats import opener_of
from dali_lab.datasets.opening import (
    demo_dataset,
    from_records,
    open_dataset,
    resolve,
)

__all__ = [
    "Dataset",
    "demo_dataset",
    "demo_tfrecord",
    "from_records",
    "open_dataset",
    "opener_of",
    "resolve",
]
