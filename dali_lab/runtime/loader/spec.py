"""What the runtime has to know of a pipeline function, and how an export builds it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from nvidia.dali import Pipeline

from ..data.table import Table
from ..devices import choose_device
from ..feeding.decoding import Decoding
from ..feeding.source import Source
from ..memory import pool_host_memory
from ..plan.schedule import endless_epochs, endless_stream
from .faults import name_bad_files
from .prefetching import PipelineOptions


class Factory(Protocol):
    def __call__(self, source: Any, device: str, *objects: Any, **options: Any) -> Pipeline: ...

    @property
    def code(self) -> str:
        """Text that changes whenever the pipeline does."""


class PipelineSpec(NamedTuple):
    define: Factory
    outputs: Sequence[str]
    arguments: Sequence[Any] = ()
    """The user's objects, which `define` takes after the source and the device."""
    ragged: Sequence[str] = ()
    """The outputs with one row for each object."""
    gpu_only: Sequence[str] = ()
    stateful: bool = False
    """Whether a batch depends on those before it, as with DALI's random operators."""
    has_sources: bool = False
    """Whether it reads from an external source of the user's."""
    encodes_labels: bool = False
    """Whether it has matched the labels to anchors, with 0 for the background."""
    box_format: str = "ltrb"
    """The format of the output boxes. "ltrb" means corners in pixels."""
    texts: Sequence[str] = ()
    """The outputs whose numbers stand for text."""
    look_up: Callable[[Sequence[Any]], list[Any]] = list
    """Gives the text for each sample's numbers."""

    def build(
        self,
        records: Table | None,
        batch_size: int,
        /,
        *,
        device: str = "auto",
        device_id: int | None = 0,
        num_threads: int = 4,
        seed: int = 0,
        shuffle: bool = True,
        shard_id: int = 0,
        num_shards: int = 1,
        cache: str | None = None,
        cache_size: int | None = None,
        hw_decoder_load: float | None = None,
        **options: Any,
    ) -> Pipeline:
        """The pipeline, which runs without end.

        device="auto" takes the GPU, or else warns and takes the CPU. device="gpu" with
        device_id=None makes the GPU graph without a driver, for checking.

        cache="gpu" or "ram" keeps decoded images there, in cache_size MiB or else a
        quarter of that memory. hw_decoder_load replaces the share that is measured for
        the hardware decoder. Any other keyword is one of DALI's own pipeline options.
        """
        pool_host_memory()
        device, device_id = choose_device(device, device_id, self.gpu_only, depth=4)
        decoding = Decoding(device, device_id, cache, cache_size, hw_decoder_load)
        decoding.choose_share(records, num_threads)
        shard, schedule = (shard_id, num_shards), endless_stream(batch_size)
        if records is not None:
            schedule = endless_epochs(len(records), batch_size, seed, shuffle, *shard)
        source = Source(schedule, records, seed, *shard, decoding=decoding)
        own = {"batch_size": batch_size, "num_threads": num_threads}
        own |= {"seed": source.seed_of(""), **PipelineOptions(options)}
        pipeline = self.define(source, device, *self.arguments, device_id=device_id, **own)
        return name_bad_files(pipeline, source) if records else pipeline
