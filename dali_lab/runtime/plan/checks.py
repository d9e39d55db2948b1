"""Checks that stop the pipeline at a sample whose values would give a wrong result."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.data_node import DataNode

from .array_ops import all_true
from .branching import in_this_branch
from .planned import Planned

CHECKS: dict[str, Callable[..., Any]] = {}
CHECKED_SAMPLES: ContextVar[tuple[DataNode, ...]] = ContextVar("flags", default=())


@contextmanager
def checking_only(*flags: DataNode) -> Iterator[None]:
    """The checks in this block pass for a sample unless all of its flags are true."""
    token = CHECKED_SAMPLES.set(flags)
    try:
        yield
    finally:
        CHECKED_SAMPLES.reset(token)


def planned_flags() -> list[Planned]:
    """The flags of the enclosing `checking_only` that the plan computes."""
    return [each for each in CHECKED_SAMPLES.get() if isinstance(each, Planned)]


def required(
    condition: DataNode, value: DataNode, check: Callable[..., Any], partner: Any = None
) -> DataNode:
    """`value`, for samples that meet the condition. Others stop the pipeline, for the
    reason in the docstring of `check`, which is the calling function."""
    condition = in_this_branch(condition)
    for flag in CHECKED_SAMPLES.get():
        condition = condition | (flag == 0)
    if isinstance(condition, Planned) and condition.plan and not condition.rows:
        condition.plan.checks.append((condition.slot, check, partner))
        condition.plan.keep(condition.slot)
        return value
    if isinstance(condition, Planned) and not condition.plan and condition.example.all():
        return value
    # DALI has no assert, so a sample that fails indexes past the end of a constant.
    # The traceback in DALI's error then names the function that `check` is.
    CHECKS[check.__name__] = check
    return value + types.Constant(np.zeros(1, np.uint8))[1 - condition]


def run_explaining_checks(pipeline: Pipeline) -> Any:
    """Runs the pipeline, and adds the reason to DALI's error if a check caused it."""
    try:
        return pipeline.run()
    except RuntimeError as error:
        names = [x for x in re.findall(r", in (\w+)", str(error)) if x in CHECKS]
        if names and "out of range" in str(error):
            error.add_note(f"{names[-1]}: {inspect.getdoc(CHECKS[names[-1]])}")
        raise


def check_argument(value: DataNode, low: float = -1e9, high: float = 1e9) -> DataNode:
    """An argument that the graph computed is not finite, or is outside its range."""
    return required(all_true((value >= low) & (value <= high)), value, check_argument)


def check_index(index: DataNode, low: int, count: int) -> DataNode:
    """The index names none of the inputs. A negative one needs tensors of rank 1+."""
    return required((index >= low) & (index < count), index, check_index)


def check_same_type(index: DataNode, *options: DataNode) -> DataNode:
    """Its inputs differ in rank."""
    nothing = [fn.reshape(option, shape=[-1], layout="")[:0] for option in options]
    zero = fn.cat(*nothing).shape()[0]  # DALI itself refuses to join different types
    ranks = fn.stack(*[option.shape().shape()[0] for option in options])
    return required(all_true(ranks - ranks[0] == zero), index, check_same_type)
