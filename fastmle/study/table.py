"""How a study is printed: at most 100 columns, with each figure rounded to its Monte Carlo error."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from fastmle.fitting.display import aligned
from fastmle.models.family import describe_values
from fastmle.study.summary import Record

if TYPE_CHECKING:
    from fastmle.study.result import Study

WIDTH = 100
_MOST_ROWS = 200
_LONGEST_LABEL = 14
_PROBLEMS = {"boundary": "on a boundary", "no_mle": "without an MLE", "not_converged": "not converged"}


class Section(NamedTuple):
    """A titled table, whose first row is its header, and the notes under it."""

    title: str
    rows: list[list[str]]
    text_columns: set[int]
    notes: list[str]


def with_error(value: float, error: float) -> str:
    """0.9512(2) is 0.9512 with a Monte Carlo standard error of 0.0002."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return _plain(value)
    place = math.floor(math.log10(error) + 0.0223)  # an error that would round to 10 moves up a place
    digit, exponent = round(error / 10.0**place), math.floor(math.log10(max(abs(value), 10.0**place)))
    if -6 <= place <= 0 and exponent < 5:
        return f"{value:.{-place}f}({digit})"
    return (
        f"{value / 10.0**exponent:.{exponent - place}f}({digit})e{exponent}" if exponent - place < 6 else _plain(value)
    )


def _plain(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.4g}"


def _figure(record: Record, name: str) -> str:
    return with_error(record[name], record[f"{name}_mcse"])


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 3]}..."


def _true_values(record: Record) -> str:
    values = {name.removeprefix("true_"): value for name, value in record.items() if name.startswith("true_")}
    return describe_values({name: value for name, value in values.items() if value == value})


def _estimate_rows(records: Sequence[Record]) -> list[list[str]]:
    rows = [["n", "method", "bias", "emp. se", "model se", "asym. se", "rmse", "coverage", "width"]]
    last = None
    for record in records:
        estimates = [_figure(record, "bias"), _plain(record["empirical_se"]), _plain(record["model_se"])]
        estimates += [_plain(record["asymptotic_se"]), _plain(record["rmse"])]
        method = record["method"] or "-" if record["estimator"] == "mle" else _short(str(record["estimator"]))
        repeated, last = last == (record["cell"], record["estimator"]), (record["cell"], record["estimator"])
        shown = [str(record["n"]) * (not repeated), method, *(each * (not repeated) for each in estimates)]
        rows.append([*shown, _figure(record, "coverage"), _plain(record["width"])])
    return rows


def _notes(records: Sequence[Record]) -> list[str]:
    notes = []
    for record in records:
        parts = [
            f"{record[name]:,} {text}"
            for name, text in _PROBLEMS.items()
            if record[name] and record["estimator"] == "mle"
        ]
        if record["used"] != record["ok"] + record["boundary"]:
            parts.append(f"{record['used']:,} finite estimates used")
        if parts:
            notes.append(
                f"n = {record['n']}{'' if record['estimator'] == 'mle' else ', ' + str(record['estimator'])}: {', '.join(parts)}"
            )
        parts = [
            f"{record[name]:,} {text}"
            for name, text in (("interval_failed", "failed"), ("unbounded", "unbounded"))
            if record[name] > 0
        ]
        if record["coverage_all"] < record["coverage"]:
            parts.append(f"coverage over all replicates {_figure(record, 'coverage_all')}")
        if parts:
            name = record["method"] if record["estimator"] == "mle" else record["estimator"]
            notes.append(f"n = {record['n']}, {name} intervals: {', '.join(parts)}")
    return list(dict.fromkeys(notes))


def sections(study: "Study") -> list[Section]:
    """One for each truth and target, then one for each truth and test."""
    found = []
    for records, key in ((study.records(), "target"), (study.test_records(), "test")):
        for (_, values), cells in itertools.groupby(
            records[:_MOST_ROWS], lambda r: (study.truth_names[r["cell"]], _true_values(r))
        ):
            by_label: dict[str, list[Record]] = {}
            for record in cells:
                by_label.setdefault(record[key], []).append(record)
            for label, rows in by_label.items():
                truth = f"{study.truth_names[rows[0]['cell']]}({values})"
                if key == "target":
                    title = f"{label} = {rows[0]['truth']:.6g}, from {truth}"
                    found.append(Section(title, _estimate_rows(rows), {1}, _notes(rows)))
                else:
                    table = [
                        [str(each["n"]), each["method"], _figure(each, "rejection"), f"{each['used']:,}"]
                        for each in rows
                    ]
                    found.append(
                        Section(f"test {label}, on {truth}", [["n", "method", "rejection", "used"], *table], {1}, [])
                    )
        if len(records) > _MOST_ROWS:
            found[-1].notes.append(f"... and {len(records) - _MOST_ROWS:,} more rows; see records() or to_pandas()")
    return found


def heading(study: "Study") -> str:
    cells = f"{len(study.headings):,} cell{'s' * (len(study.headings) > 1)}"
    return (
        f"{study.description}: {cells} of {study.reps:,} replicates, {100 * study.confidence_level:.6g}% intervals, "
        f"seed {study.seed}"
    )


FOOTNOTE = "A digit in brackets is the Monte Carlo standard error, in the last place shown."


def describe(study: "Study") -> str:
    lines = textwrap.wrap(heading(study), WIDTH)
    for section in sections(study):
        lines += ["", *textwrap.wrap(section.title, WIDTH), *_fitted(section)]
        lines += [
            line
            for note in section.notes
            for line in textwrap.wrap(note, WIDTH, initial_indent="  ", subsequent_indent="    ")
        ]
    return "\n".join([*lines, "", FOOTNOTE])


def _fitted(section: Section) -> list[str]:
    """A table that is too wide, as it can be with extreme units, is continued underneath."""
    lines = aligned(section.rows, section.text_columns)
    if max(map(len, lines)) <= WIDTH:
        return lines
    halves = [row[:-3] for row in section.rows], [row[:2] + row[-3:] for row in section.rows]
    return [line for half in halves for line in aligned(half, section.text_columns)]
