"""Finds the node and the sample behind a failure.

DALI names neither the sample nor its file, and after a crash not even the operator. But any sample
can be replayed alone, and a graph can be run as far as any node.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dali_lab.preview.process.job import Column, Failure, Job, Runner
from dali_lab.preview.process.job_builder import sample_name, with_program
from dali_lab.preview.report.wording import describe
from dali_lab.preview.run.execute import execute
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.compiler.ir.expressions import is_call_of
from dali_lab.runtime.compiler.ir.operations import operations_in
from dali_lab.runtime.compiler.lowering import Program, lower
from dali_lab.runtime.errors import RunError

_MOST_SAMPLES = 64
_SEARCH_SECONDS = 60.0
_REPLAY_SECONDS = 10.0
"""The time limit for each replay after a hang. A replay that exceeds it is blamed."""
_THUMBNAIL = 16


def explained(
    analysis: Analysis,
    program: Program,
    job: Job,
    failure: Failure,
    files: Sequence[str],
    runner: Runner,
) -> RunError:
    if failure.fatal in {"killed", "refused"}:
        return RunError(failure.reason)
    seconds = min(job.seconds, _REPLAY_SECONDS) if failure.fatal == "time" else job.seconds
    search = _Search(analysis, program, runner, time.monotonic() + _SEARCH_SECONDS)
    job, sample = replace(job, seconds=seconds, reuse=False, thumbnail=_THUMBNAIL), ""
    nodes = [analysis.nodes[name] for name in program.devices]
    reads = any(node.op == "read" or ".readers." in node.op for node in nodes)
    if reads and not any("source" in node.args for node in nodes):  # a source feeds whole batches
        for index, file in list(zip(job.indices, files, strict=True))[:_MOST_SAMPLES]:
            if isinstance(found := search.run(alone := replace(job, indices=[index])), Failure):
                job, sample = alone, sample_name(index, file)
                failure = failure if found.fatal == failure.fatal == "time" else found
                break
    traced = _node_in_trace(program, failure)
    # A GPU reports a fault at whichever later operator waits for it, which is often a copy.
    is_sure = traced and (job.device == "cpu" or _is_decoding(failure))
    node = traced if is_sure else search.first_to_fail(job) or traced
    if sample and node:
        sample += search.input_size(job, node)
        if failure.fatal:
            sample += search.arguments(job, node)
    return RunError(": ".join(filter(None, [sample, _reason(failure)])), node=node)


@dataclass(frozen=True)
class _Search:
    analysis: Analysis
    program: Program
    runner: Runner
    deadline: float

    def run(self, job: Job) -> list[Column] | Failure:
        return self.runner.run(execute, job) if time.monotonic() < self.deadline else []

    def first_to_fail(self, job: Job) -> str | None:
        for node in self.program.devices:  # each after those that feed it
            if time.monotonic() > self.deadline:
                break
            if self._as_far_as(job, node, "outputs") is None:
                return node
        return None

    def input_size(self, job: Job, node: str) -> str:
        """How large the image was that reached the node, if that much runs."""
        for column in (self._as_far_as(job, node, "inputs") or {}).values():
            if column.layout == "HWC" and column.values[0] is not None:
                return " is {}x{}".format(*column.shape(0))
        return ""

    def arguments(self, job: Job, node: str) -> str:
        """Describes the arguments computed for the sample, which the form does not show."""
        columns = self._as_far_as(job, node, "args") or {}
        values = [f"{name}={describe(column.values[0])}" for name, column in columns.items()]
        return f", with {', '.join(values)}" if values else ""

    def _as_far_as(self, job: Job, node: str, section: str) -> dict[str, Column] | None:
        """The tensors of that section of the node. None if computing them fails."""
        part = lower(self.analysis, {node: [section]})
        result = self.run(with_program(replace(job, reuse=True), part)) if part.taps else []
        if isinstance(result, Failure):
            return None
        tapped = zip(part.taps, result, strict=False)
        return {tap.name: column for tap, column in tapped if tap.fixed is None}


def _is_decoding(failure: Failure) -> bool:
    return "with_decoded_images" in failure.functions or "_decode" in failure.functions


def _node_in_trace(program: Program, failure: Failure) -> str | None:
    if _is_decoding(failure):
        operations = operations_in(program.function.body)
        return next(each.node for each in operations if is_call_of(each.value, "source.read"))
    return failure.node


def _reason(failure: Failure) -> str:
    if "nvImageCodec failure" in failure.reason:
        return f"the image cannot be decoded ({failure.reason.rstrip('.')})."
    if "bad_alloc" in failure.reason or "Can't allocate" in failure.reason:
        return f"its result does not fit in memory ({failure.reason.rstrip('.')})."
    return failure.reason
