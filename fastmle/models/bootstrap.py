"""Parametric percentile intervals: each replicate's resamples are a small study of their own."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmle.codegen import native
from fastmle.codegen.native import address_of, builtin
from fastmle.kernels import resample_layout as words
from fastmle.kernels.layout import LAW_BITS, LAW_FIRST, LAW_PARAMETERS, LAW_TABLE
from fastmle.models import arguments, plans
from fastmle.models.family import Family
from fastmle.models.model import Sampler
from fastmle.models.sources import Draws, Kind, Samples
from fastmle.models.targets import Target
from fastmle.models.workspace import Program
from fastmle.theory.alias import alias_table

MAX_RESAMPLES = 10**6
_MOST_MISSING = 0.1
_BATCH_BYTES = 2**20  # of laws and tables
_RUN, _PERCENTILES = builtin("pipeline.run"), builtin("resample.percentiles")
# The last step leaves an estimate within about 1e-8 of a standard error. Only the unused se would need more passes.
_SOLVER = plans.Solver(tolerance=1e-8)


@dataclass(frozen=True)
class Bootstrap:
    """An interval method. Without a seed of its own it takes the study's, or a fresh one for a fit."""

    resamples: int = 999
    seed: int | None = None


def bootstrap(resamples: int = 999, rng: Any = None) -> Bootstrap:
    """The parametric percentile interval, with this many resamples."""
    return Bootstrap(
        arguments.count("resamples", resamples, 9, MAX_RESAMPLES), None if rng is None else arguments.seed(rng)
    )


class _Batch(NamedTuple):
    """Replicates whose resamples differ only in their laws, so that one kernel call does them all."""

    size: int
    censoring: Sampler | None
    rows: list[int]
    samplers: list[Sampler]


class Resampler:
    def __init__(self, family: Family, targets: tuple[Target, ...], resamples: int, confidence_level: float) -> None:
        self._family, self._targets, self._resamples = family, targets, resamples
        tail, found = (1 - confidence_level) / 2, resamples - np.arange(int(_MOST_MISSING * resamples) + 1)
        self._ranks = np.maximum(((found + 1) * tail + 1e-9).astype(np.int64), 1)
        self._programs: dict[Kind, Program] = {}
        self._cancelled = np.zeros(1, np.int64)
        if (resamples + 1) * tail < 1 - 1e-9:
            raise ValueError(f"{resamples} resamples are too few for a level of {confidence_level}; ask for more")

    def cancel(self) -> None:
        self._cancelled[0] = 1

    def _program(self, kind: Kind) -> Program:
        if kind not in self._programs:
            plan = plans.Plan(self._family, kind, _SOLVER, self._targets)
            self._programs[kind] = plans.build(plan, 0, {"cancelled": self._cancelled})
        return self._programs[kind]

    def limits(self, points: np.ndarray, n: int, key: bytes, first: int, data: Samples | None) -> np.ndarray:
        """(target, side, replicate), for fits at `points`. Censored or weighted fits need their `data`."""
        model, limits = self._family.model, np.full((len(points), len(self._targets), 2), np.nan)
        left = ~np.isnan(points).any(axis=1)
        # The few replicates whose draws outrun a brief table are run again, from the same streams.
        for make in (functools.partial(model.brief_samplers, draws=n * self._resamples), model.samplers):
            rows = np.flatnonzero(left)
            limits[rows], left[rows] = np.nan, False
            for batch in self._batches(rows, _or_none(make, points[rows]), n, data):
                at = np.array(batch.rows, np.int64)
                limits[at], left[at] = self._run(batch, key, (first + at) * self._resamples)
        return limits.transpose(1, 2, 0)

    def _batches(
        self, rows: np.ndarray, samplers: Iterator[Sampler | None], n: int, data: Samples | None
    ) -> Iterator[_Batch]:
        batch, held = None, 0
        for row, sampler in zip(rows.tolist(), samplers, strict=True):
            if self._cancelled[0]:
                return
            if sampler is None or n > sampler.longest:
                continue
            if batch is None or data is not None or held > _BATCH_BYTES or sampler[:2] != batch.samplers[0][:2]:
                if batch is not None:
                    yield batch
                batch, held = _Batch(*((n, None) if data is None else _design(data.take(row, 1))), [], []), 0
            batch.rows.append(row)
            batch.samplers.append(sampler)
            held += sampler.law.nbytes if sampler.table is None else sampler.table.nbytes
        if batch is not None:
            yield batch

    def _run(self, batch: _Batch, key: bytes, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The limits, as (replicate, target, side), and which replicates' draws failed."""
        draws = Draws(self._family, batch.size, key, batch.samplers[0], batch.censoring)
        laws = np.array([each.law for each in batch.samplers])
        laws[:, LAW_TABLE] = [0 if each.table is None else address_of(each.table) for each in batch.samplers]
        limits, record = np.full((len(laws), len(self._targets), 2), np.nan), np.empty(words.RECORD_WORDS, np.int64)
        record[words.RUN] = native.address(_RUN, draws.kind.variant.split)
        record[words.LAWS], (record[words.LAW_COUNT], record[words.LAW_WIDTH]) = address_of(laws), laws.shape
        record[words.RANKS], record[words.MOST_MISSING] = address_of(self._ranks), len(self._ranks) - 1
        record[words.FIRSTS], record[words.LIMITS] = address_of(firsts), address_of(limits)
        program = self._program(draws.kind)
        workspace = program.acquire(batch.size)
        draws.feed(workspace, 0, self._resamples)
        workspace["count"] = self._resamples
        workspace.write_to(workspace.columns(self._resamples))
        workspace.call(_PERCENTILES, address_of(record))
        program.release(workspace)
        return limits, np.isnan(laws[:, LAW_FIRST])


def _or_none(make: Callable[[np.ndarray], Iterator[Sampler]], points: np.ndarray) -> Iterator[Sampler | None]:
    """None where the fitted law cannot be sampled; that interval fails."""
    done = 0
    while done < len(points):
        try:
            for sampler in make(points[done:]):
                done += 1
                yield sampler
        except ValueError:
            try:
                yield next(make(points[done : done + 1]))
            except ValueError:
                yield None
            done += 1


def _design(sample: Samples) -> tuple[int, Sampler | None]:
    """The size of a resample, and the Kaplan-Meier law of its censoring times (Efron 1981)."""
    x = sample.values[0]
    weights = np.ones_like(x) if sample.weights is None else sample.weights[0]
    if sample.weights is not None and not (sample.model.identical and np.allclose(weights, weights.round())):
        raise ValueError(
            "a bootstrap takes weights or omitted values only for a scalar law, as whole frequencies; "
            "repeat the weighted rows, and drop the missing ones"
        )
    size = (
        sample.n
        if sample.weights is None
        else arguments.count("the sum of the weights", weights.sum().round(), 1, arguments.MAX_N)
    )
    if sample.censored is None or not (sample.censored[0] * weights).any():
        return size, None
    times, index = np.unique(x, return_inverse=True)
    leaving, censored = np.bincount(index, weights), np.bincount(index, weights * sample.censored[0])
    # Events at a tied time come first, so they were not at risk of being censored there.
    at_risk = weights.sum() - np.cumsum(leaving) + censored
    surviving = np.cumprod(1 - np.divide(censored, at_risk, out=np.zeros_like(times), where=censored > 0))
    masses, times = -np.diff([1, *surviving, 0]), np.append(times, np.inf)
    masses, times = masses[masses > 1e-15], times[masses > 1e-15]
    first, table = alias_table(lambda at: np.log(masses[at.astype(int)]), 0, len(masses) - 1)
    law = np.zeros(LAW_PARAMETERS + len(table))
    law[LAW_BITS] = np.log2(len(table))
    law[LAW_PARAMETERS : LAW_PARAMETERS + len(times) - int(first)] = times[int(first) :]
    return size, Sampler(builtin("noise.alias"), builtin("noise.look_up"), law, table)
