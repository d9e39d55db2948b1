"""Finds the node at which each object was lost."""

from dali_lab.preview.report.probe import Report
from dali_lab.preview.report.tracking import identities, loss_reason
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.compiler.lowering import SUMMARY
from dali_lab.runtime.graph.values import Ref


def watch_for_losses(analysis: Analysis, node: str) -> set[str]:
    """The nodes up to this one that can lose objects, and the nodes that feed those."""
    losers = [x for x in analysis.model.upstream([node]) if loss_reason(analysis, x.name)]
    return {name for x in losers for name in (x.name, x.args["sample"].node)}


def object_ids(report: Report, node: str, place: int) -> list[int] | None:
    """The tracked rows of one sample's objects at a node, if the report has its summary."""
    summary = report.nodes.get(node, {}).get(SUMMARY, {})
    values = {name: own for name, x in summary.items() if (own := x.values[place]) is not None}
    shapes = [values[name] for name in ("boxes", "quads", "keypoints") if name in values]
    return identities(values, len(shapes[0][: values.get("count")])) if shapes else None


def losses(analysis: Analysis, report: Report, place: int) -> dict[int, str]:
    """For each lost object of a sample, by its tracked row: the node, and the reason."""
    found: dict[int, str] = {}
    for name in report.nodes:
        source = analysis.nodes[name].args.get("sample")
        before = object_ids(report, source.node, place) if isinstance(source, Ref) else None
        after = object_ids(report, name, place)
        if before and after is not None and (reason := loss_reason(analysis, name)):
            found |= dict.fromkeys(set(before) - set(after), f"{reason} at {name}")
    return found
