"""Calls a function in a worker process."""

import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from dali_lab.processes import channel
from dali_lab.processes.fork_server import ForkServer, exit_reason
from dali_lab.runtime.errors import GraphError, LabError

Result = TypeVar("Result")

fork_server = ForkServer()


def start_call(worker: socket.socket, function: object, argument: object) -> None:
    """The worker takes on this process's folder and module path, and sends back the result."""
    folder = ""
    with suppress(OSError):
        folder = os.getcwd()  # noqa: PTH109
    channel.send(worker, (folder, list(filter(None, sys.path))))
    channel.send(worker, (function, argument))


def call_in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """The process serves this one call, so whatever it loads goes with it."""
    pid, worker = fork_server.fork()
    result: Result | LabError | None = None
    with worker:
        try:
            with suppress(EOFError, OSError):
                start_call(worker, _result_or_error, (function, arguments))
                result = channel.receive(worker)
        finally:
            code = fork_server.end(pid)
    if result is None:
        raise GraphError(f"DALI gave up ({exit_reason(code)}).")
    if isinstance(result, LabError):
        raise result
    return result


def _result_or_error(call: tuple[Callable[..., object], tuple[Any, ...]]) -> object:
    try:
        return call[0](*call[1])
    except LabError as error:
        return error
