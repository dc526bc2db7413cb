"""Each cell's true target values and asymptotic standard errors."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from fastmle.fitting import batches
from fastmle.kernels.layout import STATUS_COLUMN, TARGET_COLUMN, Status, Trait
from fastmle.models import asymptotics, plans, probes
from fastmle.models.distribution import Distribution
from fastmle.models.family import Family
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
        x, weights, flags = population(Law(truth), censor)
        if outside := family.model.find_outside(x, family.fixed_point):
            raise ValueError(
                f"{truth!r}{'' if censor is None else ', with this censoring,'} gives values such as {x[outside[0]]:g}, "
                f"outside the support of {family!r}, which is {outside[1]}"
            )
        samples = Samples(family.model, len(x), x[None], weights[None], None if censor is None else flags[None])
        if known:
            return None, _censored_errors(family, targets, samples, truth.point)  # type: ignore[union-attr]
        return _projection(family, targets, samples, repr(truth))

    for at, cell in enumerate(cells):
        if not isinstance(cell.truth, Generator) and (censoring is not None or not inside[at]):
            projected, errors[at] = by_population(cell.truth, bool(inside[at]))
            values[at] = values[at] if projected is None else projected
    return values, errors / np.sqrt([[cell.n] for cell in cells])


def _censored_errors(family: Family, targets: Sequence[Target], samples: Samples, point: np.ndarray) -> np.ndarray:
    slopes, local = probes.log_likelihood(family, samples, point)
    covariance = delta.inverse(-local.hessian, probes.regular(family))
    return asymptotics.errors_from(family, targets, point[None], slopes, covariance)[0][0]


def _projection(
    family: Family, targets: Sequence[Target], samples: Samples, truth: str
) -> tuple[np.ndarray, np.ndarray]:
    """The Kullback-Leibler projection is the fit to the population, and its errors are the sandwich's."""
    assert samples.weights is not None
    weights = np.vstack([samples.weights, np.where(samples.weights > _FAINT, samples.weights, 0)])
    values = np.repeat(samples.values, 2, axis=0)
    family.model.fill_absent(values, weights > 0)
    flags = None if samples.censored is None else samples.censored * (weights > 0)
    both = Samples(family.model, samples.n, values, weights, flags)
    smooth = not family.has(Trait.KINKED)
    everything = (*targets, *resolve_all(family, None))
    plan = plans.Plan(family, both.kind, plans.Solver(information="sandwich" if smooth else "observed"), everything)
    columns = batches.run(plan, both, 2, 1)
    estimates, errors = columns[TARGET_COLUMN::2], columns[TARGET_COLUMN + 1 :: 2]
    with np.errstate(invalid="ignore"):
        # The lighter fit's error is the yardstick, since a divergent estimate drags its own error along.
        yardstick = np.where(np.isnan(errors[:, 1]), np.abs(estimates[:, 0]), errors[:, 1])
        settled = (np.abs(estimates[:, 0] - estimates[:, 1]) <= _STABLE_VALUE * yardstick) | (yardstick == math.inf)
        if (columns[STATUS_COLUMN] > Status.BOUNDARY).any() or not (settled | np.isinf(estimates).any(axis=1))[
            len(targets) :
        ].all():
            raise ValueError(
                f"no member of {family!r} is nearest to {truth}, whose tails or atoms do not suit it, so there are no "
                "true values; draw the data with fm.generator, and state the true values there"
            )
        trusted = (
            smooth
            & (np.abs(errors[:, 0] / errors[:, 1] - 1) < _STABLE_ERROR)
            & (columns[STATUS_COLUMN, 0] == Status.OK)
        )
    return estimates[: len(targets), 0], np.where(trusted, errors[:, 0], np.nan)[: len(targets)]
