"""Runs a transform that has no translation in Albumentations itself, as an array operator."""

import copy
import hashlib
import inspect
import json
import linecache
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from dali_lab import transforms as T
from dali_lab.custom import array_operator
from dali_lab.importers.recipes.base import Computed, Step, drawn
from dali_lab.importers.recipes.entries import Entry
from dali_lab.importers.recipes.older import current_arguments
from dali_lab.runtime.authoring.wires import Sample
from dali_lab.runtime.catalog.operators.transform_op import MOVED_ROLES
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.distributions import Uniform

_SEEDS = Uniform(0, 2**24)
TRANSFORM: Any = None
"""In each copy of the two functions below: the transform as Albumentations saves it, or else the
object. A graph file or an export carries a copy's source, so it imports what it needs."""


def on_image(image: np.ndarray, seed: int = 0) -> np.ndarray:
    import albumentations as A

    transform = A.from_dict(TRANSFORM) if isinstance(TRANSFORM, dict) else TRANSFORM
    return np.asarray(A.Compose([transform], seed=int(seed))(image=image.copy())["image"])


def on_boxes(image: np.ndarray, boxes: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    import albumentations as A

    transform = A.from_dict(TRANSFORM) if isinstance(TRANSFORM, dict) else TRANSFORM
    params = A.BboxParams("pascal_voc", clip=True, filter_invalid_bboxes=True)
    numbered = np.column_stack([boxes, np.arange(len(boxes))])
    result = A.Compose([transform], params, seed=int(seed))(image=image.copy(), bboxes=numbered)
    # Each object keeps its row: empty if it is gone, and around all its pieces if it was cut up.
    pieces, moved = np.reshape(result["bboxes"], (-1, 5)), np.zeros_like(boxes)
    for row in np.unique(pieces[:, 4]):
        own = pieces[pieces[:, 4] == row]
        moved[int(row)] = [*own[:, :2].min(axis=0), *own[:, 2:4].max(axis=0)]
    return result["image"], moved


def wrapped(entry: Entry) -> Step:
    """The transform at p=1."""
    try:
        import albumentations as A
    except ImportError:
        raise GraphError('unsupported="wrap" needs Albumentations installed.') from None
    transform = _portable(entry)
    try:
        made = A.from_dict(transform) if isinstance(transform, dict) else transform
    except (KeyError, TypeError, ValueError) as error:
        raise GraphError(f"Albumentations cannot make it either ({error!r}).") from None
    if isinstance(transform, dict):
        _check_arguments(transform["transform"], made)
    label = re.sub(r"\W", "_", entry.name.rpartition(".")[2])
    moves = not isinstance(made, A.ImageOnlyTransform)

    def step(sample: Sample) -> Sample:
        options = {"seed": drawn(_SEEDS), "device": "cpu"}
        fields = sample._type.named(*MOVED_ROLES) if moves else []
        if others := [name for name in fields if name not in {"image", "boxes"}]:
            raise GraphError(
                f"a wrapped transform moves only image and boxes, not {', '.join(others)}. "
                "Leave those out with dl.read(data, fields=[...]).",
                node=label,
            )
        if "boxes" not in fields:
            run = _operator(on_image, label, transform)
            names = sample._type.named("picture")
            return sample.replace(**{name: run(sample[name], **options) for name in names})
        image, boxes = _operator(on_boxes, label, transform)(sample.image, sample.boxes, **options)
        return T.FilterBoxes(min_area=1e-3)(sample.replace(image=image, boxes=boxes))

    return Computed(label, step)


def _check_arguments(saved: dict[str, Any], made: Any) -> None:
    """Albumentations drops the arguments that it no longer has, and runs with its defaults."""
    known = {*inspect.signature(type(made).__init__).parameters, *made.to_dict()["transform"]}
    given = [name for name, value in saved.items() if value is not None]
    if lost := [name for name in given if name not in {*known, "always_apply"}]:
        raise GraphError(
            f"the installed Albumentations would ignore {', '.join(lost)}. Write the transform "
            "with its present arguments."
        )


def _portable(entry: Entry) -> Any:
    """Plain data, which exports, if that says all there is to say about the transform."""
    own = entry.live is not None and ("." in entry.name or entry.name == "Lambda")
    try:
        if not own:
            saved, _ = current_arguments(entry.name, entry.saved)
            return json.loads(json.dumps({"transform": {**saved, "p": 1}}))
    except TypeError:  # it holds an array or a function
        if entry.live is None:
            raise
    certain = copy.deepcopy(entry.live)
    certain.p = 1
    return certain


def _operator(template: Callable[..., Any], label: str, transform: Any) -> Any:
    """Operators go by their function's name, so each transform gets a copy under its own."""
    identity = transform if isinstance(transform, dict) else id(transform)
    digest = hashlib.sha256(repr((template.__name__, identity)).encode()).hexdigest()[:8]
    name = f"albumentations_{label}_{digest}"
    source = inspect.getsource(template).replace(template.__name__, name, 1)
    file = f"<{name}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace = {"np": np, "TRANSFORM": transform}
    exec(compile(source, file, "exec"), namespace)
    return array_operator(namespace[name], layouts=["HWC"])
