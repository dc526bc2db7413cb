"""`Study.save` and `load`. docs/format.md describes the file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastmle.kernels.layout import DETAIL_ITERATIONS, DETAIL_LOGLIK, DETAIL_TOTAL, DETAIL_VECTORS
from fastmle.models import arguments, choices
from fastmle.models.family import Family
from fastmle.models.sources import Source
from fastmle.models.targets import Quantile, quantile
from fastmle.study import columns, container
from fastmle.study.cells import read_cells
from fastmle.study.container import require
from fastmle.study.fingerprints import build
from fastmle.study.origins import read_censoring, sources
from fastmle.study.recipes import Recipes, make_family, make_law
from fastmle.study.result import Study
from fastmle.study.summary import Record

_CHECKED_VALUES = 4
_DETAILS = {DETAIL_LOGLIK: "loglik", DETAIL_ITERATIONS: "iterations", DETAIL_TOTAL: "total_weight"}


def save(study: Study, path: Any) -> None:
    document = study.document if isinstance(study, LoadedStudy) else _document(study)
    _check(document)
    container.write(container.resolved(path), "study", document)


def load(path: Any) -> Study:
    """Reads a study that `Study.save` wrote. Nothing in the file is run, so it may come from anyone."""
    found = container.resolved(path)
    document = container.read(found, "study")
    with container.checking(found):
        _check(document)
    return LoadedStudy(found, document)


def _kept_names(family: Family) -> list[str]:
    """Of the rows of a `Fit`'s columns, in order."""
    indices = range(len(family.fixed_point))
    return [
        "status",
        *(f"{part} {label}" for label in family.elements for part in ("estimate", "se")),
        *(_DETAILS[row] for row in range(DETAIL_VECTORS)),
        *(f"{part} {j}" for part in ("coordinate", "slope") for j in indices),
        *(f"local_covariance {i} {j}" for i in indices for j in indices),
    ]


def _check_values(source: Source) -> np.ndarray:
    return source.take(0, 1).values[0, -_CHECKED_VALUES:].copy()


def _stored_target(given: Any) -> Any:
    return given.probability if isinstance(given, Quantile) else given if isinstance(given, str) else None


def _document(study: Study) -> dict[str, Any]:
    recipes = Recipes()
    censoring: Any = study._censoring
    if not isinstance(censoring, float | None):
        censoring = recipes.law(censoring) or "unavailable"
    places = {family: at for at, family in enumerate(study._targets)}
    fitted = [
        {
            "family": recipes.family(family),
            "targets": [[label, _stored_target(each)] for label, each in targets.items()],
            "kept_rows": _kept_names(family) if study._kept else None,
        }
        for family, targets in study._targets.items()
    ]
    cells: list[dict[str, Any]] = []
    witnesses: dict[Any, int] = {}
    for at, (cell, name) in enumerate(zip(study._cells, study.truth_names, strict=True)):
        truth = recipes.law(cell.truth)
        entry = {"truth_name": name, "truth": truth, "fitted": places[cell.model], "kept": study._kept.get(at)}
        if truth is not None and censoring != "unavailable" and recipes.family(cell.model) is not None:
            witness = witnesses.setdefault((truth["family"], cell.model.model.split(cell.n)), at)
            first = _check_values(study._origin(at)[1]) if witness == at else None
            entry |= {"key": cell.key(study.seed).hex(), "witness": witness, "check_values": first}
        cells.append(entry)
    return {
        "fastmle": build(),
        "description": study.description[: columns.LONGEST_TEXT],
        **{name: getattr(study, name) for name in ("reps", "seed", "confidence_level", "information")},
        "headings": columns.from_records(study.headings),
        "records": columns.from_records(study.records()),
        "test_records": columns.from_records(study.test_records()),
        "models": recipes.models,
        "families": recipes.families,
        "censoring": censoring,
        "fitted": fitted,
        "cells": cells,
    }


def _check(document: Mapping[str, Any]) -> None:
    """All but the recipes, which are checked as they are followed."""
    for name in ("fastmle", "description"):
        columns.check_text(document[name])
    reps, cells = arguments.count("reps", document["reps"]), document["cells"]
    arguments.count("seed", document["seed"], 0)
    arguments.probability("confidence_level", document["confidence_level"])
    arguments.choice("information", document["information"], choices.INFORMATIONS)
    columns.check(document["headings"], columns.HEADINGS, len(cells))
    require(np.array_equal(document["headings"]["cell"], np.arange(len(cells))), "the list of cells")
    columns.check(document["records"], columns.RECORDS, len(cells))
    if document["test_records"] != {}:
        columns.check(document["test_records"], columns.TEST_RECORDS, len(cells))
    for each in document["fitted"]:
        for label, target in each["targets"]:
            columns.check_text(label)
            require(isinstance(target, str | float | None), "a target")
    for cell in cells:
        columns.check_text(cell["truth_name"])
        rows = document["fitted"][cell["fitted"]]["kept_rows"]
        require(cell["kept"] is None if rows is None else cell["kept"].shape == (len(rows), reps), "a kept array")


class LoadedStudy(Study):
    """Its figures are the file's. Its families are made only when replicates are asked for."""

    def __init__(self, path: Path, document: dict[str, Any]) -> None:
        self._path, self.document = path, document
        self.reps, self.seed = int(document["reps"]), int(document["seed"])
        self.confidence_level, self.information = document["confidence_level"], document["information"]
        self._kept = {at: cell["kept"] for at, cell in enumerate(document["cells"]) if cell["kept"] is not None}

    @property
    def description(self) -> str:
        return self.document["description"]

    @property
    def truth_names(self) -> list[str]:
        return [cell["truth_name"] for cell in self.document["cells"]]

    @property
    def headings(self) -> list[Record]:
        return columns.to_records(self.document["headings"])

    def records(self) -> list[Record]:
        return columns.to_records(self.document["records"])

    def test_records(self) -> list[Record]:
        return columns.to_records(self.document["test_records"])

    def target(self, label: str, cell: Any = 0) -> Any:
        if (stored := super().target(label, cell)) is None:
            raise ValueError(
                f"the target {label!r} was a function, which a file does not hold; give the function or a formula"
            )
        return stored if isinstance(stored, str) else quantile(stored)

    def _index(self, cell: Any) -> int:
        return arguments.count("cell", cell, 0, len(self.document["cells"]) - 1)

    def _fitted(self, at: int) -> dict[str, Any]:
        return self.document["fitted"][self.document["cells"][at]["fitted"]]

    def _given_targets(self, at: int) -> Mapping[str, Any]:
        return dict(self._fitted(at)["targets"])

    def _origin(self, cell: Any) -> tuple[Family, Source]:
        at, cells = self._index(cell), self.document["cells"]
        if "key" not in cells[at]:
            raise ValueError(
                "this cell uses a family, a generator or a SciPy law that a file does not hold, so a loaded study "
                f"cannot draw its replicates; repeat the call of simulate with rng={self.seed}"
            )
        with container.checking(self._path):
            family, source, key = self._rebuild(at)
            witness = self._index(cells[at]["witness"])
            first = _check_values(source if witness == at else self._rebuild(witness)[1])
            same = key == cells[at]["key"] and np.allclose(first, cells[witness]["check_values"], 1e-8, 0)
        if not same:
            raise ValueError(
                f"this fastmle draws other samples than {self.document['fastmle']!r}, which made the study; "
                "install that version to draw its replicates"
            )
        return family, source

    def _rebuild(self, at: int) -> tuple[Family, Source, str]:
        document, censoring = self.document, self.document["censoring"]
        truth, family = (
            make_law(document, document["cells"][at]["truth"]),
            make_family(document, self._fitted(at)["family"]),
        )
        cells = read_cells(truth, document["headings"]["n"][at], family)
        censoring = read_censoring(make_law(document, censoring) if isinstance(censoring, dict) else censoring, cells)
        return family, next(sources(cells, self.seed, censoring)), cells[0].key(self.seed).hex()

    def _kept_columns(self, at: int, family: Family) -> np.ndarray:
        with container.checking(self._path):
            places = {name: row for row, name in enumerate(self._fitted(at)["kept_rows"])}
            require(len(places) >= len(family.fixed_point) ** 2, "the list of kept rows")
            return self._kept[at][[places[name] for name in _kept_names(family)]]
