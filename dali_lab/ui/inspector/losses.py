"""A sample's account of objects, as the browser shows it."""

from collections import defaultdict
from typing import Any

from dali_lab.preview.report.accounts import Span, account_of
from dali_lab.preview.report.probe import Report
from dali_lab.preview.report.tracking import loss_reason
from dali_lab.runtime.catalog.analysis import Analysis


def account_view(
    analysis: Analysis, report: Report, span: Span, place: int
) -> dict[str, Any] | None:
    """Equal losses are one item, with the ids of its objects. None if no objects are involved."""
    account = account_of(analysis, report, span, place)
    if account is None or not (account.first.names or account.gained):
        return None
    groups: dict[tuple[str, str, bool], list[int | None]] = defaultdict(list)
    for event in account.lost:
        groups[event.node, event.name, event.is_partners].append(event.id)
    reasons = {
        (node, theirs): loss_reason(analysis, node, of_partner=theirs) or "was dropped"
        for node, theirs in {(node, theirs) for node, _, theirs in groups}
    }
    lost: dict[tuple[str, str], list[int | None]] = defaultdict(list)
    for (node, name, theirs), ids in groups.items():
        lost[name, f"{reasons[node, theirs]} at {node}"] += ids
    return {
        "entered": len(account.first.names),
        "gained": len(account.gained),
        "left": len(account.last.names),
        "lost": [{"name": name, "reason": why, "ids": ids} for (name, why), ids in lost.items()],
    }
