"""The result of `simulate`."""

import importlib
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmle.fitting import batches
from fastmle.fitting.fit import fit_plan
from fastmle.fitting.result import Fit
from fastmle.models import arguments
from fastmle.models.distribution import Distribution
from fastmle.models.model import element_labels
from fastmle.models.sources import Source
from fastmle.study import summary, table
from fastmle.study.cells import Cell, Frozen
from fastmle.study.design import sources
from fastmle.study.summary import Record, Tallies
from fastmle.study.truths import Censoring

_MOST_TRUE_ELEMENTS = 32  # a larger array parameter gets no true_ columns; its values are the rows' `truth`


class Study:
    """The summaries of a simulation. Any replicate can be drawn again from its seed."""

    def __init__(
        self,
        cells: Sequence[Cell],
        censoring: Censoring,
        tallies: Sequence[Tallies],
        kept: Mapping[int, np.ndarray],
        *,
        reps: int,
        seed: int,
        confidence_level: float,
        information: str,
    ) -> None:
        self._cells, self._censoring, self._tallies, self._kept = cells, censoring, tallies, kept
        self.reps, self.seed, self.confidence_level, self.information = reps, seed, confidence_level, information

    @property
    def description(self) -> str:
        models = ", ".join(dict.fromkeys(repr(cell.model) for cell in self._cells))
        censoring = "" if self._censoring is None else f", censored at {self._censoring!r}"
        return f"{models} fits{censoring}" + (
            "" if self.information == "observed" else f", {self.information} information"
        )

    @property
    def truth_names(self) -> list[str]:
        return [_name(cell.truth) for cell in self._cells]

    @property
    def headings(self) -> list[Record]:
        """The keys that lead each cell's records. All cells have the same ones."""
        values = [_true_columns(cell.truth.parameters) for cell in self._cells]
        blank = dict.fromkeys((name for each in values for name in each), math.nan)
        return [{"cell": at, "n": cell.n, **blank, **values[at]} for at, cell in enumerate(self._cells)]

    def records(self) -> list[Record]:
        """A plain dict for each cell, target, estimator and interval method."""
        headings = self.headings
        found = [record for each in self._tallies for record in summary.records(each, self.reps, headings)]
        return sorted(found, key=operator.itemgetter("cell"))

    def test_records(self) -> list[Record]:
        """A plain dict for each cell, test and method."""
        headings = self.headings
        found = [record for each in self._tallies for record in summary.test_records(each, headings)]
        return sorted(found, key=operator.itemgetter("cell"))

    def to_pandas(self) -> Any:
        """`records()` as a DataFrame."""
        import pandas

        return pandas.DataFrame(self.records())

    def _source(self, cell: Any) -> Source:
        chosen = self._cells[arguments.count("cell", cell, 0, len(self._cells) - 1)]
        return next(sources([chosen], self.seed, self._censoring))

    def sample(self, replicate: Any, cell: Any = 0) -> Any:
        """That replicate's data, drawn again; for a censored study, (data, censored)."""
        samples = self._source(cell).take(arguments.count("replicate", replicate, 0, self.reps - 1), 1)
        data = samples.values.reshape(samples.model.sample_shape(samples.n))
        return data if samples.censored is None else (data, samples.censored[0] > 0)

    def replicates(self, cell: Any = 0) -> Fit:
        """A batch fit of every replicate of a cell."""
        source = self._source(cell)
        if not self._kept:
            raise ValueError("the replicates were not kept; run the study again with keep=True and rng=study.seed")
        plan = fit_plan(self._cells[int(cell)].model, source.kind, "newton", self.information, None)
        return Fit(plan, source, self._kept[int(cell)], (self.reps,))

    def regenerate(self, cell: int, count: int) -> Fit:
        """A batch fit of a cell's first replicates, drawn again: all of them, or `count` if that is fewer."""
        source, count = self._source(cell), min(count, self.reps)
        plan = fit_plan(self._cells[cell].model, source.kind, "newton", self.information, None)
        return Fit(plan, source, batches.run(plan, source, count, None), (count,))

    def plot(self, kind: str, target: Any = None, **options: Any) -> Any:
        """A Matplotlib figure: "coverage", "bias", "rmse", "histogram", "qq" or "zip"."""
        return importlib.import_module("fastmle.plots").study(self, kind, target, **options)

    def _repr_html_(self) -> str:
        return table.describe_html(self)

    def __repr__(self) -> str:
        return table.describe(self)


def _name(truth: Any) -> str:
    if isinstance(truth, Distribution):
        return truth.family.name
    return f"scipy.stats.{truth.law.dist.name}" if isinstance(truth, Frozen) else "generator"


def _true_columns(parameters: Mapping[str, Any]) -> dict[str, float]:
    columns = {}
    for name, value in parameters.items():
        if isinstance(value, float):
            columns[f"true_{name}"] = value
        elif value.size <= _MOST_TRUE_ELEMENTS:
            columns |= {
                f"true_{label}": each
                for label, each in zip(element_labels(name, value.shape), value.ravel().tolist(), strict=True)
            }
    return columns
