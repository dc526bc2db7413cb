"""Hands tasks to a pool, a bounded number at a time, and takes their results in order."""

import collections
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from typing import Any, Protocol

from fastmle.models import arguments
from fastmle.study.design import Design
from fastmle.study.ledger import Ledger
from fastmle.study.tasks import Backlog, Outcome, Task, run_task

_TASKS_A_WORKER = 3
_SHORTEST_SHARE = 1 / 64  # of a full task


class Pool(Protocol):
    @property
    def size(self) -> int:
        """The tasks that it runs at once."""

    @property
    def task_seconds(self) -> float:
        """Long enough to hide the cost of handing a task out."""

    def submit(self, task: Task) -> Callable[[], Outcome]:
        """Gives a function that waits for the outcome."""

    def close(self, finished: bool) -> None:
        """Drops the tasks that are left."""


class Threads:
    task_seconds = 0.02

    def __init__(self, design: Design, size: int) -> None:
        self._jobs = [group.job for group in design.groups]
        self.size, self._executor = size, ThreadPoolExecutor(size, "fastmle")
        for job in self._jobs:
            job.program.busy = True

    def submit(self, task: Task) -> Callable[[], Outcome]:
        return self._executor.submit(run_task, task).result

    def close(self, finished: bool) -> None:
        for job in self._jobs:
            job.cancel()
        # An interrupt does not wait for a thread that is compiling, or inside a user's function.
        self._executor.shutdown(wait=finished, cancel_futures=True)


def run(design: Design, ledger: Ledger, executor: Any, workers: int | None, report: Callable[[int], None]) -> None:
    """Does what the ledger lacks. `report` is told the number of replicates done, in this thread."""
    if executor is not None:
        from fastmle.study.remote import Remote

        try:
            return _run(design, ledger, Remote(executor, workers), report)
        except BrokenExecutor as error:
            # A process pool that loses one worker takes no more tasks.
            message = f"the executor broke, so the study goes on in this process, with the same results: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            workers = None
    return _run(design, ledger, Threads(design, arguments.workers(workers)), report)


def _run(design: Design, ledger: Ledger, pool: Pool, report: Callable[[int], None]) -> None:
    counts = [each.done for each in ledger.entries]
    backlog, done = Backlog(design, counts), sum(counts)
    pending: collections.deque[tuple[Task, int, Callable[[], Outcome]]] = collections.deque()
    speed, total = 0.0, design.reps * len(counts)
    try:
        if done:
            report(done)
        while done < total:
            # Tasks grow with the measured speed, and shrink at the end so that workers finish together.
            while backlog.work and len(pending) < (size := pool.size) * (_TASKS_A_WORKER if speed else 1):
                longest = speed * pool.task_seconds
                task, taken = backlog.take(min(longest, max(backlog.work / (2 * size), longest * _SHORTEST_SHARE)))
                pending.append((task, taken, pool.submit(task)))
            task, taken, wait = pending.popleft()
            results, seconds = wait()
            speed = taken / seconds
            for (_, span), result in zip(task, results, strict=True):
                ledger.add(span, *result)
                done += span.size
            report(done)
    finally:
        pool.close(finished=done == total)
