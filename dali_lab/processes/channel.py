"""Objects over a socket, with large arrays beside the pickle rather than copied into it.

Each crosses in one system call. Reading in pieces would have to win back the GIL for each,
which is slow while another thread of the kernel is busy.
"""

import pickle
import socket
import struct
from typing import Any

import numpy as np

_LENGTH = struct.Struct("Q")
_SMALL = 2**16


def send(end: socket.socket, message: object) -> None:
    views: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if not (small := buffer.raw().nbytes < _SMALL):
            views.append(buffer.raw())
        return small

    body = pickle.dumps(message, protocol=5, buffer_callback=stays_inside)
    head = pickle.dumps((body, [view.nbytes for view in views]))
    end.sendall(_LENGTH.pack(len(head)) + head)
    for view in views:
        end.sendall(view)


def receive(end: socket.socket) -> Any:
    """Raises EOFError once the other end is closed."""
    (length,) = _LENGTH.unpack(_read(end, _LENGTH.size))
    body, sizes = pickle.loads(_read(end, length))
    return pickle.loads(body, buffers=[_read(end, size) for size in sizes])


def _read(end: socket.socket, size: int) -> memoryview:
    rest = content = np.empty(size, np.uint8).data  # a bytearray would be filled with zeros first
    while rest.nbytes:
        if not (count := end.recv_into(rest, 0, socket.MSG_WAITALL)):
            raise EOFError
        rest = rest[count:]
    return content
