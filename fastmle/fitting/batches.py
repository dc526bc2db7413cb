"""Runs a plan over every replicate of a source, on threads."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fastmle.kernels.layout import LANES
from fastmle.models import arguments, plans
from fastmle.models.model import Model
from fastmle.models.sources import Source
from fastmle.models.workspace import padded

_MOST_REPLICATES = 2**15


def replicate_cost(model: Model, n: int) -> float:
    """In observations of a simple family, with what a replicate costs at any n."""
    return model.cost(n) + 16


def chunk_size(model: Model, n: int, work: float) -> int:
    """The replicates that make about this much work, in observations: a power of two, and whole blocks."""
    fitting = int(work / replicate_cost(model, n))
    return min(_MOST_REPLICATES, max(1 << max(fitting.bit_length() - 1, 0), 1 if model.split(n) else LANES))


def in_chunks(task: Callable[[int, int], None], count: int, size: int, workers: int | None) -> None:
    """Calls task(first, count). The error of the earliest chunk is the one raised."""
    if count <= size:
        return task(0, count)
    threads, stopped = arguments.workers(workers), threading.Event()

    def run_share(firsts: range) -> None:
        for first in firsts:
            if not stopped.is_set():
                task(first, min(size, count - first))

    # A thread takes a long run of chunks, so that two seldom wait for the same fresh page of memory.
    firsts, shares = range(0, count, size), list[range]()
    while firsts:
        length = max(1, len(firsts) // (2 * threads))
        shares, firsts = [*shares, firsts[:length]], firsts[length:]
    with ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(run_share, shares))
        finally:
            stopped.set()


def run(
    plan: plans.Plan, source: Source, count: int, workers: int | None, before: Callable[[int, int], None] | None = None
) -> np.ndarray:
    """The plan's columns. `before` is called on each chunk's range first."""
    program = plans.cached(plan)
    out = np.empty((program.columns, padded(count)))

    def task(first: int, size: int) -> None:
        if before is not None:
            before(first, size)
        workspace = program.acquire(source.n)
        source.feed(workspace, first, size)
        workspace.run(size, out, first)
        program.release(workspace)

    if count == 1:
        task(0, 1)
    else:
        in_chunks(task, count, _size(plan, source.n), workers)
    return out[:, :count]


@functools.lru_cache(64)
def _size(plan: plans.Plan, n: int) -> int:
    return chunk_size(plan.family.model, n, 2**16 if plan.intervals or plan.tests else 2**18)
