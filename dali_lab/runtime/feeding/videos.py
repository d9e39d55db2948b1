"""Brings the frames of video clips into a pipeline. PyAV decodes them, or on a GPU DALI."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn
from nvidia.dali.data_node import DataNode
from nvidia.dali.tensors import TensorCPU, TensorListCPU

from ..data.schema import IMAGE_DATA
from ..data.video_frames import Frames
from ..devices import decoder_device, to_device
from ..plan.batch_plan import PlannedBatch
from .decoder import as_batch

WHOLE_CLIP = "all frames"
"""The name under which a record of a video has its clip as one tensor."""


def dali_decodes(records: Any) -> bool:
    """Whether DALI's decoder can take every video of the data. A preview has them decoded."""
    readers = (getattr(store, "reader", None) for store in records.stores)
    return records.form.is_video and all(each and each.suits_gpu() for each in readers)


def _for_dali(clip: Frames) -> tuple[bytes, Any]:
    file = clip.source if isinstance(clip.source, bytes) else clip.source.read()
    return file, clip.numbers.astype(np.int32)


def _decoded(files: DataNode, numbers: DataNode, device: str) -> DataNode:
    return fn.decoders.video(files, frames=numbers, device=decoder_device(device))


def video_clips(reading: Any, device: str) -> tuple[DataNode, list[DataNode]]:
    """The clips as [F, H, W, 3], and a tensor for each of their frames. DALI feeds only those that
    are used."""
    records, plan, frames = reading.records, reading.plan, range(reading.records.form.frames)

    def fed(part: int, layout: str) -> DataNode:
        return plan.feed(lambda x: as_batch([y[part] for y in loaded(x)], layout), layout)

    def whole(batch: PlannedBatch) -> Any:
        return TensorListCPU([*map(TensorCPU, loaded(batch))], "FHWC", contiguous=False)

    if device == "gpu" and not reading.source.decoding.on_host and dali_decodes(records):
        loaded = reading.loaded(IMAGE_DATA, _for_dali)
        clips = _decoded(fed(0, ""), fed(1, ""), device)
        return fn.reshape(clips, layout="FHWC"), [clips[number] for number in frames]
    loaded = reading.loaded(IMAGE_DATA, np.asarray)
    clips = plan.feed(whole, "FHWC", no_copy=device == "cpu")
    return to_device(clips, device), [to_device(fed(number, "HWC"), device) for number in frames]


def decoded_by_dali(clips: Sequence[Frames], device: str, device_id: int | None) -> list[Any]:
    """Each clip as [F, H, W, 3], to be compared with PyAV's."""

    with (pipeline := Pipeline(len(clips), 2, device_id, prefetch_queue_depth=1)):
        encoded, at = (fn.external_source(name=name) for name in ("files", "at"))
        pipeline.set_outputs(_decoded(encoded, at, device))
    files, numbers = zip(*map(_for_dali, clips), strict=True)
    (batch,) = pipeline.run(files=as_batch(files, ""), at=as_batch(numbers, ""))
    return [np.array(each) for each in batch.as_cpu()]
