"""How a fit is printed."""

from typing import TYPE_CHECKING

import numpy as np

from fastmle.kernels.layout import STATUS_COLUMN, TARGET_COLUMN, Status

if TYPE_CHECKING:
    from fastmle.fitting.result import Fit

_MOST_ROWS = 30


def aligned(rows: list[list[str]], text_columns: set[int]) -> list[str]:
    """Lines of a table: text to the left, numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pad = [str.ljust if at in text_columns else str.rjust for at in range(len(widths))]
    return ["  ".join(f(cell, width) for f, cell, width in zip(pad, row, widths, strict=True)).rstrip() for row in rows]


def heading(fit: "Fit") -> str:
    if not fit.shape:
        return f"{fit.family!r} fit, n = {fit.n:.10g}: {fit.status.name}, log-likelihood {fit.loglik:.8g}"
    statuses, sizes = fit.columns[STATUS_COLUMN], np.unique(fit.n)
    counts = ", ".join(f"{count:,} {each.name}" for each in Status if (count := int((statuses == each).sum())))
    size = " to ".join(f"{each:.10g}" for each in np.unique(sizes[[0, -1]])) if len(sizes) else "0"
    return f"{fit.family!r} fits of {len(statuses):,} samples, n = {size}: {counts}"


def rows(fit: "Fit") -> list[list[str]]:
    """A header, then a row for each element: for a batch, medians over the fits that have an estimate."""
    table = [["parameter", *(f"median {each}" if fit.shape else each for each in ("estimate", "se"))]]
    found = fit.columns[STATUS_COLUMN] <= Status.BOUNDARY
    for at, label in enumerate(fit.family.elements[:_MOST_ROWS] if found.any() else []):
        pair = fit.columns[TARGET_COLUMN + 2 * at : TARGET_COLUMN + 2 * at + 2, found]
        table.append([label, *(f"{each:.6g}" for each in np.median(pair, axis=1))])
    return table + [["...", "", ""]] * (len(fit.family.elements) > _MOST_ROWS)


def describe(fit: "Fit") -> str:
    return "\n".join([heading(fit), *aligned(rows(fit), {0})])
