"""Keeps what the statements of a pipeline gave, so that a preview runs only what an edit changed.

Each result has a key (`keys.py`). A statement whose keys are known is left out, and its tensors
are fed in where others read them.
Tensors are kept in the host's memory, which leaves the GPU's to the user's model. What the plan
computes is not kept: if it were fed in, DALI would take over the arithmetic, and round differently.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache
from nvidia.dali import fn
from nvidia.dali.data_node import DataNode

from dali_lab.preview.process.excerpt import Excerpt
from dali_lab.preview.process.job import Column, Job
from dali_lab.preview.run.keys import Key, Keys
from dali_lab.runtime.compiler.ir.expressions import Attribute, Variable, is_call_of, walk
from dali_lab.runtime.compiler.ir.operations import Block, Operation, Statement, variables_read
from dali_lab.runtime.compiler.loading import execute_statements
from dali_lab.runtime.devices import to_device
from dali_lab.runtime.feeding.reading import Record
from dali_lab.runtime.ops.gathering import TileLayout
from dali_lab.runtime.plan.planned import Planned

MAX_BYTES = 256 * 2**20

_MOST_KEPT = 32
"""The most results cached from one run, latest first. Each holds memory until the run ends."""
_ENTRY_BYTES = 4096
"""A fixed cost for each cache entry, so that entries without pixels also count toward the limit."""


def _size(value: Any) -> int:
    return _ENTRY_BYTES + sum(column.nbytes for column in _leaves(value, Column))


_cache: LRUCache[Key, Any] = LRUCache(MAX_BYTES, _size)


@dataclass(frozen=True)
class _Unit:
    statement: Statement
    reads: frozenset[str]
    gives: dict[str, Key]


class Reuse:
    """Reuses cached statement results in one job that reads records."""

    def __init__(self, job: Job, records: Excerpt) -> None:
        self._keys = Keys(job, records)
        self._made: dict[Key, Any] = {}

    def execute(self, statements: Block, names: dict[str, Any]) -> None:
        """Stands in for running all the statements."""
        known: dict[str, Any] = {}
        units = self._needed(list(self._units(statements)), known)
        names.update(known)
        for unit in units:
            if _is_plain_tap(unit.statement):  # which takes a known column as it is
                execute_statements([unit.statement], names | known)
                continue
            for name in sorted(unit.reads & known.keys()):
                if names[name] is known[name]:
                    names[name] = _mapped(known[name], Column, _fed)
            execute_statements([unit.statement], names)
            if all(key and _is_worth_keeping(names[name]) for name, key in unit.gives.items()):
                self._made |= {key: names[name] for name, key in unit.gives.items()}
        self._made = dict(list(self._made.items())[-_MOST_KEPT:])

    def wanted(self) -> list[DataNode]:
        """The tensors to output, for `keep`."""
        return list(_leaves(list(self._made.values()), DataNode))

    def keep(self, column_of: Callable[[DataNode], Column]) -> None:
        for key, made in self._made.items():
            value = _mapped(made, DataNode, lambda x: replace(column_of(x), device=x.device))
            if _size(value) <= MAX_BYTES:
                _cache[key] = value

    def _units(self, statements: Block) -> Iterator[_Unit]:
        for statement in statements:
            reads = frozenset(each.name for each in variables_read(statement))
            yield _Unit(statement, reads, self._keys.of_results(statement))

    def _needed(self, units: list[_Unit], known: dict[str, Any]) -> list[_Unit]:
        """Returns the units that must run, and adds the cached values that they read to `known`."""
        needed: list[_Unit] = []
        wanted: set[str] = set()
        for unit in reversed(units):
            keys = {name: key for name, key in unit.gives.items() if name in wanted}
            if _has_taps(unit.statement) or not all(key in _cache for key in keys.values()):
                needed.append(unit)
                wanted |= unit.reads
            else:
                known |= {name: _cache[key] for name, key in keys.items()}
        return needed[::-1]


def _has_taps(statement: Statement) -> bool:
    return any(is_call_of(each, "tap") for each in statement.expressions)


def _is_plain_tap(statement: Statement) -> bool:
    """Whether it taps a variable, or a field of one, with no operator in between."""
    if not (isinstance(statement, Operation) and _has_taps(statement)):
        return False
    return all(
        isinstance(each, Variable | Attribute) for each in walk(statement.value.operands[-1])
    )


def _fed(column: Column) -> DataNode:
    return to_device(fn.external_source(lambda: column.values, layout=column.layout), column.device)


def _is_worth_keeping(value: Any) -> bool:
    return not isinstance(value, Record | TileLayout) and not any(
        isinstance(node, Planned) for node in _leaves(value, DataNode)
    )


def _mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        return {key: _mapped(each, kind, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(_mapped(each, kind, change) for each in value)
    return value


def _leaves(value: Any, kind: type) -> Iterator[Any]:
    found: list[Any] = []
    _mapped(value, kind, found.append)
    return iter(found)
