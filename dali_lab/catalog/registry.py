"""Every kind of node, by its operator's name."""

from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import Protocol
from weakref import WeakSet

from dali_lab.catalog.operators.control_ops import control_operators
from dali_lab.catalog.operators.sample_ops import sample_operators
from dali_lab.catalog.operators.schemas import dali_operators
from dali_lab.catalog.operators.tensor_ops import tensor_operators
from dali_lab.catalog.spec import NodeSpec
from dali_lab.errors import UnknownNameError, did_you_mean


class Watcher(Protocol):
    def catalog_changed(self, op: str) -> None: ...


watchers: WeakSet[Watcher] = WeakSet()
"""Told whenever an operator is added or defined again."""


@cache
def _specs() -> dict[str, NodeSpec]:
    families = (sample_operators(), control_operators(), tensor_operators(), dali_operators())
    return {spec.op: spec for family in families for spec in family}


def specs() -> Mapping[str, NodeSpec]:
    return MappingProxyType(_specs())


def register(spec: NodeSpec) -> None:
    _specs()[spec.op] = spec
    for watcher in list(watchers):
        watcher.catalog_changed(spec.op)


def spec_of(op: str) -> NodeSpec:
    if op in _specs():
        return _specs()[op]
    family, last = op.partition(".")[0], op.rpartition(".")[2]
    relatives = [name for name in _specs() if name.startswith(f"{family}.")] or list(_specs())
    moved = [name for name in relatives if name.rpartition(".")[2].lower() == last.lower()]
    hint = f" Did you mean {moved[0]!r}?" if moved else did_you_mean(op, relatives)
    raise UnknownNameError(f"There is no operator {op!r}.{hint}")
