"""A cache that is bounded by bytes."""

from collections import OrderedDict
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Cache(Generic[Key, Value]):
    """Drops what was used longest ago."""

    def __init__(self, most_bytes: int) -> None:
        self._room = self._most = most_bytes
        self._entries: OrderedDict[Key, tuple[Value, int]] = OrderedDict()

    def __contains__(self, key: Key) -> bool:
        return key in self._entries

    def get(self, key: Key) -> Value:
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Key, value: Value, size: int) -> None:
        if size > self._most or key in self._entries:
            return
        self._entries[key] = value, size
        self._room -= size
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][1]
