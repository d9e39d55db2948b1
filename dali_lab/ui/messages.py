"""What passes between Python and the browser: commands one way, replies and news the other."""

import inspect
import logging
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from dali_lab.errors import LabError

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


def packed(content: Any, buffers: list[bytes]) -> Any:
    """The content with its bytes moved to `buffers`, which travel beside the JSON."""
    if isinstance(content, bytes):
        buffers.append(content)
        return {"$buffer": len(buffers) - 1}
    if isinstance(content, dict):
        return {key: packed(value, buffers) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [packed(item, buffers) for item in content]
    return content


def explain(error: Exception) -> str:
    """For the user. The traceback of an error that nothing foresaw goes to the log."""
    if isinstance(error, LabError):
        return str(error)
    logging.getLogger(__name__).error("The editor failed", exc_info=error)
    return f"{type(error).__name__}: {error}"
