"""Makes outputs of the tensors that a preview watches, and columns of what they give."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from nvidia.dali import fn
from nvidia.dali.data_node import DataNode

from dali_lab.preview.process.job import Column
from dali_lab.preview.run.thumbnails import shrunk
from dali_lab.runtime.feeding.source import Source
from dali_lab.runtime.plan.batch_plan import split_rows
from dali_lab.runtime.plan.branching import in_this_branch, is_in_branch
from dali_lab.runtime.plan.planned import Planned

Key = tuple[str, str]

_PICTURES = {"HWC", "CHW", "FHWC", "FCHW"}


class _Output(NamedTuple):
    """The keys of a tap's outputs. Inside a branch a tensor has only the samples that took it, so
    there the samples' `places` in the batch are an output too, split by the same conditions."""

    values: Key
    places: Key | None


class Taps:
    def __init__(
        self, batch_size: int, count: int, thumbnail: int | None, source: Source | None
    ) -> None:
        """With the `source`, planned tensors are read from its plan, which spares DALI an operator
        for each. All its batches must be the same."""
        self.nodes: dict[Key, DataNode] = {}
        self._batch_size, self._thumbnail, self._source = batch_size, thumbnail, source
        self._taps: list[_Output | Planned | Column] = [Column([])] * count
        self._places: DataNode | None = None

    def add(self, number: int, value: DataNode | Column | None) -> None:
        """A column is a value that an earlier job computed."""
        if isinstance(value, Column):
            self._taps[number] = _small(value, self._thumbnail)
        elif value is None or is_in_branch():
            if self._places is None:
                self._places = fn.external_source(lambda: np.arange(self._batch_size))
            places = self._output(self._places)
            self._taps[number] = _Output(places if value is None else self._output(value), places)
        elif self._source and isinstance(value, Planned) and value.plan:
            value.plan.keep(value.slot, value.rows)
            self._taps[number] = value
        else:
            self._taps[number] = _Output(self._output(value), None)

    def _output(self, node: DataNode) -> Key:
        node = in_this_branch(node)
        self.nodes[key_of(node)] = node
        return key_of(node)

    def columns(self, made: Mapping[Key, Column]) -> list[Column]:
        """`made` has what each of the `nodes` gave."""
        columns = []
        for tap in self._taps:
            if isinstance(tap, _Output):
                columns.append(self._spread(made[tap.values], tap.places and made[tap.places]))
            else:
                columns.append(self._from_plan(tap) if isinstance(tap, Planned) else tap)
        return columns

    def _from_plan(self, value: Planned) -> Column:
        assert self._source
        plan = self._source.plan
        plan.batch = batch = plan.batch or self._source.planned_batch(0, 0)
        if value.rows is None:
            return Column(list(map(np.asarray, batch.stacked(value.slot))))
        return Column(split_rows(*batch.joined(value.slot, value.rows)))

    def _spread(self, tapped: Column, places: Column | None) -> Column:
        own = places.values if places else range(len(tapped.values))
        rows = {int(np.asarray(at)): row for row, at in enumerate(own)}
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
