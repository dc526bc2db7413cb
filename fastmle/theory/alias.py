"""Walker alias tables for sampling a law on the integers, built from its log mass function alone."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmle.codegen import native
from fastmle.codegen.evaluate import PIECE
from fastmle.kernels import table_layout as words
from fastmle.theory.mass import MASS_TOLERANCE, LogDensity, check_mass, evaluate, gaps_beside_peaks, without_poles

# The first value, and the entries.
Table = tuple[float, np.ndarray]

BUILD = native.builtin("alias.build")
MAX_ENTRIES = 2**23
_TAIL = 5e-17  # the mass left out at each end
_FIRST_BLOCK = 256
# Lengths of the blocks tried first, and the mass in their last 16 values that shows the law to have ended. What a
# short block leaves out must be too little to change even the rounding of the total.
_ENDS = {64: 1e-24, _FIRST_BLOCK: 1e-18, 1024: 1e-20, 4096: 1e-20}
_LARGEST = 2.0**53  # beyond this, floats skip integers
_PROBES = np.unique(np.floor(np.geomspace(1, _LARGEST, 1200))) - 1  # 3% apart
_NOISE = 2**12  # units in the last place, to which probabilities are rounded
_CUTS = np.arange(1, 64) / 64


class TooWide(ValueError):
    """A law spread over more integers than a table may hold."""


def alias_table(log_pmf: LogDensity, low: float, high: float, head: np.ndarray | None = None) -> Table:
    """The first value and the 2^b entries of the alias table of a law on the integers low..high.

    The top b bits of a random word pick a column. The draw is first + column if the word's other bits are below the
    entry's top 64 - b bits, and otherwise first + the entry's low b bits.
    """
    values, probabilities = mass_function(log_pmf, low, high, head)
    return float(values[0]), _build(probabilities[None], np.zeros(1, np.intp), np.array([len(values)]))[0]


def ordinary_tables(
    log_pmfs: Callable[[np.ndarray, np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray
) -> tuple[dict[int, Table], dict[int, np.ndarray]]:
    """By index: the table of each law that needs no search or refusal, and the others' heads.

    `log_pmfs` takes the indices of some laws, and a row of values for each or one for all.
    """
    tables: dict[int, Table] = {}
    with np.errstate(all="ignore"):
        laws, sizes = np.flatnonzero(_is_support(low, high)), _last(high) - low + 1
        for block in _ENDS:
            if not laws.size:
                return tables, {}
            lengths = np.minimum(sizes[laws], block).astype(np.intp)
            masses, totals = np.empty((len(laws), width := lengths.max())), np.empty(len(laws))
            for at in range(0, len(laws), step := 2 * PIECE // width):
                some = laws[at : at + step]
                masses[at : at + step] = np.exp(without_poles(log_pmfs(some, np.arange(width) + column(low[some]))))
            for length in set(lengths.tolist()):
                alike = lengths == length
                masses[alike, length:], totals[alike] = 0, masses[alike, :length].sum(axis=1)
            done = ((sizes[laws] <= block) | _has_ended(masses, totals, block)) & (abs(totals - 1) <= MASS_TOLERANCE)
            if done.any():
                starts, stops = _bulk(masses[done], _TAIL)
                entries = _build(masses[done] / totals[done, None], starts, stops - starts)
                firsts = (low[laws[done]] + starts).tolist()
                tables.update(zip(laws[done].tolist(), zip(firsts, entries, strict=True), strict=True))
            laws, masses = laws[~done], masses[~done]
    return tables, dict(zip(laws.tolist(), masses, strict=True))


def column(values: np.ndarray) -> np.ndarray:
    """One row if all are equal, so that what depends on them is evaluated once."""
    return values[:1, None] if (values == values[0]).all() else values[:, None]


def mass_function(
    log_pmf: LogDensity, low: float, high: float, head: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The consecutive integers that hold all but 1e-16 of the mass, and their probabilities, scaled to sum to 1.

    `head` may hold the first masses, if `ordinary_tables` has found them.
    Raises NotNormalised unless the mass is 1 to within 1e-6 plus rounding, and TooWide past MAX_ENTRIES values.
    """
    if not _is_support(low, high):
        raise ValueError(f"the support must run upwards from an integer within ±2^53, not from {low} to {high}")
    high = _last(high)
    with np.errstate(all="ignore"):
        values = np.arange(low, min(high, low + _FIRST_BLOCK - 1) + 1, dtype=float)
        masses = np.exp(evaluate(log_pmf, values)) if head is None else head[: len(values)]
        if values[-1] < high and not _has_ended(masses, masses.sum(), _FIRST_BLOCK):
            values, masses = _search(log_pmf, low, high)
        total = masses.sum()
        check_mass(total, MASS_TOLERANCE if abs(total - 1) <= MASS_TOLERANCE else _noisy_tolerance(values, masses))
    start, stop = _bulk(masses, _TAIL)
    if stop - start > MAX_ENTRIES:
        raise _too_wide(values[start], values[stop - 1])
    return values[start:stop], masses[start:stop] / total


def _build(probabilities: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """The entries for a stretch of each row."""
    # A law such as binomial(4, 0.5) fills columns exactly. Its draws must not hang on a processor's last bit of exp.
    probabilities = ((probabilities.view(np.int64) + _NOISE // 2) & -_NOISE).view(float)
    bits = np.maximum(np.frexp(lengths - 1)[1], 1).astype(np.int64)
    bounds = np.append(0, (1 << bits).cumsum())
    entries, weights = np.empty(bounds[-1], np.uint64), np.empty(1 << bits.max(), np.int64)
    laws, record = np.empty((len(bits), words.ALIAS_WIDTH), np.int64), np.empty(3, np.int64)
    places = np.arange(len(bits)) * probabilities.shape[1] + starts
    laws[:, words.ALIAS_PROBABILITIES], laws[:, words.ALIAS_LENGTH] = probabilities.ctypes.data + 8 * places, lengths
    laws[:, words.ALIAS_TABLE], laws[:, words.ALIAS_BITS] = entries.ctypes.data + 8 * bounds[:-1], bits
    record[words.ALIAS_LAWS], record[words.ALIAS_COUNT] = laws.ctypes.data, len(laws)
    record[words.ALIAS_WEIGHTS] = weights.ctypes.data
    native.entry(BUILD, False)(0, record.ctypes.data)
    return [entries[start:stop] for start, stop in itertools.pairwise(bounds.tolist())]


def _is_support(low: Any, high: Any) -> Any:
    return (abs(low) < _LARGEST) & (low == np.floor(low)) & (low <= high)


def _last(high: Any) -> Any:
    return np.minimum(np.floor(high), _LARGEST - 1)


def _has_ended(masses: np.ndarray, total: np.ndarray, block: int) -> np.ndarray:
    return (total > 1 - 1e-12) & (masses[..., -16:].sum(axis=-1) < _ENDS[block])


def _too_wide(first: float, last: float) -> TooWide:
    return TooWide(
        f"the law is spread from about {first:.6g} to {last:.6g}, over more than the {MAX_ENTRIES} integers that a "
        "sampling table holds: choose parameters that give a narrower law, or a continuous family"
    )


def _noisy_tolerance(values: np.ndarray, masses: np.ndarray) -> float:
    """The tolerance on the mass plus a few roundings of log k! at the mode k, which huge counts cannot avoid."""
    mode = abs(values[masses.argmax()])
    return MASS_TOLERANCE + min(4 * np.finfo(float).eps * mode * np.log1p(mode), 1e-3)


def _bulk(masses: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop of what remains when at most the fraction `tail` of the mass is cut from each end."""
    below, above = masses.cumsum(axis=-1), masses[..., ::-1].cumsum(axis=-1)
    cut = tail * below[..., -1:]
    return (below >= cut).argmax(axis=-1), masses.shape[-1] - (above >= cut).argmax(axis=-1)


def _search(log_pmf: LogDensity, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Evaluate the range that probes point to, and widen it while mass is missing: a spike can hide from them."""
    first, last = _bracket(log_pmf, low, high)
    lowest, highest = max(low, last - MAX_ENTRIES), min(high, first + MAX_ENTRIES)
    while True:
        values = np.arange(first, last + 1, dtype=float)
        masses = np.exp(evaluate(log_pmf, values))
        if masses.sum() >= 1 - _noisy_tolerance(values, masses) or (first <= lowest and last >= highest):
            return values, masses
        margin = 8 * len(values)
        first, last = min(first, max(lowest, first - margin)), max(last, min(highest, last + margin))


def _bracket(log_pmf: LogDensity, low: float, high: float) -> tuple[float, float]:
    """Bounds on the bulk of the mass, from probes that close in on every peak and on both ends of the bulk."""
    offsets = _PROBES[: _PROBES.searchsorted(high - low)]
    points = np.unique(np.concatenate([low + offsets, high - offsets if high < _LARGEST - 1 else [high]]))
    logs = evaluate(log_pmf, points)
    if logs.max() == -np.inf:
        return low, low
    for _ in range(24):  # nine rounds narrow any gap to 1, and a few more settle the ends
        gaps = np.diff(points)
        heights = np.exp(logs - logs.max())
        start, stop = _bulk(np.maximum(heights[:-1], heights[1:]) * gaps, _TAIL / 10)
        first, last = points[start], points[stop]
        ends = np.array([start, stop - 1])
        loose = np.concatenate([gaps_beside_peaks(logs), ends[gaps[ends] > (last - first) / 16]])
        loose = loose[gaps[loose] > 1]
        if not loose.size:
            break
        fresh = (points[loose, None] + np.floor(gaps[loose, None] * _CUTS)).ravel()
        points, order = np.unique(np.concatenate([points, fresh]), return_index=True)
        logs = np.concatenate([logs, evaluate(log_pmf, fresh)])[order]
    if last - first > 1.5 * MAX_ENTRIES:  # the bounds are generous, so a narrower miss is left to the exact count
        at_least = np.exp(np.minimum(logs[:-1], logs[1:])) @ np.diff(points)
        check_mass(max(at_least, 1), tolerance=0.5)  # a divergent sum is a fault in the law, not in its width
        raise _too_wide(first, last)
    return first, last
