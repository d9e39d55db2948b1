"""Finds the node at which each object was lost."""

from dali_lab.catalog.analysis import Analysis
from dali_lab.catalog.types import TRACKED_ROWS
from dali_lab.compiler.lowering import SUMMARY
from dali_lab.graph.values import Ref
from dali_lab.preview.probe import Report
from dali_lab.preview.tracking import loss_reason


def watch_for_losses(analysis: Analysis, node: str) -> dict[str, tuple[str, ...]]:
    """The nodes up to this one that can lose objects, and the nodes that feed those."""
    losers = [x for x in analysis.model.upstream([node]) if loss_reason(analysis, x.name)]
    return {name: (SUMMARY,) for x in losers for name in (x.name, x.args["sample"].node)}


def losses(analysis: Analysis, report: Report, place: int) -> dict[int, str]:
    """For each lost object of a sample, by its tracked row: the node, and the reason."""

    def rows(name: str) -> set[int] | None:
        column = report.nodes.get(name, {}).get(SUMMARY, {}).get(TRACKED_ROWS)
        values = column.values[place] if column else None
        return None if values is None else set(values.tolist())

    found: dict[int, str] = {}
    for name in report.nodes:
        source = analysis.nodes[name].args.get("sample")
        before, after = rows(source.node) if isinstance(source, Ref) else None, rows(name)
        if before and after is not None and (reason := loss_reason(analysis, name)):
            found |= dict.fromkeys(before - after, f"{reason} at {name}")
    return found
