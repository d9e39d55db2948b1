"""The worker process: runs the jobs that come over a socket, for as long as its parent lives."""

import os
import sys
import threading
import time
from multiprocessing.connection import Connection

from dali_lab.preview.execute import execute


def main() -> None:
    descriptor, parent = map(int, sys.argv[1:])
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    with Connection(descriptor) as connection:
        connection.send("ready")
        while True:
            try:
                job = connection.recv()
            except EOFError:
                return
            connection.send(execute(job))


def _exit_with(parent: int) -> None:
    """A worker that is stuck inside DALI never gets to see its socket close."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    main()
