"""Parametric percentile intervals: each replicate's resamples are a small study of their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmle.codegen.native import builtin
from fastmle.kernels.layout import LAW_BITS, LAW_PARAMETERS, TARGET_COLUMN
from fastmle.models import arguments, plans
from fastmle.models.family import Family
from fastmle.models.model import Sampler
from fastmle.models.sources import Draws, Kind, Samples
from fastmle.models.targets import Target
from fastmle.models.workspace import Program
from fastmle.theory.alias import alias_table

MAX_RESAMPLES = 10**6
_MOST_MISSING = 0.1
_SOLVER = plans.Solver(tolerance=plans.STUDY_TOLERANCE)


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


class Resampler:
    def __init__(self, family: Family, targets: tuple[Target, ...], resamples: int, confidence_level: float) -> None:
        self._family, self._targets, self._resamples = family, targets, resamples
        self._tail = (1 - confidence_level) / 2
        self._programs: dict[Kind, Program] = {}
        self._cancelled = np.zeros(1, np.int64)
        if (resamples + 1) * self._tail < 1 - 1e-9:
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
        count, resamples = len(self._targets), self._resamples
        estimates = np.full((count, len(points), resamples), np.nan)
        rows = np.flatnonzero(~np.isnan(points).any(axis=1))
        for row, sampler in zip(rows.tolist(), self._samplers(points[rows]), strict=True):
            if sampler is None or n > sampler.longest or self._cancelled[0]:
                continue
            size, censoring = (n, None) if data is None else _design(data.take(row, 1))
            draws = Draws(self._family, size, key, sampler, censoring, (first + row) * resamples)
            program = self._program(draws.kind)
            workspace = program.acquire(size)
            draws.feed(workspace, 0, resamples)
            workspace.run(resamples, out := workspace.columns(resamples))
            estimates[:, row] = out[TARGET_COLUMN : TARGET_COLUMN + 2 * count : 2, :resamples]
            program.release(workspace)
        estimates.sort()
        found = resamples - np.isnan(estimates).sum(axis=-1)
        rank = np.maximum(((found + 1) * self._tail + 1e-9).astype(int), 1)
        limits = np.take_along_axis(estimates, np.stack([rank - 1, found - rank], axis=-1), axis=-1)
        limits[resamples - found > _MOST_MISSING * resamples] = np.nan
        return limits.transpose(0, 2, 1)

    def _samplers(self, points: np.ndarray) -> Iterator[Sampler | None]:
        """None where the fitted law cannot be sampled; that interval fails."""
        done = 0
        while done < len(points):
            try:
                for sampler in self._family.model.samplers(points[done:]):
                    done += 1
                    yield sampler
            except ValueError:
                try:
                    yield next(self._family.model.samplers(points[done : done + 1]))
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
