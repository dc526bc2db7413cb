"""Hands chunks to an executor, a bounded number at a time, and takes their results in order."""

import collections
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from fastmle.study.design import Design
from fastmle.study.job import Chunk, Job
from fastmle.study.ledger import Ledger

Task = list[tuple[Job, Chunk]]
_TASK_SECONDS = 0.02


def run_task(task: Task) -> tuple[list[Any], float]:
    """The chunks' results, and the time that they took."""
    start = time.perf_counter()
    return [job.run(chunk) for job, chunk in task], time.perf_counter() - start


def _work(chunk: Chunk) -> int:
    return chunk.count * (chunk.source.n + 16)


def _take(chunks: Iterator[tuple[Job, Chunk]], work: float) -> Task:
    task: Task = []
    for pair in chunks:
        task.append(pair)
        if (work := work - _work(pair[1])) <= 0:
            break
    return task


def run(design: Design, ledger: Ledger, workers: int, report: Callable[[int], None]) -> None:
    """`report` is told the number of replicates done, in this thread."""
    chunks, done = design.chunks(list(ledger.done)), sum(ledger.done)
    left = sum((design.reps - each) * (cell.n + 16) for cell, each in zip(design.cells, ledger.done, strict=True))
    pending: collections.deque[tuple[Task, Future[Any]]] = collections.deque()
    speed = 0.0
    pool = ThreadPoolExecutor(workers, "fastmle")
    for group in design.groups:
        group.job.program.busy = True
    try:
        while True:
            # Tasks grow with the measured speed, and shrink at the end so that workers finish together.
            while len(pending) < 3 * workers and (
                task := _take(chunks, min(speed * _TASK_SECONDS, left / (2 * workers)))
            ):
                pending.append((task, pool.submit(run_task, task)))
                left -= sum(_work(chunk) for _, chunk in task)
            if not pending:
                return
            task, future = pending.popleft()
            results, seconds = future.result()
            speed = sum(_work(chunk) for _, chunk in task) / seconds
            for (_, chunk), result in zip(task, results, strict=True):
                ledger.add(chunk, *result)
                done += chunk.count
            report(done)
    finally:
        for group in design.groups:
            group.job.cancel()
        pool.shutdown(cancel_futures=True)
