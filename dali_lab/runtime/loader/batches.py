"""Turns a pipeline's outputs into the batches that a loader's options ask for."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np

from .collating import collated, tensor_converter
from .numbering import ClassNumbering
from .prefetching import Delivery
from .spec import PipelineSpec
from .trainers import detection_pairs, detr_batch
from .yolo_batches import YOLO_MASK_RATIO, yolo_batch

TRAINER_FORMS = {"torchvision": detection_pairs, "yolo": yolo_batch, "detr": detr_batch}


def check_detections(spec: PipelineSpec, collate: str) -> None:
    places = {"boxes", "quads"} if collate == "yolo" else {"boxes"}
    if spec.box_format != "ltrb" or ("count" in spec.outputs and not spec.ragged):
        raise ValueError(
            f"collate={collate!r} gives the objects their final form. Leave out "
            "FormatBoxes, PadObjects and BoxEncoder."
        )
    if "labels" not in spec.ragged or places.isdisjoint(spec.ragged):
        raise ValueError(f"collate={collate!r} needs boxes, with a label for each.")


class BatchForm:
    """The options that say what a batch looks like."""

    def __init__(
        self,
        spec: PipelineSpec,
        classes: Mapping[int, str],
        framework: str,
        collate: Any,
        annotations: str,
        first_label: int | None,
    ) -> None:
        if not callable(collate) and collate not in ("list", "padded", *TRAINER_FORMS):
            raise ValueError(
                f"collate is list, padded, torchvision, yolo, detr or a function: {collate!r}"
            )
        self.trainer_form = None if callable(collate) else TRAINER_FORMS.get(collate)
        if self.trainer_form and (framework != "torch" or "image" not in spec.outputs):
            raise ValueError(f"collate={collate!r} needs torch, and an image output.")
        if collate in ("yolo", "detr"):
            check_detections(spec, collate)
        if annotations not in ("cpu", "gpu"):
            raise ValueError(f"annotations is 'cpu' or 'gpu', not {annotations!r}.")
        tensor_converter(framework)
        self.spec, self.framework, self.collate = spec, framework, collate
        self.follows_images = annotations == "gpu" or collate in ("torchvision", "detr")
        self.numbering = ClassNumbering(spec, classes, collate, first_label)


class Collator:
    """Makes batches of one form, from a pipeline on one device."""

    def __init__(self, form: BatchForm, device_id: int | None, options: Mapping[str, Any]) -> None:
        executor = ("exec_dynamic", "exec_async", "exec_pipelined")
        reuses_outputs = any(options.get(name) is False for name in executor)
        reuses_outputs |= isinstance(options.get("prefetch_queue_depth"), dict)
        if reuses_outputs and device_id is not None:
            raise ValueError(
                "On a GPU the loader needs DALI's default executor, because the others "
                "overwrite batches that are still in use. Use build() for those."
            )
        self.form, names, framework = form, form.spec.outputs, form.framework
        to_gpu = form.follows_images and device_id is not None and framework != "numpy"
        stay = ("index", *form.spec.texts)
        moved = [name for name in (*names, "count") if to_gpu and name not in stay]
        padded = form.spec.ragged if form.collate == "padded" else ()
        # These options describe every output, so DALI has to see them all.
        described = {"output_dtype", "output_ndim", "output_layout"} & set(options)
        direct = not described and (framework == "torch" or not to_gpu)
        shrink = YOLO_MASK_RATIO if form.collate == "yolo" else 0
        self.delivery = Delivery(names, padded, moved, direct, shrink)
        gpu = f"cuda:{device_id}"
        self.converters = {
            (moves, widens): tensor_converter(
                framework, reuses_outputs and not moves, gpu if moves else None, widens
            )
            for moves, widens in product([False, True], repeat=2)
        }

    def converter(self, name: str) -> Callable[[Any], Any]:
        holds_classes = name in ("labels", "mask") or name.startswith("mask_")
        convert = self.converters[name in self.delivery.to_gpu, holds_classes]
        if name == "labels" and (numbering := self.form.numbering).changes_labels:
            return lambda tensor: convert(numbering.renumbered(tensor))
        return convert

    def batch(self, outputs: Mapping[str, Any], taken: range, real: int | None) -> Any:
        """The batch of the `taken` samples of the outputs. With a number of `real`
        samples, it marks the others as padding."""
        lists = () if self.form.collate == "padded" else self.form.spec.ragged
        lists = (*lists, "sources")
        spec = self.form.spec
        batch = {
            name: spec.look_up(collated(output, taken, False, tensor_converter("numpy")))
            if name in spec.texts
            else collated(output, taken, name not in lists, self.converter(name))
            for name, output in outputs.items()
        }
        if real is not None:
            batch["is_padding"] = self.converter("is_padding")(np.array(taken) >= real)
        if self.form.trainer_form:
            return self.form.trainer_form(batch, outputs["image"].layout())
        return self.form.collate(batch) if callable(self.form.collate) else batch
