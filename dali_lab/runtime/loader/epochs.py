"""The loader: which epoch and step come next, for which shard."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from ..data.table import Table
from ..plan.schedule import Numbers
from .batches import BatchForm
from .collating import PlannedOutput
from .pipelines import Pipelines
from .prefetching import Prefetcher
from .ranks import choose_shard
from .resuming import (
    VERSIONS,
    check_state,
    check_steps_suffice,
    is_finished,
    is_within_epoch,
    rest_of_epoch,
)
from .roster import indices_now, roster_of
from .shards import EpochShare
from .spec import PipelineSpec

# Looking at this many files takes under a millisecond on a local disk.
FILES_CHECKED_EACH_EPOCH = 256

Part = tuple[int, Mapping[str, Any], range, int]
"""A step, the pipeline's outputs, the real samples that the step takes, and how many
samples the outputs have."""


class NextPass(NamedTuple):
    epoch: int
    state: Mapping[str, Any] | None = None
    """The state from `load_state_dict` that the pass resumes from, if any."""


class Loader:
    """Each pass is one epoch, with a shuffle and draws of its own.

    The shard and the GPU are chosen when a pass begins, since a trainer may start its
    processes after the loader was made. One pipeline serves all epochs, unless it is
    stateful.
    """

    def __init__(
        self,
        spec: PipelineSpec,
        records: Table | None,
        batch_size: int,
        /,
        *,
        framework: str = "torch",
        last_batch: str = "auto",
        collate: object = "list",
        annotations: str = "cpu",
        first_label: int | None = None,
        device: str = "auto",
        device_id: int | str | None = "auto",
        num_threads: int = 4,
        seed: int = 0,
        shuffle: bool = True,
        shard_id: int | str = "auto",
        num_shards: int | str = "auto",
        cache: str | None = None,
        cache_size: int | None = None,
        hw_decoder_load: float | None = None,
        verify: bool = True,
        max_bad: float | None = None,
        **options: Any,
    ) -> None:
        """Iterates dicts of tensors, one epoch a pass. "auto" goes by the rank.

        last_batch is "partial", "shorten", "drop" or "pad". collate gives the objects
        as a "list", or "padded" with a count. It can also be "torchvision", "yolo" or
        "detr" for the batches of those trainers, or a function that gets each batch of
        lists. annotations="gpu" puts them on the images' device. first_label=1 numbers
        the classes from 1, as `loader.classes` then shows. On a GPU, verify first
        compares a few samples with the CPU's. If the data was opened with on_error="skip",
        others replace the records that go bad, up to the share max_bad: by default 1%, or
        10 records. The rest is as for `build`.
        """
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}.")
        if last_batch not in ("auto", "partial", "shorten", "drop", "pad"):
            raise ValueError(f"last_batch is auto, partial, shorten, drop or pad: {last_batch!r}")
        if max_bad is not None and not 0 <= max_bad < 1:
            raise ValueError(f"max_bad is a share of the records, below 1, not {max_bad}.")
        classes = records.classes if records else {}
        form = BatchForm(spec, classes, framework, collate, annotations, first_label)
        decoding = {
            "cache": cache,
            "cache_size": cache_size,
            "hw_decoder_load": hw_decoder_load,
        }
        self._pipelines = Pipelines(
            form, records, device, device_id, num_threads, decoding, verify, max_bad, options
        )
        self._spec = spec
        self._roster: Mapping[str, Any] | None = None
        """The records that the run began with, if it may lose some."""
        self._seed, self._shuffle = seed, shuffle
        self._batch_size, self._last_batch = batch_size, last_batch
        self._shard_options = shard_id, num_shards
        self._position = (0, 0)
        """The epoch of the latest pass, and how many batches it has given."""
        self._latest: EpochShare | None = None
        """The share of the latest pass."""
        self._next = NextPass(0)
        self._steps_are_counted = False
        self._reader_sizes: dict[int, int | None] = {}
        # Validate the options now. For a GPU-only graph, only check the shard, because
        # counting its samples would initialise CUDA.
        if spec.gpu_only:
            choose_shard(shard_id, num_shards, is_final=False)
        else:
            self._share(is_final=False)

    @property
    def _records(self) -> Table | None:
        return self._pipelines.records

    @property
    def classes(self) -> dict[int, str]:
        """The name of each label in the batches."""
        return dict(self._pipelines.form.numbering.classes)

    @property
    def epoch(self) -> int:
        """The epoch of the pass in progress, which `graph.run` needs for a replay."""
        return self._position[0]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the graph's outputs."""
        return tuple(self._spec.outputs)

    @property
    def samples(self) -> int | None:
        """How many an epoch has on all the shards together. None for an external source."""
        return self._share(is_final=False).total

    @property
    def decoded(self) -> int:
        """How many images have been decoded for the pool, which serves recent partners
        and caches."""
        return self._pipelines.decoding.pool.decoded if self._pipelines.collator else 0

    @property
    def sampler(self) -> Self:
        """Where Lightning, and loops written for a DataLoader, look for `set_epoch`."""
        return self

    @property
    def batch_sampler(self) -> None:
        """Lightning reads this of any loader that has a `sampler`. That tells the loader that its
        caller ends an epoch after `len()` steps, counted from the epoch's start."""
        self._steps_are_counted = True

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next pass. A loaded state of that epoch still holds."""
        state = self._next.state
        if state and epoch == state["epoch"]:
            self._next = NextPass(epoch, state)
        else:
            self._position, self._next = (epoch, 0), NextPass(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Plain data, the same on every rank."""
        if self._next.state:
            return dict(self._next.state)
        epoch, step = self._position
        records, share = self._records, (self._latest if step else None) or self._share()
        state = {
            "version": 1,
            "epoch": epoch,
            "seed": self._seed,
            "shuffle": self._shuffle,
            **share.leg(step)._asdict(),
            "samples": share.total,
            "data": records.fingerprint() if records else None,
        }
        if share.earlier:
            state |= {"version": 2, "earlier": [leg._asdict() for leg in share.earlier]}
        if records and self._pipelines.bad:
            state["records"] = self._roster = self._roster or roster_of(records)
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass gives the batches that would have followed the saved one. With
        another number of shards or another batch size, it gives the same samples."""
        if state.get("version") not in VERSIONS:
            raise ValueError("This is not the state of a loader of this version.")
        share, indices = self._share(state, is_final=False), self._indices_now(state)
        if indices is not None:
            share = share._replace(total=len(indices))
        # The distributed ranks may not have started yet. In that case the number of
        # shards is checked when iteration begins.
        later = share.shards == 1 < state["num_shards"] and self._shard_options[1] == "auto"
        check_state({**state, "step": 0} if later else state, share, self._shuffle)
        if indices is not None:
            self._pipelines.renumber(indices)
        self._seed, self._roster = state["seed"], state.get("records", self._roster)
        self._position = (state["epoch"], state["step"])
        self._next = NextPass(state["epoch"] + is_finished(state, share), dict(state))

    def _indices_now(self, state: Mapping[str, Any]) -> Numbers | None:
        """If the data has lost records since the state was saved, the index that each of the
        state's records has now, or -1. Raises if the data differs in any other way."""
        records, roster = self._records, state.get("records")
        if records is None or (roster and roster == self._roster):
            return None
        if roster and (indices := indices_now(roster, records)) is not None:
            return indices if len(indices) > len(records) else None
        if not roster and state.get("data") in (None, records.fingerprint()):
            return None
        counts = f"has samples={state['samples']}, not {len(records)}. It "
        raise ValueError(
            f"The state {counts * (state['samples'] != len(records))}was saved with other "
            "images, or with these in another order, so the loader cannot continue with the same "
            "samples. To go on with this data, leave the state out and call set_epoch."
        )

    def __len__(self) -> int:
        return self._share().steps()

    def __iter__(self) -> Iterator[Any]:
        pipelines, share = self._pipelines, self._share()
        collator = pipelines.use_device()
        (epoch, state), first = self._next, 0
        if state:
            check_state(state, share, self._shuffle)
        if state and epoch == state["epoch"]:
            share, first = rest_of_epoch(state, share)
        if self._steps_are_counted and share.earlier:
            check_steps_suffice(share)
        self._next = NextPass(epoch + 1)
        self._position, self._latest = (epoch, first), share
        pipelines.drop_stale_index(FILES_CHECKED_EACH_EPOCH)
        order = (share, self._seed, self._shuffle, epoch)
        if share.total is None:
            parts = self._streamed_parts(pipelines.build(*order), share)
        else:
            parts = self._counted_parts(order, first)
        for step, outputs, taken, size in parts:
            if step >= first:
                self._position = (epoch, step + 1)
                real = taken.stop if share.marks_padding else None
                pads = share.last_batch == "pad"
                yield collator.batch(outputs, range(size) if pads else taken or range(1), real)

    def _counted_parts(
        self, order: tuple[EpochShare, int, bool, int], first: int
    ) -> Iterator[Part]:
        """A stateful pipeline has to run through the steps before the `first` too."""
        share, pipelines = order[0], self._pipelines
        own = pipelines.stateful_outputs(*order) if self._spec.stateful else None
        made, outputs = -1, {}
        for step in range(0 if own else first, share.steps()):
            number, taken = share.part_at(step)
            if number != made:
                made = number
                outputs = next(own) if own else pipelines.outputs_at(*order, number)
            yield step, outputs, taken, share.batch_size

    def _streamed_parts(self, own: Prefetcher, share: EpochShare) -> Iterator[Part]:
        """For a source of which only its end tells the length."""
        for step in itertools.count():
            try:
                outputs = own.next_outputs()
            except StopIteration:
                return
            made = (len(x) for x in outputs.values() if not isinstance(x, PlannedOutput))
            size = real = next(made, share.batch_size)
            if (end := own.source.source_end()) is not None:
                real = min(size, end - step * share.batch_size)
            if share.last_batch != "drop" or real == share.batch_size:
                yield step, outputs, range(real), size

    def _share(self, state: Mapping[str, Any] | None = None, is_final: bool = True) -> EpochShare:
        """Until it `is_final`, a trainer may yet start the ranks."""
        shard, shards, from_rank = choose_shard(*self._shard_options, is_final)
        total, interleaved = self._count_samples(shards), self._records is not None
        wanted, state = self._last_batch, state or self._next.state
        share = EpochShare(total, shard, shards, self._batch_size, wanted, interleaved)
        if wanted == "auto" and state and self._resumes(state, share):
            wanted = state["last_batch"]  # an epoch ends in the way that it began
        elif wanted == "auto":  # a rank with fewer steps would leave the rest waiting
            evens = from_rank or (shards > 1 and share.can_shorten())
            wanted = "shorten" if evens else "partial"
        if wanted == "shorten" and total is None:
            wanted = "partial"
        if wanted == "shorten" and is_final and not share.can_shorten():
            raise ValueError(
                f"{shards} ranks cannot take the same number of steps through {total} "
                f"records in batches of {share.batch_size} unless some repeat. Pass "
                "last_batch='drop', or 'pad' and leave out what batch['is_padding'] "
                "marks, or 'partial' if the ranks do not wait for each other."
            )
        marks = wanted == "pad" or (from_rank and self._last_batch == "auto")
        return share._replace(last_batch=wanted, marks_padding=marks)

    def _resumes(self, state: Mapping[str, Any], share: EpochShare) -> bool:
        """Whether the state lies within an epoch of these shards."""
        same = (state["num_shards"], state["batch_size"]) == (share.shards, share.batch_size)
        return same and share.shards > 1 and is_within_epoch(state, share)

    def _count_samples(self, shards: int) -> int | None:
        if self._records is not None:
            return len(self._records)
        if self._spec.has_sources and shards > 1:
            raise ValueError(
                f"The loader cannot divide an external source among {shards} shards. "
                "Give each rank its own part and its own seed, and pass num_shards=1."
            )
        if self._spec.has_sources:  # building would take samples from the source
            return None
        if shards not in self._reader_sizes:
            self._reader_sizes[shards] = self._pipelines.reader_size(shards)
        return self._reader_sizes[shards]
