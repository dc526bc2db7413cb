"""Figures of single replicates, which are drawn and fitted again from the study's seed."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from fastmle.fitting.result import Fit
from fastmle.models import arguments
from fastmle.plots import canvas
from fastmle.study.captions import describe_truth
from fastmle.study.result import Study
from fastmle.study.summary import Record

_MOST_REPLICATES, _FEWEST_REPLICATES = 10**6, 20
_MOST_STORED, _USUAL_WORK = 2**25, 10**8  # values in a batch fit; observations times parameters, about a second
_BINS, _MOST_ATOMS = 50, 80

Entries = dict[str, Any]  # of the legend
Panel = Callable[[Axes, Fit, Any, Record, Entries], tuple[str, str, list[str]]]  # gives the axes' labels, and notes


def histogram(study: Study, records: Sequence[Record], count: Any = None) -> Figure:
    return _figure(study, _of_the_mle(records), _histogram, count, 50_000)


def qq(study: Study, records: Sequence[Record], count: Any = None) -> Figure:
    return _figure(study, _of_the_mle(records), _qq, count, 2_000)


def zip_plot(study: Study, records: Sequence[Record], count: Any = None, method: str | None = None) -> Figure:
    # A fit's bootstrap would resample afresh, and so would not show the intervals that the study counted.
    own = [each for each in records if each["estimator"] == "mle" and each["method"] != "bootstrap"]
    if not (own := [each for each in own if not math.isnan(each["coverage"]) and math.isfinite(each["truth"])]):
        raise ValueError("a zip plot needs a finite true value, and wald, wald_link, score or lr intervals of the MLE")
    if method is not None:
        arguments.choice("method", method, dict.fromkeys(each["method"] for each in own))
        own = [each for each in own if each["method"] == method]
    return _figure(study, own, functools.partial(_zip, level=study.confidence_level), count, 400)


def _of_the_mle(records: Sequence[Record]) -> list[Record]:
    if not (own := {(each["cell"], each["target"]): each for each in records if each["estimator"] == "mle"}):
        raise ValueError("only the MLE's replicates are plotted; add this target to the study's targets")
    return list(own.values())


def _regenerate(study: Study, record: Record, count: Any, usual: int) -> Fit:
    first = study.regenerate(record["cell"], 1)
    most = min(_MOST_REPLICATES, max(_MOST_STORED // len(first.columns), _FEWEST_REPLICATES))
    if count is None:
        count = min(usual, most, max(_USUAL_WORK // (record["n"] * len(first.labels)), _FEWEST_REPLICATES))
    return study.regenerate(record["cell"], arguments.count("count", count, most=most))


def _figure(study: Study, records: Sequence[Record], draw: Panel, count: Any, usual: int) -> Figure:
    picture, all_axes = canvas.panels(len(records), "choose some with target= or cell=")
    entries: Entries = {}
    last = None
    for axes, record in zip(all_axes, records, strict=True):
        if record["cell"] != last:
            last, fit = record["cell"], _regenerate(study, record, count, usual)
        x, y, notes = draw(axes, fit, study.target(record["target"], record["cell"]), record, entries)
        truth = describe_truth(study.truth_names[record["cell"]], record)
        canvas.label(axes, f"{truth}, n = {record['n']}", x, y, [f"{fit.shape[0]:,} replicates", *notes])
    canvas.legend(picture, entries)
    return picture


def _estimates(fit: Fit, target: Any, record: Record) -> tuple[np.ndarray, list[str]]:
    """Those that exist, in order, and notes on those that cannot be drawn."""
    values = fit.delta(target).estimate
    if not np.isfinite(values).any():
        raise ValueError(f"cell {record['cell']} has no finite estimate of {record['target']}; choose another cell=")
    counts = {"infinite": np.isinf(values).sum(), "without an estimate": np.isnan(values).sum()}
    notes = [f"{count:,} {what}" for what, count in counts.items() if count]
    return np.sort(values[~np.isnan(values)]), notes + ["no normal limit is known"] * (not _has_normal(record))


def _has_normal(record: Record) -> bool:
    return math.isfinite(record["truth"]) and 0 < record["asymptotic_se"] < math.inf


def _window(values: np.ndarray) -> tuple[float, float]:
    """The bulk of some finite values: a heavy tail must not squeeze it into one bar."""
    low, lower, upper, high = np.quantile(values, [0.0005, 0.1, 0.9, 0.9995], method="nearest")
    reach = 2 * (upper - lower) or math.inf
    return max(low, lower - reach), min(high, upper + reach)


def _bin_edges(ordered: np.ndarray) -> np.ndarray:
    """On a lattice, edges fall midway between its points, so that a bar's width matches the points that it holds."""
    low, high = _window(ordered)
    atoms = ordered[np.diff(ordered, prepend=-math.inf) > 1e-7 * (high - low)]  # the solver's rounding parts ties
    if len(atoms) == 1:
        return atoms[0] + np.array([-0.01, 0.01]) * (abs(atoms[0]) or 1)
    even = np.linspace(low, high, min(_BINS, math.isqrt(len(ordered)) + 1) + 1)
    if len(atoms) > len(ordered) / 2 and high > low:
        return even
    padded = np.concatenate([[2 * atoms[0] - atoms[1]], atoms, [2 * atoms[-1] - atoms[-2]]])
    middles = (padded[:-1] + padded[1:]) / 2
    middles = middles[np.searchsorted(middles, low) - 1 : np.searchsorted(middles, high) + 1]
    if len(middles) <= _MOST_ATOMS:
        return middles
    return np.unique([middles[0], *middles[np.searchsorted(middles, even[1:-1])], middles[-1]])


def _histogram(axes: Axes, fit: Fit, target: Any, record: Record, entries: Entries) -> tuple[str, str, list[str]]:
    values, notes = _estimates(fit, target, record)
    finite = values[np.isfinite(values)]
    counts, edges = np.histogram(finite, _bin_edges(finite))
    heights = counts / len(values) / np.diff(edges)
    entries["MLE"] = axes.stairs(heights, edges, fill=True, color=canvas.BLUE, alpha=0.45, linewidth=0)
    if _has_normal(record):
        z, error = np.linspace(-3.5, 3.5, 201), record["asymptotic_se"]
        density = np.exp(-z * z / 2) / (error * math.sqrt(2 * math.pi))
        (entries["asymptotic normal"],) = axes.plot(record["truth"] + error * z, density, color=canvas.ORANGE)
    if math.isfinite(record["truth"]):
        entries["true value"] = axes.axvline(record["truth"], **canvas.REFERENCE)
    outside = len(finite) - counts.sum()
    return f"Estimate of {record['target']}", "Density", notes + [f"{outside:,} beyond the bars"] * bool(outside)


def _qq(axes: Axes, fit: Fit, target: Any, record: Record, entries: Entries) -> tuple[str, str, list[str]]:
    values, notes = _estimates(fit, target, record)
    z, finite = special.ndtri((np.arange(len(values)) + 0.5) / len(values)), np.isfinite(values)
    (entries["MLE"],) = axes.plot(z[finite], values[finite], "o", color=canvas.BLUE, markersize=2, markeredgewidth=0)
    if _has_normal(record):
        line = record["truth"] + record["asymptotic_se"] * z[[0, -1]]
        (entries["asymptotic normal"],) = axes.plot(z[[0, -1]], line, color=canvas.ORANGE, linewidth=1.1)
    return "Standard normal quantile", f"Estimate of {record['target']}", notes


def _zip(
    axes: Axes, fit: Fit, target: Any, record: Record, entries: Entries, level: float
) -> tuple[str, str, list[str]]:
    """Intervals ranked by how far out in them the truth lies (for Wald's, by |z|), so that the misses are on top."""
    truth, estimates = record["truth"], fit.delta(target).estimate
    exist = ~np.isnan(estimates)
    low, high = (each[exist] for each in fit.confidence_interval(target, record["method"], level))
    estimates, covers = estimates[exist], (low <= truth) & (truth <= high)
    with np.errstate(all="ignore"):
        reach = np.abs((truth - estimates) / (np.where(truth < estimates, low, high) - estimates))
    ranks = np.empty(len(low))
    ranks[np.lexsort((low, reach.round(9), ~covers))] = 100 * (np.arange(len(low)) + 0.5) / len(low)
    limits = np.concatenate([low, high, [truth]])
    left, right = _window(limits[np.isfinite(limits)])
    left, right = min(left, truth), max(right, truth)
    margin = 0.03 * (right - left or abs(truth) or 1)
    left, right = left - margin, right + margin
    for name, chosen, colour in (("covers", covers, canvas.BLUE), ("misses", ~covers, canvas.ORANGE)):
        ends = np.clip([low[chosen], high[chosen]], left, right)
        entries[name] = axes.hlines(ranks[chosen], *ends, color=colour, linewidth=0.6)
    points = ~covers & (low == high)
    axes.plot(low[points], ranks[points], ".", color=canvas.ORANGE, markersize=2)
    entries["true value"] = axes.axvline(truth, color="0.15", linewidth=0.9)
    entries[f"nominal {100 * level:.10g}%"] = axes.axhline(100 * level, **canvas.REFERENCE)
    axes.set(xlim=(left, right), ylim=(0, 101))
    counts = {"without an estimate": (~exist).sum(), "failed": np.isnan(low).sum()}
    counts["run off the axis"] = ((low < left) | (high > right)).sum()
    notes = [f"{count:,} {what}" for what, count in counts.items() if count]
    return f"{record['method']} intervals for {record['target']}", "Centile of distance from the truth", notes
