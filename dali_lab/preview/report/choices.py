"""Names what each sample chose: the input of a choice, and the steps of a policy."""

from enum import IntEnum
from typing import Any

from dali_lab.preview.report.probe import Report
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.catalog.operators.control_ops import ChoiceOp
from dali_lab.runtime.catalog.operators.transform_op import TransformOp
from dali_lab.runtime.catalog.registry import spec_of
from dali_lab.runtime.transforms._policies import Round


def taken(analysis: Analysis, report: Report, name: str) -> list[str | None] | None:
    """For a choice, the input that each sample took."""
    node = analysis.nodes[name]
    spec = spec_of(node.op)
    if not isinstance(spec, ChoiceOp):
        return None
    options = dict(enumerate(spec.options(node.args)))
    chosen = report.nodes[name]["args"][spec.chooser].values
    return [None if number is None else options.get(int(number)) for number in chosen]


def arguments_of(analysis: Analysis, report: Report, name: str) -> dict[str, list[Any]]:
    """Each sample's value of each argument. A policy's step is a number that has a `name`."""
    args: dict[str, list[Any]] = {k: x.values for k, x in report.nodes[name]["args"].items()}
    node = analysis.nodes[name]
    if args and isinstance(spec := spec_of(node.op), TransformOp):
        for stage in spec.plan(spec.use(node.args, analysis.type_of)):
            if isinstance(stage, Round):
                step: Any = IntEnum("Step", stage.steps, start=0)  # type: ignore[misc]
                args[stage.name] = [x if x is None else step(int(x)) for x in args[stage.name]]
    return args
