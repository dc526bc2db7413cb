"""Each cell's true target values and asymptotic standard errors."""

import functools
from collections.abc import Sequence

import numpy as np

from fastmle.fitting import batches
from fastmle.kernels.layout import STATUS_COLUMN, TARGET_COLUMN, Status, Trait
from fastmle.models import asymptotics, plans, probes
from fastmle.models.distribution import Distribution
from fastmle.models.family import Family
from fastmle.models.scalar import ScalarModel
from fastmle.models.sources import Samples
from fastmle.models.targets import Target, resolve_all
from fastmle.study.cells import Cell, Frozen, Generator
from fastmle.study.laws import Law, population
from fastmle.theory import delta

Censoring = Distribution | Frozen | float | None

# An expectation that changes when points lighter than this are dropped is taken not to exist.
_FAINT, _STABLE_VALUE, _STABLE_ERROR = 1e-13, 1e-3, 2e-2


def true_values(
    cells: Sequence[Cell], targets: Sequence[Target], censoring: Censoring
) -> tuple[np.ndarray, np.ndarray]:
    """For cells that share a model: the targets' true values, and their standard errors."""
    family = Family(cells[0].model.model, cells[0].model.fixed)  # a prior washes out
    points = np.full((len(cells), len(family.fixed_point)), np.nan)
    values, errors = np.full((2, len(cells), len(targets)), np.nan)
    inside = np.array([cell.well_specified for cell in cells])
    for at, cell in enumerate(cells):
        if isinstance(cell.truth, Generator):
            given = {name: family.checked(name, value) for name, value in cell.truth.parameters.items()}
            points[at] = family.model.to_coordinates(given | family.fixed)
        elif inside[at]:
            points[at] = cell.truth.point  # type: ignore[union-attr]
    values[:] = asymptotics.values(family, targets, points)
    if censoring is None and inside.any():
        errors[inside] = asymptotics.errors(family, targets, points[inside])[0]
    censor = None if censoring is None else Law(censoring)

    @functools.cache
    def by_population(truth: Distribution | Frozen, known: bool) -> tuple[np.ndarray | None, np.ndarray]:
        law = Law(truth)
        x, weights, flags = population(law, censor)
        if outside := family.model.find_outside(x, family.fixed_point):
            raise ValueError(
                f"{truth!r}{'' if censor is None else ', with this censoring,'} gives values such as "
                f"{x[outside[0]]:g}, outside the support of {family!r}, which is {outside[1]}"
            )
        if not known:
            ends = _ends_to_hold(family, law, censor, repr(truth))
            x, weights, flags = (
                np.append(x, ends),
                np.append(weights, np.full_like(ends, 2 * _FAINT)),
                np.pad(flags, (0, len(ends))),
            )
        samples = _with_lighter_copy(family, x, weights, None if censor is None else flags)
        if known:
            return None, _censored_errors(family, targets, samples, truth.point)  # type: ignore[union-attr]
        return _projection(family, targets, samples, repr(truth))

    for at, cell in enumerate(cells):
        if not isinstance(cell.truth, Generator) and (censoring is not None or not inside[at]):
            projected, errors[at] = by_population(cell.truth, bool(inside[at]))
            values[at] = values[at] if projected is None else projected
    return values, errors / np.sqrt([[cell.n] for cell in cells])


def _no_projection(family: Family, truth: str) -> ValueError:
    return ValueError(
        f"no member of {family!r} can be confirmed as nearest to {truth}, whose tails or atoms do not suit it, so "
        "there are no true values; draw the data with fm.generator, and state the true values there"
    )


def _ends_to_hold(family: Family, law: Law, censor: Law | None, truth: str) -> np.ndarray:
    """The ends of the truth's support that a free bound must reach, however little mass lies near them."""
    assert isinstance(family.model, ScalarModel)
    support, ends = family.model.declaration.support, []
    seen = censor is None or law.ends[1] <= censor.ends[1]
    for bound, end in zip((support.low, support.high if seen else None), law.ends, strict=True):
        if bound in family.parameters:
            if not family.domains[bound].contains(end):
                raise _no_projection(family, truth)
            ends.append(end)
    return np.array(ends, float)


def _with_lighter_copy(family: Family, x: np.ndarray, weights: np.ndarray, flags: np.ndarray | None) -> Samples:
    """The population, and the same without its faint points. Events are judged among events, however rare."""
    totals = 1 if flags is None else np.where(flags, weights @ flags, weights @ (1 - flags))
    both = np.vstack([weights, np.where(weights > _FAINT * totals, weights, 0)])
    values = np.vstack([x, x])
    family.model.fill_absent(values, both > 0)
    return Samples(family.model, len(x), values, both, None if flags is None else flags * (both > 0))


def _stable(full: np.ndarray, light: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(full - light) <= _STABLE_ERROR * light, full, np.nan)


def _censored_errors(family: Family, targets: Sequence[Target], both: Samples, point: np.ndarray) -> np.ndarray:
    slopes, local = probes.log_likelihood(family, both, point)
    full, light = (
        asymptotics.errors_from(family, targets, point[None], slopes, covariance)[0][0]
        for covariance in delta.inverse(-local.hessian, probes.regular(family))
    )
    # Where the information diverges, the errors may settle while it does not.
    converged = not np.isnan(_stable(*np.abs(np.diagonal(local.hessian, axis1=1, axis2=2)))).any()
    return np.where(converged, _stable(full, light), np.nan)


def _kinked_errors(family: Family, targets: Sequence[Target], both: Samples, point: np.ndarray) -> np.ndarray:
    """The sandwich, with the curvature that corners hide taken by second differences: good to about 0.5%."""
    slopes, local = probes.log_likelihood(family, both, point)
    meats, errors = probes.outer_product(family, both, point), []
    for at, length in enumerate((0.1, 0.2)):
        hessian = local.hessian[at]
        for i, j in enumerate(family.free):
            if family.model.coordinates[j].traits & Trait.KINKED:
                step = length * slopes[0] * (np.arange(len(point)) == j)
                sides = [probes.log_likelihood(family, both, point + each)[1].value[at] for each in (step, -step)]
                hessian[i, i] = (sum(sides) - 2 * local.value[at]) / length**2
        bread = delta.inverse(-hessian, probes.regular(family))
        errors.append(asymptotics.errors_from(family, targets, point[None], slopes, bread @ meats[at] @ bread)[0][0])
    return _stable(*errors)


def _projection(family: Family, targets: Sequence[Target], both: Samples, truth: str) -> tuple[np.ndarray, np.ndarray]:
    """The Kullback-Leibler projection is the fit to the population, and its errors are the sandwich's."""
    everything, count = (*targets, *resolve_all(family, None)), len(targets)

    def fitted(information: str) -> np.ndarray:
        return batches.run(plans.Plan(family, both.kind, plans.Solver(information=information), everything), both, 2, 1)

    columns = fitted("observed")
    status, estimates = columns[STATUS_COLUMN], columns[TARGET_COLUMN::2]
    # The model's own error is the yardstick: under heavy tails the sandwich's is so large that it excuses any drift.
    yardstick = columns[TARGET_COLUMN + 1 :: 2, 1]
    yardstick = np.where(np.isnan(yardstick), np.abs(estimates[:, 0]), yardstick)
    with np.errstate(invalid="ignore"):
        settled = np.abs(estimates[:, 0] - estimates[:, 1]) <= _STABLE_VALUE * yardstick
        settled |= np.isinf(yardstick) | np.isinf(estimates).any(axis=1)
        if (status > Status.BOUNDARY).any() or not settled[count:].all():
            raise _no_projection(family, truth)
    # A symmetric truth's centre is 0, and not the rounding error of a sum.
    estimates[np.abs(estimates) < 1e-14 * np.where(np.isinf(yardstick), 0, yardstick)[:, None]] = 0
    if status[0] != Status.OK:
        return estimates[:count, 0], np.full(count, np.nan)
    if family.has(Trait.KINKED):
        point = family.fixed_point.copy()
        point[family.free] = estimates[count:, 0]
        return estimates[:count, 0], _kinked_errors(family, targets, both, point)
    return estimates[:count, 0], _stable(*fitted("sandwich")[TARGET_COLUMN + 1 :: 2][:count].T)
