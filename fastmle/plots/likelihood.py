"""The profile likelihood of one fit."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastmle.fitting.inference import chi_squared_critical
from fastmle.fitting.result import Fit
from fastmle.kernels.layout import Status
from fastmle.models import arguments
from fastmle.models.targets import Target, resolve, resolve_all
from fastmle.plots import canvas

_POINTS = 200


def profile(fit: Fit, target: Any = None, confidence_level: float = 0.95) -> Figure:
    """A panel for each target; by default, for each parameter."""
    level = arguments.probability("confidence_level", confidence_level)
    if fit.shape:
        raise ValueError("a profile is plotted for one sample, and this fit is a batch; fit that sample alone")
    if fit.status > Status.BOUNDARY:
        raise ValueError(f"this fit has no estimate ({fit.status.name}), and so no profile to plot")
    given = _labelled(fit, target)
    picture, all_axes = canvas.panels(len(given), "name the target, or a list of them")
    entries: dict[str, Any] = {}
    for axes, (label, each) in zip(all_axes, given, strict=True):
        entries |= _panel(axes, fit, label, each, level)
    canvas.legend(picture, entries)
    return picture


def _labelled(fit: Fit, target: Any) -> list[tuple[str, Any]]:
    """Each target's label, and what a `Fit` takes for it. An array's name stands for its elements."""
    if isinstance(target, Mapping):
        return [(str(label), each) for label, each in target.items()]
    return [
        (found.label, found.label if each is None or isinstance(each, str) else each)
        for each in (target if np.ndim(target) else [target])
        for found in resolve_all(fit.family, each)
    ]


def _grid(target: Target, estimate: float, low: float, high: float) -> np.ndarray:
    """Reaches somewhat past the interval, inside the domain. Towards an infinite limit it goes a fair way."""
    known = [each for each in (low, estimate, high) if math.isfinite(each)] or [0.0]
    span = max(known) - min(known) or abs(known[0]) or 1.0
    left = min(known) - span * (0.3 if math.isfinite(low) else 8)
    right = max(known) + span * (0.3 if math.isfinite(high) else 8)
    grid = np.union1d(np.linspace(max(left, target.low), min(right, target.high), _POINTS), known)
    return grid[((grid > target.low) & (grid < target.high)) | (grid == estimate)]


def _panel(axes: Axes, fit: Fit, label: str, given: Any, level: float) -> dict[str, Any]:
    target, estimate = resolve(fit.family, given), fit.delta(given)
    low, high = fit.confidence_interval(given, "lr", level)
    grid, cut = _grid(target, estimate.estimate, low, high), -chi_squared_critical(target.degrees, level) / 2
    heights = fit.profile(given, grid) - fit.loglik
    surface, peak = ("log-likelihood", "MLE") if fit.family.prior is None else ("log-posterior", "posterior mode")
    # Where the likelihood is zero, the curve drops out of the picture.
    entries: dict[str, Any] = {"profile": axes.plot(grid, np.maximum(heights, 1e3 * cut), color=canvas.BLUE)[0]}
    if 0 < estimate.se < math.inf and math.isfinite(estimate.estimate):
        parabola = -(((grid - estimate.estimate) / estimate.se) ** 2) / 2
        (entries["Wald parabola"],) = axes.plot(grid, parabola, color=canvas.ORANGE, linestyle="--", linewidth=1.1)
    if math.isfinite(estimate.estimate):
        (entries[peak],) = axes.plot(estimate.estimate, 0, "o", color="0.15", markersize=4, clip_on=False)
    axes.axhline(cut, color="0.6", linewidth=0.6)
    ends = np.clip([low, high], grid[0], grid[-1])
    entries[f"{100 * level:.10g}% lr interval"] = axes.axvspan(*ends, color=canvas.BLUE, alpha=0.12, linewidth=0)
    axes.set(xlim=(grid[0], grid[-1]), ylim=(2.2 * cut, -0.12 * cut))
    note = f"{peak} {estimate.estimate:.5g}, interval {low:.5g} to {high:.5g}"
    canvas.label(axes, f"{fit.family!r}, n = {fit.n:.10g}", label, f"Relative profile {surface}", [note])
    return entries
