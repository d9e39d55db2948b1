"""A loader's pipeline, which runs ahead of the loader and on into the next epoch."""

import inspect
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from nvidia.dali import Pipeline, fn, types
from nvidia.dali.data_node import DataNode

from ..feeding.source import Source
from ..feeding.user_sources import (
    FilledBatches,
    InEpoch,
    in_full_batches,
    is_callback,
    single_samples,
)
from ..plan.batch_plan import PlannedBatch
from ..plan.checks import CHECKS, run_explaining_checks
from ..plan.planned import Planned
from ..plan.rows import row_count
from ..plan.schedule import Samples, Schedule, stable_hash
from .collating import PlannedOutput, padded_output, padding_value
from .replacing import BadRecords
from .shards import EpochShare


class PipelineOptions(dict[str, Any]):
    """Further arguments for DALI's `Pipeline`. An unknown one raises TypeError."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        known = [*inspect.signature(Pipeline.__init__).parameters][1:]
        if unknown := sorted(options.keys() - set(known)):
            raise TypeError(
                f"{unknown[0]!r} is neither an argument of this function nor one of "
                f"DALI's pipeline options, which are {', '.join(known)}."
            )
        super().__init__(options)


class Delivery(NamedTuple):
    """How a loader wants the outputs of a pipeline."""

    names: Sequence[str]
    padded: Sequence[str]
    """The outputs to pad to the most rows in the batch."""
    to_gpu: Sequence[str]
    """The outputs that DALI copies to the GPU, if they pass through it."""
    direct: bool
    """Whether planned outputs may go to the loader without passing through DALI."""
    mask_shrink: int
    """As for `Source`."""


class LoaderSource(Source):
    """Remembers the epoch and the step of each batch that DALI has been given.

    With `steps`, an epoch has that many batches, and the next epoch follows it.
    """

    def __init__(
        self,
        samples_at: Schedule,
        steps: int | None,
        delivery: Delivery,
        share: EpochShare,
        bad: BadRecords | None,
        *arguments: Any,
    ) -> None:
        super().__init__(self.samples_of, *arguments)
        self.samples_at, self.steps, self.delivery = samples_at, steps, delivery
        self.share, self.bad, self.mask_shrink = share, bad, delivery.mask_shrink
        self.ends: list[int] = []
        self.filled: list[FilledBatches] = []
        self.given, self.origin = 0, (0, self.first_epoch, 0)
        self.queue: deque[PlannedBatch | Exception] = deque()
        self.last_good: PlannedBatch | None = None
        self.direct: dict[str, Planned] = {}
        self.through_dali: list[str] = []

    def position_of(self, number: int) -> tuple[int, int]:
        first, epoch, step = self.origin
        step += number - first
        return (epoch + step // self.steps, step % self.steps) if self.steps else (epoch, step)

    def samples_of(self, number: int, _resets: int) -> Samples:
        epoch, step = self.position_of(number)
        return self.samples_in(epoch, step)

    def samples_in(self, epoch: int, step: int) -> Samples:
        samples, bad = self.samples_at(step, epoch), self.bad
        return bad.replaced_in_shard(samples, self.seed, self.num_shards) if bad else samples

    def usable(self, samples: Samples) -> Samples:
        return self.bad.replaced(samples, self.seed) if self.bad else samples

    def batches_from(self, epoch: int, step: int) -> Iterator[Samples]:
        """The samples of a batch, and of those that DALI may have begun after it."""
        for ahead in range(step, step + (self.in_flight.maxlen or 1)):
            epochs, own = divmod(ahead, self.steps) if self.steps else (0, ahead)
            yield self.samples_in(epoch + epochs, own)

    def next_batch(self, _info: types.BatchInfo | None = None) -> PlannedBatch:
        """Returns the next batch. If planning fails, DALI gets the last good batch
        again, and the error is queued and raised when the loader reaches it."""
        self.given += 1
        try:
            self.last_good = self.planned_batch(self.given - 1, 0)
        except Exception as error:
            if self.last_good is None:
                raise
            self.queue.append(error)
        else:
            self.queue.append(self.last_good)
        return self.last_good

    def seed_from(self, written: int) -> int:
        """Uses the node's seed in epoch 0, and derives a new one for later epochs."""
        if self.first_epoch == 0 or written < 0:
            return written
        return stable_hash(written, self.first_epoch) % 2**31

    def shuffle_seed(self, written: int | None = None) -> int | None:
        """Returns the epoch's shuffle seed, which is the same on every shard."""
        if self.first_epoch == 0:
            return written
        return stable_hash(written, self.seed, self.first_epoch) % 2**31

    def user_source(self, given: Any, **settings: Any) -> Any:
        size, epoch = self.share.batch_size, self.first_epoch
        by_sample = not settings.get("batch", True)
        endless = settings.get("cycle") in (True, "quiet")
        if by_sample and not endless and not settings.get("parallel"):

            def samples() -> Iterator[Any]:
                yield from in_full_batches(
                    single_samples(given, size, epoch), size, self.ends.append
                )

            return samples
        if by_sample and not endless:
            self.filled.append(FilledBatches(given, epoch))
            return self.filled[-1].callback
        takes_info = is_callback(given) and inspect.signature(given).parameters
        return InEpoch(given, epoch) if takes_info else given

    def source_end(self) -> int | None:
        """The number of samples in the user's external sources, once they have
        ended."""
        ends = [*self.ends, *(end for each in self.filled for end in each.ends())]
        return min(ends, default=None)

    def outputs(self, *nodes: DataNode) -> tuple[DataNode, ...]:
        names, padded, to_gpu, direct, _ = self.delivery
        named = dict(zip(names, nodes, strict=True))
        if padded:
            named["count"] = row_count(named[padded[0]])
        results = []
        for name, node in named.items():
            if direct and isinstance(node, Planned) and node.plan:
                self.plan.keep(node.slot, node.rows)
                self.direct[name] = node
                continue
            result = fn.pad(node, fill_value=padding_value(name)) if name in padded else node
            results.append(result.gpu() if name in to_gpu else result)
            self.through_dali.append(name)
        return tuple(results) or (types.Constant(0, device="cpu", shape=[]),)

    def named_outputs(self, from_dali: Sequence[Any]) -> dict[str, Any]:
        """The outputs of the oldest batch, given those that DALI made for it."""
        if not self.queue:  # DALI asks for no batch if it uses nothing of the plan
            self.next_batch()
        if isinstance(batch := self.queue.popleft(), Exception):
            raise batch
        found = dict(zip(self.through_dali, from_dali, strict=False))
        for name, node in self.direct.items():
            if node.rows is None:
                found[name] = PlannedOutput(batch.stacked(node.slot), None)
            elif name in self.delivery.padded:
                found[name] = padded_output(name, *batch.joined(node.slot, node.rows))
            else:
                found[name] = PlannedOutput(*batch.joined(node.slot, node.rows))
        return {name: found[name] for name in (*self.delivery.names, *found)}


class Prefetcher(NamedTuple):
    """A pipeline with its source. After an error, it must not be used again."""

    source: LoaderSource
    pipeline: Pipeline

    def seek(self, epoch: int, step: int) -> None:
        """Drops the batches that were made ahead, unless they begin with this one."""
        source = self.source
        if source.position_of(source.given - len(source.queue)) != (epoch, step):
            source.origin, source.ahead = (source.given, epoch, step), {}
            for _ in range(len(source.queue)):
                self.pipeline.run()
                source.queue.popleft()

    def next_outputs(self) -> dict[str, Any]:
        pipeline = self.pipeline
        try:
            outputs = run_explaining_checks(pipeline) if CHECKS else pipeline.run()
        except RuntimeError as error:
            if (own := self.source.failure) and str(own) in str(error):
                raise own from own.__cause__
            raise
        return self.source.named_outputs(outputs)
