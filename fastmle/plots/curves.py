"""A study's figures against the sample size or a parameter."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fastmle.models import arguments
from fastmle.plots import canvas
from fastmle.study.captions import coverage_differs, describe_truth, true_values
from fastmle.study.result import Study
from fastmle.study.summary import Record

_BAND = arguments.normal_critical(0.95)
_MOST_MARKERS = 20
_Y_LABELS = {"coverage": "Coverage of", "bias": "Bias of", "rmse": "RMSE of"}

Curve = list[tuple[float, Record]]


def coverage(study: Study, records: Sequence[Record], x: str | None = None) -> Figure:
    defined = [each for each in records if not math.isnan(each["coverage_all"])]
    if not defined:
        raise ValueError('the study has no coverage to plot; it needs true values and a defined interval, such as "lr"')
    return _figure(study, defined, "coverage", x)


def bias(study: Study, records: Sequence[Record], x: str | None = None) -> Figure:
    return _figure(study, _by_estimator(records), "bias", x)


def rmse(study: Study, records: Sequence[Record], x: str | None = None) -> Figure:
    return _figure(study, _by_estimator(records), "rmse", x)


def _by_estimator(records: Sequence[Record]) -> list[Record]:
    return list({(each["cell"], each["target"], each["estimator"]): each for each in records}.values())


def _name(record: Record, figure: str) -> str:
    if record["estimator"] == "mle":
        return record["method"] if figure == "coverage" else "MLE"
    return f"{record['estimator']} (own interval)" if figure == "coverage" else record["estimator"]


def _settings(study: Study, records: Sequence[Record], x: str | None) -> tuple[str, dict[int, tuple[float, str]]]:
    """The horizontal variable (by default, the one with most values), and each cell's value of it and of the rest."""
    by_cell = {each["cell"]: each for each in records}
    cells = {cell: {"n": each["n"]} | true_values(each) for cell, each in by_cell.items()}
    shared = [name for name in next(iter(cells.values())) if all(name in each for each in cells.values())]
    if x is None:
        x = max(shared, key=lambda name: len({each[name] for each in cells.values()}))
    arguments.choice("x", x, shared)
    names, found = study.truth_names, {}
    seen: collections.Counter[tuple[float, str]] = collections.Counter()
    for cell, values in cells.items():
        text = describe_truth(names[cell], by_cell[cell], [x]) + f", n = {values['n']}" * (x != "n")
        seen[values[x], text] += 1
        # Generators, or truths with large arrays, may differ in nothing that the records show.
        found[cell] = values[x], text + f" #{seen[values[x], text]}" * (seen[values[x], text] > 1)
    return x, found


def _figure(study: Study, records: Sequence[Record], figure: str, x: str | None) -> Figure:
    """A panel for each target and setting, with a curve for each method; a lone method's settings share a panel."""
    if not any(math.isfinite(each[figure]) for each in records):
        raise ValueError(f"the study has no finite {figure} to plot; print it to see why")
    x, settings = _settings(study, records, x)
    methods = list(dict.fromkeys(_name(each, figure) for each in records))
    overlaid = len(methods) == 1 and 1 < len({text for _, text in settings.values()}) <= len(canvas.COLOURS)
    panels: dict[tuple[str, str], dict[str, Curve]] = {}
    for record in records:
        (position, setting), name = settings[record["cell"]], _name(record, figure)
        title, name = (name, setting) if overlaid else (setting, name)
        panels.setdefault((record["target"], title), {}).setdefault(name, []).append((position, record))
    styles = {name: at for at, name in enumerate(dict.fromkeys(name for each in panels.values() for name in each))}
    picture, all_axes = canvas.panels(len(panels), "choose some with target= or cell=")
    entries: dict[str, Any] = {}
    guides: dict[str, Any] = {"95% Monte Carlo band": Patch(color="0.5", alpha=0.25, linewidth=0)}
    for axes, ((target, title), curves) in zip(all_axes, panels.items(), strict=True):
        positions = sorted({position for curve in curves.values() for position, _ in curve})
        for at, (name, curve) in enumerate(curves.items()):
            # With one value of x there is no curve, so the methods stand side by side.
            points: Curve = [(at, curve[0][1])] if len(positions) == 1 else sorted(curve, key=lambda each: each[0])
            entries[name] = _draw(axes, points, figure, styles[name], guides, overlaid)
        if len(positions) == 1:
            axes.set(xlim=(-1, len(curves)), xticks=[(len(curves) - 1) / 2], xticklabels=[f"{positions[0]:g}"])
        else:
            _scale_x(axes, positions, x, figure)
        if figure == "coverage":
            nominal = f"nominal {100 * study.confidence_level:.10g}%"
            guides[nominal] = axes.axhline(study.confidence_level, **canvas.REFERENCE)
        elif figure == "bias":
            axes.axhline(0, **canvas.REFERENCE)
        else:
            axes.set_yscale("log")
            _plain_log_ticks(axes.yaxis)
        notes = _notes([record for curve in curves.values() for _, record in curve], figure)
        canvas.label(axes, title, "Sample size n" if x == "n" else f"True {x}", f"{_Y_LABELS[figure]} {target}", notes)
    canvas.legend(picture, entries | guides)
    return picture


def _draw(axes: Axes, points: Curve, figure: str, style: int, guides: dict[str, Any], overlaid: bool) -> Any:
    def column(name: str) -> np.ndarray:
        values = np.array([record[name] for _, record in points], float)
        return np.where(np.isfinite(values), values, np.nan)

    x, y, half = np.array([each for each, _ in points], float), column(figure), _BAND * column(f"{figure}_mcse")
    colour, marker = canvas.COLOURS[style % len(canvas.COLOURS)], canvas.MARKERS[style % len(canvas.MARKERS)]
    marker = marker if len(x) <= _MOST_MARKERS or np.isnan(y).any() else ""
    (line,) = axes.plot(x, y, color=colour, marker=marker, markersize=3.5, linewidth=1.1)
    low, high = np.clip([y - half, y + half], 0, 1) if figure == "coverage" else (y - half, y + half)
    if len(x) == 1:
        axes.vlines(x, low, high, color=colour, alpha=0.25, linewidth=10)
    else:
        axes.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)

    def guide(name: str, values: np.ndarray, look: dict[str, Any]) -> None:
        look = look | ({"marker": "_", "markersize": 18, "linestyle": ""} if len(x) == 1 else {})
        guides[name] = axes.plot([], [], **look | {"color": canvas.REFERENCE["color"]})[0]
        axes.plot(x, values, **look)

    if figure == "coverage" and any(coverage_differs(record) for _, record in points):
        guide("over all replicates", column("coverage_all"), {"color": colour, "linestyle": ":", "linewidth": 1.1})
    if figure == "rmse" and np.isfinite(bound := column("asymptotic_se")).any():
        guide("asymptotic se", bound, canvas.REFERENCE | ({"color": colour} if overlaid else {}))
    return line


def _scale_x(axes: Axes, positions: Sequence[float], x: str, figure: str) -> None:
    """Logarithmic where that spaces the points more evenly, and always for the RMSE."""

    def widest_gap(values: Any) -> float:
        return np.diff(values).max() / (values[-1] - values[0])

    if positions[0] > 0 and (figure == "rmse" or widest_gap(np.log(positions)) < 0.8 * widest_gap(positions)):
        axes.set_xscale("log")
        _plain_log_ticks(axes.xaxis)
        if np.diff(np.log(positions)).min() > math.log(positions[-1] / positions[0]) / 8:
            axes.set_xticks(positions)
    elif x == "n":
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))


def _plain_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    if high < 8 * low:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def _notes(records: Sequence[Record], figure: str) -> list[str]:
    notes = []
    if missing := sum(not math.isfinite(each[figure]) for each in records):
        notes.append(f"{missing} of {len(records)} points are not finite")
    if figure != "coverage" and (lost := max(1 - each["used"] / each["reps"] for each in records)):
        notes.append(f"finite estimates only: up to {100 * lost:.3g}% left out")
    return notes
