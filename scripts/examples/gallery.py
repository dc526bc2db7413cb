"""What the examples share: a table of simulated figures beside the theory's, blank panels and the command line."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

COLOURS = ("#D55E00", "#0072B2", "#009E73")  # as in fastmle's own plots
ORANGE, BLUE = COLOURS[:2]
BARS: dict[str, Any] = {"fill": True, "color": BLUE, "alpha": 0.45, "linewidth": 0}
THEORY: dict[str, Any] = {"color": "0.15", "linewidth": 0.9, "linestyle": "--"}


class Line(NamedTuple):
    """`kind` says what the theory's figure is: "exact" at this n, a "limit" or expansion in n, or a "bound"."""

    simulated: float
    mcse: float
    theory: float
    kind: str


@dataclass
class Report:
    lines: dict[str, Line] = field(default_factory=dict)
    pictures: dict[str, Figure] = field(default_factory=dict)
    preface: str = ""

    def add(self, label: str, figure: tuple[float, float], **theory: float) -> None:
        """`figure` is a value and its Monte Carlo error; the theory is given as exact=, limit= or bound=."""
        kind, value = theory.popitem() if theory else ("", np.nan)
        self.lines[label] = Line(*figure, value, kind)

    def panels(self, name: str, count: int = 1) -> Any:
        """Adds a picture, and returns its row of axes."""
        figure = self.pictures[name] = Figure((1.2 + 3 * count, 3.2), dpi=150, layout="constrained")
        row = figure.subplots(1, count, squeeze=False)[0]
        for axes in row:
            axes.spines[["top", "right"]].set_visible(False)
        return row

    def __str__(self) -> str:
        width = max(map(len, self.lines))
        rows = [f"{'':{width}} {'simulated':>11} {'MC error':>9} {'theory':>11}"]
        for label, line in self.lines.items():
            mcse, theory = f"{line.mcse:.2g}" if line.mcse else "", f"{line.theory:.5g}" if line.kind else ""
            rows.append(f"{label:{width}} {line.simulated:11.5g} {mcse:>9} {theory:>11}  {line.kind}".rstrip())
        return "\n\n".join(filter(None, [self.preface, "\n".join(rows)]))


def one(records: Iterable[dict[str, Any]], **keys: Any) -> dict[str, Any]:
    """The only record with these values."""
    (found,) = (each for each in records if keys.items() <= each.items())
    return found


def column(record: dict[str, Any], name: str, times: float = 1) -> tuple[float, float]:
    """A record's figure and its Monte Carlo error."""
    return times * record[name], times * record[f"{name}_mcse"]


def average(values: Any) -> tuple[float, float]:
    """The mean of independent values, and its Monte Carlo error."""
    return float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values)))


def main(run: Callable[..., Report], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "folder", nargs="?", type=Path, help="where to save the pictures; by default they are not saved"
    )
    parser.add_argument("--reps", type=int, help="replicates in each cell")
    parser.add_argument("--format", choices=["png", "pdf", "svg"], default="png", help="of the pictures")
    options = parser.parse_args()
    matplotlib.rc("font", size=8)
    matplotlib.rc("axes", titlesize=9, labelsize=9)
    matplotlib.rc("legend", frameon=False)
    report = run() if options.reps is None else run(options.reps)
    print(description, report, sep="\n\n")
    if options.folder:
        options.folder.mkdir(parents=True, exist_ok=True)
        for name, figure in report.pictures.items():
            figure.savefig(options.folder / f"{name}.{options.format}", dpi=200)
