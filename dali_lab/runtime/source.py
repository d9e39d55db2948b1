"""Where Python hands DALI what a batch needs: file names, annotations and draws."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali import fn, types
from nvidia.dali.data_node import DataNode
from nvidia.dali.pipeline import do_not_convert
from nvidia.dali.tensors import TensorCPU, TensorListCPU

from dali_lab.runtime.devices import to_device
from dali_lab.runtime.known import Known, Worksheet
from dali_lab.runtime.records import IMAGE_EXTENT, Records
from dali_lab.runtime.schedule import Schedule, roll_dice, stable_hash


class Record(dict[str, DataNode]):
    """The fields of each record of a batch."""

    extent: DataNode
    """The image's (width, height), which takes no decoding."""
    decode: Callable[..., DataNode] | None = None

    @do_not_convert
    def region(self, start: DataNode, end: DataNode) -> DataNode:
        """The image from one (x, y) to another. Decodes no more, where that saves."""
        start, end = (fn.cast(each, dtype=types.INT32) for each in (start, end))
        cut = self.decode or partial(fn.slice, self["image"])
        return cut(start=start, end=end, axis_names="WH")


def as_batch(values: Sequence[Any], layout: str) -> Any:
    """In the form that DALI takes fastest: a list costs it 6 microseconds an item."""
    if isinstance(values[0], str):  # the system reads a path up to its first zero
        paths = np.array([os.fsencode(path) for path in values])
        return paths.view(np.uint8).reshape(len(values), -1)
    if isinstance(values[0], bytes):
        return [np.frombuffer(each, np.uint8) for each in values]
    if not values[0].ndim:
        return np.array(values)
    return TensorListCPU([TensorCPU(each, layout) for each in values])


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
        self.sheet = sheet = Worksheet(self.name_of)
        self.streams: list[int] = []
        self.counts: list[int] = []

        def roll(_: types.BatchInfo) -> list[NDArray[np.float64]]:
            indices, epochs = sheet.results[self.samples]
            return (
                roll_dice(self.streams, self.counts, epochs, indices)
                if self.counts
                else []
            )

        self.samples = sheet.add(lambda b: self.schedule(b.iteration, b.epoch_idx))
        self.dice = sheet.add(roll)

    def name_of(self, place: int) -> str:
        index = int(self.sheet.results[self.samples][0][place])
        file = f" ({self.records.file(index)})" if self.records else ""
        return f"Sample {index}{file}"

    @do_not_convert
    def read(self, fields: Sequence[str], device: str, whole: bool = True) -> Record:
        """The fields of each record, with the image decoded on `device`. Unless the
        `whole` image is used, `Record.region` decodes its own part of it."""
        records, sheet = self.records, self.sheet
        assert records is not None
        if missing := set(fields) - {"index", *records.fields}:
            raise ValueError(f"The data has no {', '.join(sorted(missing))}.")
        encoded, wanted = records.storage != "array", (*fields, IMAGE_EXTENT)

        indices = sheet.add(lambda _: sheet.results[self.samples][0])
        rows = sheet.add(
            lambda _: [
                records.record(n, wanted) for n in sheet.results[indices].tolist()
            ]
        )

        def column(name: str) -> DataNode:
            if name == "index":
                return sheet.feed(indices, np.array)
            picture = name.partition("_")[0] == "image" and records.fields[name][1] == 3
            layout = "HWC" if picture and not (encoded and name == "image") else ""
            return sheet.feed(
                rows, lambda got: as_batch([r[name] for r in got], layout)
            )

        def extents(_: types.BatchInfo) -> NDArray[np.float32]:
            sizes = [
                row[IMAGE_EXTENT] if encoded else row["image"].shape[1::-1]
                for row in sheet.results[rows]
            ]
            return np.array(sizes, np.float32).T

        record = Record({name: column(name) for name in fields})
        if "image" not in fields:
            return record
        record.extent = Known(np.ones((2, 1), np.float32), sheet, sheet.add(extents))
        image, decoder = record["image"], "mixed" if device == "gpu" else "cpu"
        if encoded:
            image = fn.io.file.read(image) if records.storage == "path" else image
            record["image"] = fn.decoders.image(image, device=decoder)
            if not whole:
                record.decode = partial(fn.decoders.image_slice, image, device=decoder)
        else:
            record["image"] = to_device(image, device)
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
        number = len(self.streams)
        self.streams.append(stream)
        self.counts.append(int(np.prod(shape)))

        def fetch(_: types.BatchInfo) -> NDArray[Any]:
            return convert(self.sheet.results[self.dice][number].reshape(-1, *shape))

        example = convert(np.zeros((1, *shape)))
        if example.dtype not in (np.float32, bool):
            return self.sheet.feed(self.sheet.add(fetch), np.ascontiguousarray)
        axes = (*range(1, example.ndim), 0)
        place = self.sheet.add(lambda batch: fetch(batch).transpose(axes))
        return Known(example.transpose(axes), self.sheet, place)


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
