"""How a study is printed: which tables it makes, and their rows and notes."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from fastmle.fitting.sections import Section, abbreviate, as_html, as_text, paragraph
from fastmle.study.captions import coverage_differs, describe_truth, true_values
from fastmle.study.rounding import exact_digits, plain, share, with_error
from fastmle.study.summary import Record

if TYPE_CHECKING:
    from fastmle.study.result import Study

_MOST_ROWS = 200
_MOST_NOTES = 12
_MOST_TARGET_TABLES = 6
_MOST_PARAMETER_COLUMNS = 2
_PROBLEMS = {"boundary": "on a boundary", "no_mle": "without an MLE", "not_converged": "not converged"}
_INTERVAL_PROBLEMS = {"interval_failed": "failed (counted as misses)", "unbounded": "unbounded (not in the width)"}
_SPREADS = {"empirical_se": "emp. se", "model_se": "model se", "asymptotic_se": "asym. se", "rmse": "rmse"}
_FOOTNOTE = "Brackets hold the Monte Carlo standard error in the last digits: 0.951(2) is 0.951 +/- 0.002."

Keys = dict[str, str]  # the leading cells of a row, by their headers
Placed = list[tuple[Keys, Record]]


def _share(record: Record, name: str) -> str:
    return share(record[name], record[f"{name}_mcse"])


def _true_value(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.{exact_digits({value})}g}"


def _layout(study: "Study", records: Sequence[Record], subject: str) -> Callable[[Record], tuple[str, Keys]]:
    """Gives a record's table and row. Rows run over n, unless targets or parameter values are more numerous."""
    names, values = study.truth_names, [true_values(each) for each in study.headings]
    varied = [name for name in values[0] if any(each.get(name) != values[0][name] for each in values)]
    sizes = len({each["n"] for each in records})
    many_targets = subject == "target" and len({each[subject] for each in records}) > max(_MOST_TARGET_TABLES, sizes)
    alike = len({(name, *each) for name, each in zip(names, values, strict=True)}) == 1
    comparable = alike and 0 < len(varied) <= _MOST_PARAMETER_COLUMNS
    if many_targets or not (comparable and len(values) > sizes**2):
        varied = []
    digits = {name: exact_digits({each[name] for each in values}) for name in varied}

    def locate(record: Record) -> tuple[str, Keys]:
        own, label, n = values[record["cell"]], record[subject], str(record["n"])
        truth, value = describe_truth(names[record["cell"]], record, varied), {}
        if subject == "test":
            label = f"test {label}"
        elif label not in varied or own[label] != record["truth"]:
            value = {"truth": _true_value(record["truth"])}
        if many_targets:
            return f"n = {n}, from {truth}", {"target": label, **value}
        if varied:
            keys = {f"true {name}": f"{own[name]:.{digits[name]}g}" for name in varied}
            return f"{label}, n = {n}, from {truth}", keys | value
        return f"{label}{' = ' + value['truth'] if value else ''}, from {truth}", {"n": n}

    return locate


def _method(record: Record) -> str:
    return (record["method"] or "-") if record.get("estimator", "mle") == "mle" else record["estimator"]


def _estimates(record: Record, repeated: bool, over_all: bool) -> Keys:
    figures = {"bias": with_error(record["bias"], record["bias_mcse"])}
    figures |= {header: plain(record[name]) for name, header in _SPREADS.items()}
    figures = (dict.fromkeys(figures, "") if repeated else figures) | {"coverage": _share(record, "coverage")}
    if over_all:
        figures["cov. all"] = _share(record, "coverage_all")
    return figures | {"width": plain(record["width"])}


def _counts(record: Record) -> dict[str, int]:
    """Of the replicates with each problem. A rival's row leaves out the MLE's statuses."""
    own = record["estimator"] == "mle"
    counts = {name: record[name] * own for name in _PROBLEMS} | {"not used": record["reps"] - record["used"]}
    return counts | {name: record[name] if record[name] > 0 else 0 for name in _INTERVAL_PROBLEMS}


def _problems(record: Record) -> dict[str, list[str]]:
    """By what they concern: the replicates that need a word."""
    counts = _counts(record)
    fits, intervals = (
        [f"{counts[name]:,} {text}" for name, text in kinds.items() if counts[name]]
        for kinds in (_PROBLEMS, _INTERVAL_PROBLEMS)
    )
    if counts["not used"]:
        fits.append(f"{record['used']:,} finite estimates used")
    estimator = "" if record["estimator"] == "mle" else f", {record['estimator']}"
    found = {estimator: fits, f", {_method(record)} intervals": intervals}
    return {about: parts for about, parts in found.items() if parts}


def _section(title: str, placed: Placed) -> Section:
    if len({tuple(keys.values()) for keys, _ in placed}) < len({(r["cell"], k.get("target")) for k, r in placed}):
        placed = [({"cell": str(record["cell"]), **keys}, record) for keys, record in placed]
    headers = list(dict.fromkeys(name for keys, _ in placed for name in keys))
    labels = [*headers, *(each for keys, record in placed for each in (*keys.values(), _method(record)))]
    shown, notes = abbreviate(labels)
    over_all = any("target" in record and coverage_differs(record) for _, record in placed)
    if over_all:
        notes.append("cov. all: coverage over all replicates, where one without an estimate is a miss")
    troubled = [_counts(record) for _, record in placed if "target" in record and _problems(record)]
    counted = [name for name in troubled[0] if any(c[name] for c in troubled)] if len(troubled) > _MOST_NOTES else []
    rows, last_keys, last_estimator = [], None, None
    for keys, record in placed:
        if "test" in record:
            figures = {"rejection": _share(record, "rejection"), "used": f"{record['used']:,}"}
        else:
            figures = _estimates(record, (keys, record["estimator"]) == (last_keys, last_estimator), over_all)
            where = ", ".join(f"{name} = {value}" for name, value in keys.items() if name != "truth")
            figures |= {name: f"{_counts(record)[name]:,}" for name in counted}
            if not counted:
                notes += [f"{where}{about}: {', '.join(parts)}" for about, parts in _problems(record).items()]
        leading = [shown[keys[name]] if name in keys and keys != last_keys else "" for name in headers]
        rows.append([*leading, shown[_method(record)], *figures.values()])
        last_keys, last_estimator = keys, record.get("estimator")
    text_columns = {at for at, name in enumerate([*headers, "method"]) if name in ("target", "method")}
    header = [*(shown[name] for name in headers), "method", *figures]
    return Section(title, [header, *rows], len(headers) + 1, text_columns, list(dict.fromkeys(notes)))


def _tables(study: "Study", records: Sequence[Record], subject: str) -> list[Section]:
    locate = _layout(study, records, subject)
    by_title: dict[str, Placed] = {}
    for record in records[:_MOST_ROWS]:
        title, keys = locate(record)
        by_title.setdefault(title, []).append((keys, record))
    found = [_section(title, placed) for title, placed in by_title.items()]
    if hidden := records[_MOST_ROWS:]:
        troubled = sum(subject == "target" and bool(_problems(each)) for each in hidden)
        warning = f", {troubled:,} of them with boundary or failed fits or intervals" * bool(troubled)
        where = "records() or to_pandas()" if subject == "target" else "test_records()"
        found.append(paragraph(f"... and {len(hidden):,} more rows{warning}; see {where}"))
    return found


def _sections(study: "Study") -> list[Section]:
    count = len(study.truth_names)
    cells = f"{count:,} cell{'s' * (count > 1)}"
    heading = (
        f"{study.description}: {cells} of {study.reps:,} replicate{'s' * (study.reps > 1)}, "
        f"{100 * study.confidence_level:.10g}% intervals, seed {study.seed}"
    )
    tables = [*_tables(study, study.records(), "target"), *_tables(study, study.test_records(), "test")]
    return [paragraph(heading), *tables, paragraph(_FOOTNOTE)]


def describe(study: "Study") -> str:
    return as_text(_sections(study))


def describe_html(study: "Study") -> str:
    return as_html(_sections(study))
