"""Builds a loader's pipelines, on the device that this process should use."""

import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..data.table import Table
from ..devices import choose_device, has_driver
from ..errors import DataError
from ..feeding.decoding import Decoding
from ..memory import pool_host_memory, release_freed_memory
from ..plan.schedule import Numbers, endless_stream, padded_epochs, padded_rest
from .batches import BatchForm, Collator
from .faults import Fault, find_faults
from .prefetching import LoaderSource, PipelineOptions, Prefetcher
from .ranks import local_device_id
from .replacing import BadRecords, may_skip
from .shards import EpochShare
from .verifying import verify_device

INHERITED_PIPELINES: list[Prefetcher] = []
"""Keeps pipelines inherited through fork() alive. Their threads do not exist in the
child, so destroying one would hang."""

FAILURES = (RuntimeError, DataError, OSError)


class Pipelines:
    """It touches CUDA only in `use_device`, so that a process may fork until then."""

    def __init__(
        self,
        form: BatchForm,
        records: Table | None,
        device: str,
        device_id: int | str | None,
        num_threads: int,
        decoding: Mapping[str, Any],
        verify: bool,
        max_bad: float | None,
        options: Mapping[str, Any],
    ) -> None:
        pool_host_memory()
        self.form, self.records, self.wanted = form, records, (device, device_id)
        self.options = {"num_threads": num_threads, **PipelineOptions(options)}
        self.decoding_options, self.verify = decoding, verify
        self.decoding = Decoding("gpu", None, **decoding)  # which checks the options
        self.version = records.version(most_files=1) if records else 0
        self.bad = BadRecords(records, max_bad) if records and may_skip(records) else None
        self.process = os.getpid()
        self.collator: Collator | None = None
        self.device = "cpu"
        self.device_id: int | None = None
        self.kept: tuple[object, int, Prefetcher] | None = None
        if device not in ("auto", "gpu") or not has_driver():
            self.use_device()

    def __getstate__(self) -> dict[str, Any]:
        unpicklable = dict.fromkeys(["collator", "kept", "decoding", "device_id"])
        return vars(self) | unpicklable | {"device": "cpu"}

    def use_device(self) -> Collator:
        """Chooses again if the process has been given another GPU."""
        device, gpu = self.wanted
        if isinstance(gpu, str):
            gpu = 0 if device == "cpu" else local_device_id()
        if self.collator is None or self.device_id not in (None, gpu):
            chosen = choose_device(device, gpu, self.form.spec.gpu_only, depth=4)
            self.decoding = Decoding(*chosen, **self.decoding_options)
            self.decoding.choose_share(self.records, self.options["num_threads"])
            if self.verify and self.decoding.device == "gpu" and gpu is not None:
                verify_device(self.form.spec, self.records, self.decoding)
            self.collator = Collator(self.form, chosen[1], self.options)
            self.device, self.device_id = chosen
        if self.process != os.getpid():  # the pool's lock may have been held at the fork
            self.process, self.decoding.pool = os.getpid(), self.decoding.empty_pool()
        return self.collator

    def build(self, share: EpochShare, seed: int, shuffle: bool, epoch: int) -> Prefetcher:
        release_freed_memory()
        spec, records, size = self.form.spec, self.records, share.batch_size
        schedule, shard = endless_stream(size), (share.shard, share.shards)
        if records is not None and share.earlier:
            places, before = share.places(), sum(leg.step for leg in share.earlier)
            own = places[share.shard :: share.shards]
            schedule = padded_rest(own, len(records), size, seed, shuffle, before)
        elif records is not None:
            schedule = padded_epochs(len(records), size, seed, shuffle, *shard)
        steps = None if spec.stateful or share.total is None else share.pipeline_steps()
        # Until a device is chosen, pipelines are built only to count samples.
        collator = self.collator or Collator(self.form, None, {})
        decoding = self.decoding if self.collator else None
        settings = (records, seed, *shard, epoch, decoding)
        source = LoaderSource(schedule, steps, collator.delivery, share, self.bad, *settings)
        options = {"batch_size": size, "seed": source.seed_of(""), **self.options}
        pipeline = spec.define(
            source, self.device, *spec.arguments, device_id=self.device_id, **options
        )
        return Prefetcher(source, pipeline)

    def reader_size(self, shards: int) -> int | None:
        """Returns the epoch size of DALI's own readers, using the CPU if possible."""
        if self.form.spec.gpu_only:
            self.use_device()
        share = EpochShare(None, 0, shards, 1, "partial", interleaved=False)
        sizes = []
        for reader in self.build(share, 0, False, 0).pipeline.reader_meta().values():
            total, shard = reader["epoch_size"], reader["shard_id"]
            own = share._replace(total=total, shard=shard, shards=reader["number_of_shards"])
            sizes.append(own.samples() if shards == 1 else total)
        return min(sizes, default=None)

    def outputs_at(
        self, share: EpochShare, seed: int, shuffle: bool, epoch: int, step: int
    ) -> dict[str, Any]:
        """Returns a batch from the cached pipeline, which is rebuilt if it fails."""
        settings, faults = (share, seed, shuffle, self.device_id), list[Fault]()
        while True:
            try:
                prefetcher = self.take_kept(settings) or self.build(share, seed, shuffle, epoch)
            except DataError as error:  # Opening the data again shows only that it has changed.
                if faults and not self.bad:
                    raise DataError(f"{faults[0].message}. {error}") from None
                raise
            try:
                prefetcher.seek(epoch, step)
            except FAILURES:  # a discarded prefetched batch failed
                continue
            try:
                outputs = prefetcher.next_outputs()
            except FAILURES as error:
                faults = self.faults_at(prefetcher, epoch, step)
                if (self.bad and self.bad.add(faults)) or self.drop_stale_index():
                    continue
                raise self.explained(error, faults)  # noqa: B904
            self.kept = settings, os.getpid(), prefetcher
            return outputs

    def stateful_outputs(
        self, share: EpochShare, seed: int, shuffle: bool, epoch: int
    ) -> Iterator[dict[str, Any]]:
        """An epoch's batches, from a pipeline of their own. After a bad record a new one takes over
        at that batch, unless a reader or a source of the user's would then start again."""
        prefetcher, step = self.build(share, seed, shuffle, epoch), 0
        while True:
            try:
                outputs = prefetcher.next_outputs()
            except FAILURES as error:
                faults = self.faults_at(prefetcher, epoch, step)
                is_bound = self.form.spec.has_sources or self.has_readers(prefetcher)
                if is_bound or not (self.bad and self.bad.add(faults)):
                    raise self.explained(error, faults)  # noqa: B904
                prefetcher = self.build(share, seed, shuffle, epoch)
                prefetcher.seek(epoch, step)
            else:
                step += 1
                yield outputs

    def has_readers(self, prefetcher: Prefetcher) -> bool:
        return bool(self.records and prefetcher.pipeline.reader_meta())

    def faults_at(self, failed: Prefetcher, epoch: int, step: int) -> list[Fault]:
        return find_faults(failed.source, failed.source.batches_from(epoch, step))

    def explained(self, error: Exception, faults: list[Fault]) -> Exception:
        """The error, or one that names the bad file."""
        if not faults or isinstance(error, DataError):
            return error
        hint = "" if self.bad else ", or open the data with on_error='skip' to go on without it"
        named = DataError(f"{faults[0].message}. Restore it{hint}.")
        named.__cause__ = error
        return named

    def renumber(self, indices: Numbers) -> None:
        """Gives the records the numbers that they had in an earlier run. `indices` has each one's
        index now, or -1 if it is lost."""
        assert self.records is not None
        if not self.bad:
            raise ValueError(
                f"The state has samples={len(indices)}, not {len(self.records)}. To go on without "
                "the records that are lost, open the data with on_error='skip'."
            )
        records, lost = self.records.select(indices.clip(0)), np.flatnonzero(indices < 0)
        bad = BadRecords(records, self.bad.max_bad)
        bad.note(lost, f"record {lost[0]} of the state is no longer in the data")
        bad.check_share(len(lost), len(records), "the state's")
        warnings.warn(
            f"The data has lost {len(lost):,} of the state's {len(records):,} records, and others "
            "take their places. batch['index'] keeps the numbers that the records had before.",
            stacklevel=3,
        )
        self.records, self.bad = records, bad
        self.take_kept(None)
        if self.collator:
            self.decoding.pool = self.decoding.empty_pool()

    def take_kept(self, settings: object) -> Prefetcher | None:
        if self.kept is None:
            return None
        (made_for, process, prefetcher), self.kept = self.kept, None
        if process != os.getpid():
            INHERITED_PIPELINES.append(prefetcher)
            return None
        return prefetcher if made_for == settings else None

    def drop_stale_index(self, most_files: int | None = None) -> bool:
        """Returns whether the data's files have changed. With `most_files`, only a random sample
        of that many is compared."""
        if self.records is None or (version := self.records.version(most_files)) == self.version:
            return False
        self.records.check_choices()
        self.version = version
        self.take_kept(None)
        self.decoding.pool = self.decoding.empty_pool()
        return True
