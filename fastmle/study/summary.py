"""From tallied sums to the figures of a study, with Monte Carlo errors that use the observed kurtosis."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmle.kernels.layout import STATUS_COUNT, Status, Sum
from fastmle.study.rows import Row

Record = dict[str, Any]
_COUNTS = ("interval_failed", "unbounded")


class Tallies(NamedTuple):
    """The results of cells that share their rows. Arrays have a row for each cell."""

    cells: list[int]
    rows: Sequence[Row]
    test_rows: Sequence[Row]
    sums: np.ndarray
    truths: np.ndarray
    asymptotic_errors: np.ndarray


def _share(name: str, hits: np.ndarray, count: np.ndarray) -> dict[str, np.ndarray]:
    share = hits / count
    return {name: share, f"{name}_mcse": np.sqrt(share * (1 - share) / count)}


def _root_mean(
    name: str, mean: np.ndarray, variance: np.ndarray, count: np.ndarray, scale: Any
) -> dict[str, np.ndarray]:
    """The root of a mean of squares, given the squares' variance."""
    error = np.where(mean == 0, 0, np.sqrt(np.maximum(variance, 0) / count) / (2 * np.sqrt(mean)))
    return {name: scale * np.sqrt(mean), f"{name}_mcse": np.where(count > 1, scale * error, np.nan)}


def _deviation(name: str, m2: np.ndarray, m4: np.ndarray, count: np.ndarray, scale: Any) -> dict[str, np.ndarray]:
    variance = m2 * count / (count - 1)
    return _root_mean(name, variance, m4 - m2 * m2 * (count - 3) / (count - 1), count, scale)


def _figures(sums: np.ndarray, reps: int, truth: np.ndarray, defined: np.ndarray) -> dict[str, np.ndarray]:
    s = np.moveaxis(sums, -1, 0)
    used, scale, known = s[Sum.USED], s[Sum.SCALE], np.where(np.isnan(truth), np.nan, 1)
    mean = np.where(used > 0, s[Sum.MEAN], np.nan)
    m2, m3, m4, e2, e4 = (s[each] / used for each in (Sum.M2, Sum.M3, Sum.M4, Sum.ERROR_2, Sum.ERROR_4))
    spread = _deviation("empirical_se", m2, m4, used, scale)
    # The error's moments, on a scale that also holds the bias.
    reach = np.maximum(scale, np.abs(mean - truth))
    b, r = (mean - truth) / reach, scale / reach
    square_variance = (m4 - m2 * m2) * r**4 + 4 * b * m3 * r**3 + 4 * b * b * m2 * r**2
    rmse = _root_mean("rmse", m2 * r * r + b * b, square_variance, used, reach)
    rmse["rmse"] = np.where(np.isinf(truth) & (used > 0), np.inf, rmse["rmse"])
    pulls = s[Sum.PULLS]
    p1, p2, p3, p4 = (s[Sum.PULL_1 + order] / pulls for order in range(4))
    pull = _deviation("pull_sd", np.maximum(p2 - p1**2, 0), p4 - 4 * p1 * p3 + 6 * p1**2 * p2 - 3 * p1**4, pulls, 1)
    estimated, bounded = s[Sum.ESTIMATED], s[Sum.BOUNDED]
    width = s[Sum.WIDTH] / bounded
    intervals = {
        **_share("coverage", known * s[Sum.COVERED], estimated),
        **_share("miss_below", known * s[Sum.MISS_BELOW], estimated),
        **_share("miss_above", known * s[Sum.MISS_ABOVE], estimated),
        **_share("coverage_all", known * s[Sum.COVERED], np.full(used.shape, reps)),
        "interval_failed": estimated - s[Sum.COMPUTED],
        "unbounded": s[Sum.COMPUTED] - bounded,
        "width": scale * width,
        "width_mcse": scale * np.sqrt(np.maximum(s[Sum.WIDTH_2] / bounded - width**2, 0) / (bounded - 1)),
    }
    return {
        "used": used.astype(int),
        "mean": mean,
        "mean_mcse": spread["empirical_se"] / np.sqrt(used),
        "bias": mean - truth,
        "bias_mcse": known * spread["empirical_se"] / np.sqrt(used),
        **spread,
        **rmse,
        "skewness": m3 / m2 / np.sqrt(m2),
        "kurtosis": m4 / m2 / m2 - 3,
        **_share("below", known * s[Sum.BELOW], used),
        **_root_mean("model_se", e2, e4 - e2 * e2, used, scale),
        "pull_mean": p1,
        "pull_mean_mcse": pull["pull_sd"] / np.sqrt(pulls),
        **pull,
        **{name: np.where(defined, values, np.nan) for name, values in intervals.items()},
    }


def _split(tallies: Tallies) -> tuple[np.ndarray, np.ndarray]:
    rows = tallies.sums[:, STATUS_COUNT:].reshape(len(tallies.cells), -1, len(Sum))
    return rows[:, : len(tallies.rows)], rows[:, len(tallies.rows) :]


def records(tallies: Tallies, reps: int, headings: Sequence[Record]) -> list[Record]:
    """`headings` holds each cell's leading keys."""
    truth = tallies.truths[:, : len(tallies.rows)]
    with np.errstate(all="ignore"):
        figures = _figures(_split(tallies)[0], reps, truth, np.array([row.defined for row in tallies.rows]))
    # The theory is the MLE's; beside a rival it is the bound to compare with.
    figures["asymptotic_se"] = tallies.asymptotic_errors
    columns = {name: values.tolist() for name, values in figures.items()}
    found = []
    for at, cell in enumerate(tallies.cells):
        counts = {status.name.lower(): int(tallies.sums[at, status]) for status in Status}
        for index, row in enumerate(tallies.rows):
            record = {**headings[cell], "target": row.label, "estimator": row.estimator, "method": row.method}
            record |= {"truth": float(truth[at, index]), "reps": reps, **counts}
            record |= {name: values[at][index] for name, values in columns.items()}
            found.append(record | {name: int(record[name]) for name in _COUNTS if row.defined})
    return found


def test_records(tallies: Tallies, headings: Sequence[Record]) -> list[Record]:
    sums = _split(tallies)[1] * np.array([[row.defined] for row in tallies.test_rows]).reshape(-1, 1)
    used = np.nan_to_num(sums[..., Sum.USED])
    with np.errstate(all="ignore"):
        rates = _share("rejection", used - sums[..., Sum.BELOW], used)
    return [
        {**headings[cell], "test": row.label, "method": row.method, "used": int(used[at, index])}
        | {name: float(values[at, index]) for name, values in rates.items()}
        for at, cell in enumerate(tallies.cells)
        for index, row in enumerate(tallies.test_rows)
    ]
