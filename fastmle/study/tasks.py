"""A task is a list of spans, sized to take a given time."""

import time
from collections.abc import Sequence

from fastmle.study.design import Design
from fastmle.study.job import Job, Result, Span

_TABLE_BYTES = 2**22  # in a task, since each of a great many tiny cells may have a table of its own

Task = list[tuple[Job, Span]]
Outcome = tuple[list[Result], float]


def run_task(task: Task) -> Outcome:
    """The spans' results, and the time that they took."""
    start = time.perf_counter()
    alike: dict[tuple[Job, int], list[Span]] = {}
    for job, span in task:
        alike.setdefault((job, span.source.n), []).append(span)
    results = {(job, n): iter(job.run(spans)) for (job, n), spans in alike.items()}
    return [next(results[job, span.source.n]) for job, span in task], time.perf_counter() - start


class Backlog:
    """What is left of a study, after the replicates that each cell has done. Work is as `Design.costs` counts it."""

    def __init__(self, design: Design, done: Sequence[int]) -> None:
        self._remainders = design.remainders(done)
        self._opened: tuple[Job, Span] | None = None
        self._costs = design.costs
        self.work = sum((design.reps - count) * cost for count, cost in zip(done, self._costs, strict=True))

    def take(self, wanted: float) -> tuple[Task, int]:
        """At least one chunk, and the work that was taken."""
        task: Task = []
        taken = held = 0
        while taken < self.work and (taken < wanted or not task) and held < _TABLE_BYTES:
            job, span = self._opened or next(self._remainders)
            held += 0 if self._opened else span.source.table_bytes
            self._opened, cost = None, self._costs[span.cell]
            size = span.chunk * min(int((wanted - taken) / (span.chunk * cost)) + 1, job.most_chunks)
            if size < span.size:
                self._opened = job, span._replace(first=span.first + size, size=span.size - size)
                span = span._replace(size=size)
            task.append((job, span))
            taken += span.size * cost
        self.work -= taken
        return task, taken
