"""Turns a program and a choice of samples into a job."""

import operator
import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np

from dali_lab.preview.process import feeds, limits
from dali_lab.preview.process.excerpt import Excerpt
from dali_lab.preview.process.job import Job
from dali_lab.runtime.catalog.analysis import Analysis
from dali_lab.runtime.compiler.lowering import Program
from dali_lab.runtime.data.opening import resolve
from dali_lab.runtime.data.rows import report_problems
from dali_lab.runtime.data.schema import OUTLINES, RECORD_ID
from dali_lab.runtime.data.table import Table
from dali_lab.runtime.devices import choose_device, gpu_count
from dali_lab.runtime.errors import GraphError, RunError
from dali_lab.runtime.feeding.partners import partner_indices
from dali_lab.runtime.plan.schedule import Samples, samples_in

DEFAULT_COUNT = 8


@dataclass(frozen=True)
class Selection:
    """Which samples to run. Without `indices`, the first eight."""

    indices: Iterable[int] | None = None
    seed: int = 0
    epoch: int = 0
    device: str = "auto"
    step: int = 0


def make_job(analysis: Analysis, program: Program, selection: Selection) -> Job:
    seed, epoch = _whole("seed", selection.seed), _whole("epoch", selection.epoch)
    try:
        wanted = "cpu" if selection.device == "auto" and not gpu_count() else selection.device
        device, _ = choose_device(wanted, 0, program.gpu_only)
    except (RuntimeError, ValueError) as error:
        raise RunError(str(error)) from None

    require_objects(program)
    records = resolve(program.data)._table if program.data else None
    indices = _indices(selection.indices, None if records is None else len(records))
    # With records, a source gives one sample for each; without, the indices are places in it.
    needed = max(indices) + 1 if records is None else len(indices)
    nodes = [analysis.nodes[node] for node, _ in program.supplied.values()]
    fed = {n.name: feeds.first_samples(n, needed, epoch) for n in nodes if "source" in n.args}
    for node, samples in fed.items():
        if not samples or (len(samples) < needed and selection.indices is not None):
            raise RunError(f"its source ends after {len(samples)} samples.", node=node)
        indices = indices[: len(samples)] if selection.indices is None else indices
    objects = {
        node.name: feeds.as_source(node, fed[node.name], len(indices))
        if node.name in fed
        else node.args["function"].content
        for node in nodes
    }

    samples_run = samples_in(np.array(indices), epoch)
    excerpt = None if records is None else _excerpt(records, program, samples_run, seed)
    supplied = {node: _pickled(node, each) for node, each in objects.items()}
    job = Job(
        indices, seed, epoch, device, excerpt, supplied, limits.time_limit(), program.function
    )
    return with_program(replace(job, step=_whole("step", selection.step)), program)


def _excerpt(records: Table, program: Program, samples: Samples, seed: int) -> Excerpt:
    """A partner that cannot be read matters only to a sample that uses it."""
    settings = seed, len(records), program.recent
    others = (partner_indices(samples, path, *settings) for path in program.partners)
    fields = {name for name in program.fields if name in records.fields or name == OUTLINES}
    excerpt = Excerpt.of(records, np.concatenate([samples.indices, *others]), {*fields, RECORD_ID})
    report_problems(excerpt.read(samples.indices, fields), range(len(samples.indices)))
    return excerpt


def with_program(job: Job, program: Program) -> Job:
    """The program may be any part of the one that the job was made for."""
    return replace(
        job,
        function=program.function,
        parameters=tuple(node for node, _ in program.supplied.values()),
        taps=len(program.taps),
        plugins=program.plugins,
    )


def sample_name(index: int, file: str) -> str:
    return f"sample {index} ({file})" if file else f"sample {index}"


def require_objects(program: Program) -> None:
    for node, supplied in program.supplied.values():
        if supplied.content is None:
            raise GraphError(
                f"its {supplied.label} was a Python object, which no file holds. "
                f"Pass it again, as in dl.load(path, objects={{{node!r}: ...}}).",
                node=node,
            )


def _indices(given: Iterable[int] | None, count: int | None) -> list[int]:
    if given is None:
        return list(range(min(DEFAULT_COUNT, count or DEFAULT_COUNT)))
    try:
        indices = [operator.index(index) for index in given]
    except TypeError:
        raise RunError(f"indices needs a list of whole numbers, not {given!r}.") from None
    if not indices:
        raise RunError("indices is empty.")
    for index in indices:
        if index < 0 or (count is not None and index >= count):
            known = "" if count is None else f" The data has {count}, counted from 0."
            raise RunError(f"There is no record {index}.{known}")
    return indices


def _whole(name: str, value: Any) -> int:
    if not hasattr(value, "__index__") or not 0 <= value < 2**63:
        raise RunError(f"{name} must be a whole number, at least 0, not {value!r}.")
    return operator.index(value)


def _pickled(node: str, content: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(content))
    except (pickle.PicklingError, TypeError) as error:
        raise RunError(
            f"its Python function cannot be sent to the preview's worker: {error}", node=node
        ) from None
