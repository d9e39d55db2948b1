"""Keeps decoded images by a key, within a budget of bytes."""

import threading
from collections import deque
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from nvidia.dali import types


def bytes_of(images: Collection[Any]) -> int:
    """For images of one type."""
    dtype = np.dtype(types.to_numpy_type(next(iter(images)).dtype))
    values = np.prod([each.shape() for each in images], axis=1).sum()
    return int(values * dtype.itemsize)


class Chunk(NamedTuple):
    """Images that were decoded together. They share one allocation, so they leave the
    pool together."""

    images: dict[int, Any]
    size: int
    last_step: int


class Pool:
    """An image stays for as many steps as a partner may need it. With a `cache`, it
    then stays for good if there is room. Keeping the first images that fit gives more
    hits over shuffled epochs than keeping the latest would.

    `budget` is for the images' own device. A `host_budget` is for a cache in the host's
    memory, beside a GPU.
    """

    def __init__(self, budget: int, cache: bool = False, host_budget: int = 0) -> None:
        self.budget, self.cache, self.host_budget = budget, cache, host_budget
        self.lock = threading.Lock()
        self.decoded = 0
        """How many images have been decoded for it."""
        self.images: dict[int, Any] = {}
        self.on_host: dict[int, Any] = {}
        self.size = self.host_size = self.step = 0
        self.own: deque[Chunk] = deque()
        self.partners: deque[Chunk] = deque()
        """Images that were decoded as partners. They leave first if room is short, or
        else each miss would push out the images of later partners."""

    def add(self, images: dict[int, Any], steps: int, as_partners: bool) -> None:
        chunk = Chunk(images, bytes_of(images.values()), self.step + steps)
        (self.partners if as_partners else self.own).append(chunk)
        self.images |= images
        self.size += chunk.size

    def end_step(self) -> None:
        for queue in (self.partners, self.own):
            while queue and (self.size > self.budget or queue[0].last_step <= self.step):
                self.retire(queue.popleft())
        self.step += 1

    def retire(self, chunk: Chunk) -> None:
        if self.cache and self.size <= self.budget:
            return
        self.size -= chunk.size
        for index, image in chunk.images.items():
            del self.images[index]
            if self.host_budget and index not in self.on_host:
                size = bytes_of([image])
                if self.host_size + size <= self.host_budget:
                    self.on_host[index] = np.asarray(image.as_cpu())
                    self.host_size += size
