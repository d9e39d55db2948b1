"""Runs a transform that has no translation in Albumentations itself, as an array operator."""

import copy
import hashlib
import inspect
import json
import linecache
import pickle
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from dali_lab import transforms as T
from dali_lab.custom import array_operator
from dali_lab.importers.recipes.base import Computed, Step, drawn
from dali_lab.importers.recipes.entries import Entry
from dali_lab.importers.recipes.older import current_arguments
from dali_lab.importers.recipes.wrapped_call import call_albumentations
from dali_lab.runtime.authoring.wires import Sample
from dali_lab.runtime.catalog.operators.transform_op import MOVED_ROLES
from dali_lab.runtime.data.schema import PER_OBJECT
from dali_lab.runtime.errors import GraphError
from dali_lab.runtime.graph.distributions import Uniform

_SEEDS = Uniform(0, 2**24)
_TARGETS = ("image", "mask", "masks", "bboxes", "keypoints")
_ADD_OBJECTS = {"Mosaic", "OverlayElements"}
_OPERATOR = """

def {name}({fields}, seed: int = 0):
    return call_albumentations(TRANSFORM, METADATA, seed, {roles!r}, dict({arrays}))
"""


def wrapped(entry: Entry, metadata: Mapping[str, Any]) -> Step:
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

    needed = {*made.targets_as_params, getattr(made, "metadata_key", "image")} - set(_TARGETS)
    needed |= {getattr(made, "cropping_bbox_key", "image")} - {"image"}
    if lacking := sorted(needed - set(metadata)):
        raise GraphError(f'it needs a further input. Pass metadata={{"{lacking[0]}": ...}}.')
    own = {key: metadata[key] for key in needed}

    def step(sample: Sample) -> Sample:
        found = sample._type
        roles = {x: found.role(x) for x in found.named(*(MOVED_ROLES if moves else ["picture"]))}
        if "matrix" in roles.values():
            raise GraphError("a wrapped transform has no matrix. Leave that field out.", node=label)
        if entry.name in _ADD_OBJECTS and found.named(*PER_OBJECT):
            message = "a wrapped transform cannot add objects. Use T.Mosaic or T.CopyPaste."
            raise GraphError(message, node=label)
        run = _operator(label, transform, own, roles)
        results = run(*(sample[name] for name in roles), seed=drawn(_SEEDS), device="cpu")
        results = results if len(roles) > 1 else [results]
        sample = sample.replace(**dict(zip(roles, results, strict=True)))
        return T.FilterBoxes(min_area=1e-3)(sample) if "boxes" in roles else sample

    return Computed(label, step)


def _check_arguments(saved: dict[str, Any], made: Any) -> None:
    """Albumentations drops the arguments that it no longer has, and runs with its defaults."""
    known = {*inspect.signature(type(made).__init__).parameters, *made.get_transform_init_args()}
    given = [name for name, value in saved.items() if value is not None]
    if lost := [
        name for name in given if name not in {*known, "always_apply", "__class_fullname__", "p"}
    ]:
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


def _operator(label: str, transform: Any, metadata: Any, roles: Mapping[str, str]) -> Any:
    """Operators go by their function's name, so each transform gets a function of its own."""
    identity = transform if isinstance(transform, dict) else id(transform)
    digest = hashlib.sha256(pickle.dumps((repr((identity, roles)), metadata))).hexdigest()[:8]
    name = f"albumentations_{label}_{digest}"
    source = inspect.getsource(call_albumentations) + _OPERATOR.format(
        name=name,
        fields=", ".join(roles),
        roles=dict(roles),
        arrays=", ".join(f"{field}={field}" for field in roles),
    )
    file = f"<{name}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace: dict[str, Any] = {"np": np, "Any": Any, "TRANSFORM": transform, "METADATA": metadata}
    exec(compile(source, file, "exec"), namespace)
    layouts = ["HWC" if role == "picture" else "" for role in roles.values()]
    return array_operator(namespace[name], outputs=len(roles), layouts=layouts)
