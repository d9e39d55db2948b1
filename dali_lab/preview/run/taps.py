"""Makes outputs of the tensors that a preview watches, and columns of what they give."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
from nvidia.dali import fn
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab import dali_private
from dali_lab.preview.process.job import Column
from dali_lab.preview.run.thumbnails import shrunk

Key = tuple[str, str]

_PICTURES = {"HWC", "CHW"}


class Taps:
    """Inside a branch a tensor has only the samples that took it. So each tap also outputs the
    samples' places in the batch, split by the same conditions."""

    def __init__(self, batch_size: int, count: int, thumbnail: int | None) -> None:
        self.nodes: dict[Key, DataNode] = {}
        self._batch_size, self._thumbnail = batch_size, thumbnail
        self._taps: list[tuple[Key, Key] | Column] = [Column([])] * count
        self._places: DataNode | None = None

    @do_not_convert
    def add(self, number: int, value: DataNode | Column | None) -> None:
        """A column is a value that an earlier job computed."""
        if isinstance(value, Column):
            self._taps[number] = _small(value, self._thumbnail)
            return
        if self._places is None:
            self._places = fn.external_source(lambda: np.arange(self._batch_size))
        places = self._output(self._places)
        self._taps[number] = places, places if value is None else self._output(value)

    def _output(self, node: DataNode) -> Key:
        node = dali_private.in_this_branch(node)
        self.nodes[key_of(node)] = node
        return key_of(node)

    def columns(self, batches: Mapping[Key, Any]) -> list[Column]:
        made = {key: column_of(batches[key], self._thumbnail) for key in self.nodes}
        return [
            tap if isinstance(tap, Column) else self._spread(made[tap[0]], made[tap[1]])
            for tap in self._taps
        ]

    def _spread(self, places: Column, tapped: Column) -> Column:
        rows = {int(np.asarray(at)): row for row, at in enumerate(places.values)}
        taken = [rows.get(place) for place in range(self._batch_size)]
        values = [None if row is None else tapped.values[row] for row in taken]
        shapes = [None if row is None else tapped.shape(row) for row in taken]
        return Column(values, tapped.layout, shapes)


def key_of(node: DataNode) -> Key:
    return node.name, node.device


def column_of(batch: Any, thumbnail: int | None = None) -> Column:
    layout = batch.layout() if len(batch) else ""
    if thumbnail and layout in _PICTURES and "GPU" in type(batch).__name__:
        cupy = import_module("cupy")
        small = [shrunk(cupy, cupy.from_dlpack(each), layout, thumbnail).get() for each in batch]
        return Column(small, layout, batch.shape())
    return _small(Column([np.array(sample) for sample in batch.as_cpu()], layout), thumbnail)


def _small(column: Column, thumbnail: int | None) -> Column:
    if not (thumbnail and column.layout in _PICTURES):
        return column
    small = [shrunk(np, each, column.layout, thumbnail) for each in column.values]
    return Column(small, column.layout, [column.shape(place) for place in range(len(small))])
