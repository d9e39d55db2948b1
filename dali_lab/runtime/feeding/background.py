"""Work for a batch that is done on other threads, before DALI asks for the batch."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..plan.batch_plan import PlannedBatch

Task = Callable[[PlannedBatch], Any]


class Background:
    """Each named thread runs its tasks in the order in which they were added, batch
    after batch. So a task may use the result of an earlier one on its own thread."""

    def __init__(self) -> None:
        self.tasks: list[tuple[Task, ThreadPoolExecutor]] = []
        self.threads: dict[str, ThreadPoolExecutor] = {}

    def add(self, thread: str, task: Task) -> Task:
        """Returns a function that gives the task's result for a batch."""
        if thread not in self.threads:
            self.threads[thread] = ThreadPoolExecutor(1, f"dali_lab {thread}")
        self.tasks.append((task, self.threads[thread]))
        return lambda batch: batch.prepared[task].result()

    def close(self) -> None:
        """Ends the threads, and lets go of all that the tasks hold."""
        for thread in self.threads.values():
            thread.shutdown(wait=False, cancel_futures=True)
        self.tasks.clear()

    def start(self, batch: PlannedBatch) -> None:
        for task, thread in self.tasks:
            if task not in batch.prepared:
                batch.prepared[task] = thread.submit(task, batch)

    def finish(self, batch: PlannedBatch) -> None:
        """Waits for the batch's tasks, and raises the first one's error."""
        for future in batch.prepared.values():
            future.result()
