"""Calls a function in a process of its own, for work that could take this one down."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from dali_lab.errors import GraphError, LabError

Result = TypeVar("Result")


def child_environment() -> dict[str, str]:
    """In which another Python finds the modules that this one does."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def apart(function: Callable[..., Result], *arguments: Any) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, answer],
            input=pickle.dumps((function, arguments)),
            env=child_environment(),
            capture_output=True,
            check=False,
        )
        if not answer.exists():
            last_words = done.stderr.decode(errors="replace").strip().splitlines()[-2:]
            raise GraphError(f"DALI gave up: {' '.join(last_words)}")
        result: Result | LabError = pickle.loads(answer.read_bytes())
    if isinstance(result, LabError):
        raise result
    return result


def _main() -> None:
    function, arguments = pickle.loads(sys.stdin.buffer.read())
    try:
        result = function(*arguments)
    except LabError as error:
        result = error
    Path(sys.argv[1]).write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _main()
