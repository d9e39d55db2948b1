"""Branches that each sample takes on its own.

DALI offers them only as `if` statements in a pipeline function, which it rewrites together with
every function that this calls. Rewriting is slow and restricts the Python that may be used. So
only the three small functions in `_pipeline` are rewritten, and the runtime reaches them from here.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from nvidia.dali import Pipeline, pipeline_def
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

Result = TypeVar("Result")


class _Rewritten(NamedTuple):
    branch: Callable[..., Any]
    read: Callable[..., Any]
    call: Callable[..., Any]


_rewritten: ContextVar[_Rewritten] = ContextVar("rewritten")
_in_branch: ContextVar[bool] = ContextVar("in_branch", default=False)


def _pipeline(define: Callable[..., Any]) -> Any:
    def branch(condition: DataNode, taken: Callable[[], Any], skipped: Callable[[], Any]) -> Any:
        if condition:
            return taken()
        return skipped()

    def read(node: DataNode) -> DataNode:
        return node

    def call(function: Callable[..., Any], positional: Any, keywords: Any) -> Any:
        return function(*positional, **keywords)

    return define(branch, read, call)


def new_pipeline(outputs: Callable[[], Any], *, conditionals: bool, **options: Any) -> Pipeline:
    """A pipeline of the nodes that `outputs` makes. With `conditionals`, that may branch."""
    raised: list[Exception] = []

    @do_not_convert
    def define(*functions: Callable[..., Any]) -> Any:
        token = _rewritten.set(_Rewritten(*functions))
        try:
            return outputs()
        except Exception as error:  # DALI would replace it by an error of another class
            raised.append(error)
            return ()
        finally:
            _rewritten.reset(token)

    pipeline = pipeline_def(_pipeline, enable_conditionals=conditionals)(define, **options)
    if raised:
        raise raised[0]
    return pipeline


def if_else(
    condition: DataNode, taken: Callable[[], Result], skipped: Callable[[], Result]
) -> Result:
    """The result of `taken` for the samples that meet the condition, and of `skipped` for the rest.
    Both give tensors, or tuples of them."""

    def in_branch(make: Callable[[], Result]) -> Callable[[], Result]:
        @do_not_convert
        def run() -> Result:
            token = _in_branch.set(True)
            try:
                return make()
            finally:
                _in_branch.reset(token)

        return run

    result: Result = _rewritten.get().branch(condition, in_branch(taken), in_branch(skipped))
    return result


def is_in_branch() -> bool:
    return _in_branch.get()


def in_this_branch(node: DataNode) -> DataNode:
    """The tensor with just the samples of the branch that is being defined."""
    return _rewritten.get().read(node) if is_in_branch() else node


def call_with_branches(function: Callable[..., Any], /, *positional: Any, **keywords: Any) -> Any:
    """Calls a function of the user's, whose `if` statements may test tensors."""
    return _rewritten.get().call(function, positional, keywords)
