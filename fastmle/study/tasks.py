"""A task is a run of chunks, sized to take a given time."""

import time
from collections.abc import Iterator
from typing import Any

from fastmle.study.job import Chunk, Job

Task = list[tuple[Job, Chunk]]
Outcome = tuple[list[Any], float]


def run_task(task: Task) -> Outcome:
    """The chunks' results, and the time that they took."""
    start = time.perf_counter()
    return [job.run(chunk) for job, chunk in task], time.perf_counter() - start


def work(replicates: int, n: int) -> int:
    return replicates * (n + 16)


def take(chunks: Iterator[tuple[Job, Chunk]], wanted: float) -> tuple[Task, int]:
    """At least one chunk while any is left, and the work that was taken."""
    task, taken = [], 0
    for job, chunk in chunks:
        task.append((job, chunk))
        if (taken := taken + work(chunk.count, chunk.source.n)) >= wanted:
            break
    return task, taken
