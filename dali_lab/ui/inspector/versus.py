"""The outputs of two graphs, A and B, side by side, and how the graphs differ."""

import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dali_lab.preview.report.survey import dataset_of
from dali_lab.preview.report.wording import describe
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.model import OUTPUT, Node
from dali_lab.runtime.graph.values import Ref, Value, map_leaves
from dali_lab.ui.inspector.batch_view import Inspected
from dali_lab.ui.inspector.pictures import Shown, legend_of, sample_view


@dataclass(frozen=True)
class Versus:
    a: Inspected | None
    """None if A's data has none of the samples."""
    b: Inspected
    pairs: dict[int, int]
    """For each of B's records that A has too, its index in A."""

    def pictures(self, side: int, frame: int = 0) -> dict[str, Any]:
        """A's picture stands in the place of "before"."""
        samples, scenes = [], []
        for place, index in enumerate(self.b.report.indices):
            shown = self.shown(index, frame)
            assert shown
            sample = sample_view(shown, side) | {"account": self.b.account(place), "baseline": None}
            if self.a and (first := shown.before):
                account = self.a.account(self.a.report.indices.index(first.index))
                sample["baseline"] = {"caption": first.caption, "account": account}
            samples.append(sample)
            scenes += shown.scenes
        return {"samples": samples, "legend": legend_of(scenes)}

    def shown(self, index: int, frame: int = 0) -> Shown | None:
        first = self.a.shown(self.pairs[index], frame) if self.a and index in self.pairs else None
        second = self.b.shown(index, frame)
        return second and Shown(second.after, first.after if first else None)


def data_differs(first: Analysis, second: Analysis) -> bool:
    ours, theirs = (
        [node.args["data"] for node in each.nodes.values() if node.op == "read"][:1]
        for each in (first, second)
    )
    return bool(ours and theirs and ours != theirs)


def same_records(indices: Iterable[int], source: Analysis, target: Analysis) -> dict[int, int]:
    """For these records of `source`, their indices in `target`. In other data they are found by
    their files' names, and those that it lacks are left out."""
    if not data_differs(source, target):
        return {index: index for index in indices}
    own, others = (data.files if (data := dataset_of(x)) else [] for x in (source, target))
    firsts = {file: index for index, file in reversed(list(enumerate(others)))}
    return {
        index: index if others[index : index + 1] == own[index : index + 1] else firsts[own[index]]
        for index in indices
        if own[index] in firsts
    }


def differences(a: Analysis, b: Analysis) -> Iterator[tuple[str, str]]:
    """Each node that differs, with one of its changes from A to B."""
    old, new = (
        {x.name: each.nodes.get(x.name, x) for x in each.model.upstream([OUTPUT])}
        for each in (a, b)
    )
    for name in new | old:
        if name not in old or name not in new:
            yield name, f"only in {'A' if name in old else 'B'}"
        elif old[name].op != new[name].op:
            yield name, f"{old[name].op} \N{RIGHTWARDS ARROW} {new[name].op}"
        else:
            for change in _changes(old[name], new[name], old.keys() ^ new.keys()):
                yield name, change


def _changes(old: Node, new: Node, unshared: set[str]) -> Iterator[str]:
    """A sample's wire that only makes room for a new node, or closes a gap, is no change."""
    for key in {**old.args, **new.args}:
        values = old.args.get(key), new.args.get(key)
        is_spliced = any(
            isinstance(x, Ref) and x.port == "sample" and x.node in unshared for x in values
        )
        if values[0] != values[1] and not is_spliced:
            before, after = (
                describe(map_leaves(x, _plain)) if x is not None else "default" for x in values
            )
            yield f"{key} {before} \N{RIGHTWARDS ARROW} {after}"


def _plain(leaf: Value) -> Value:
    if isinstance(leaf, Ref):
        return leaf.node if leaf.port in {"sample", "output"} else f"{leaf.node}.{leaf.port}"
    if isinstance(leaf, DataRef):
        options = [f"{key}={reprlib.repr(value)}" for key, value in leaf.options.items()]
        details = ", ".join([*map(_plain, leaf.parts), *filter(None, [leaf.split]), *options])
        name = Path(leaf.path).name if leaf.path else leaf.format
        return f"{name} ({details})" if details else name
    return leaf
