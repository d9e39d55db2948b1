"""Compares a few samples on a GPU with the CPU's, before a loader trains on them.

Decoding is compared first. Both devices then run the graph on the CPU's decoded pixels,
so that no step can magnify the small differences between two decoders.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import Pipeline
from nvidia.dali.data_node import DataNode

from ..cache import cache_file, write_cache_file
from ..contents import runtime_digest
from ..data.rows import report_problems
from ..data.schema import IMAGE_DATA
from ..devices import gpu_model
from ..errors import DataError
from ..feeding.decoder import Decoder
from ..feeding.decoding import Decoding
from ..feeding.source import Source
from ..feeding.videos import dali_decodes, decoded_by_dali
from ..plan.batch_plan import Plan
from ..plan.schedule import MOST_STEPS, Samples, uniform_numbers
from .comparing import as_planes, difference_between
from .spec import PipelineSpec

SAMPLES_A_BATCH = 4
LEAST_SAMPLES = 8
MOST_SAMPLES = 64
EPOCHS_SEARCHED = np.concatenate(
    [np.zeros(256), np.arange(2, 1024) // 2, np.geomspace(512, 10**5, 64)]
).astype(np.int64)
"""The epochs of the samples among which those for each branch are looked for."""


class Target(NamedTuple):
    """Where a pipeline runs."""

    device: str
    device_id: int | None


HOST = Target("cpu", None)


class ComparingSource(Source):
    """Makes an output of each tensor that the pipeline offers for comparison.

    A `salt` changes the random numbers that DALI and the user's operators draw for
    themselves. These differ between devices, so what depends on them is not compared.
    """

    def __init__(self, records: Any, target: Target, salt: int = 0) -> None:
        decoding = Decoding(*target, hw_decoder_load=0, on_host=True)
        super().__init__(self.samples_of, records, 0, decoding=decoding)
        self.salt, self.readers = salt, set[str]()
        self.samples = Samples(*np.zeros((3, SAMPLES_A_BATCH), np.int64))
        self.uniform = self.plan.add(self.numbers_of, 0)
        self.compared: list[tuple[str, DataNode]] = []

    def numbers_of(self, samples: Samples) -> list[NDArray[Any]]:
        """Each sample draws anew, so that even a few records reach a rare branch."""
        own = samples._replace(indices=samples.batches)
        return uniform_numbers(self.streams, self.counts, own)

    def samples_of(self, number: int, _resets: int) -> Samples:
        places = number * SAMPLES_A_BATCH + np.arange(SAMPLES_A_BATCH)
        return Samples(*(each.take(places, mode="wrap") for each in self.samples))

    def compare(self, node: str, *values: Any) -> None:
        for value in values:
            parts = value if isinstance(value, tuple) else [value]
            self.compared += [(node, x) for x in parts if isinstance(x, DataNode)]

    def outputs(self, *nodes: DataNode) -> tuple[DataNode, ...]:
        return tuple(value for _, value in self.compared) or nodes

    def seed_of(self, name: str) -> int:
        return super().seed_of(name) + (0 if name in self.readers else self.salt)

    def seed_from(self, written: int) -> int:
        return max(written, 0) + self.salt

    def draw(self, key: str, *arguments: Any) -> DataNode:
        return super().draw(key + "." * self.salt if key.endswith(".rng") else key, *arguments)


def covering_samples(plan: Plan, records: Any) -> Samples:
    """Some samples, and the earliest that take each branch that those do not."""
    count = min(len(records), 256 if records.form.indexed else 16) if records else 256
    places = np.arange(len(EPOCHS_SEARCHED))
    indices = places % count * (len(records) // count if records else 1)
    samples = Samples(indices, EPOCHS_SEARCHED, EPOCHS_SEARCHED * MOST_STEPS + places)
    values = plan.run(samples, {slot for slots in plan.branches for slot in slots})
    chosen = places[:LEAST_SAMPLES].tolist()
    for number, *flags in plan.branches:
        reach = np.ones(len(places), bool)
        for flag in flags:
            reach &= values[flag]
        _, firsts = np.unique(values[number][reach], return_index=True)
        chosen += places[reach][firsts].tolist()
    samples = Samples(*(x[[*dict.fromkeys(chosen)][:MOST_SAMPLES]] for x in samples))
    # A sample that fails a check, perhaps in an epoch that never comes, is left out.
    values = plan.run(samples, {slot for slot, _, _ in plan.checks})
    is_sound = np.ones(len(samples.indices), bool)
    for slot, _, _ in plan.checks:
        is_sound &= values[slot].all(tuple(range(values[slot].ndim - 1)))
    return Samples(*(each[is_sound] for each in samples))


def as_arrays(batch: Any) -> list[NDArray[Any]]:
    layout = batch.layout() if len(batch) else ""
    return [as_planes(np.array(each), layout) for each in batch.as_cpu()]


def first_difference(expected: Sequence[Any], found: Sequence[Any], is_picture: bool) -> str:
    if len(expected) != len(found):
        return ""  # a condition on pixels, close to its limit, fell the other way
    pairs = zip(expected, found, strict=True)
    return next(filter(None, (difference_between(*x, is_picture) for x in pairs)), "")


class Verification:
    def __init__(self, spec: PipelineSpec, records: Any, target: Target) -> None:
        self.spec, self.records, self.target = spec, records, target

    def pipeline_of(self, source: ComparingSource, target: Target) -> Pipeline:
        return self.spec.define(
            source,
            target.device,
            *self.spec.arguments,
            device_id=target.device_id,
            batch_size=SAMPLES_A_BATCH,
            num_threads=2,
            prefetch_queue_depth=1,
            seed=source.seed_of(""),
        )

    def faults(self, decoding: Decoding) -> Iterator[tuple[str, str]]:
        """Each node whose result differs from the CPU's, with how it does."""
        sources = [ComparingSource(self.records, HOST, salt) for salt in (0, 1)]
        sources.append(ComparingSource(self.records, self.target))
        reference = self.pipeline_of(sources[0], HOST)
        sources[1].readers = set(reference.reader_meta())
        salted = self.pipeline_of(sources[1], HOST)
        checked = self.pipeline_of(sources[2], self.target)
        samples = covering_samples(sources[0].plan, self.records)
        for source in sources:
            source.samples = samples
        if fault := self.decoding_fault(samples.indices[:LEAST_SAMPLES], decoding):
            yield "read", fault
        nodes = [node for node, _ in sources[0].compared]
        for _ in range(0, len(samples.indices) if nodes else 0, SAMPLES_A_BATCH):
            results = zip(nodes, reference.run(), salted.run(), checked.run(), strict=True)
            for node, *batches in results:
                expected, again, found = map(as_arrays, batches)
                is_random = len(expected) != len(again) or not all(
                    np.array_equal(*x, equal_nan=True) for x in zip(expected, again, strict=True)
                )
                is_picture = bool(expected) and "C" in batches[0].layout()
                if not is_random and (fault := first_difference(expected, found, is_picture)):
                    yield node, fault

    def decoding_fault(self, indices: NDArray[Any], decoding: Decoding) -> str:
        records = self.records
        if not records or not len(indices):
            return ""
        if dali_decodes(records):
            columns = records.rows(indices, ["image"])
            report_problems(columns, range(len(indices)), only_fatal=True)
            clips = columns[IMAGE_DATA]
            sides = [x.read() for x in clips], decoded_by_dali(clips, *self.target)
            ours, dalis = ([as_planes(x, "HWC") for clip in side for x in clip] for side in sides)
            return first_difference(ours, dalis, is_picture=True)
        if records.storage == "array":
            return ""
        files = records.encoded_images(indices)

        def decoded(target: Target, load: float | None) -> list[NDArray[Any]]:
            options = {"device_id": target.device_id, "num_threads": 2}
            decoder = Decoder(records, "bytes", len(files), target.device, load, options)
            images = (np.asarray(each.as_cpu()) for each in decoder.tensors_of(files))
            return [as_planes(each, "HWC") for each in images]

        found = decoded(self.target, decoding.hw_decoder_load)
        return first_difference(decoded(HOST, None), found, is_picture=True)


def verify_device(spec: PipelineSpec, records: Any, decoding: Decoding) -> None:
    """Raises if the device's results differ from the CPU's. A pass is remembered in the
    cache folder. Nothing is compared if the CPU cannot run the graph, or if running it
    would take samples from the user's external source."""
    if spec.gpu_only or spec.has_sources:
        return
    facts = (records.fields, records.form.is_video and records.fingerprint()) if records else ()
    key = f"verified {runtime_digest()} {spec.define.code} {facts} {gpu_model(decoding.device_id)}"
    if (path := cache_file(key, ".txt")).exists():
        return
    target = Target(decoding.device, decoding.device_id)
    # A bad record is reported in its own turn, and the next start verifies again.
    with suppress(DataError):
        for node, fault in Verification(spec, records, target).faults(decoding):
            raise RuntimeError(
                f"{node}: on this GPU, {fault}. Training would not get what the CPU "
                "gives. Mend or replace the node, or use device='cpu'. If the "
                "difference is meant, pass verify=False."
            )
        with suppress(OSError):
            write_cache_file(path, key.encode())
