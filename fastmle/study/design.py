"""A study made ready to run: its cells, their true values, and the job that serves each."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmle.fitting.batches import replicate_cost
from fastmle.models.family import Family
from fastmle.models.sources import Source
from fastmle.study.cells import Cell, Generator
from fastmle.study.job import Job, Span
from fastmle.study.origins import sources
from fastmle.study.rows import Layout, Options
from fastmle.study.truths import Censoring, true_values


class Group(NamedTuple):
    """Cells that share a job. The arrays have a row for each cell, and a column for each tallied row."""

    job: Job
    cells: list[int]
    truths: np.ndarray
    asymptotic_errors: np.ndarray


class Design:
    def __init__(self, cells: list[Cell], reps: int, seed: int, censoring: Censoring, options: Options) -> None:
        self.cells, self.reps, self.seed, self.censoring, self.options = cells, reps, seed, censoring, options
        members: dict[tuple[Family, bool, Any], list[int]] = {}
        for at, cell in enumerate(cells):
            # Generators may differ in whether they censor.
            origin = cell.truth.function if isinstance(cell.truth, Generator) else type(cell.truth)
            members.setdefault((cell.model, cell.model.model.split(cell.n), origin), []).append(at)
        self.groups = [self._group(indices) for indices in members.values()]
        self.places = {cell: (group, row) for group in self.groups for row, cell in enumerate(group.cells)}
        sizes = functools.cache(lambda job, n: (job.chunk_size(n), math.ceil(replicate_cost(job.program.model, n))))
        # By cell: the replicates in a chunk, and the work of one.
        self.chunk_sizes, self.costs = zip(
            *(sizes(self.places[at][0].job, cell.n) for at, cell in enumerate(cells)), strict=True
        )

    def _group(self, indices: list[int]) -> Group:
        cells = [self.cells[at] for at in indices]
        first, model = self.source(indices[0]), cells[0].model
        point = cells[0].truth.point if cells[0].well_specified else model.fixed_point  # type: ignore[union-attr]
        job = Job(layout := Layout(model, self.options, first, point))
        values, errors = (each[:, layout.row_targets] for each in true_values(cells, layout.targets, self.censoring))
        criticals = np.broadcast_to(layout.test_criticals, (len(cells), len(layout.test_criticals)))
        return Group(job, indices, np.hstack([values, criticals]).copy(), errors)

    def source(self, cell: int) -> Source:
        return next(sources([self.cells[cell]], self.seed, self.censoring))

    def remainders(self, done: Sequence[int]) -> Iterator[tuple[Job, Span]]:
        """What each cell lacks, in order, given the replicates that it has done."""
        wanted = [at for at in range(len(self.cells)) if done[at] < self.reps]
        cells, kinds = [self.cells[at] for at in wanted], [self.places[at][0].job.layout.plan.kind for at in wanted]
        for at, source in zip(wanted, sources(cells, self.seed, self.censoring, kinds), strict=True):
            (job, _, truths, _), row = self.places[at]
            bootstrap = job.layout.bootstrap
            key = self.cells[at].key(self.seed, f"bootstrap {bootstrap.seed}") if bootstrap else b""
            yield job, Span(at, done[at], self.reps - done[at], self.chunk_sizes[at], source, truths[row], key)
