"""Marks where a clip is whole in a pipeline. Everywhere else, operators work on one frame."""

from nvidia.dali import fn
from nvidia.dali.data_node import DataNode


def stack_frames(*frames: DataNode, layout: str) -> DataNode:
    """Lowering gives it one frame, and the compiler then puts all of them in its place."""
    return fn.reshape(fn.stack(*[fn.reshape(each, layout="") for each in frames]), layout=layout)


def frame_of(clip: DataNode, number: int = 0) -> DataNode:
    """Lowering gives it no number, and the compiler then repeats it with each."""
    return clip[number]


def of_first_frame(value: DataNode) -> DataNode:
    """For a value that all frames share, such as their size."""
    return value
