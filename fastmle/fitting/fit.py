"""`fit`: the maximum-likelihood estimate of each sample."""

import functools
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmle.catalogue import as_family
from fastmle.fitting import batches
from fastmle.fitting.inference import FitWarning
from fastmle.fitting.result import Fit
from fastmle.kernels.layout import DETAIL_TOTAL, STATUS_COLUMN, Status
from fastmle.models import arguments, choices, plans
from fastmle.models.family import Family
from fastmle.models.reading import Reader
from fastmle.models.sources import Kind
from fastmle.models.targets import resolve_all

_EXPLANATIONS = {
    Status.BOUNDARY: "the maximum lies on the edge of the parameter space, where the usual theory does not hold",
    Status.NO_MLE: "nothing maximises the likelihood (as when the data are all equal, or separated), so it is NaN",
    Status.NOT_CONVERGED: "the solver gave up, so it is NaN; try `start`",
}


def fit(
    family: Family | str,
    data: Any,
    *,
    axis: int = -1,
    censored: Any = None,
    weights: Any = None,
    nan_policy: str = "raise",
    method: str = "newton",
    start: Any = None,
    information: str = "observed",
    workers: int | None = None,
) -> Fit:
    """Fits one sample of shape (n,), or a batch of shape (..., n).

    censored: True where a value is right-censored.
    weights: frequencies.
    nan_policy: "raise", or "omit" for ragged batches.
    method: "newton" or "scoring".
    start: values by parameter name, tried before the family's own starts.
    information: "observed", "expected" or "sandwich", for the standard errors.
    workers: threads; by default, the cores that this process may use.
    """
    family = as_family(family)
    omit = nan_policy != "raise" and arguments.choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    reader = Reader(family, data, axis, censored, weights, omit)
    samples = reader.samples
    sizes = samples.n if samples.weights is None else _sizes(samples.weights)
    family.require_fittable(sizes if isinstance(sizes, int) else sizes.max(initial=0))
    if workers is not None:
        workers = arguments.workers(workers)
    plan = fit_plan(family, samples.kind, method, information, None if start is None else _start(family, start))
    columns = batches.run(plan, samples, len(samples.values), workers, reader.copy)
    if samples.weights is not None:
        # Samples of a ragged batch that are too small.
        short = sizes < family.least_n
        totals = columns[plan.detail_column + DETAIL_TOTAL].copy()
        columns[:, short], columns[STATUS_COLUMN, short] = np.nan, Status.NO_MLE
        columns[plan.detail_column + DETAIL_TOTAL] = totals
    if columns[0, 0] if columns.shape[1] == 1 else columns[STATUS_COLUMN].any():
        warnings.warn(_explain(columns[STATUS_COLUMN]), FitWarning, stacklevel=2)
    return Fit(plan, samples, columns, reader.batch, workers)


@functools.lru_cache(64)
def fit_plan(
    family: Family, kind: Kind, method: str, information: str, start: tuple[float, ...] | None, whole: bool = False
) -> plans.Plan:
    method = arguments.choice("method", method, choices.METHODS)
    solver = plans.Solver(method, arguments.choice("information", information, choices.INFORMATIONS), start=start)
    # A study's kept replicates have whole log-likelihoods. Otherwise a costly part is left until it is asked for.
    constants = whole or not family.model.constant_is_costly(kind.variant)
    return plans.Plan(
        family, kind, solver, tuple(resolve_all(family, family.elements)), detail=True, constants=constants
    )


def _sizes(weights: np.ndarray) -> np.ndarray:
    return np.maximum(weights.sum(axis=1), np.count_nonzero(weights, axis=1))


def _start(family: Family, given: Any) -> tuple[float, ...]:
    given = getattr(given, "parameters", given)
    if not isinstance(given, Mapping):
        values = arguments.real_array("start", given).astype(float).ravel()
        if len(values) != len(family.elements):
            raise ValueError(
                f"start must map names to values, or list a value for each of {', '.join(family.elements)}"
            )
        given = family.by_name(values)
    given = {name: value for name, value in given.items() if name not in family.fixed}
    family.require_free(given)
    return tuple(family.model.to_coordinates({name: family.checked(name, value) for name, value in given.items()}))


def _explain(statuses: np.ndarray) -> str:
    if len(statuses) == 1:
        status = Status(int(statuses[0]))
        return f"the fit is {status.name}: {_EXPLANATIONS[status]}"
    counts = {status: int((statuses == status).sum()) for status in _EXPLANATIONS}
    parts = [f"{count} {status.name} ({_EXPLANATIONS[status]})" for status, count in counts.items() if count]
    return f"{sum(counts.values())} of {len(statuses)} fits are not OK: {'; '.join(parts)}. See fit.status"
