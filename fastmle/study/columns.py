"""Records as named columns, for a saved study, and the checks that make a stranger's fit to use."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmle.study.container import require
from fastmle.study.summary import Record

LONGEST_TEXT = 10_000
_TEXT = frozenset({"target", "estimator", "method", "test"})
_COUNTS = frozenset({"cell", "n", "reps", "ok", "boundary", "no_mle", "not_converged", "used"})
_COUNTS_OR_NAN = frozenset({"interval_failed", "unbounded"})
_WITH_ERRORS = (
    "mean bias empirical_se rmse below model_se pull_mean pull_sd coverage miss_below miss_above coverage_all width"
)

HEADINGS = frozenset({"cell", "n"})
TEST_RECORDS = HEADINGS | {"test", "method", "used", "rejection", "rejection_mcse"}
RECORDS = frozenset(
    {"target", "estimator", "method", "truth", "skewness", "kurtosis", "asymptotic_se", *_COUNTS, *_COUNTS_OR_NAN}
    | {name + ending for name in _WITH_ERRORS.split() for ending in ("", "_mcse")}
)


def from_records(records: Sequence[Record]) -> dict[str, Any]:
    columns = {name: [each[name] for each in records] for name in (records[0] if records else ())}
    return {name: values if name in _TEXT else np.array(values, float) for name, values in columns.items()}


def to_records(columns: Mapping[str, Any]) -> list[Record]:
    lists = [_values(name, column) for name, column in columns.items()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _values(name: str, column: Any) -> list[Any]:
    if name in _TEXT:
        return column
    if name in _COUNTS or name in _COUNTS_OR_NAN:
        return [each if math.isnan(each) else int(each) for each in column.tolist()]
    return column.tolist()


def check_text(text: Any) -> None:
    require(isinstance(text, str) and len(text) <= LONGEST_TEXT, f"a label (at most {LONGEST_TEXT:,} characters)")


def check(columns: Mapping[str, Any], required: frozenset[str], cells: int) -> None:
    require(required <= columns.keys() and len(columns["cell"]), "the set of columns")
    for name, column in columns.items():
        check_text(name)
        require(len(column) == len(columns["cell"]), f"the length of {name}")
        require(isinstance(column, list) if name in _TEXT else column.ndim == 1, f"the type of {name}")
        if name in _TEXT:
            for each in set(column) - ({None} if name == "method" and "test" not in columns else set()):
                check_text(each)
        elif name in _COUNTS or name in _COUNTS_OR_NAN:
            counts = column if name in _COUNTS else column[~np.isnan(column)]
            limit = cells if name == "cell" else 2**53
            require(((counts >= 0) & (counts < limit) & (counts == np.floor(counts))).all(), f"a count in {name}")
