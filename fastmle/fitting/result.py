"""The result of `fit`."""

import functools
import importlib
import math
from typing import Any, NamedTuple

import numpy as np

from fastmle.fitting import batches, inference
from fastmle.kernels.layout import (
    DETAIL_ITERATIONS,
    DETAIL_LOGLIK,
    DETAIL_TOTAL,
    DETAIL_VECTORS,
    INFINITE_STATISTIC,
    STATUS_COLUMN,
    TARGET_COLUMN,
    Status,
)
from fastmle.models import arguments, asymptotics, choices, plans
from fastmle.models.bootstrap import Bootstrap, Resampler
from fastmle.models.digests import stream_key
from fastmle.models.distribution import Distribution, Grid, is_single
from fastmle.models.sources import Source
from fastmle.models.targets import Target, resolve, resolve_all
from fastmle.theory.delta import Delta, covariance_from


class TestResult(NamedTuple):
    statistic: Any
    df: int
    pvalue: Any


class Fit:
    """Estimates and inference for one sample (as floats) or a batch (as arrays of the batch's shape).

    It keeps its own copy of the data, or the means to draw them again, for the inferences asked of it later.
    """

    def __init__(
        self, plan: plans.Plan, source: Source, columns: np.ndarray, shape: tuple[int, ...], workers: int | None = None
    ) -> None:
        self.plan, self.source, self.columns, self.shape, self._workers = plan, source, columns, shape, workers
        self.family = plan.family
        self._arrays: dict[int, dict[str, Any]] = {}

    def _shaped(self, values: np.ndarray) -> Any:
        """From replicates on the first axis."""
        return values.reshape(self.shape + values.shape[1:]) if self.shape or values.ndim > 1 else values.item()

    def _by_name(self, first: int) -> dict[str, Any]:
        family = self.family
        if not self.shape and family.all_scalar:
            return {name: self.columns.item(first + 2 * at) for at, name in enumerate(family.parameters)}
        if first not in self._arrays:
            rows = self.columns[first : first + 2 * len(family.elements) : 2]
            self._arrays[first] = family.by_name(rows.T.reshape(*self.shape, len(rows)).copy())
        return self._arrays[first]

    @property
    def estimate(self) -> dict[str, Any]:
        return self._by_name(TARGET_COLUMN)

    @property
    def se(self) -> dict[str, Any]:
        return self._by_name(TARGET_COLUMN + 1)

    @property
    def labels(self) -> list[str]:
        """The names of the rows of `cov`."""
        return list(self.family.labels)

    @functools.cached_property
    def cov(self) -> np.ndarray:
        return self.delta(self.labels).cov

    @property
    def status(self) -> Any:
        codes = self.columns[STATUS_COLUMN].astype(np.int8)
        return codes.reshape(self.shape) if self.shape else Status(codes.item())

    def _detail(self, row: int) -> np.ndarray:
        return self.columns[self.plan.detail_column + row]

    @property
    def loglik(self) -> Any:
        """With all its constants, and without any prior."""
        return self._shaped(self._logliks.copy())

    @functools.cached_property
    def _logliks(self) -> np.ndarray:
        if self.plan.constants:
            return self._detail(DETAIL_LOGLIK)
        columns = batches.run(self.plan._replace(constants=True), self.source, self.columns.shape[1], self._workers)
        return np.where(np.isnan(self._detail(DETAIL_LOGLIK)), np.nan, columns[self.plan.detail_column + DETAIL_LOGLIK])

    @property
    def aic(self) -> Any:
        return 2 * len(self.family.free) - 2 * self.loglik

    @property
    def bic(self) -> Any:
        with np.errstate(divide="ignore"):
            return self._shaped(len(self.family.free) * np.log(self._detail(DETAIL_TOTAL))) - 2 * self.loglik

    @property
    def iterations(self) -> Any:
        """Passes over the likelihood after the first, from all starts."""
        return self._shaped(np.nan_to_num(self._detail(DETAIL_ITERATIONS)).astype(int))

    @property
    def n(self) -> Any:
        """The number of observations; with weights or omitted values, each sample's total weight."""
        if not self.source.kind.weighted:
            return self.source.n
        totals = self._detail(DETAIL_TOTAL)
        return self._shaped(totals.astype(int) if (totals % 1 == 0).all() else totals.copy())

    @property
    def points(self) -> np.ndarray:
        """The solver's coordinates, a row for each sample. At a boundary they stop just short of it."""
        return self._vectors[:, : len(self.family.fixed_point)]

    @property
    def _vectors(self) -> np.ndarray:
        return self.columns[self.plan.detail_column + DETAIL_VECTORS :].T

    @property
    def distribution(self) -> Distribution | Grid:
        """The fitted law (at a boundary, one far along the way to the limit); for a batch, a flat list of them."""
        if (self.columns[STATUS_COLUMN] > Status.BOUNDARY).any():
            raise ValueError("a sample without an estimate has no fitted distribution; see fit.status")
        family = self.family
        elements = asymptotics.values(family, resolve_all(family, family.elements), self.points)
        laws = [
            Distribution(family, family.fixed | family.by_name(row), point.copy())
            for row, point in zip(elements, self.points, strict=True)
        ]
        return Grid(laws) if self.shape else laws[0]

    def _run(self, targets: list[Target], **more: Any) -> tuple[plans.Plan, np.ndarray]:
        plan = self.plan._replace(targets=tuple(targets), detail=False, **more)
        columns = batches.run(plan, self.source, self.columns.shape[1], self._workers)
        columns[:, self.columns[STATUS_COLUMN] > Status.BOUNDARY] = np.nan
        return plan, columns

    def _estimates(self, targets: list[Target]) -> tuple[np.ndarray, np.ndarray]:
        """Estimates and standard errors, by sample and target."""
        known = {target: at for at, target in enumerate(self.plan.targets)}
        if all(each in known for each in targets):
            columns, rows = self.columns, TARGET_COLUMN + 2 * np.array([known[each] for each in targets], int)
        else:
            columns, rows = self._run(targets)[1], TARGET_COLUMN + 2 * np.arange(len(targets))
        return columns[rows].T, columns[rows + 1].T

    def delta(self, target: Any) -> Delta:
        """A target's estimate and standard error; for a list of targets, arrays and their covariance."""
        family, targets = self.family, resolve_all(self.family, target)
        estimates, errors = self._estimates(targets)
        if is_single(target, targets):
            return Delta(self._shaped(estimates[:, 0]), self._shaped(errors[:, 0]))
        k = len(family.fixed_point)
        local = self._vectors[:, 2 * k :].reshape(-1, k, k)[:, family.free][:, :, family.free]
        correlations = asymptotics.errors_from(family, targets, self.points, self._vectors[:, k : 2 * k], local)[1]
        return Delta(*map(self._shaped, (estimates, errors, covariance_from(errors, correlations))))

    def confidence_interval(self, target: Any, method: Any = None, confidence_level: float = 0.95) -> tuple[Any, Any]:
        """(low, high), by "wald", "wald_link", "score", "lr" or "bootstrap". Several targets add a last axis."""
        level, targets = arguments.probability("confidence_level", confidence_level), resolve_all(self.family, target)
        methods = [
            inference.default_method(each) if method is None else inference.interval_method(method) for each in targets
        ]
        limits = np.full((len(targets), 2, self.columns.shape[1]), np.nan)
        for chosen in dict.fromkeys(methods):
            rows = [at for at, each in enumerate(targets) if methods[at] == chosen]
            rows = [at for at in rows if inference.is_defined(chosen, [targets[at]], self.plan.solver.information)]
            if rows:
                limits[rows] = self._limits([targets[at] for at in rows], chosen, level)
        low, high = limits[0] if is_single(target, targets) else limits.transpose(1, 2, 0)
        return self._shaped(low), self._shaped(high)

    def _limits(self, targets: list[Target], method: str | Bootstrap, level: float) -> np.ndarray:
        if isinstance(method, Bootstrap):
            return self._bootstrap(targets, method, level)
        if method == "wald":
            estimates, errors = (each.T for each in self._estimates(targets))
            centre, half = np.where(errors == math.inf, 0, estimates), arguments.normal_critical(level) * errors
            return np.stack([centre - half, centre + half], axis=1)
        intervals = tuple(inference.kernel_interval(at, each, method, level) for at, each in enumerate(targets))
        plan, columns = self._run(targets, intervals=intervals)
        return columns[plan.interval_column :].reshape(len(targets), 2, -1)

    def _bootstrap(self, targets: list[Target], method: Bootstrap, level: float) -> np.ndarray:
        resampler, source = Resampler(self.family, tuple(targets), method.resamples, level), self.source
        key = stream_key(arguments.seed(method.seed), "bootstrap", source.n, np.empty(0))
        limits = np.empty((len(targets), 2, len(self.points)))

        def task(first: int, count: int) -> None:
            data = source.take(first, count) if source.kind.weighted or source.kind.censored else None
            limits[..., first : first + count] = resampler.limits(
                self.points[first : first + count], source.n, key, first, data
            )

        batches.in_chunks(task, len(self.points), 16, self._workers)
        return limits

    def _statistics(self, targets: list[Target], nulls: tuple[plans.Null, ...], method: str) -> np.ndarray:
        plan, columns = self._run(targets, tests=nulls, score_tests=method == "score")
        statistics = columns[plan.test_column + choices.TESTS.index(method) :: len(choices.TESTS)]
        return np.where(statistics >= INFINITE_STATISTIC, math.inf, statistics)

    def test(self, null: Any, method: str = "lr") -> TestResult:
        """Tests that targets have given values, such as {"shape": 1}, by "lr", "wald" or "score"."""
        from scipy import special

        method = arguments.choice("test method", method, choices.TESTS)
        ok = self.points[self.columns[STATUS_COLUMN] == Status.OK]
        targets, values = inference.read_null(self.family, null, ok[0] if len(ok) else self.family.fixed_point)
        statistic, df = np.full(len(self.points), np.nan), sum(each.degrees for each in targets)
        if inference.is_defined(method, targets, self.plan.solver.information):
            statistic = self._statistics(targets, (tuple(enumerate(values)),), method)[0]
        return TestResult(self._shaped(statistic), df, self._shaped(special.chdtrc(df, statistic)))

    def profile(self, target: Any, values: Any) -> Any:
        """The highest log-likelihood with the target at each value: the batch's shape, then that of `values`.

        With a prior it is `loglik` less the fall in the log-posterior.
        """
        found, grid = resolve(self.family, target), arguments.real_array("values", values).astype(float)
        inside = (grid.ravel() > found.low) & (grid.ravel() < found.high)
        falls = np.tile(np.where(np.isnan(grid.ravel()), np.nan, math.inf), (len(self.points), 1))
        falls[:, (grid.ravel() == found.low) | (grid.ravel() == found.high)] = np.nan
        falls[self._estimates([found])[0] == grid.ravel()] = 0.0
        if inside.any():
            nulls = tuple(((0, value),) for value in grid.ravel()[inside].tolist())
            falls[:, inside] = self._statistics([found], nulls, "lr").T / 2
        heights = (self._logliks[:, None] - falls).reshape(self.shape + grid.shape)
        return heights if heights.ndim else float(heights)

    def bias_corrected(self) -> dict[str, Any]:
        """The estimates less their first-order bias. Those on a boundary are left as they are."""
        family, targets = self.family, resolve_all(self.family, None)
        asymptotics.require_expansions(family, self.source.kind.censored)
        status, totals = self.columns[STATUS_COLUMN], self._detail(DETAIL_TOTAL)
        values = inference.corrected(family, targets, self._estimates(targets)[0], status, self.points, totals)
        return family.by_name(values.reshape(*self.shape, len(targets)))

    def plot(self, target: Any = None, confidence_level: float = 0.95) -> Any:
        """A Matplotlib figure of the profile likelihood, with the estimate, the interval and the Wald parabola."""
        return importlib.import_module("fastmle.plots").profile(self, target, confidence_level)

    def _repr_html_(self) -> str:
        from fastmle.fitting.display import describe_html

        return describe_html(self)

    def __repr__(self) -> str:
        from fastmle.fitting.display import describe

        return describe(self)
