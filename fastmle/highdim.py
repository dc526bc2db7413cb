"""Logistic regression when p / n is not small: the limit of the MLE, and inference corrected by it.

The theory is for Gaussian covariates of mean zero and any covariance, with no intercept.
kappa is p / n, and gamma^2 is the variance of the true linear predictor.
"""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from fastmle.catalogue.regression import gaussian_design, logistic_regression
from fastmle.fitting import batches
from fastmle.fitting.inference import FitWarning, read_null
from fastmle.fitting.result import Fit, TestResult
from fastmle.kernels.layout import STATUS_COLUMN, Status
from fastmle.models import arguments, plans
from fastmle.models.distribution import is_single
from fastmle.models.family import Family
from fastmle.models.regression.designs import FixedDesign
from fastmle.models.regression.format import LOGISTIC
from fastmle.models.regression.model import Regression
from fastmle.models.sources import Samples
from fastmle.models.targets import Target, resolve_all
from fastmle.theory import logistic_samples, separability
from fastmle.theory.state_evolution import StateEvolution, solve, table

__all__ = ["Adjusted", "StateEvolution", "adjust", "existence_boundary", "state_evolution"]

_METHODS = ("sloe", "probe_frontier")
_PROBES = 24
_SOLVER = plans.Solver(tolerance=plans.STUDY_TOLERANCE)


def existence_boundary(gamma: float) -> float:
    """The kappa above which the data are separable, so that the MLE does not exist."""
    return separability.boundary(_signal(gamma))


def state_evolution(kappa: float, gamma: float) -> StateEvolution:
    """`alpha`, `sigma`, `lam` and `lr_factor`, for N(0, 1/n) covariates. Raises beyond the existence boundary."""
    if not arguments.is_number(kappa) or not kappa > 0:
        raise ValueError(f"kappa is p / n, so it must be a positive number, not {kappa!r}")
    return solve(float(kappa), _signal(gamma))


def _signal(gamma: Any) -> float:
    if not arguments.is_number(gamma) or not 0 <= gamma <= separability.MAX_GAMMA:
        raise ValueError(f"gamma must be a number from 0 to {separability.MAX_GAMMA:g}, not {gamma!r}")
    return float(gamma)


class Adjusted:
    """A logistic fit, corrected. As in a `Fit`, `estimate`, `se` and `pvalue` are mappings with the key "beta".

    `gamma` is the estimated signal strength, and `alpha`, `sigma`, `lam` and `lr_factor` are the limit's there.
    `pvalue` is Wald's, for each coefficient being zero. A sample without an MLE has NaN throughout.
    """

    def __init__(self, fit: Fit, gamma: np.ndarray, deviations: np.ndarray) -> None:
        self.fit, self.kappa = fit, deviations.shape[1] / fit.source.n
        state = table(self.kappa).at(gamma)
        self.gamma, self.alpha, self.sigma, self.lam, self.lr_factor = (
            each.reshape(fit.shape) if fit.shape else each.item()
            for each in (np.where(np.isnan(state.alpha), np.nan, gamma), *state)
        )
        estimate = fit.estimate["beta"] / state.alpha.reshape(*fit.shape, 1)
        # Zhao, Sur and Candès (2022): correlation enters through each covariate's deviation given the rest.
        error = ((state.sigma / state.alpha)[:, None] / (math.sqrt(fit.source.n) * deviations)).reshape(estimate.shape)
        self.estimate, self.se = {"beta": estimate}, {"beta": error}
        self.pvalue = {"beta": 2 * special.ndtr(-np.abs(estimate / error))}

    def _positions(self, targets: list[Target]) -> list[int]:
        known = {each: at for at, each in enumerate(resolve_all(self.fit.family, "beta"))}
        if other := [each.label for each in targets if each not in known]:
            raise ValueError(f'the adjustment is for single coefficients, such as "beta[0]", not {other[0]!r}')
        return [known[each] for each in targets]

    def confidence_interval(self, target: Any = "beta", *, confidence_level: float = 0.95) -> tuple[Any, Any]:
        """(low, high) by Wald's method, for coefficients. Several add a last axis."""
        z = arguments.normal_critical(arguments.probability("confidence_level", confidence_level))
        targets = resolve_all(self.fit.family, target)
        positions = self._positions(targets)
        chosen = np.array(positions[0] if is_single(target, targets) else positions)
        estimate, error = self.estimate["beta"].take(chosen, -1), self.se["beta"].take(chosen, -1)
        return estimate - z * error, estimate + z * error

    def test(self, null: Mapping[str, float]) -> TestResult:
        """The rescaled likelihood-ratio test that a few coefficients are zero, as in {"beta[3]": 0}."""
        targets, values = read_null(self.fit.family, null, self.fit.family.fixed_point)
        self._positions(targets)
        if any(values):
            raise ValueError("the rescaled likelihood ratio holds only for null values of 0; use confidence_interval")
        statistic = self.fit.test(null, "lr").statistic / self.lr_factor
        return TestResult(statistic, len(targets), special.chdtrc(len(targets), statistic))

    def __repr__(self) -> str:
        if self.fit.shape:
            return f"Adjusted(kappa={self.kappa:.4g}, a batch of shape {self.fit.shape})"
        figures = ("kappa", "gamma", *StateEvolution._fields)
        return f"Adjusted({', '.join(f'{name}={getattr(self, name):.4g}' for name in figures)})"


def adjust(fit: Fit, method: str = "sloe", *, rng: Any = None, workers: int | None = None) -> Adjusted:
    """Corrects a logistic fit, or each of a batch, by a signal strength estimated from its own data.

    method: "sloe", from left-out predictions; or "probe_frontier", from the size at which subsamples separate.
    rng: the seed of those subsamples.
    workers: threads; by default, the cores that this process may use.
    """
    arguments.choice("method", method, _METHODS)
    seed, workers = arguments.seed(rng), arguments.workers(workers)
    design, n = _covered_model(fit).design, fit.source.n
    p, ok = design.p, np.ravel(fit.status) == Status.OK
    estimates = fit.estimate["beta"].reshape(len(ok), p)
    strengths, deviations = np.full(len(ok), np.nan), np.full((len(ok), p), np.nan)
    probed = logistic_regression(gaussian_design(p)) if method == "probe_frontier" else None
    if isinstance(design, FixedDesign):
        deviations[:] = logistic_samples.conditional_deviations(design.matrix * design.units)

    def measure(first: int, count: int) -> None:
        for at, values in enumerate(fit.source.take(first, count).values, first):
            if not ok[at]:
                continue
            if isinstance(design, FixedDesign):
                y, X = values, design.matrix * design.units
            else:
                y, X = values[:: p + 1], values.reshape(n, p + 1)[:, 1:] * design.units
                deviations[at] = logistic_samples.conditional_deviations(X)
            logistic_samples.require_balanced(y)
            if probed is None:
                strengths[at] = logistic_samples.left_out_variance(X, y, estimates[at] / design.units)
            else:
                size = _frontier(probed, np.column_stack([y, X / X.std(axis=0)]), np.random.default_rng([seed, at]))
                strengths[at] = separability.critical_gamma(p / size)

    # At these sizes a thread for each sample beats BLAS's own threads, above all when the cores are busy.
    with threadpool_limits(1, "blas"):
        batches.in_chunks(measure, len(ok), 4, workers)
    gamma = table(p / n).gamma_for(strengths) if probed is None else strengths
    result = Adjusted(fit, gamma, deviations / design.units)
    if lost := np.count_nonzero(ok & np.isnan(np.ravel(result.gamma))):
        message = f"{lost} of {len(ok)} fits are so near to separation that the theory gives no correction, but NaN"
        warnings.warn(message, FitWarning, stacklevel=2)
    return result


def _covered_model(fit: Fit) -> Regression:
    if not isinstance(fit, Fit):
        raise TypeError(f"adjust takes the result of fm.fit or study.replicates(), not {type(fit).__name__}")
    model = fit.family.model
    if not isinstance(model, Regression) or model.kind != LOGISTIC:
        raise ValueError(f"the theory is for logistic_regression, not {model.name}")
    if fit.family.prior is not None:
        raise ValueError("the theory is for the MLE, not a posterior mode or Firth's estimate; fit without the prior")
    if fit.source.kind.weighted:
        raise ValueError("the theory takes neither weights nor omitted responses; drop those rows from the design")
    if 2 * model.design.p >= fit.source.n:
        raise ValueError(f"the theory needs p / n below 1/2, not {model.design.p} / {fit.source.n}")
    return model


def _frontier(family: Family, rows: np.ndarray, rng: np.random.Generator) -> float:
    """ProbeFrontier (Sur and Candès 2019): the size at which half the subsamples are separable."""

    def separable(size: float) -> bool:
        chosen = rows[rng.choice(len(rows), round(size), replace=False)]
        samples = Samples(family.model, len(chosen), chosen.reshape(1, -1))
        plan = plans.Plan(family, samples.kind, _SOLVER, ())
        return batches.run(plan, samples, 1, 1)[STATUS_COLUMN, 0] != Status.OK

    # The transition is about sqrt(size) wide: bisect down to that, then take Robbins and Monro's shrinking steps.
    low, high = least, most = float(len(family.free)), len(rows) - 1.0
    while high - low > 2 * math.sqrt(high):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if separable(middle) else (low, middle)
    size = (low + high) / 2
    for probe in range(_PROBES):
        size = min(most, max(least, size + 5 * math.sqrt(size) * (separable(size) - 0.5) / (probe + 3)))
    return size
