"""A small pipeline of its own, which decodes any images that it is handed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.tensors import TensorListCPU

from ..devices import decoder_device, to_device
from ..plan.batch_plan import as_tensor_list


def as_batch(values: Any, layout: str) -> Any:
    """Converts a batch of raw column values to DALI's fastest input form."""
    if isinstance(values, np.ndarray):  # the system reads a path up to its first zero
        return TensorListCPU(values.view(np.uint8).reshape(len(values), -1))
    if isinstance(values[0], bytes):
        return as_tensor_list([np.frombuffer(each, np.uint8) for each in values])
    return as_tensor_list(values, layout) if values[0].ndim else np.array(values)


def unchanged_since_indexing(encoded: DataNode, size: DataNode) -> DataNode:
    """Fails for a file whose size is no longer that in the index."""
    return fn.reshape(encoded, size)


def decoded_image(
    encoded: DataNode, records: Any, device: str, hw_decoder_load: float | None
) -> DataNode:
    """The whole image. Decoding a region can crash the GPU's decoder."""
    if records.form.channels:  # Only the CPU's decoder takes any number of bands.
        dtype = types.to_dali_type(np.dtype(records.fields["image"][0]))
        native = fn.decoders.image(encoded, output_type=types.ANY_DATA, dtype=dtype)
        return to_device(native, device)
    if device == "cpu":
        return fn.decoders.image(encoded)
    return fn.decoders.image(
        encoded,
        device=decoder_device(device),
        hw_decoder_load=hw_decoder_load,
        jpeg_fancy_upsampling=True,  # as the CPU always does
    )


class Decoder:
    """Takes up to `most` images a call, and gives DALI's tensors on `device`.

    The `storage` says what each image is given as: a "path" with the file's size,
    encoded "bytes", or an "array", which is only copied to the device.
    """

    def __init__(
        self,
        records: Any,
        storage: str,
        most: int,
        device: str,
        hw_decoder_load: float | None,
        options: Mapping[str, Any],
    ) -> None:
        """`options` are the `device_id` and the `num_threads` of its pipeline."""
        self.records, self.storage, self.most = records, storage, most
        self.device, self.hw_decoder_load = device, hw_decoder_load
        self.options = options
        self.pipeline: Pipeline | None = None

    def defined(self) -> Pipeline:
        with (pipeline := Pipeline(self.most, prefetch_queue_depth=1, **self.options)):
            given = fn.external_source(name="images")
            if self.storage == "array":
                pipeline.set_outputs(to_device(given, self.device))
                return pipeline
            if self.storage == "path":
                sizes = fn.external_source(name="sizes")
                given = unchanged_since_indexing(fn.io.file.read(given), sizes)
            pipeline.set_outputs(
                decoded_image(given, self.records, self.device, self.hw_decoder_load)
            )
        return pipeline

    def tensors_of(self, images: Sequence[Any]) -> list[Any]:
        """The tensors of one call share their memory, which is freed with the last."""
        if self.storage == "path":
            paths, sizes = zip(*images, strict=True)
            inputs = {"images": as_batch(np.array(paths), "")}
            inputs["sizes"] = TensorListCPU(np.array(sizes, np.int32)[:, None])
        else:
            inputs = {"images": as_batch(images, "HWC")}
        # A pipeline that has failed cannot be trusted, so it is not put back.
        pipeline, self.pipeline = self.pipeline or self.defined(), None
        (batch,) = pipeline.run(**inputs)
        self.pipeline = pipeline
        return [batch[place] for place in range(len(batch))]
