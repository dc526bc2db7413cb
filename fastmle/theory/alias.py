"""Walker alias tables for sampling a law on the integers, built from its log mass function alone."""

import numpy as np

from fastmle.theory.mass import MASS_TOLERANCE, LogDensity, check_mass, evaluate, gaps_beside_peaks

MAX_ENTRIES = 2**23
_TAIL = 5e-17  # the mass left out at each end
FIRST_BLOCK = 256
_LARGEST = 2.0**53  # beyond this, floats skip integers
_PROBES = np.unique(np.floor(np.geomspace(1, _LARGEST, 1200))) - 1  # 3% apart
_CUTS = np.arange(1, 64) / 64
_WEIGHT_BITS = 62  # probabilities become integers that sum to 2^62, so that the table is built exactly


class TooWide(ValueError):
    """A law spread over more integers than a table may hold."""


def alias_table(
    log_pmf: LogDensity, low: float, high: float, head: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """The first value and the 2^b entries of the alias table of a law on the integers low..high.

    The top b bits of a random word pick a column. The draw is first + column if the word's other bits are below the
    entry's top 64 - b bits, and otherwise first + the entry's low b bits.
    """
    values, probabilities = mass_function(log_pmf, low, high, head)
    bits = max(1, (len(values) - 1).bit_length())
    capacity = 1 << (_WEIGHT_BITS - bits)
    weights = np.zeros(1 << bits, np.int64)
    weights[: len(values)] = _integer_weights(probabilities)

    # The sweep of Hübschle-Schneider and Sanders (2022, "Parallel weighted random sampling"), as prefix sums: each
    # heavy column fills light ones in turn until it is overdrawn, and is then filled by the next heavy one.
    light, heavy = (weights < capacity).nonzero()[0], (weights >= capacity).nonzero()[0]
    deficit = np.concatenate([[0], (capacity - weights[light]).cumsum()])
    surplus = (weights[heavy] - capacity).cumsum()
    overdraft = deficit[deficit.searchsorted(surplus)] - surplus
    aliases = np.empty_like(weights)
    aliases[light] = heavy[surplus.searchsorted(deficit[:-1], side="right")]
    aliases[heavy] = heavy[np.arange(len(heavy)) + (overdraft > 0)]
    weights[heavy] = capacity - np.maximum(overdraft, 1)  # a full column aliases itself, so loses nothing by the 1
    return float(values[0]), weights.view(np.uint64) << np.uint64(64 - _WEIGHT_BITS + bits) | aliases.view(np.uint64)


def mass_function(
    log_pmf: LogDensity, low: float, high: float, head: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The consecutive integers that hold all but 1e-16 of the mass, and their probabilities, scaled to sum to 1.

    `head` may hold the first FIRST_BLOCK log masses, which cost less when found for many laws at once.
    Raises NotNormalised unless the mass is 1 to within 1e-6 plus rounding, and TooWide past MAX_ENTRIES values.
    """
    if not (abs(low) < _LARGEST and low == int(low) and low <= high):
        raise ValueError(f"the support must run upwards from an integer within ±2^53, not from {low} to {high}")
    high = min(np.floor(high), _LARGEST - 1)
    with np.errstate(all="ignore"):
        known = log_pmf if head is None else lambda x: head[: len(x)]
        values, masses = _block(known, low, min(high, low + FIRST_BLOCK - 1))
        if values[-1] < high and not (masses.sum() > 1 - 1e-12 and masses[-16:].sum() < 1e-18):
            values, masses = _search(log_pmf, low, high)
        total = masses.sum()
        check_mass(total, MASS_TOLERANCE if abs(total - 1) <= MASS_TOLERANCE else _noisy_tolerance(values, masses))
    kept = _bulk(masses, _TAIL)
    if kept.stop - kept.start > MAX_ENTRIES:
        raise _too_wide(values[kept.start], values[kept.stop - 1])
    return values[kept], masses[kept] / total


def _too_wide(first: float, last: float) -> TooWide:
    return TooWide(
        f"the law is spread from about {first:.6g} to {last:.6g}, over more than the {MAX_ENTRIES} integers that a "
        "sampling table holds: choose parameters that give a narrower law, or a continuous family"
    )


def _block(log_pmf: LogDensity, first: float, last: float) -> tuple[np.ndarray, np.ndarray]:
    values = np.arange(first, last + 1, dtype=float)
    return values, np.exp(evaluate(log_pmf, values))


def _noisy_tolerance(values: np.ndarray, masses: np.ndarray) -> float:
    """The tolerance on the mass plus a few roundings of log k! at the mode k, which huge counts cannot avoid."""
    mode = abs(values[masses.argmax()])
    return MASS_TOLERANCE + min(4 * np.finfo(float).eps * mode * np.log1p(mode), 1e-3)


def _bulk(masses: np.ndarray, tail: float) -> slice:
    """What remains when at most the fraction `tail` of the mass is cut from each end."""
    below = masses.cumsum()
    cut = tail * below[-1]
    return slice(int(below.searchsorted(cut)), len(masses) - int(masses[::-1].cumsum().searchsorted(cut)))


def _search(log_pmf: LogDensity, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Evaluate the range that probes point to, and widen it while mass is missing: a spike can hide from them."""
    first, last = _bracket(log_pmf, low, high)
    lowest, highest = max(low, last - MAX_ENTRIES), min(high, first + MAX_ENTRIES)
    while True:
        values, masses = _block(log_pmf, first, last)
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
        bulk = _bulk(np.maximum(heights[:-1], heights[1:]) * gaps, _TAIL / 10)
        first, last = points[bulk.start], points[bulk.stop]
        ends = np.array([bulk.start, bulk.stop - 1])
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


def _integer_weights(probabilities: np.ndarray) -> np.ndarray:
    fractions, whole = np.modf(probabilities * 2.0**_WEIGHT_BITS)
    weights = whole.astype(np.int64)
    carried = fractions.cumsum().astype(np.int64)  # so that a long tail of tiny masses keeps its total
    weights[1:] += carried[1:] - carried[:-1]
    weights[weights.argmax()] += (1 << _WEIGHT_BITS) - weights.sum()
    return weights
