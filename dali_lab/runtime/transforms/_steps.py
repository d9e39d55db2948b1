"""Checks what is given as a step of a Compose, or of another transform made of transforms."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..authoring.fragments import Fragment
from ..authoring.wires import Sample
from ..errors import GraphError
from ..graph.values import Ref

Step = Callable[[Sample], Sample]

_LIBRARIES = {
    "albumentations", "augly", "imgaug", "keras", "keras_cv", "kornia", "mmcv", "mmdet", "monai",
    "timm", "torch", "torchio", "torchvision", "ultralytics",
}  # fmt: skip
"""Their transforms work on arrays, and some pass any other object through untouched."""


def check_step(step: Any) -> None:
    if isinstance(step, type) and not _library_of(step):
        raise GraphError(f"{step.__name__} is a class. Call it: T.{step.__name__}(...).")
    if not callable(step):
        raise GraphError(f"{step!r} is neither a transform nor a function of a sample.")
    if _library_of(step):
        raise _foreign(step)


def applied(step: Step, sample: Sample) -> Sample:
    """The step's result, once it is clear that the step has worked on the sample."""
    result = step(sample)
    if not isinstance(result, Sample):
        raise GraphError(
            f"{_name_of(step)} has to give a sample, but gave {result!r}. "
            "Return sample.replace(image=...), for one."
        )
    if isinstance(step, Fragment) or not _is_unchanged(result, sample):
        return result
    function = _unwrapped(step)
    if inspect.isfunction(function):
        for used in filter(_library_of, _objects_used_by(function)):
            raise _foreign(used)
    elif __name__.partition(".")[0] not in _packages_of(function):
        raise GraphError(
            f"{_name_of(step)} is no transform of dali_lab, and left the sample as it was. Use "
            "one of T's, or a dl.array_operator. T.Compose([]) is a step that does nothing."
        )
    return result


def _foreign(step: Any) -> GraphError:
    library = _library_of(step)
    remedy = (
        "Translate the recipe with dl.from_albumentations"
        if library == "albumentations"
        else "Use its counterpart among dali_lab's transforms"
    )
    return GraphError(
        f"{_name_of(step)} is from {library} and works on arrays, but a step gets the wires of a "
        f"graph. {remedy}, or call it in a dl.array_operator."
    )


def _is_unchanged(result: Sample, sample: Sample) -> bool:
    """Whether it is the sample itself, or the sample with its own fields put back."""
    node, key = result._draft.node, sample._draft.key
    repacked = node.op == "sample" and all(x == Ref(key, name) for name, x in node.args.items())
    return result._draft is sample._draft or repacked


def _objects_used_by(function: Callable[..., Any]) -> Iterator[Any]:
    """The callables and modules that a function names, or has as defaults."""
    used = inspect.getclosurevars(function)
    for each in (*used.nonlocals.values(), *used.globals.values(), *(function.__defaults__ or ())):
        for item in each if isinstance(each, list | tuple) else [each]:
            # A function may ask torch itself about the machine, and then do nothing.
            if callable(item) or (inspect.ismodule(item) and item.__name__ != "torch"):
                yield item


def _unwrapped(step: Any) -> Any:
    while isinstance(step, partial):
        step = step.func
    return step.__self__ if inspect.ismethod(step) else step


def _packages_of(step: Any) -> list[str]:
    """The packages that define it, or its class and that class's bases."""
    if inspect.ismodule(step):
        return [step.__name__.partition(".")[0]]
    kind = step if isinstance(step, type) else type(step)
    owners = [step] if inspect.isfunction(step) else kind.__mro__
    return [str(owner.__module__).partition(".")[0] for owner in owners]


def _library_of(step: Any) -> str | None:
    return next((name for name in _packages_of(_unwrapped(step)) if name in _LIBRARIES), None)


def _name_of(step: Any) -> str:
    step = _unwrapped(step)
    return getattr(step, "__name__", type(step).__name__)
