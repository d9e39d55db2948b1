"""What passes between Python and the browser: commands one way, replies and news the other."""

import inspect
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from typing import Any, Protocol, TypeVar

from dali_lab.runtime.errors import LabError

Method = TypeVar("Method", bound=Callable[..., Any])


class Send(Protocol):
    def __call__(self, kind: str, /, **content: Any) -> None: ...


def command(method: Method) -> Method:
    """Lets the browser call the method, by its name."""
    vars(method)["is_command"] = True
    return method


def commands_of(*owners: object) -> dict[str, Callable[..., Any]]:
    return {
        name: getattr(owner, name)
        for owner in owners
        for name, method in inspect.getmembers(type(owner))
        if hasattr(method, "is_command")
    }


class Outbox:
    """Batches all of a command's messages into one, since each costs JupyterLab milliseconds."""

    def __init__(self, send: Callable[[Any, list[bytes]], None]) -> None:
        self._send, self._lock = send, threading.RLock()
        self._waiting: list[dict[str, Any]] = []
        self._holder: threading.Thread | None = None
        self._command_context: Context | None = None
        """ipykernel routes the next command to the shell of the last message sent. Messages use the
        latest command's context, so that a running cell does not block the next command."""

    def tell(self, kind: str, /, **content: Any) -> None:
        """Queues a message. A call from another thread flushes the queue, preserving the order."""
        with self._lock:
            self._waiting.append({"kind": kind, **content})
            if threading.current_thread() is not self._holder:
                self._flush()

    @contextmanager
    def held(self) -> Iterator[None]:
        self._holder, self._command_context = threading.current_thread(), copy_context()
        try:
            yield
        finally:
            with self._lock:
                self._holder = None
                self._flush()

    def _flush(self) -> None:
        buffers: list[bytes] = []
        waiting, self._waiting = self._waiting, []
        if waiting:
            context = (self._command_context or copy_context()).copy()
            context.run(self._send, {"messages": _packed(waiting, buffers)}, buffers)


def _packed(content: Any, buffers: list[bytes]) -> Any:
    """The content with its bytes moved to `buffers`, which travel beside the JSON."""
    if isinstance(content, bytes):
        buffers.append(content)
        return {"$buffer": len(buffers) - 1}
    if isinstance(content, dict):
        return {key: _packed(value, buffers) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_packed(item, buffers) for item in content]
    return content


def explain(error: Exception) -> str:
    """For the user. The traceback of an error that nothing foresaw goes to the log."""
    if isinstance(error, LabError):
        return str(error)
    logging.getLogger(__name__).error("The editor failed", exc_info=error)
    return f"{type(error).__name__}: {error}"
