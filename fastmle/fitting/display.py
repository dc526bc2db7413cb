"""How a fit is printed."""

import math
from typing import TYPE_CHECKING

import numpy as np

from fastmle.fitting.sections import Section, abbreviate, as_html, as_text, paragraph
from fastmle.kernels.layout import STATUS_COLUMN, TARGET_COLUMN, Status

if TYPE_CHECKING:
    from fastmle.fitting.result import Fit

_MOST_ROWS = 30


def _shown(value: float, error: float = math.nan) -> str:
    """Six digits, or as many as reach the second of the standard error."""
    if math.isnan(value):
        return "-"
    needed = math.ceil(math.log10(min(abs(value) / error, 1e15))) + 2 if 0 < error < abs(value) else 0
    return f"{value:z.{max(6, needed)}g}"


def _heading(fit: "Fit") -> str:
    if not fit.shape:
        likelihood = "" if math.isnan(fit.loglik) else f", log-likelihood {fit.loglik:.8g}"
        return f"{fit.family!r} fit, n = {fit.n:.10g}: {fit.status.name}{likelihood}"
    statuses, sizes = fit.columns[STATUS_COLUMN], np.unique(fit.n)
    counts = ", ".join(f"{count:,} {each.name}" for each in Status if (count := int((statuses == each).sum())))
    size = " to ".join(f"{each:.10g}" for each in np.unique(sizes[[0, -1]])) if len(sizes) else "0"
    return f"{fit.family!r} fits of {len(statuses):,} sample{'s' * (len(statuses) != 1)}, n = {size}: {counts}"


def _section(fit: "Fit") -> Section:
    """A row for each element: for a batch, medians over the fits that have an estimate."""
    found, elements = fit.columns[STATUS_COLUMN] <= Status.BOUNDARY, fit.family.elements
    if not found.any():
        return paragraph(_heading(fit))
    shown, notes = abbreviate(elements[:_MOST_ROWS])
    rows = [["parameter", *(f"median {each}" if fit.shape else each for each in ("estimate", "se"))]]
    for at, label in enumerate(shown.values()):
        with np.errstate(invalid="ignore"):
            estimate, error = np.median(fit.columns[TARGET_COLUMN + 2 * at :][:2, found], axis=1).tolist()
        rows.append([label, _shown(estimate, error), _shown(error)])
    if len(elements) > _MOST_ROWS:
        notes.append(f"... and {len(elements) - _MOST_ROWS:,} more; see estimate and se")
    if fit.plan.solver.information != "observed":
        notes.append(f"Standard errors are from the {fit.plan.solver.information} information.")
    return Section(_heading(fit), rows, 1, {0}, notes)


def describe(fit: "Fit") -> str:
    return as_text([_section(fit)])


def describe_html(fit: "Fit") -> str:
    return as_html([_section(fit)])
