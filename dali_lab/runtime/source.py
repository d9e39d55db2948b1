"""Where Python hands DALI what a batch needs: file names, annotations and draws."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert

from dali_lab.runtime.devices import to_device
from dali_lab.runtime.records import Records
from dali_lab.runtime.schedule import Schedule, roll_dice, stable_hash


class Source:
    """Each draw has a key, and depends on (seed, epoch, record index, key) alone."""

    def __init__(
        self,
        schedule: Schedule,
        records: Records | None,
        seed: int,
        shard_id: int = 0,
        num_shards: int = 1,
        first_epoch: int = 0,
    ) -> None:
        if not 0 <= shard_id < num_shards:
            raise ValueError(f"There is no shard {shard_id} among {num_shards}.")
        self.schedule, self.records, self.seed = schedule, records, seed
        self.shard_id, self.num_shards = shard_id, num_shards
        self.first_epoch = first_epoch

    @do_not_convert
    def read(self, fields: Sequence[str], device: str) -> dict[str, DataNode]:
        """The fields of each record, with the image decoded on `device`."""
        records = self.records
        assert records is not None
        if missing := set(fields) - {"index", *records.fields}:
            raise ValueError(f"The data has no {', '.join(sorted(missing))}.")

        encoded = "image" in fields and records.storage != "array"

        def fetch(batch: types.BatchInfo) -> list[list[NDArray[Any]]]:
            rows = []
            for index in self.schedule(batch.iteration, batch.epoch_idx)[0]:
                row = {**records.record(int(index), fields), "index": np.array(index)}
                if encoded:
                    row["image"] = np.frombuffer(os.fsencode(row["image"]), np.uint8)
                rows.append(row)
            return [[row[field] for row in rows] for field in fields]

        pictures = [f for f in fields if f.partition("_")[0] == "image"]
        layouts = [
            "HWC" if f in pictures and records.fields[f][1] == 3 else "" for f in fields
        ]
        if encoded:
            layouts[fields.index("image")] = ""
        columns = fn.external_source(
            fetch, len(fields), layout=layouts, batch_info=True
        )
        record = dict(zip(fields, columns, strict=True))
        if encoded:
            image = record["image"]
            image = fn.io.file.read(image) if records.storage == "path" else image
            decoder = "mixed" if device == "gpu" else "cpu"
            record["image"] = fn.decoders.image(image, device=decoder)
        elif "image" in fields:
            record["image"] = to_device(record["image"], device)
        return record

    @do_not_convert
    def seed_of(self, name: str) -> int:
        """A seed for one of DALI's own random operators."""
        return stable_hash(self.seed, self.first_epoch, self.shard_id, name) % 2**31

    @do_not_convert
    def draw(
        self,
        key: str,
        shape: tuple[int, ...],
        convert: Callable[[NDArray[np.float64]], NDArray[Any]],
    ) -> DataNode:
        """`convert` turns a batch of uniform numbers of `shape` into values."""
        # The places in two shards' streams are not the same records.
        stream = stable_hash(self.seed, key, 0 if self.records else self.shard_id)

        def fetch(batch: types.BatchInfo) -> NDArray[Any]:
            indices, epochs = self.schedule(batch.iteration, batch.epoch_idx)
            dice = roll_dice(stream, epochs, indices, int(np.prod(shape)))
            return np.ascontiguousarray(convert(dice.reshape(-1, *shape)))

        return fn.external_source(fetch, batch_info=True)


@do_not_convert
def draw_uniform(
    source: Source, key: str, low: float, high: float, shape: tuple[int, ...] = ()
) -> DataNode:
    return source.draw(key, shape, lambda u: (low + (high - low) * u).astype("f4"))


@do_not_convert
def draw_integer(
    source: Source, key: str, low: int, high: int, dtype: str = "int32"
) -> DataNode:
    """Both ends are included."""
    count = high - low + 1
    return source.draw(key, (), lambda u: np.floor(low + count * u).astype(dtype))


@do_not_convert
def draw_flag(source: Source, key: str, p: float, dtype: str = "bool") -> DataNode:
    return source.draw(key, (), lambda u: (u < p).astype(dtype))


@do_not_convert
def draw_normal(
    source: Source,
    key: str,
    mean: float,
    std: float,
    low: float | None = None,
    high: float | None = None,
    shape: tuple[int, ...] = (),
) -> DataNode:
    def box_muller(u: NDArray[np.float64]) -> NDArray[np.float32]:
        unit = np.sqrt(-2 * np.log1p(-u[..., 0])) * np.cos(2 * np.pi * u[..., 1])
        values = mean + std * unit
        values = values if low is None else np.maximum(values, low)
        return np.asarray(values if high is None else np.minimum(values, high), "f4")

    return source.draw(key, (*shape, 2), box_muller)


@do_not_convert
def draw_choice(
    source: Source,
    key: str,
    values: Sequence[Any],
    weights: Sequence[float] | None = None,
    dtype: str = "float32",
    shape: tuple[int, ...] = (),
) -> DataNode:
    options = np.array(values, dtype)
    edges = np.cumsum(weights or [1] * len(values))
    return source.draw(
        key, shape, lambda u: options[np.searchsorted(edges, u * edges[-1], "right")]
    )


@do_not_convert
def draw_subset(
    source: Source,
    key: str,
    size: int,
    count: tuple[int, int],
    weights: Sequence[float] | None = None,
) -> DataNode:
    """`size` flags. The earliest of exponential clocks are the ones that are set."""

    def pick(u: NDArray[np.float64]) -> NDArray[np.bool_]:
        with np.errstate(divide="ignore", invalid="ignore"):
            clocks = -np.log1p(-u[:, 1:]) / np.array(weights or [1] * size)
        wanted = np.floor(count[0] + (count[1] - count[0] + 1) * u[:, :1])
        return np.asarray(clocks.argsort(axis=1).argsort(axis=1) < wanted)

    return source.draw(key, (size + 1,), pick)
