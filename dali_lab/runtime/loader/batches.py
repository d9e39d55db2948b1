"""Turns a pipeline's outputs into the batches that a loader's options ask for."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dali_lab.runtime.loader.collating import collated, tensor_converter
from dali_lab.runtime.loader.prefetching import Delivery
from dali_lab.runtime.loader.spec import PipelineSpec
from dali_lab.runtime.loader.trainers import detection_pairs, detr_batch
from dali_lab.runtime.loader.yolo_batches import YOLO_MASK_RATIO, yolo_batch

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
                "collate is list, padded, torchvision, yolo, detr or a function: "
                f"{collate!r}"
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
        self.first_label, self.classes = first_label, dict(classes)
        self.old_labels = np.array(sorted(classes), np.int64)
        if first_label is not None:
            self.check_renumbering(first_label)
            names = map(self.classes.__getitem__, sorted(classes))
            self.classes = dict(enumerate(names, first_label))
        elif collate == "torchvision" and {"boxes", "labels"} <= set(spec.outputs):
            name = classes.get(0, "background")
            if name.strip("_").lower() != "background":
                warnings.warn(
                    f"torchvision's detectors take label 0 for the background, so they "
                    f"would never learn the class {name!r}. Pass first_label=1.",
                    stacklevel=4,
                )

    def check_renumbering(self, first_label: int) -> None:
        if not isinstance(first_label, int) or first_label < 0:
            raise ValueError(
                f"first_label is a whole number from 0, not {first_label!r}."
            )
        if not self.classes or "labels" not in self.spec.outputs:
            raise ValueError(
                "first_label needs data with classes, and a labels output."
            )
        if self.spec.encodes_labels:
            raise ValueError(
                "first_label comes too late for BoxEncoder, which gives the background "
                "label 0. Open the data with classes={1: ..., 2: ...} instead."
            )

    def renumbered(self, tensor: Any) -> Any:
        """Padding stays -1."""
        labels = np.asarray(tensor.as_cpu() if hasattr(tensor, "as_cpu") else tensor)
        if labels.dtype.kind == "f":  # a column for each class
            widths = [(0, 0)] * (labels.ndim - 1) + [(self.first_label or 0, 0)]
            return np.pad(labels, widths)
        places = self.old_labels.searchsorted(labels).clip(max=len(self.old_labels) - 1)
        known = self.old_labels[places] == labels
        if len(unknown := labels[~known & (labels != -1)]):
            raise ValueError(
                f"first_label cannot renumber {unknown[0]}: it is no class."
            )
        return np.where(known, places + self.first_label, labels).astype(labels.dtype)


class Collator:
    """Makes batches of one form, from a pipeline on one device."""

    def __init__(
        self, form: BatchForm, device_id: int | None, options: Mapping[str, Any]
    ) -> None:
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
        moved = [name for name in (*names, "count") if to_gpu and name != "index"]
        padded = form.spec.ragged if form.collate == "padded" else ()
        # These options describe every output, so DALI has to see them all.
        described = {"output_dtype", "output_ndim", "output_layout"} & set(options)
        direct = not described and (framework == "torch" or not to_gpu)
        shrink = YOLO_MASK_RATIO if form.collate == "yolo" else 0
        self.delivery = Delivery(names, padded, moved, direct, shrink)
        self.convert = tensor_converter(framework, reuses_outputs)
        self.move = tensor_converter(framework, torch_device=f"cuda:{device_id}")

    def converter(self, name: str) -> Callable[[Any], Any]:
        convert = self.move if name in self.delivery.to_gpu else self.convert
        if name == "labels" and self.form.first_label is not None:
            return lambda tensor: convert(self.form.renumbered(tensor))
        return convert

    def batch(self, outputs: Mapping[str, Any], size: int, real: int, pad: bool) -> Any:
        """The outputs have `size` samples. Those past the `real` ones are padding."""
        lists = () if self.form.collate == "padded" else self.form.spec.ragged
        lists = (*lists, "sources")
        count = size if pad else real
        batch = {
            name: collated(output, count, name not in lists, self.converter(name))
            for name, output in outputs.items()
        }
        if pad:
            batch["is_padding"] = self.convert(np.arange(size) >= real)
        if self.form.trainer_form:
            return self.form.trainer_form(batch, outputs["image"].layout())
        return self.form.collate(batch) if callable(self.form.collate) else batch
