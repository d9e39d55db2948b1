"""Checks before an export that the graph on the canvas would train."""

from dali_lab.export.checking import check_records
from dali_lab.preview.process.job_builder import sample_name
from dali_lab.preview.report.probe import probe
from dali_lab.preview.report.survey import dataset_of
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.compiler.lowering import lower
from dali_lab.runtime.errors import GraphError, RunError, counted
from dali_lab.runtime.graph.model import OUTPUT
from dali_lab.ui.canvas.mistakes import MistakeError
from dali_lab.ui.inspector.sampling import Sampling

_POLICY = "out_of_bounds_policy"


def check_ready(analysis: Analysis, sampling: Sampling) -> str:
    """Raises the problem of a node that is red, or that a record would fail at in training. Gives
    a note if there was no time to check every record."""
    for node in analysis.model.upstream([OUTPUT]):
        if problem := analysis.problems.get(node.name):
            raise problem
    found, data = check_records(lower(analysis)), dataset_of(analysis)
    is_whole = found.checked == found.total
    if found.failing and data:
        first = min(found.failing)
        among = counted(found.checked, "record" if is_whole else "checked record")
        example = sample_name(first, data._table.file(first))
        text = f"training would stop at {len(found.failing):,} of {among}, such as {example}."
        raise _mistake(found.node, f"{text} {found.reason}")
    try:
        probe(analysis, sampling.selection(data))
    except RunError as error:
        if error.node:  # Otherwise this machine is at fault, for instance for want of a GPU.
            raise _mistake(error.node, error.message) from None
    except GraphError:
        pass  # It lacks a Python object of the user's, which an export takes as an argument.
    return "" if is_whole else f" {found.checked:,} of {found.total:,} records were checked."


def _mistake(node: str, text: str) -> MistakeError:
    mistake = MistakeError(text, node=node)
    if _POLICY in text:
        mistake.mended_by("Pad the small images", "set_value", node=node, key=_POLICY, value="pad")
    return mistake
