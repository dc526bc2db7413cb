"""A task is a list of spans, sized to take a given time."""

import time
from collections.abc import Sequence

from fastmle.study.design import Design
from fastmle.study.job import Job, Result, Span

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
        taken = 0
        while taken < self.work and (taken < wanted or not task):
            job, span = self._opened or next(self._remainders)
            self._opened, cost = None, self._costs[span.cell]
            size = span.chunk * min(int((wanted - taken) / (span.chunk * cost)) + 1, job.most_chunks)
            if size < span.size:
                self._opened = job, span._replace(first=span.first + size, size=span.size - size)
                span = span._replace(size=size)
            task.append((job, span))
            taken += span.size * cost
        self.work -= taken
        return task, taken
