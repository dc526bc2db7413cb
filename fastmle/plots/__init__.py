"""Matplotlib figures of studies and fits. They need the extra `plot`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

try:
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("plots need matplotlib; install fastmle with its extra, as in pip install '.[plot]'") from error

from fastmle.models import arguments
from fastmle.plots import canvas, curves, replicates
from fastmle.plots.likelihood import profile
from fastmle.study.result import Study

__all__ = ["KINDS", "profile", "study"]

KINDS: dict[str, Callable[..., Figure]] = {
    "coverage": curves.coverage,
    "bias": curves.bias,
    "rmse": curves.rmse,
    "histogram": replicates.histogram,
    "qq": replicates.qq,
    "zip": replicates.zip_plot,
}


def study(study: Study, kind: str, target: Any = None, *, cell: Any = None, **options: Any) -> Figure:
    """`target` and `cell` each choose one or a list; by default, all."""
    draw = KINDS[arguments.choice("plot kind", kind, KINDS)]
    for name in options:
        arguments.choice(f"{kind} option", name, ["cell", *list(inspect.signature(draw).parameters)[2:]])
    records = study.records()
    if cell is not None:
        cells = {arguments.count("cell", each, 0, records[-1]["cell"]) for each in _listed(cell)}
        records = [each for each in records if each["cell"] in cells]
    if target is not None:
        reported = dict.fromkeys(each["target"] for each in records)
        labels = {label for each in _listed(target) for label in _labels(each, reported)}
        records = [each for each in records if each["target"] in labels]
    if not records:
        raise ValueError("there is nothing to plot; choose at least one cell and target")
    figure = draw(study, records, **options)
    implied_by_titles = f"{', '.join(dict.fromkeys(study.truth_names))} fits"
    if study.description != implied_by_titles:
        canvas.heading(figure, study.description)
    return figure


def _listed(given: Any) -> list[Any]:
    return list(given) if np.ndim(given) else [given]


def _labels(target: Any, reported: dict[str, None]) -> list[str]:
    """A target is known by its label, and an array's name stands for its elements."""
    label = getattr(target, "__name__", str(target)).strip("<>") if callable(target) else str(target)
    elements = [each for each in reported if each.startswith(f"{label}[") and each.count("[") == 1]
    return elements if elements and label not in reported else [arguments.choice("target", label, reported)]
