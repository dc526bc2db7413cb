"""A study made ready to run: its cells, their true values, and the job that serves each."""

import functools
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmle.fitting.batches import replicate_cost
from fastmle.fitting.inference import FitWarning
from fastmle.models import arguments
from fastmle.models.distribution import Distribution
from fastmle.models.family import Family
from fastmle.models.model import Sampler
from fastmle.models.samplers import constant_sampler
from fastmle.models.scalar import ScalarModel
from fastmle.models.sources import Draws, Generated, Kind, Source
from fastmle.study.cells import Cell, Generator, read_truth
from fastmle.study.job import Job, Span
from fastmle.study.rows import Layout, Options
from fastmle.study.truths import Censoring, true_values

_MOST_DISTORTION = 0.05


class Group(NamedTuple):
    """Cells that share a job. The arrays have a row for each cell, and a column for each tallied row."""

    job: Job
    cells: list[int]
    truths: np.ndarray
    asymptotic_errors: np.ndarray


def read_censoring(given: Any, cells: Sequence[Cell]) -> Censoring:
    if given is None:
        return None
    for cell in cells:
        if isinstance(cell.truth, Generator):
            raise ValueError("a generator does its own censoring: return (data, censored) from it")
        if not isinstance(cell.model.model, ScalarModel):
            raise ValueError(f"{cell.model.name} cannot take censored data")
    if arguments.is_number(given):
        if given != given:
            raise ValueError("censoring must be a time or a distribution, not NaN")
        return float(given)
    law = read_truth(given, "censoring, if not a time,")
    if isinstance(law, Generator):
        raise TypeError(
            "censoring must be a time or a distribution; to generate it, return (data, censored) from the truth"
        )
    return law


def sources(cells: Sequence[Cell], seed: int, censoring: Censoring, kinds: Sequence[Kind] = ()) -> Iterator[Source]:
    """One for each cell, made when it is reached, since a table may be large. `kinds` spare generators a call."""
    censor: Sampler | None = None
    if isinstance(censoring, float | Distribution):
        censor = constant_sampler(censoring) if isinstance(censoring, float) else censoring.sampler
    compiled = censoring is None or censor is not None
    truths = list(dict.fromkeys(cell.truth for cell in cells if isinstance(cell.truth, Distribution) and compiled))
    by_model: dict[Any, list[np.ndarray]] = {}
    for each in truths:
        by_model.setdefault(each.family.model, []).append(each.point)
    queues = {model: model.samplers(np.array(points)) for model, points in by_model.items()}
    waiting, last, sampler = set(truths), None, None
    for cell, kind in itertools.zip_longest(cells, kinds):
        truth = cell.truth
        if not (isinstance(truth, Distribution) and compiled):
            yield Generated(cell.model, cell.n, cell.key(seed), _function(truth, censoring), kind)
            continue
        if truth is not last:
            last, sampler = truth, next(queues[truth.family.model]) if truth in waiting else truth.sampler
            waiting.discard(truth)
            _check_distortion(truth, sampler.distortion)
        assert sampler is not None
        yield Draws(truth.family, cell.n, cell.key(seed), sampler, censor)


class _Censored(NamedTuple):
    """A generator function, for when SciPy draws the lifetimes or the censoring times."""

    truth: Any
    censoring: Any

    def __call__(self, rng: np.random.Generator, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        lifetimes, times = (
            each
            if isinstance(each, float)
            else each.sample(size, rng)
            if isinstance(each, Distribution)
            else each.function(rng, size)
            for each in self
        )
        return np.minimum(lifetimes, times), np.less(times, lifetimes)


def _function(truth: Any, censoring: Censoring) -> Any:
    return truth.function if censoring is None else _Censored(truth, censoring)


def _check_distortion(truth: Distribution, share: float) -> None:
    if share:
        message = f"at least {share:.2%} of the draws from {truth!r} overflow, underflow or round together in float64"
        if share >= _MOST_DISTORTION:
            raise ValueError(f"{message}, so a study would measure rounding; choose less extreme values")
        warnings.warn(f"{message}; the study describes the rounded data", FitWarning, stacklevel=2)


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
