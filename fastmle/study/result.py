"""The result of `simulate`."""

import importlib
import math
import operator
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmle.fitting import batches
from fastmle.fitting.fit import fit_plan
from fastmle.fitting.result import Fit
from fastmle.models import arguments
from fastmle.models.distribution import Distribution
from fastmle.models.family import Family
from fastmle.models.model import element_labels
from fastmle.models.sources import Source
from fastmle.study import summary, table
from fastmle.study.cells import Frozen
from fastmle.study.design import Design, sources
from fastmle.study.reported import given_targets
from fastmle.study.summary import Record, Tallies

_MOST_TRUE_ELEMENTS = 32  # a larger array parameter gets no true_ columns; its values are the rows' `truth`
_WITH_CODE = ("_cells", "_censoring", "_targets")


class Study:
    """The summaries of a simulation. Any replicate can be drawn again from its seed."""

    def __init__(self, design: Design, tallies: Sequence[Tallies], kept: Mapping[int, np.ndarray]) -> None:
        self._cells, self._censoring, self._tallies, self._kept = design.cells, design.censoring, tallies, kept
        self._targets = {job.layout.family: given_targets(job.layout) for job, *_ in design.groups}
        self.reps, self.seed = design.reps, design.seed
        self.confidence_level, self.information = design.options.confidence_level, design.options.information

    def __getstate__(self) -> dict[str, Any]:
        """Generators and targets may be lambdas, which plain pickle refuses."""
        import cloudpickle

        state = vars(self).copy()
        state["code"] = cloudpickle.dumps({name: state.pop(name) for name in _WITH_CODE if name in state})
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(pickle.loads(state.pop("code")), **state)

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

    def save(self, path: Any) -> None:
        """Writes a file for `fm.load`. It holds no code, and replaces any file at the path in one step."""
        importlib.import_module("fastmle.study.storage").save(self, path)

    def target(self, label: str, cell: Any = 0) -> Any:
        """What was given for the target that a cell's records call `label`, for `Fit.delta` and the like."""
        given = self._given_targets(self._index(cell))
        return given[arguments.choice("target", label, given)]

    def _index(self, cell: Any) -> int:
        return arguments.count("cell", cell, 0, len(self._cells) - 1)

    def _given_targets(self, at: int) -> Mapping[str, Any]:
        return self._targets[self._cells[at].model]

    def _origin(self, cell: Any) -> tuple[Family, Source]:
        """The family fitted, and the source of the data."""
        chosen = self._cells[self._index(cell)]
        return chosen.model, next(sources([chosen], self.seed, self._censoring))

    def _kept_columns(self, at: int, family: Family) -> np.ndarray:
        return self._kept[at]

    def sample(self, replicate: Any, cell: Any = 0) -> Any:
        """That replicate's data, drawn again; for a censored study, (data, censored)."""
        samples = self._origin(cell)[1].take(arguments.count("replicate", replicate, 0, self.reps - 1), 1)
        data = samples.values.reshape(samples.model.sample_shape(samples.n))
        return data if samples.censored is None else (data, samples.censored[0] > 0)

    def replicates(self, cell: Any = 0) -> Fit:
        """A batch fit of every replicate of a cell."""
        family, source = self._origin(cell)
        if not self._kept:
            raise ValueError("the replicates were not kept; run the study again with keep=True and rng=study.seed")
        plan = fit_plan(family, source.kind, "newton", self.information, None, whole=True)
        return Fit(plan, source, self._kept_columns(int(cell), family), (self.reps,))

    def regenerate(self, cell: int, count: int) -> Fit:
        """A batch fit of a cell's first replicates, drawn again: all of them, or `count` if that is fewer."""
        (family, source), count = self._origin(cell), min(count, self.reps)
        plan = fit_plan(family, source.kind, "newton", self.information, None)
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
